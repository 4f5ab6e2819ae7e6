import pytest

from tests.models.tiny_encoders import image_encoder


@pytest.fixture(scope="session")
def dino(tmp_path_factory):
    return image_encoder(tmp_path_factory.mktemp("dino"))


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A current folder, with an embedding cache of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANNE_CACHE", str(tmp_path / "cache"))
    return tmp_path

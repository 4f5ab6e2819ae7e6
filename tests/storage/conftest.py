import json
import shutil

import pytest
import safetensors
import safetensors.torch

from tests.storage.support import MADE_IN, STORED


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Makes a copy of `stored/` the current folder, as if the release had run there."""
    copy = shutil.copytree(STORED, tmp_path / "stored", copy_function=shutil.copyfile)
    for path in copy.glob("runs/*/model.safetensors"):
        relocate_encoder(path, copy)
    monkeypatch.chdir(copy)
    monkeypatch.setenv("ANNE_CACHE", str(tmp_path / "empty-cache"))
    return copy


def relocate_encoder(model_file, folder):
    with safetensors.safe_open(model_file, "pt") as file:
        about = json.loads(file.metadata()["anne"])
    if encoder := about["encoder"]:
        encoder["name"] = encoder["name"].replace(MADE_IN, str(folder))
        tensors = safetensors.torch.load(model_file.read_bytes())
        safetensors.torch.save_file(tensors, model_file, {"anne": json.dumps(about)})

import pytest


def pytest_generate_tests(metafunc):
    if "core" in metafunc.fixturenames:
        # Imported late, so that --native has swapped the module by now.
        from tests.core import backends

        metafunc.parametrize("core", backends.available(), ids=lambda core: core.name)


@pytest.fixture
def set_threads(monkeypatch):
    import anne_core

    monkeypatch.setattr(anne_core._runtime, "_threads", None)
    return anne_core.set_num_threads

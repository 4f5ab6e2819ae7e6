import pytest


def pytest_generate_tests(metafunc):
    # Imported late, so that --native has swapped the module by now.
    from tests.core import backends

    every = backends.available()
    cuda = [backends.Emulated("sm80-shuffled")] if backends.IS_EMULATED else every[-1:]
    for name, chosen in [("core", every), ("cuda", [one for one in cuda if one.is_cuda])]:
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, chosen, ids=[one.name for one in chosen])


@pytest.fixture
def set_threads(monkeypatch):
    import anne_core

    monkeypatch.setattr(anne_core._runtime, "_threads", None)
    return anne_core.set_num_threads

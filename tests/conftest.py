import contextlib
import importlib.util
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.differing_executors],
)
settings.load_profile("seeded")

# Photos train from scratch, here and in every process that a test starts, so no test needs the Hub.
os.environ["ANNE_PHOTO_ENCODER"] = "none"


def pytest_addoption(parser):
    parser.addoption("--native", help="a folder with another build of anne_core._native to test")
    parser.addoption(
        "--require-gpu",
        action="store_true",
        help="fail if a test skips or none runs a kernel on a GPU; not with --numprocesses",
    )


def pytest_configure(config):
    if folder := config.getoption("--native"):
        assert "anne_core" not in sys.modules, "imported before its build could be swapped"
        (path,) = Path(folder).glob("_native*.so")
        spec = importlib.util.spec_from_file_location("anne_core._native", path)
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    if config.getoption("--require-gpu"):
        from tests.require_gpu import RequireGpu

        config.pluginmanager.register(RequireGpu())


@pytest.fixture(scope="session", autouse=True)
def one_draw_of_the_folds():
    """Five would make most tests of the audit five times as slow. `test_steadiness.py` has them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("anne.noise.constants.MOST_DRAWS", 1)
        yield


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def torchrun(tmp_path):
    started, port = [], free_port()

    def start(*words):
        log = tmp_path / f"torchrun-{len(started)}.log"
        command = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
        with log.open("w") as output:
            process = subprocess.Popen(
                [*command, f"--master-port={port}", *map(str, words)],
                stdout=output,
                stderr=output,
                env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
            )
        process.output = log.read_text
        started.append(process)
        return process

    yield start
    for process in started:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()

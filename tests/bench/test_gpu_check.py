"""`make gpu-check`, with stand-ins for the GPU and for the steps."""

import os
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from bench import gpu, gpu_check
from bench.gpu_check import Stage, Step

ROOT = Path(__file__).parents[2]
STAGES = gpu_check.STAGES
STEPS = {step.name: step for stage in STAGES for step in stage.steps}
# As `python -m MODULE`, on a pretend GPU for which the core reports this obstacle.
ON_A_PRETEND_GPU = """
import runpy, sys, torch
from anne_core import _places
from bench.pretend_gpu import pretend_gpu

obstacle, flag, *sys.argv = sys.argv[1:]
assert flag == "-m"
with pretend_gpu():
    _places.obstacle = lambda device: obstacle
    torch.cuda.get_device_properties(0).total_memory = 2**33
    runpy.run_module(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(gpu_check, "WORK", tmp_path / "work")
    monkeypatch.setattr(gpu_check, "GRACE_SECONDS", 0.3)
    monkeypatch.setattr(gpu_check, "POLL_SECONDS", 0.02)
    return tmp_path / "out"


@pytest.fixture
def check(out, monkeypatch):
    def run(stages):
        monkeypatch.setattr(gpu_check, "STAGES", stages)
        return gpu_check.main(out), outcomes(out)

    return run


def outcomes(out):
    rows = (out / "table.md").read_text("utf-8").splitlines()[2:]
    return dict(row[2:].split(" | ")[:2] for row in rows)


def standing_in(commands):
    """The real stages, in which a step that is not named says its name and passes."""

    def stand_in(step):
        return replace(step, command=commands.get(step.name, f"echo 'from {step.name}'"))

    return [replace(stage, steps=list(map(stand_in, stage.steps))) for stage in STAGES]


def alone(seconds, name, command):
    return Stage(seconds, [Step(name, "log", command, needs=())])


def pretending(command, obstacle):
    python = shlex.join([sys.executable, "-c", ON_A_PRETEND_GPU, obstacle])
    return command.replace("{python} -m", f"{python} -m")


@pytest.mark.parametrize(
    "name",
    [
        "doctor",
        "every case",
        "memcheck",
        "training and encoders",
        "train",
        "aknn 50,000×512",
        "epoch in float32",
    ],
)
def test_a_step_fails_by_itself_if_no_kernel_loads(name, check, out):
    command = STEPS[name].command.replace(f"{gpu_check.SANITIZE} memcheck", "")
    status, found = check([alone(300, name, pretending(command, "no kernel image"))])
    assert (status, found) == (1, {name: "FAILED"})
    assert "no kernel image" in (out / "log.log").read_text("utf-8")


@pytest.mark.parametrize(
    ("chosen", "complaint"),
    [
        ("test_kernel or test_emulator", None),
        ("test_kernel or test_hidden", "1 skipped, such as"),
        ("test_host or test_emulator", "no test ran a kernel"),
    ],
)
def test_pytest_needs_a_kernel_to_run_and_no_test_to_hide(chosen, complaint, check, out, tmp_path):
    (tmp_path / "test_some.py").write_text(
        "import anne_core, pytest, torch\n"
        "def test_kernel(): anne_core.rank_signature(torch.eye(3).cuda(), 1)\n"
        "def test_host(): anne_core.rank_signature(torch.eye(3), 1)\n"
        "def test_hidden(): pytest.skip('needs a GPU')\n"
        'def test_emulator(): pytest.skip("needs the emulator\'s build")\n'
    )
    files = f"-c pyproject.toml tests/conftest.py {shlex.quote(str(tmp_path / 'test_some.py'))}"
    command = f"{pretending(gpu_check.PYTEST, '')} {files} -k '{chosen}'"
    status, _ = check([alone(300, "tests", command)])
    assert status == bool(complaint)
    assert (complaint or "1 passed, 1 skipped") in (out / "table.md").read_text()


@pytest.mark.parametrize(
    ("failing", "still_run"),
    [
        ("build", {"GPU"}),
        ("GPU", {"build", "doctor"}),
        ("doctor", {name for name in STEPS if not name.startswith(("aknn", "epoch", "doctor"))}),
        ("racecheck", set(STEPS) - {"racecheck"}),
    ],
)
def test_a_failure_stops_only_what_would_mean_nothing(failing, still_run, check):
    status, found = check(standing_in({failing: "false"}))
    assert status == 1 and found.pop(failing) == "FAILED"
    assert {name for name in found if found[name] != f"not run: {failing} failed"} == still_run


def test_few_files_hold_every_step_s_output_and_none_of_an_earlier_check(check, out):
    assert check(standing_in({}))[0] == 0
    assert len(list(out.rglob("*"))) <= 8
    logs = "".join(path.read_text("utf-8") for path in out.glob("*.log"))
    assert all(f"from {name}\n" in logs for name in STEPS)
    check(standing_in({"build": "false", "GPU": "false"}))
    assert not any("from " in path.read_text("utf-8") for path in out.iterdir())


def test_the_default_folder_is_not_the_one_that_holds_the_build(monkeypatch):
    monkeypatch.undo()
    default = (ROOT / "Makefile").read_text().partition("\nOUT ?= ")[2].split()[0]
    assert not gpu_check.WORK.is_relative_to(Path(default).resolve())


def test_the_stages_fit_in_eight_minutes_with_correctness_first():
    assert sum(stage.seconds for stage in STAGES) < 8 * 60
    assert [stage.steps[0].log for stage in STAGES[-4:]] == ["aknn", "aknn", "epoch", "epoch"]


def test_unused_time_passes_on_and_a_hung_step_takes_none_from_later_ones(check, out):
    stubborn = "trap 'echo interrupted' INT; sleep 60; sleep 60"
    stages = [alone(2, "quick", "true"), alone(0.1, "slow", "sleep 0.5")]
    stages += [alone(0.5, "hung", stubborn), alone(2, "last", "sleep 0.1")]
    start = time.monotonic()
    status, found = check(stages)
    assert time.monotonic() - start < 2 + 0.1 + 0.5 + 2
    assert status == 1 and found.pop("hung") == "FAILED: out of time"
    assert set(found.values()) == {"passed"}
    assert "interrupted" in (out / "log.log").read_text()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_check_leaves_its_table_and_logs(ending, out, tmp_path):
    python = tmp_path / "python"
    python.write_text('#!/bin/sh\ncase "$*" in *bench.gpu*) echo begun; exec sleep 5;; esac\n')
    python.chmod(0o755)
    (tmp_path / "compute-sanitizer").symlink_to(python)
    program = (
        "import runpy, sys; sys.executable, *sys.argv = sys.argv[1:]; "
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    process = subprocess.Popen(
        [sys.executable, "-c", program, python, gpu_check.__file__, out],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"},
    )
    log = out / "aknn.log"
    while process.poll() is None and not (log.exists() and "begun" in log.read_text("utf-8")):
        time.sleep(0.02)
    process.send_signal(ending)
    assert process.wait() != 0
    found = list(outcomes(out).values())
    assert found == ["passed"] * (len(STEPS) - 4) + ["unfinished"] + ["not reached"] * 3


def test_a_peer_that_multiplies_in_tf32_is_noticed(monkeypatch):
    def in_tf32(a, b):
        return torch.mm(*((part.view(torch.int32) & -(2**13)).view(part.dtype) for part in (a, b)))

    assert gpu.multiplies_in_float32(torch.device("cpu"))
    monkeypatch.setattr(torch.Tensor, "__matmul__", in_tf32)
    assert not gpu.multiplies_in_float32(torch.device("cpu"))

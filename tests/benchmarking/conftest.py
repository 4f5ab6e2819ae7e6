import shlex
import sys

import numpy as np
import pytest

from anne.cli import main
from anne.training.trainer import Trainer


@pytest.fixture
def anne(monkeypatch, capsys, tmp_path):
    """Runs `anne benchmark` in a folder that holds data.npz and test.npz."""
    monkeypatch.chdir(tmp_path)
    # Drawing takes most of a tiny run's time.
    monkeypatch.setattr("anne.runs.folder.save_overview", lambda path, *_: path.touch())
    y = np.arange(60) % 3
    for seed, name in enumerate(["data.npz", "test.npz"]):
        np.savez(name, x=np.random.default_rng(seed).normal(size=(60, 4)) + y[:, None], y=y)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["anne", "benchmark", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def epochs(monkeypatch):
    """The method, noise, seed and number of each epoch that begins."""
    begun, run_epoch = [], Trainer.run_epoch

    def record(trainer, number, *arguments):
        settings = trainer.settings
        begun.append((settings.method, settings.noise, settings.seed, number))
        return run_epoch(trainer, number, *arguments)

    monkeypatch.setattr(Trainer, "run_epoch", record)
    return begun

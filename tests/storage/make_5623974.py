"""Writes `stored/5623974`. Run it with commit 5623974 installed."""

import contextlib
import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import anne
from anne.auditing.reopen import reopen
from anne.auditing.review.session import Session
from anne.runs.folder import RunFolder
from anne.runtime.tensor_file import read_about

STORED = Path(__file__).parent / "stored/5623974"
TRUTH = np.arange(240) % 3
_RANDOM = np.random.default_rng(0)
VECTORS = (1.5 * np.eye(3, 4)[TRUTH] + _RANDOM.normal(size=(240, 4))).astype(np.float32)
PIXELS = (_RANDOM.integers(200, size=(240, 4, 4, 3)) + 50 * np.eye(3)[TRUTH, None, None]).astype(
    "u1"
)
ENSEMBLE = {"data": VECTORS, "labels": TRUTH, "holdout": 0.4, "epochs": 3, "progress": False}
RECIPE = {"data": PIXELS[:30], "labels": TRUTH[:30], "recipe": "anne-cifar10-sym50", "epochs": 3}
RECIPE |= {"batch_size": 16, "head_hidden": 8, "head_width": 8, "progress": False}
LARGE = ("preact-resnet18", "vgg19-bn")


def seeded_weights(shapes):
    """In place of tens of megabytes of trained ones."""
    random, weights = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        values = random.standard_normal(shape, np.float32)
        if len(shape) > 1 and name not in ("mean", "deviation"):
            values *= np.sqrt(1.5 / np.prod(shape[1:]))
        elif not name.endswith(("bias", "mean")):
            values = 1 + np.abs(values) / 10
        weights[name] = torch.tensor(
            values / (10 if name.endswith(("bias", "mean")) else 1)
        ).float()
    return weights | {"mean": weights["mean"] + 128, "deviation": 60 * weights["deviation"]}


def train_two_epochs(**arguments):
    keep = RunFolder.keep

    def keep_then_stop(folder, checkpoint):
        keep(folder, checkpoint)
        if len(checkpoint.history) == 2:
            raise KeyboardInterrupt

    with mock.patch.object(RunFolder, "keep", keep_then_stop):
        try:
            anne.train(**arguments)
        except KeyboardInterrupt:
            return


def write_audit():
    """With 40 answers of its spot check, and one more review that has only 10."""
    np.savez(STORED / "data.npz", x=VECTORS, y=np.where(np.arange(240) % 7, TRUTH, 0))
    with contextlib.chdir(STORED):
        asked = anne.audit("data.npz", progress=False).to_review(40)
        for name, count in (("measured", 40), ("begun", 10)):
            answers = {row: TRUTH[row] for row in asked[:count]}
            anne.audit("data.npz", verified=answers, out=name, progress=False)
            Session(Path(name), *reopen(Path(name)))  # which writes decisions.csv
            for file in ("report.html", ".answers-added", ".lock", ".decisions.lock"):
                Path(name, file).unlink(missing_ok=True)
            summary = json.loads((path := Path(name, "summary.json")).read_text())
            path.write_text(json.dumps(summary | {"working_directory": "/tmp/anne-stored"}))


def main():
    shutil.rmtree(STORED, ignore_errors=True)
    run = anne.train(**ENSEMBLE, out=STORED / "ensemble")
    expected = {"ensemble": run.classifier.predict_proba(VECTORS[:6]).to_numpy().tolist()}
    train_two_epochs(**RECIPE, model="small-cnn", out=STORED / "killed")
    run = anne.train(**RECIPE, model="small-cnn")
    expected["killed"] = run.classifier.predict_proba(PIXELS[:6]).to_numpy().tolist()
    for name in LARGE:
        run = anne.train(**RECIPE, model=name, out=STORED / name)
        about = read_about(STORED / name / "model.safetensors")
        shapes = {key: list(value.shape) for key, value in run.model.state_dict().items()}
        run.model.load_state_dict(seeded_weights(shapes))
        probs = run.classifier.predict_proba(PIXELS[:6]).to_numpy().tolist()
        del about["sha256"]
        expected[name] = {"about": about, "shapes": shapes, "probabilities": probs}
    write_audit()
    unneeded = [".lock", "curves.png", "checkpoint-previous.safetensors"]
    for name, more in {"ensemble": "checkpoint*", "killed": "-"}.items():
        for pattern in (*unneeded, more):
            for path in (STORED / name).glob(pattern):
                path.unlink()
    for path in (path for name in LARGE for path in (STORED / name).iterdir()):
        if path.name != "settings.json":
            path.unlink()
    (STORED / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main()

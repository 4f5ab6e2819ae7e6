"""What the tests share with the script that made their files."""

import contextlib
import io
import json
import runpy
import shlex
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from torch import nn

STORED = Path(__file__).parent / "stored/29911c2"
# The release stores an encoder's absolute path, so the files are made under this neutral one.
MADE_IN = "/tmp/anne-stored"
CLASSES = ["ant", "bee", "cat"]

# For each finished run, the data that it labels.
NEW_DATA = {
    "features": "inputs/new-features.npy",
    "pixels": "inputs/new-pixels.npy",
    "parquet": "inputs/new-table.parquet",
    "texts": "inputs/new-texts.csv",
    "photos": "inputs/new-photos",
    "embedded-photos": "inputs/new-photos",
}

TEXT_COLUMNS = "--text-column body --label-column topic --id-column key"
AUDITS = {
    "photos": "inputs/photos --labels inputs/photos.csv --test inputs/new-photos "
    "--encoder encoders/images",
    "texts": f"inputs/texts.csv {TEXT_COLUMNS} --encoder encoders/texts",
    "features": "inputs/features.npy --labels inputs/features.csv",
}

_REVIEWED_PHOTOS = "inputs/photos.csv decisions/photos.csv"
_FOUND_IN_PHOTOS = "inputs/photos.csv audits/photos/findings.csv"
APPLICATIONS = {
    "reviewed": _REVIEWED_PHOTOS,
    "reviewed-and-thinned": f"{_REVIEWED_PHOTOS} --audit audits/photos "
    "--drop-duplicates --drop-outliers",
    "folder": "inputs/photos decisions/photos.csv",
    "likely": f"{_FOUND_IN_PHOTOS} --min-probability 0.6",
    "without-duplicates": f"{_FOUND_IN_PHOTOS} --min-probability 0.6 --drop-duplicates",
    "without-outliers": f"{_FOUND_IN_PHOTOS} --min-probability 0.6 --drop-outliers",
    "named-columns": f"inputs/texts.csv decisions/texts.csv {TEXT_COLUMNS}",
    "by-position": "inputs/features.csv decisions/features.csv",
}


def command(line, status=0):
    """Runs `python -m anne` in this process, and returns all that it printed."""
    output, code = io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["anne", *shlex.split(line)]),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        try:
            runpy.run_module("anne", run_name="__main__")
        except SystemExit as stop:
            code = stop.code or 0
    assert code == status, output.getvalue()
    return output.getvalue()


def own_module():
    return nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 3))


def clusters(count=48, seed=0):
    """Six features a row, in three well-separated classes, and each row's class."""
    truth = np.arange(count) % 3
    scatter = np.random.default_rng(seed).normal(size=(count, 6))
    return (4 * np.eye(3, 6)[truth] + 0.5 * scatter).astype(np.float32), truth


def pictures(count=48, height=8, width=8, seed=0):
    """N×H×W×3 pixels with a colour for each class, and each image's class."""
    truth = np.arange(count) % 3
    speckle = np.random.default_rng(seed).integers(100, size=(count, height, width, 3))
    return (speckle + 150 * np.eye(3)[truth][:, None, None]).astype(np.uint8), truth


def named(numbers):
    return np.array(CLASSES)[numbers]


def read_json(path):
    return json.loads(Path(path).read_bytes())


def read_metrics(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_bytes().splitlines()]


def read_cells(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def assert_leading_columns(table, names):
    assert list(table.columns[: len(names.split())]) == names.split()


def assert_keys(mapping, names):
    assert not set(names.split()) - set(mapping)

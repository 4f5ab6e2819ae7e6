"""Samples of public data, as `anne.audit` takes them."""

import gzip
import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from sklearn import datasets

from bench.label_errors.real import FASHION


class Sample(NamedTuple):
    inputs: Any
    labels: list[Any]


def labelme(data: Path, split: str, count: int = 245) -> Sample:
    table = pd.read_csv(data / f"labelme/{split}.csv").sample(count, random_state=0)
    photos = [Image.open(data / "labelme" / path).convert("RGB") for path in table["path"]]
    return Sample(photos, table["label"].tolist())


def cifar(data: Path, count: int = 300) -> Sample:
    table = pd.read_parquet(min((data / "cifar10n/test").glob("*.parquet"))).head(count)
    images = [Image.open(io.BytesIO(cell["bytes"])).convert("RGB") for cell in table["image"]]
    return Sample(images, table["label"].tolist())


def fashion(count: int = 300) -> Sample:
    def read(name: str, header: int) -> Any:
        content = gzip.decompress((FASHION / f"t10k-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    pixels = read("images-idx3", 16).reshape(-1, 28, 28)[:count]
    images = [Image.fromarray(image).convert("RGB") for image in pixels]
    return Sample(images, read("labels-idx1", 8)[:count].tolist())


def texts(data: Path, name: str, count: int) -> Sample:
    table = pd.read_csv(data / name / "train.csv", nrows=count)
    return Sample(table["text"].tolist(), table["label"].tolist())


def vectors(data: Path, name: str, count: int = 5000) -> Sample:
    table = pd.read_csv(data / name / "train.csv", nrows=count)
    labels = table["label" if "label" in table else "aggregate"]
    return Sample(np.load(data / name / "train.npy")[:count].astype(np.float32), labels.tolist())


def adult(data: Path) -> Sample:
    table = pd.read_csv(data / "adult/train.csv")
    return Sample(table.drop(columns=["id", "label"]), table["label"].tolist())


def bundled(name: str) -> Sample:
    """A table that comes with scikit-learn."""
    table, labels = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    return Sample(table, labels.tolist())

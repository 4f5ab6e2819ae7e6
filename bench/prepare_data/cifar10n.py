"""CIFAR-10's images, with the labels that crowd workers gave them."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from anne.data.readers.cifar import CIFAR10_CLASSES, read_human_labels
from anne.errors import InputError, some
from bench.prepare_data.job import Job, class_names

COLUMNS = {
    "clean_label": "clean",
    "aggre_label": "aggregate",
    "random_label1": "random1",
    "worse_label": "worst",
}
_RECORD_BYTES = 1 + 3 * 32 * 32


def prepare(job: Job) -> None:
    # The binary version, because the Python version that anne's own reader takes is pickled.
    labels_path, test_path, *train_paths = job.find(
        "CIFAR-10_human.pt", "test_batch.bin", *(f"data_batch_{n}.bin" for n in range(1, 6))
    )
    human = read_human_labels(labels_path).frame
    if missing := [name for name in COLUMNS if name not in human]:
        raise InputError(f"{labels_path} lacks {some(missing)}.")
    train = human[list(COLUMNS)].rename(columns=COLUMNS)
    train_images, truth = _read_batches(train_paths)
    if train["clean"].tolist() != truth:
        raise InputError(f"{labels_path} does not list the images of the batches in their order.")
    test_images, truth = _read_batches([test_path])
    test = pd.DataFrame({"label": truth})

    job.write_splits(train, test, job.embed(np.concatenate([train_images, test_images])))
    _write_parquet(job.out / "train", train_images, train)
    _write_parquet(job.out / "test", test_images, test)


def _read_batches(paths: list[Path]) -> tuple[NDArray[np.uint8], list[str]]:
    """A record is a byte for the class, and then the red, green and blue planes."""
    images: list[NDArray[np.uint8]] = []
    labels: list[str] = []
    for path in paths:
        content = np.fromfile(path, np.uint8)
        if not content.size or content.size % _RECORD_BYTES:
            raise InputError(f"{path} is truncated, or is not a batch of CIFAR-10.")
        records = content.reshape(-1, _RECORD_BYTES)
        images.append(records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
        labels += class_names(records[:, 0], CIFAR10_CLASSES, path).tolist()
    return np.concatenate(images), labels


def _write_parquet(folder: Path, images: NDArray[np.uint8], labels: pd.DataFrame) -> None:
    """With an image column as Hugging Face writes it."""

    def cell(pixels: NDArray[np.uint8]) -> dict[str, Any]:
        Image.fromarray(pixels).save(encoded := io.BytesIO(), "PNG")
        return {"bytes": encoded.getvalue(), "path": None}

    folder.mkdir()
    table = pd.DataFrame({"image": [cell(pixels) for pixels in images]}).join(labels)
    table.to_parquet(folder / "part-0.parquet", index=False)

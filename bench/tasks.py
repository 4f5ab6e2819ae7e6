"""The data that the accuracy benchmarks train on, and runs that are kept and not repeated."""

import argparse
import gzip
import json
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import anne

# From the command line's options to arguments of `anne.train`.
Task = Callable[[argparse.Namespace], dict[str, Any]]

FASHION = Path("/usr/share/datasets/fashion-mnist")
LONG_TAIL = np.geomspace(2000, 20, 10).round().astype(int)


def command_line(description: str | None, seeds: list[int], out: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=seeds)
    parser.add_argument("--out", type=Path, default=Path(out))
    parser.add_argument(
        "--fashion",
        type=Path,
        default=FASHION,
        help="the four idx files; by default where Debian's dataset-fashion-mnist puts them",
    )
    parser.add_argument("--cifar10n", type=Path, help="its folder of docs/public-data.md")
    return parser


def read_fashion(folder: Path) -> dict[str, NDArray[np.uint8]]:
    def read(name: str, header: int) -> NDArray[np.uint8]:
        content = gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return {
        "data": read("train-images-idx3", 16).reshape(-1, 28, 28),
        "labels": read("train-labels-idx1", 8),
        "test": read("t10k-images-idx3", 16).reshape(-1, 28, 28),
        "test_labels": read("t10k-labels-idx1", 8),
    }


def fashion(**settings: Any) -> Task:
    return lambda options: settings | read_fashion(options.fashion)


def cifar10n(column: str, *, images: bool = False, **settings: Any) -> Task:
    def arguments(options: argparse.Namespace) -> dict[str, Any]:
        if options.cifar10n is None:
            raise FileNotFoundError("no --cifar10n was given")
        names = {"data": "train", "test": "test"}
        if not images:
            names = {"data": "train.npy", "labels": "train.csv"}
            names |= {"test": "test.npy", "test_labels": "test.csv"}
        paths = {key: options.cifar10n / name for key, name in names.items()}
        columns = {"label_column": column, "true_label_column": "clean"}
        return {"encoder": "none"} | settings | paths | columns

    return arguments


def long_tail(task: Task) -> Task:
    """The first 2,000 samples of the first class, and so on down to 20 of the tenth."""

    def arguments(options: argparse.Namespace) -> dict[str, Any]:
        whole = task(options)
        data, labels = whole["data"], whole["labels"]
        if isinstance(data, Path):
            data, labels = np.load(data), pd.read_csv(labels)[whole.pop("label_column")].to_numpy()
            del whole["true_label_column"]
        classes = zip(np.unique(labels), LONG_TAIL, strict=True)
        rows = np.sort(np.concatenate([np.flatnonzero(labels == c)[:n] for c, n in classes]))
        return whole | {"data": data[rows], "labels": labels[rows]}

    return arguments


def figures(task: Task, options: argparse.Namespace, row: str, seed: int, method: str) -> Any:
    """A run's summary, from an earlier run if there is a finished one."""
    folder = options.out / f"{row}-seed{seed}" / method
    if not (folder / "summary.json").exists():
        arguments = task(options)
        shutil.rmtree(folder, ignore_errors=True)
        anne.train(**arguments, method=method, seed=seed, out=folder)
    return json.loads((folder / "summary.json").read_text())


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")

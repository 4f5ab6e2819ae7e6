"""Measures the accuracy table of docs/accuracy.md: each method with default settings.

    python bench/accuracy.py --cifar10n DIR [--only ROW ...] [--seeds 0 1 2]

Finished runs are kept under --out and not repeated. The exit status is 1 if a target is missed.
"""

import argparse
import gzip
import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

import anne
from anne.training.demo import run_demo

METHODS = ("ce", "anne")


@dataclass(frozen=True)
class Row:
    title: str
    # The arguments of `anne.train`, given the command line's. None stands for the demo.
    arguments: Callable[[argparse.Namespace], dict[str, Any]] | None
    at_least: float = 0
    margin: float | None = None  # points over ce
    ce_figure: str = "last_accuracy"


def fashion(**settings: Any) -> Callable[[argparse.Namespace], dict[str, Any]]:
    def arguments(options: argparse.Namespace) -> dict[str, Any]:
        def read(name: str, header: int) -> NDArray[np.uint8]:
            content = gzip.decompress((options.fashion / f"{name}-ubyte.gz").read_bytes())
            return np.frombuffer(content, np.uint8, offset=header)

        return settings | {
            "data": read("train-images-idx3", 16).reshape(-1, 28, 28),
            "labels": read("train-labels-idx1", 8),
            "test": read("t10k-images-idx3", 16).reshape(-1, 28, 28),
            "test_labels": read("t10k-labels-idx1", 8),
            "limit": 5000,
        }

    return arguments


def cifar10n(column: str, *, images: bool) -> Callable[[argparse.Namespace], dict[str, Any]]:
    def arguments(options: argparse.Namespace) -> dict[str, Any]:
        if options.cifar10n is None:
            raise FileNotFoundError("no --cifar10n was given")
        names = {"data": "train", "test": "test"}
        if not images:
            names = {"data": "train.npy", "labels": "train.csv"}
            names |= {"test": "test.npy", "test_labels": "test.csv"}
        paths = {key: options.cifar10n / name for key, name in names.items()}
        return paths | {"label_column": column, "true_label_column": "clean"}

    return arguments


ROWS = {
    "demo": Row("The demo: 1,400 digits, `sym:0.5`", None, 96, 10),
    "fashion-0.5": Row("5,000 of Fashion-MNIST, `sym:0.5`", fashion(noise="sym:0.5"), 84, 0),
    "fashion-0.8": Row("5,000 of Fashion-MNIST, `sym:0.8`", fashion(noise="sym:0.8"), 78, 6),
    "fashion-true": Row("5,000 of Fashion-MNIST, true labels", fashion()),
    "embeddings": Row(
        "CIFAR-10N embeddings, `worst`", cifar10n("worst", images=False), 94, 0, "best_accuracy"
    ),
    "images": Row("CIFAR-10N images, `worst`", cifar10n("worst", images=True)),
}


def measure(name: str, seed: int, options: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """Each method's summary, from an earlier run if there is a finished one."""
    row, folder = ROWS[name], options.out / f"{name}-seed{seed}"
    summaries = {method: folder / method / "summary.json" for method in METHODS}
    missing = [method for method, path in summaries.items() if not path.exists()]
    if missing and row.arguments is None:
        shutil.rmtree(folder, ignore_errors=True)
        run_demo(folder, seed)
    elif row.arguments is not None:
        for method in missing:
            shutil.rmtree(folder / method, ignore_errors=True)
            anne.train(**row.arguments(options), method=method, seed=seed, out=folder / method)
    return {method: json.loads(path.read_text()) for method, path in summaries.items()}


def judge(row: Row, runs: list[dict[str, dict[str, Any]]]) -> tuple[list[str], bool]:
    """The row's cells, as means over the seeds, and whether it meets its target."""

    def mean(method: str, key: str) -> float:
        return fmean(run[method][key] for run in runs)

    ours, met, target = mean("anne", "last_accuracy"), True, ""
    if row.margin is not None:
        met = ours >= max(row.at_least, mean("ce", row.ce_figure) + row.margin)
        rival = "`ce`'s best" if row.ce_figure == "best_accuracy" else "`ce`"
        target = f"{row.at_least:g}, and {rival} + {row.margin:g}: {'met' if met else 'MISSED'}"
    cells = [
        row.title,
        f"{mean('ce', 'last_accuracy'):.1f} ({mean('ce', 'best_accuracy'):.1f})",
        f"{ours:.1f}",
        target,
        f"{mean('ce', 'seconds'):.0f} / {mean('anne', 'seconds'):.0f}",
    ]
    return cells, met


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    parser.add_argument(
        "--fashion",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="the four idx files; by default where Debian's dataset-fashion-mnist puts them",
    )
    parser.add_argument("--cifar10n", type=Path, help="a folder laid out as docs/accuracy.md says")
    options = parser.parse_args()

    table = [["Data", "`ce` (its best epoch)", "`anne`", "Target", "Seconds"], ["---"] * 5]
    all_met = True
    for name in options.only:
        try:
            cells, met = judge(ROWS[name], [measure(name, seed, options) for seed in options.seeds])
        except FileNotFoundError as error:
            cells, met = [ROWS[name].title, "", "", f"not run: {error}", ""], True
        table.append(cells)
        all_met &= met
    for cells in table:
        print("|", " | ".join(cells), "|")
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())

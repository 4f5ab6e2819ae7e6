"""The data sets on which the defaults meet their peers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import datasets

_FEW_ROWS = 300
_LONG_TAIL = np.geomspace(2000, 20, 10).round().astype(int)


@dataclass(frozen=True)
class Problem:
    """The inputs are vectors or records. `truth` only answers questions, and scores."""

    inputs: Any
    labels: NDArray[Any]
    truth: NDArray[Any]
    test: Any
    test_labels: NDArray[Any]

    def take(self, rows: NDArray[np.intp]) -> "Problem":
        if isinstance(self.inputs, pd.DataFrame):
            inputs = self.inputs.iloc[rows].reset_index(drop=True)
        else:
            inputs = self.inputs[rows]
        return replace(self, inputs=inputs, labels=self.labels[rows], truth=self.truth[rows])


@dataclass(frozen=True)
class Source:
    read: Callable[[Path, int], Problem]  # from the data folder and the seed
    is_drawn: bool = False  # whether the seed changes the data, and so the peers' results


def vectors(name: str, label: str = "label", truth: str = "true_label") -> Source:
    def read(data: Path, _: int) -> Problem:
        train, test = (pd.read_csv(data / name / f"{part}.csv") for part in ("train", "test"))
        x, x_test = (np.load(data / name / f"{p}.npy").astype("f4") for p in ("train", "test"))
        given, true = train[label].to_numpy(), train[truth].to_numpy()
        return Problem(x, given, true, x_test, test["label"].to_numpy())

    return Source(read)


def adult(data: Path, _: int) -> Problem:
    train, test = (pd.read_csv(data / "adult" / f"{part}.csv") for part in ("train", "test"))
    labels, test_labels = train.pop("label").to_numpy(), test.pop("label").to_numpy()
    return Problem(train.drop(columns="id"), labels, labels, test.drop(columns="id"), test_labels)


def one_hot_adult(data: Path, seed: int) -> Problem:
    """As an array, which does not say that it was a table."""
    whole = adult(data, seed)
    both = pd.get_dummies(pd.concat([whole.inputs, whole.test])).to_numpy(np.float32)
    return replace(whole, inputs=both[: len(whole.labels)], test=both[len(whole.labels) :])


def bundled(name: str, _: Path, seed: int) -> Problem:
    """One of scikit-learn's tables, with 30% of it as the test set."""
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    whole = Problem(x, y.to_numpy(), y.to_numpy(), None, y.to_numpy())
    order = np.random.default_rng(seed).permutation(len(y))
    test, train = map(whole.take, np.split(order, [round(0.3 * len(y))]))
    return replace(train, test=test.inputs, test_labels=test.labels)


def flipped(source: Source, share: float = 0.2) -> Source:
    def read(data: Path, seed: int) -> Problem:
        whole = source.read(data, seed)
        random = np.random.default_rng((1, seed if source.is_drawn else 0))
        classes, numbers = np.unique(whole.labels, return_inverse=True)
        steps = random.integers(1, len(classes), len(numbers))
        steps *= random.random(len(numbers)) < share
        return replace(whole, labels=classes[(numbers + steps) % len(classes)])

    return replace(source, read=read)


def few(source: Source, count: int = _FEW_ROWS) -> Source:
    def read(data: Path, seed: int) -> Problem:
        whole = source.read(data, seed)
        return whole.take(np.random.default_rng(seed).permutation(len(whole.labels))[:count])

    return Source(read, is_drawn=True)


def uneven(counts: dict[str, int]) -> Source:
    """So many of CIFAR-10's classes, rightly labelled. The test set's classes stay equal."""

    def read(data: Path, seed: int) -> Problem:
        whole = vectors("cifar10n", "clean", "clean").read(data, seed)
        rows = [np.flatnonzero(whole.labels == name)[:count] for name, count in counts.items()]
        kept = np.isin(whole.test_labels, list(counts))
        part = whole.take(np.sort(np.concatenate(rows)))
        return replace(part, test=whole.test[kept], test_labels=whole.test_labels[kept])

    return Source(read)


_CIFAR = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
_SHARED = {
    **{name: vectors(name) for name in ("music", "labelme", "hausa", "agnews")},
    "adult": Source(adult),
    "adult-flipped": flipped(Source(adult)),
    "cifar10n-worst": vectors("cifar10n", "worst", "clean"),
    "cifar10n-aggregate": vectors("cifar10n", "aggregate", "clean"),
}
SETS = {
    **_SHARED,
    **{f"{name}-{_FEW_ROWS}": few(source) for name, source in _SHARED.items()},
    "adult-one-hot": Source(one_hot_adult),
    **{
        f"{name}-flipped": flipped(Source(partial(bundled, name), is_drawn=True))
        for name in ("breast_cancer", "wine", "digits")
    },
    "rare-class": uneven({"dog": 1980, "cat": 20}),
    "long-tail": flipped(uneven(dict(zip(_CIFAR, _LONG_TAIL, strict=True))), 0.18),
}

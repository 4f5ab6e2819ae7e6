"""One labelled set with its truth, and the kinds of mistake that are planted in such sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Case:
    """The truth only scores a run. The last four fields are requirements of this case alone."""

    title: str
    features: Array | pd.DataFrame
    given: Array
    truth: Array
    least_review_f1: float = 0
    least_error_f1: float = 0
    most_reviewed: float = 1
    most_rate_gap: float = 1


def plant(kind: str, rate: float, features: Array | pd.DataFrame, truth: Array) -> Array:
    """Labels of which about `rate` are wrong."""
    rng, classes = np.random.default_rng(1), truth.max() + 1
    draw = rng.random(len(truth))
    if kind == "random":
        other = (truth + rng.integers(1, classes, len(truth))) % classes
    elif kind == "paired":
        other = (truth + 1) % classes
    elif kind == "by sample":
        other, rate_of_row = _by_sample(np.asarray(features, float), truth, rng)
        draw /= rate_of_row
    else:
        raise ValueError(f"No mistakes are called {kind!r}.")
    return np.where(draw < rate, other, truth)


def _by_sample(features: Array, truth: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The features set each row's wrong class, and its risk as a multiple of the mean risk."""
    classes = truth.max() + 1
    other, risk = np.empty_like(truth), np.empty(len(truth))
    for true_class in np.unique(truth):
        rows = np.flatnonzero(truth == true_class)
        scores = features[rows] @ rng.standard_normal((features.shape[1], classes))
        scores = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-9)
        risk[rows] = 1 + np.tanh(scores[:, true_class])
        scores[:, true_class] = -np.inf
        other[rows] = (2 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return other, risk


def with_mistakes(
    title: str, features: Array | pd.DataFrame, truth: Array, *mistakes: str, **required: float
) -> Iterator[Case]:
    """A case for each of `mistakes`, such as "clean" or "20% paired"."""
    for name in mistakes:
        percent, _, kind = name.partition("% ")
        given = plant(kind, int(percent) / 100, features, truth) if kind else truth
        yield Case(f"{title}, {name}", features, given, truth, **required)

"""`anne.find_label_errors`: the probability that each label is wrong, and what it should be."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import anne_core
from anne.data.predictions import finite_matrix, label_vector, number_classes, probability_matrix
from anne.errors import InputError

NEIGHBOURS = 32


@dataclass(frozen=True)
class LabelErrors:
    """What `find_label_errors` returns, and what else an audit shows.

    Attributes:
        frame: The result of `find_label_errors`.
        alternative: Per row, the likeliest label other than the given one, flagged or not.
    """

    frame: pd.DataFrame
    alternative: NDArray[np.object_]


def find_label_errors(
    features: Any, labels: Any, probs: Any = None, *, classes: Any = None
) -> pd.DataFrame:
    """Gives each sample the probability that its label is wrong, and suggests a label.

    Args:
        features: N×d embeddings: an array, a DataFrame or a tensor on any device.
        labels: The N given labels: integers, names or categories. Some may be missing.
        probs: N×C class probabilities from a model that was not trained on the row it judges.
            By default a linear model is cross-validated on `features`.
        classes: The label of each column of `probs`. By default integer labels are column
            numbers, and other labels are taken in sorted order.

    Returns:
        A row per sample in input order, with the index of `labels` if that is a Series:
        `given_label`, `suggested_label`, `error_probability`, and `is_error` where that is above
        0.5. The suggestion is the given label unless `is_error`. A row with no label gets a
        suggestion, NaN and False.
    """
    return estimate_label_errors(features, labels, probs, classes=classes).frame


def estimate_label_errors(
    features: Any,
    labels: Any,
    probs: Any = None,
    *,
    classes: Any = None,
    neighbours: tuple[NDArray[Any], NDArray[Any]] | None = None,
) -> LabelErrors:
    """`find_label_errors` for a caller who has `anne_core.knn(features, min(N-1, NEIGHBOURS))`."""
    features = finite_matrix(features, "features")
    values = label_vector(labels, "labels")
    if len(values) != len(features):
        raise InputError(
            f"labels has {len(values)} entries, but features has {len(features)} rows."
        )
    if probs is not None:
        probs = probability_matrix(probs, "probs")
        if len(probs) != len(features):
            raise InputError(f"probs has {len(probs)} rows, but features has {len(features)}.")
    given, names = number_classes(values, classes, None if probs is None else probs.shape[1])
    if (given < 0).all():
        raise InputError("labels has no value in any row, so there is nothing to check.")

    error, other = _judge(features, given, len(names), probs, neighbours)
    flagged = error > 0.5
    alternative = np.array(names, dtype=object)[other]
    frame = pd.DataFrame(
        {
            "given_label": _like(labels, values),
            "suggested_label": _like(labels, np.where(flagged | (given < 0), alternative, values)),
            "error_probability": error,
            "is_error": flagged,
        }
    )
    if isinstance(labels, pd.Series):
        frame.index = labels.index
    return LabelErrors(frame, alternative)


def _like(labels: Any, values: NDArray[np.object_]) -> "pd.Series[Any]":
    """A column that compares with the caller's labels. A gap does not turn integers to floats."""
    column = pd.Series(values, dtype=object)
    dtype = getattr(labels, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype) and column.dropna().isin(dtype.categories).all():
        return column.astype(dtype)
    return column.infer_objects()


def _judge(features: Any, given: Any, width: int, probs: Any, neighbours: Any) -> tuple[Any, Any]:
    rows, known = np.arange(len(given)), given >= 0
    if width == 1 or len(given) == 1:
        return np.where(known, 0.0, np.nan), given.clip(0)
    _, index = neighbours or anne_core.knn(features, min(len(given) - 1, NEIGHBOURS))
    votes = np.full((len(given), width + 1), 0.01)
    np.add.at(votes, (rows[:, None], given[index[:, :20]]), 1)
    belief = votes[:, :-1] ** 2 * (1 if probs is None else probs + 1e-6)
    counts = np.full((width, width), 1 / width)
    np.add.at(counts, (belief.argmax(axis=1)[known], given[known]), 1)
    belief[known] *= (counts / counts.sum(axis=1, keepdims=True)).T[given[known]]
    error = np.where(known, 1 - belief[rows, given] / belief.sum(axis=1), np.nan)
    belief[rows[known], given[known]] = -1
    return error, belief.argmax(axis=1)

"""`anne.find_label_errors`: the probability that each label is wrong, and what it should be."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anne.auditing.estimation.rounds import judge
from anne.auditing.estimation.voters import NEIGHBOURS
from anne.data.labels.probabilities import (
    finite_matrix,
    label_vector,
    number_classes,
    probability_matrix,
)
from anne.errors import InputError

__all__ = ["NEIGHBOURS", "LabelErrors", "estimate_label_errors", "find_label_errors"]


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
    if features.dtype == np.float16:  # NumPy is many times slower at this type.
        features = features.astype(np.float32)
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

    if probs is None:
        # Numbered as they first appear, so that renaming or listing classes changes nothing.
        used = pd.unique(given[given >= 0])
        given, names = pd.Index(used).get_indexer(pd.Index(given)), [names[c] for c in used]
    if len(names) == 1 or len(given) == 1:
        error, other = np.where(given < 0, np.nan, 0), np.full(len(given), given.max())
    else:
        error, other = judge(features, given, len(names), probs, neighbours)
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
    if column.hasnans and pd.api.types.infer_dtype(column) in ("integer", "boolean"):
        return column.convert_dtypes()
    return column.infer_objects()

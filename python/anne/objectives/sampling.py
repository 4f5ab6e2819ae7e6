"""Ways to fill an epoch with samples."""

import math

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]


def draw_evenly(rows: Rows, count: int, random: np.random.Generator) -> Rows:
    """`count` of the rows in random order: each once, before any is repeated."""
    passes = np.tile(rows, (math.ceil(count / len(rows)), 1))
    return random.permuted(passes, axis=1).ravel()[:count]


def draw_balanced(rows: Rows, labels: Rows, count: int, random: np.random.Generator) -> Rows:
    """`count` of the rows in random order, with equally many of each label among them."""
    by_label = rows[np.argsort(labels[rows], kind="stable")]
    classes = np.split(by_label, np.flatnonzero(np.diff(labels[by_label])) + 1)
    share = math.ceil(count / len(classes))
    drawn = np.concatenate([draw_evenly(members, share, random) for members in classes])
    return random.permutation(drawn)[:count]


def selected_rows(selected: NDArray[np.bool_]) -> Rows:
    """All rows where none is selected: an empty epoch would not improve the next selection."""
    return np.flatnonzero(selected) if selected.any() else np.arange(len(selected))

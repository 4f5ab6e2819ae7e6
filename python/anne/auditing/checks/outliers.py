"""Samples that are far from all others."""

import numpy as np
from numpy.typing import NDArray

from anne.auditing.checks.duplicates import Neighbours

_NEIGHBOURS = 10
_MIN_SAMPLES = 20


def find_outliers(
    neighbours: Neighbours, groups: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The outliers' rows, farthest first, and each one's mean similarity to its neighbours.

    A sample's own copies do not count as neighbours, or a stray saved twice would hide.
    """
    similarity, index = neighbours
    counts = groups[index] != groups[: len(index), None]
    counts &= counts.cumsum(axis=1) <= _NEIGHBOURS
    rows = np.flatnonzero(counts.any(axis=1))
    if len(rows) < _MIN_SAMPLES:
        return rows[:0], np.empty(0)
    means = (similarity * counts)[rows].sum(axis=1, dtype=np.float64) / counts[rows].sum(axis=1)
    # Tukey's fence, on straight-line distances: cosine distances are their squares, and skewed.
    distance = np.sqrt((1 - means).clip(1e-5))
    low, high = np.quantile(distance, [0.25, 0.75])
    far = np.flatnonzero(distance > high + 1.5 * (high - low))
    far = far[np.argsort(means[far], kind="stable")]
    return rows[far], means[far]

"""Samples that are far from all others."""

import numpy as np
from numpy.typing import NDArray

from anne.auditing.checks.base import Report, Subject

_NEIGHBOURS = 10
_MIN_SAMPLES = 20


def check(subject: Subject) -> Report:
    means = similarity_to_others(subject)
    if np.isfinite(means).sum() < _MIN_SAMPLES:
        return Report()
    # Tukey's fence, on straight-line distances: cosine distances are their squares, and skewed.
    distance = np.sqrt((1 - means).clip(1e-5))
    low, high = np.nanquantile(distance, [0.25, 0.75])
    far = np.flatnonzero(distance > high + 1.5 * (high - low))
    return Report(outliers=dict.fromkeys(far.tolist(), "far from others"))


def similarity_to_others(subject: Subject) -> NDArray[np.float64]:
    """A sample's own copies do not count as neighbours, or a stray saved twice would hide."""
    similarity, index = subject.neighbours
    counts = subject.groups[index] != subject.groups[: len(index), None]
    counts &= counts.cumsum(axis=1) <= _NEIGHBOURS
    with np.errstate(invalid="ignore"):
        means: NDArray[np.float64] = (similarity * counts).sum(1, np.float64) / counts.sum(1)
    return means

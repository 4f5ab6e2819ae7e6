"""Samples that are far from all others."""

import numpy as np

from anne.auditing.checks.base import Report, Subject

_FENCE = 2.0
# Unrelated embeddings are at a right angle and no farther, which may be short of the fence.
_UNRELATED_SHARE_OF_TYPICAL = 1 / 3


def check(subject: Subject) -> Report:
    isolation = subject.isolation
    is_unrelated = isolation.similarity < _UNRELATED_SHARE_OF_TYPICAL * isolation.typical_similarity
    far = np.flatnonzero((isolation.excess > _FENCE) | (is_unrelated & (isolation.excess > 0)))
    return Report(outliers=dict.fromkeys(far.tolist(), "far from others"))

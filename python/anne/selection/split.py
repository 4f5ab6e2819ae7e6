"""The high- and the low-confidence set, HCS and LCS (ANNE's Eq. 2 and 4)."""

from typing import NamedTuple

import torch
from torch import Tensor

import anne_core


class ConfidenceSets(NamedTuple):
    threshold: float  # τ; infinity if the confidences form one group
    high: Tensor
    hard: Tensor  # under the mean confidence of its own set


def split_by_confidence(confidence: Tensor) -> ConfidenceSets:
    # In float64, as τ and the means are, which only the CPU is sure to have.
    values = confidence.cpu().double()
    threshold, low_mean, high_mean = anne_core.otsu(values)
    high = values >= threshold
    hard = values < torch.where(high, high_mean, low_mean)
    return ConfidenceSets(float(threshold), high.to(confidence.device), hard.to(confidence.device))

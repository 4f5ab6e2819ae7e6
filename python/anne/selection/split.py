"""The high- and the low-confidence set, HCS and LCS (ANNE's Eq. 2 and 4)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

import anne_core
from anne.selection.options import Spread


class ConfidenceSets(NamedTuple):
    threshold: float  # τ; infinity if the confidences form one group
    high: Tensor
    hard: Tensor  # under the mean confidence of its own set


def split_by_confidence(confidence: Tensor, spread: Spread = "variance") -> ConfidenceSets:
    # In float64, as τ and the means are, which only the CPU is sure to have.
    values = confidence.cpu().double()
    otsu = anne_core.otsu if spread == "variance" else _otsu_on_deviations
    threshold, low_mean, high_mean = otsu(values)
    high = values >= threshold
    hard = values < torch.where(high, high_mean, low_mean)
    return ConfidenceSets(float(threshold), high.to(confidence.device), hard.to(confidence.device))


def _otsu_on_deviations(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """As `anne_core.otsu`, for Eq. 2 with each set's σ in the place of its σ²."""
    mean = values.mean()
    ordered = values.sort().values
    thresholds = torch.arange(1001, dtype=torch.float64) / 1000
    below = torch.searchsorted(ordered, thresholds)
    powers = (ordered - mean) ** torch.arange(3)[:, None]
    running = pad(powers.cumsum(dim=1), (1, 0))
    low = running[:, below]
    # Each has a row for the low set and one for the high set, and a column for each τ.
    count, total, squares = torch.stack([low, running[:, -1:] - low], dim=1)
    between = (total.square() / count).sum(dim=0)
    within = (count * squares - total.square()).clamp(min=0).sqrt().sum(dim=0)
    has_two_sets = (count > 0).all(dim=0)
    if not has_two_sets.any():
        return mean.new_tensor(math.inf), mean, mean.new_tensor(math.nan)
    best = torch.where(has_two_sets, between / within, -1).argmax()
    return thresholds[best], ordered[: below[best]].mean(), ordered[below[best] :].mean()

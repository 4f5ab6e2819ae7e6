"""Comparisons that rounding does not decide."""

import torch
from torch import Tensor


def widen(values: Tensor) -> Tensor:
    """The values in float64. torch would round a threshold to their own type to compare them."""
    # Apple's GPUs have no float64.
    return values.to(torch.float32 if values.is_mps else torch.float64)

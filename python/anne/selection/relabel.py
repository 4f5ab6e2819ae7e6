"""Relabelling (ANNE's Eq. 1): the network's own label where it is sure, else the given one."""

import torch
from torch import Tensor

from anne.selection.exact import widen
from anne.selection.types import SelectorInput


def relabel(samples: SelectorInput, gamma_r: float) -> tuple[Tensor, Tensor]:
    """Each sample's confidence, and its label: the predicted class above γr, else the given."""
    confidence, predicted = samples.probs.max(dim=1)
    is_sure = widen(confidence) > gamma_r
    if samples.verified is not None:
        is_sure &= ~samples.verified
    return confidence, torch.where(is_sure, predicted, samples.labels)

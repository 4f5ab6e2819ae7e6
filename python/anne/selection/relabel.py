"""Which label a sample is judged by: the network's own, or the given one."""

import torch
from torch import Tensor

from anne.selection.exact import widen
from anne.selection.types import Evidence


def relabel(evidence: Evidence, gamma_r: float) -> tuple[Tensor, Tensor]:
    """Each sample's confidence, and its label: the predicted class above γr, else the given."""
    confidence, predicted = evidence.probs.max(dim=1)
    return confidence, torch.where(widen(confidence) > gamma_r, predicted, evidence.labels)

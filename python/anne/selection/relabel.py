"""Which label a sample is judged by: the network's own, or the given one."""

from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor

from anne.selection.exact import widen
from anne.selection.types import Evidence, Selection


def relabel(evidence: Evidence, gamma_r: float) -> tuple[Tensor, Tensor]:
    """Each sample's confidence, and its label: the predicted class above γr, else the given."""
    confidence, predicted = evidence.probs.max(dim=1)
    return confidence, torch.where(widen(confidence) > gamma_r, predicted, evidence.labels)


def keep_plausible(
    selection: Selection[Tensor], evidence: Evidence, kappa: float | Literal["auto"] | None
) -> Selection[Tensor]:
    """Restores, as clean, each given label whose probability is at least κ of the largest.

    This rule is ours. Without it the mixture of FINE, which splits even a pure class in two,
    drops the hard samples that a short run cannot spare.
    """
    if kappa is None:
        return selection
    given = evidence.labels
    largest, predicted = evidence.plain_probs.max(dim=1)
    share = _share_from_confusions(predicted, given) if kappa == "auto" else kappa
    keep = evidence.plain_probs.gather(1, given[:, None])[:, 0] >= share * largest
    return replace(
        selection,
        clean=selection.clean | keep,
        labels=torch.where(keep, given, selection.labels),
        relabelled=selection.relabelled & ~keep,
    )


def _share_from_confusions(predicted: Tensor, given: Tensor) -> Tensor:
    """A κ for each sample, from how often its predicted class carries its given label.

    Where class a is labelled b a fraction r as often as it is labelled a, a network that has
    learnt only the noise gives b a share r of a's probability. A label has to do better than
    that to be believed: √r is halfway from r to 1 in log-odds.
    """
    classes = torch.maximum(predicted.max(), given.max()) + 1
    _, pair, pair_counts = torch.unique(
        predicted * classes + given, return_inverse=True, return_counts=True
    )
    agreeing = torch.bincount(given[predicted == given], minlength=int(classes))
    return torch.sqrt(pair_counts[pair] / agreeing[predicted]).clamp(max=1)

"""Two ways to keep a given label that a selector rejects. Both are ours, not the papers'."""

from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor

import anne_core
from anne.selection.exact import widen
from anne.selection.options import SelectionOptions
from anne.selection.types import Selection, SelectorInput

_HEAVY_NOISE = 1 / 3  # the share of labels against the prediction at which κ is strictest
_LEAST_SUPPORT = 0.35  # of a small class's second vote; fewer neighbours may agree by chance


def restore_labels(
    selection: Selection[Tensor], samples: SelectorInput, options: SelectionOptions
) -> Selection[Tensor]:
    """Restores, as clean, the given labels that the options' rules keep."""
    if options.small_class_votes is not None:
        selection = keep_labels(
            selection, samples, _kept_by_small_class(selection, samples, options)
        )
    if options.kappa is not None:
        selection = keep_labels(selection, samples, _plausible(samples, options.kappa))
    return selection


def keep_labels(
    selection: Selection[Tensor], samples: SelectorInput, keep: Tensor
) -> Selection[Tensor]:
    posterior = selection.clean_probability
    return replace(
        selection,
        clean_probability=None if posterior is None else posterior.masked_fill(keep, 1),
        clean=selection.clean | keep,
        labels=torch.where(keep, samples.labels, selection.labels),
        relabelled=selection.relabelled & ~keep,
    )


def _kept_by_small_class(
    selection: Selection[Tensor], samples: SelectorInput, options: SelectionOptions
) -> Tensor:
    """Whether a sample's label names a small class, and wins among its few nearest neighbours.

    A class is measured by the labels that it has kept. Its given labels would not do: under noise,
    most of a small class's come from the large ones.
    """
    given = samples.labels
    kept = selection.clean & ~selection.relabelled
    sizes = torch.bincount(given[kept], minlength=samples.probs.shape[1])
    small = sizes < min(options.k, int(sizes.sum()) / len(sizes) / 2)
    rejected = small[given] & ~kept
    restored = torch.zeros_like(kept)
    if rejected.any():
        votes, rows = options.small_class_votes, rejected.nonzero()[:, 0]
        vote = anne_core.aknn(samples.features, given, votes, rows=rows, kmax=votes)
        restored[rows] = vote.clean & (vote.support > _LEAST_SUPPORT)
    return restored


def _plausible(samples: SelectorInput, kappa: float | Literal["auto"]) -> Tensor:
    """Whether a given label's probability is at least κ of the largest.

    Without this the mixture of FINE, which splits even a pure class in two, drops the hard samples
    that a short run cannot spare.
    """
    given = samples.labels
    largest, predicted = samples.plain_probs.max(dim=1)
    share = _share_from_confusions(predicted, given) if kappa == "auto" else kappa
    return widen(samples.plain_probs.gather(1, given[:, None])[:, 0]) >= share * widen(largest)


def _share_from_confusions(predicted: Tensor, given: Tensor) -> Tensor:
    """A κ for each sample, from how often its predicted class carries its given label.

    Where class a is labelled b a fraction r as often as it is labelled a, a network that has
    learnt only the noise gives b a share r of a's probability, so κ is at least r. It rises to √r
    as more labels contradict the network, because a contradiction is then more likely the
    label's fault than the network's.
    """
    classes = torch.maximum(predicted.max(), given.max()) + 1
    _, pair, pair_counts = torch.unique(
        predicted * classes + given, return_inverse=True, return_counts=True
    )
    agreeing = torch.bincount(given[predicted == given], minlength=int(classes))
    contradicted = 1 - int(agreeing.sum()) / len(given)
    exponent = 1 - min(1, contradicted / _HEAVY_NOISE) / 2
    return (widen(pair_counts[pair]) / agreeing[predicted]).pow(exponent).clamp(max=1)

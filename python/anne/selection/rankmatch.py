"""RankMatch's selection by confidence voting (Zhang et al., 2023)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

import anne_core
from anne.selection.exact import widen
from anne.selection.kmeans import kmeans
from anne.selection.options import SelectionOptions
from anne.selection.relabel import keep_plausible
from anne.selection.small_loss import judge_by_loss
from anne.selection.types import Evidence, Selection


def select_rankmatch(evidence: Evidence, options: SelectionOptions) -> Selection[Tensor]:
    labels, k = evidence.labels, None
    if options.confidence_voting:
        prototypes, owners = find_prototypes(evidence, options)
        votes = min(options.prototype_votes or options.prototypes, len(prototypes))
        voters = owners[anne_core.knn(prototypes, votes, queries=evidence.features).index]
        clean, k = _wins(labels, voters), torch.full_like(labels, votes, dtype=torch.int32)
    else:
        clean = judge_by_loss(evidence.probs, labels)
    selection = Selection(clean, labels, torch.zeros_like(clean), evidence.probs.amax(dim=1), k=k)
    return keep_plausible(selection, evidence, options.kappa)


def find_prototypes(evidence: Evidence, options: SelectionOptions) -> tuple[Tensor, Tensor]:
    """The centres of each class's confident samples, whatever their labels, and their classes."""
    count, classes = evidence.probs.shape
    least = max(1, round(options.confident_share * count / classes))
    random = np.random.default_rng(evidence.seed)
    prototypes, owners = [], []
    for label, probs in enumerate(evidence.probs.T):
        size = max(least, int((widen(probs) > options.confident_above).sum()))
        confident = probs.argsort(descending=True, stable=True)[:size]
        points = normalize(widen(evidence.features[confident]), eps=1e-300).float()
        prototypes.append(kmeans(points, options.prototypes, random))
        owners += [label] * len(prototypes[-1])
    return torch.cat(prototypes), evidence.labels.new_tensor(owners)


def _wins(labels: Tensor, voters: Tensor) -> Tensor:
    """Whether no class has more of a row's votes than its label."""
    ordered = voters.sort(dim=1).values
    tally = torch.searchsorted(ordered, ordered, right=True) - torch.searchsorted(ordered, ordered)
    return (voters == labels[:, None]).sum(dim=1) == tally.amax(dim=1)

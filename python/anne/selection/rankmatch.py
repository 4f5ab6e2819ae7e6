"""RankMatch's selection by confidence voting (Zhang et al., 2023)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

import anne_core
from anne.selection.exact import widen
from anne.selection.kmeans import kmeans
from anne.selection.options import SelectionOptions
from anne.selection.rescue import hear_appeals
from anne.selection.small_loss import judge_by_loss
from anne.selection.types import Evidence, Selection


def select_rankmatch(evidence: Evidence, options: SelectionOptions) -> Selection[Tensor]:
    labels, k = evidence.labels, None
    if options.confidence_voting:
        prototypes, owners = find_prototypes(evidence, options)
        votes = min(options.prototype_votes or options.prototypes, len(prototypes))
        own = evidence.team.share(len(labels))
        voters = owners[anne_core.knn(prototypes, votes, queries=evidence.features[own]).index]
        clean = evidence.team.gather(_wins(labels[own], voters), len(labels))
        k = torch.full_like(labels, votes, dtype=torch.int32)
    else:
        clean = judge_by_loss(evidence.probs, labels)
    selection = Selection(clean, labels, torch.zeros_like(clean), evidence.probs.amax(dim=1), k=k)
    return hear_appeals(selection, evidence, options)


def find_prototypes(evidence: Evidence, options: SelectionOptions) -> tuple[Tensor, Tensor]:
    """The centres of each class's confident samples, whatever their labels, and their classes."""
    random = np.random.default_rng(evidence.seed)
    prototypes, owners = [], []
    for label, size in enumerate(_count_confident(evidence.probs, options)):
        confident = evidence.probs[:, label].argsort(descending=True, stable=True)[:size]
        points = normalize(widen(evidence.features[confident]), eps=1e-300).float()
        prototypes.append(kmeans(points, options.prototypes, random))
        owners += [label] * len(prototypes[-1])
    return torch.cat(prototypes), evidence.labels.new_tensor(owners)


def _count_confident(probs: Tensor, options: SelectionOptions) -> list[int]:
    """For each class, the larger of B and the number of samples above τ."""
    count, classes = probs.shape
    least = [max(1, round(options.confident_share * count / classes))] * classes
    if options.confident_of == "predicted":
        # A B past a small class's size would put its prototypes among other classes.
        sizes = torch.bincount(probs.argmax(dim=1), minlength=classes).tolist()
        least = [max(options.prototypes, round(options.confident_share * size)) for size in sizes]
    above = (widen(probs) > options.confident_above).sum(dim=0).tolist()
    return list(map(max, least, above))


def _wins(labels: Tensor, voters: Tensor) -> Tensor:
    """Whether no class has more of a row's votes than its label."""
    ordered = voters.sort(dim=1).values
    tally = torch.searchsorted(ordered, ordered, right=True) - torch.searchsorted(ordered, ordered)
    return (voters == labels[:, None]).sum(dim=1) == tally.amax(dim=1)

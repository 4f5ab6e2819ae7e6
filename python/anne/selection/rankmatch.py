"""RankMatch's selection by confidence voting, SCV (Zhang et al., 2023)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

import anne_core
from anne.selection.exact import widen
from anne.selection.kmeans import kmeans
from anne.selection.options import SelectionOptions
from anne.selection.restore import restore_labels
from anne.selection.small_loss import clean_by_loss
from anne.selection.types import Selection, SelectorInput


def select_rankmatch(samples: SelectorInput, options: SelectionOptions) -> Selection[Tensor]:
    labels, k = samples.labels, None
    if options.confidence_voting:
        prototypes, owners = find_prototypes(samples, options)
        votes = min(options.prototype_votes or options.prototypes, len(prototypes))
        own = samples.process_group.share(len(labels))
        voters = owners[anne_core.knn(prototypes, votes, queries=samples.features[own]).index]
        clean = samples.process_group.gather(_wins(labels[own], voters), len(labels))
        k = torch.full_like(labels, votes, dtype=torch.int32)
    else:
        clean = clean_by_loss(samples.probs, labels)
    selection = Selection(clean, labels, torch.zeros_like(clean), samples.probs.amax(dim=1), k=k)
    return restore_labels(selection, samples, options)


def find_prototypes(samples: SelectorInput, options: SelectionOptions) -> tuple[Tensor, Tensor]:
    """The centres of each class's confident samples, whatever their labels, and their classes.

    Those samples are the paper's I^c = I_b^c ∪ I_r^c.
    """
    random = np.random.default_rng(samples.seed)
    prototypes, owners = [], []
    for label, size in enumerate(_count_confident(samples.probs, options)):
        confident = samples.probs[:, label].argsort(descending=True, stable=True)[:size]
        points = normalize(widen(samples.features[confident]), eps=1e-300).float()
        prototypes.append(kmeans(points, options.prototypes, random))
        owners += [label] * len(prototypes[-1])
    return torch.cat(prototypes), samples.labels.new_tensor(owners)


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

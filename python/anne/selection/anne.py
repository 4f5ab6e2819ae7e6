"""ANNE's selection (Cordeiro and Carneiro, 2024): FINE for the confident, a vote for the rest."""

from dataclasses import replace

import torch
from torch import Tensor

import anne_core
from anne.selection.mixture import upper_posterior
from anne.selection.options import SelectionOptions
from anne.selection.relabel import relabel
from anne.selection.rescue import hear_appeals
from anne.selection.split import split_by_confidence
from anne.selection.types import Evidence, Selection
from anne.selection.vote import vote


def select_anne(evidence: Evidence, options: SelectionOptions) -> Selection[Tensor]:
    features = evidence.features

    # 1. Relabel what the network is sure of.
    confidence, labels = relabel(evidence, options.gamma_r)

    # 2. Split into a high- and a low-confidence set. Each set's less confident part is hard.
    split = split_by_confidence(confidence)
    clean = torch.zeros_like(split.high)
    k = torch.zeros_like(labels, dtype=torch.int32)

    for members, rule, kmin, factor in (
        (~split.high, options.low_rule, options.kmin, options.kmin_factor),
        (split.high, options.high_rule, options.kmin_high, options.kmin_high_factor),
    ):
        if not members.any():
            continue
        if rule == "aknn":
            # 3. Neighbours vote on the low set; a hard sample asks more of them.
            kmins = torch.where(split.hard[members], kmin * factor, kmin)
            clean[members], k[members] = judge_by_neighbours(
                evidence, labels, members, kmins, options
            )
        else:
            # 4. In the high set, a clean sample lies along its class's dominant direction.
            clean[members] = judge_by_direction(features, labels, members, options)

    relabelled = labels != evidence.labels
    selection = Selection(clean, labels, relabelled, confidence, split.threshold, split.high, k)
    return hear_appeals(selection, evidence, options)


def select_aknn(evidence: Evidence, options: SelectionOptions) -> Selection[Tensor]:
    """Adaptive KNN alone, on the whole set."""
    alone = replace(options, low_rule="aknn", high_rule="aknn", neighbours="all")
    return select_anne(evidence, alone)


def select_fine(evidence: Evidence, options: SelectionOptions) -> Selection[Tensor]:
    """FINE alone, on the whole set."""
    alone = replace(options, low_rule="fine", high_rule="fine", fine_fit="all")
    return select_anne(evidence, alone)


def judge_by_neighbours(
    evidence: Evidence, labels: Tensor, members: Tensor, kmin: Tensor, options: SelectionOptions
) -> tuple[Tensor, Tensor]:
    """Adaptive KNN: whether each member's label wins its vote, and how many voted."""
    features, rows = evidence.features, None
    if options.neighbours == "set":
        features, labels = features[members], labels[members]
    else:
        rows = members.nonzero()[:, 0]
    return vote(
        evidence.team,
        features,
        labels,
        kmin,
        rows,
        kmax=options.kmax,
        include_self=options.include_self,
        balance=options.balance_votes,
    )


def judge_by_direction(
    features: Tensor, labels: Tensor, members: Tensor, options: SelectionOptions
) -> Tensor:
    """FINE: whether each member belongs to the better aligned part of its class."""
    if options.fine_fit == "set":
        features, labels, members = features[members], labels[members], members[members]
    score = anne_core.fine(features, labels).score
    if options.fine_score == "absolute":
        score = score.sqrt()
    posterior = upper_posterior(score, labels)[members]
    return (posterior > options.gamma_e) | posterior.isnan()  # what cannot be split stays whole

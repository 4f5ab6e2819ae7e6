"""A first estimate of each row's true class, from which the final models learn.

A model that learns from all labels is right about random mistakes, however weak the features, but
it learns any pattern in the mistakes as the truth. One that learns only the labels it agrees with
exposes a pattern, but blames its own confusions on the labeller. The two are averaged.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from anne.auditing.estimation import constants
from anne.auditing.estimation.evidence import advantage, gap, log_odds
from anne.auditing.estimation.linear import Floats
from anne.auditing.estimation.mistakes import PAIRED, RANDOM, Explanation, explain
from anne.auditing.estimation.opinions import Models

# Screening each fold apart takes five times as long, and among more rows no label has much sway.
_MAX_NESTED_ROWS = 12_000
_MAX_NESTED_CELLS = 1_000_000


def screen(models: Models, first: Explanation) -> list[Floats]:
    """For each fold, the S×N posterior that its models are to learn from.

    `first` is the explanation by random mistakes, with models that learned from all labels. Among
    few rows, a fold's posterior is found without that fold's labels. Otherwise a label would decide
    which others are trusted, and so come back as an opinion on itself.
    """
    fold, rows = models.voters.fold, len(models.given)
    small = rows <= _MAX_NESTED_ROWS and rows * models.width <= _MAX_NESTED_CELLS
    if small and len(np.unique(fold[models.given >= 0])) == constants.FOLDS:
        parts = [models.without(held_out) for held_out in range(constants.FOLDS)]
        trusting = [
            explain(
                part.from_all_labels(first.shortlist), part.voters.weight, RANDOM, part.sharpness
            )
            for part in parts
        ]
        selective = list(map(_from_agreed_labels, parts, trusting))
    else:
        trusting = [first] * constants.FOLDS
        selective = [_from_agreed_labels(models, first)] * constants.FOLDS
    weight = models.voters.weight
    gain = advantage(_held_out(selective, fold), _held_out(trusting, fold), models.given, weight)
    share = float(expit(log_odds(gain + constants.SELECTIVE_ALLOWANCE, weight)))
    return [a.mixed_with(b, share).posterior for a, b in zip(trusting, selective, strict=True)]


def _from_agreed_labels(models: Models, trusting: Explanation) -> Explanation:
    listed, weight, given = trusting.shortlist, models.voters.weight, models.given.clip(0)
    guess, support = listed.best(trusting.prior), (trusting.prior * listed.is_given).sum(axis=0)
    # A class that never wins the guess still keeps its more typical rows.
    usual = np.bincount(given, support * weight) / (np.bincount(given, weight) + 1e-9)
    agreed = (guess == models.given) | (support > usual[given])
    opinions = models.from_agreed_labels(agreed, guess, listed)
    # Only a gap between the classes is a reason to believe sharp opinions.
    pull = PAIRED.pull * gap(opinions, models.given, weight) ** 2
    return explain(opinions, weight, replace(PAIRED, pull=pull), models.sharpness)


def _held_out(by_fold: list[Explanation], fold: NDArray[np.intp]) -> Explanation:
    """Each row as it was explained without its own fold."""
    return Explanation(
        by_fold[0].shortlist,
        np.choose(fold, [part.prior for part in by_fold]),
        np.choose(fold, [part.posterior for part in by_fold]),
        np.choose(fold, [part.loss for part in by_fold]),
        by_fold[0].sharpness,
    )

"""Measures of how much the data say, and for which explanation."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import entr, xlogy

from anne.auditing.estimation import constants
from anne.auditing.estimation.linear import Floats
from anne.auditing.estimation.mistakes import Explanation
from anne.auditing.estimation.shortlist import Shortlist

# The share of one Gaussian, cut in the middle, that is within a quarter of the median margin.
_BETWEEN_IN_ONE_CLOUD = 0.134


def advantage(
    strict: Explanation, lenient: Explanation, given: NDArray[np.int64], weight: Floats
) -> float:
    """The nats per row by which `strict` is the better explanation.

    Likelihood alone would reward `lenient` for taking a pattern of mistakes as the truth. So it
    also pays a nat for each label that it excuses where `strict` is surest of another class, as far
    as the classes lie apart.
    """
    confidence = strict.prior.max(axis=0)
    sure = confidence >= np.quantile(confidence[weight > 0], 1 - constants.SURE_SHARE)
    disputed = strict.shortlist.best(strict.prior) != given
    excused = np.average(disputed * (1 - lenient.error) - (1 - confidence), weights=weight * sure)
    gain = np.average(lenient.loss - strict.loss, weights=weight)
    return float(gain + max(excused, 0) * gap(strict.shortlist, given, weight) ** 2)


def gap(listed: Shortlist, given: NDArray[np.int64], weight: Floats) -> float:
    """From 0, where the classes run into each other, to 1, where no row lies between them.

    Labels cannot tell overlap from mistakes, but the rows' positions can. A model that learns from
    its own guesses grows sure in either case, so this uses a linear one's margins, not its scale.
    """
    rows = listed.take(np.flatnonzero(weight > 0))
    scores = np.where(rows.size > 0, rows.scores[rows.sources.index("discriminant")], -np.inf)
    second, best = np.partition(scores, -2, axis=0)[-2:]
    margin, winner = best - second, rows.best(scores)
    near = margin <= pd.Series(margin).groupby(winner).transform("median").to_numpy() / 4
    # A class that seldom wins shows no gap, and a large class says little about its small rival.
    wins = np.bincount(winner, minlength=rows.width)
    between = (np.bincount(winner, near, rows.width) + 2) / (wins + 8)
    frequency = np.bincount(given.clip(0), weight, rows.width) / weight.sum()
    importance = (frequency > 0) * (1 - frequency + 1e-6)
    return float(max(1 - np.average(between, weights=importance) / _BETWEEN_IN_ONE_CLOUD, 0))


def log_odds(nats_per_row: float, weight: Floats) -> float:
    return nats_per_row * min(float(weight.sum()), constants.ROWS_OF_EVIDENCE)


def class_sizes(given: NDArray[np.int64], weight: Floats) -> NDArray[np.float64]:
    """The number of items with each label that is in use."""
    sizes: NDArray[np.float64] = np.bincount(given.clip(0), weight).astype(np.float64)
    return sizes[sizes > 0]


def has_signal(found: Explanation, given: NDArray[np.int64], weight: Floats) -> bool:
    """Whether the labels are predicted better than by their frequencies, and not by luck."""
    gain = _entropy(class_sizes(given, weight)) * weight.sum() - found.loss @ weight
    return bool(gain > constants.SIGNAL_NATS)


def separation(found: Explanation, given: NDArray[np.int64], weight: Floats) -> float:
    """What the features tell of the true class, as a share of the labels' entropy."""
    listed, share = found.shortlist, weight / weight.sum()
    classes = np.broadcast_to(listed.classes, found.prior.shape)
    mass = np.bincount(classes.ravel(), (found.prior * share).ravel(), listed.width + 1)
    overall = _entropy(mass[:-1] + mass[-1] / listed.width)
    in_row = (entr(found.prior) + xlogy(found.prior, listed.size.clip(1))).sum(axis=0) @ share
    return float(np.clip((overall - in_row) / (_entropy(class_sizes(given, weight)) + 1e-9), 0, 1))


def _entropy(counts: NDArray[np.float64]) -> float:
    return float(entr(counts / counts.sum()).sum())

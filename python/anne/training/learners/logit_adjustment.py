"""Logit adjustment: a share, from 0 to 1, of each class's `rarity` is added to its logit."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize
from scipy.special import softmax

from anne.training.learners import constants

Floats = NDArray[np.float32]
Labels = NDArray[np.int64]


def rarity_of(class_sizes: NDArray[np.floating]) -> Floats:
    logs = np.log(class_sizes + 1)
    return np.asarray(logs.mean() - logs, np.float32)


def skew_of(class_sizes: NDArray[np.floating]) -> float:
    """The share of rows that would have to move to make the classes equal."""
    return float(np.abs(class_sizes / class_sizes.sum() - 1 / len(class_sizes)).sum() / 2)


def fit_shift(logits: Floats, labels: Labels, towards: Floats, most: float) -> tuple[float, float]:
    """The scale and shift at which `scale * (logits + shift * towards)` best explains the labels.

    Some labels may be drawn at random, so mistakes do not pull it towards equal classes.
    """
    rows, classes = np.arange(len(labels)), logits.shape[1]

    def loss(values: NDArray[np.float64]) -> float:
        scale, shift, random = values
        own = softmax(scale * (logits + shift * towards), axis=1)[rows, labels]
        return -float(np.log((1 - random) * own + random / classes).mean())

    bounds = [(0.05, 5), (0, most), (1e-6, 0.9)]
    scale, shift, _ = optimize.minimize(loss, [1, 0, 0.1], method="L-BFGS-B", bounds=bounds).x
    return float(scale), float(shift)


def needs_unbalancing(labels: Labels, class_prior: str | None) -> bool:
    is_uneven = skew_of(np.bincount(labels).astype(float)) > constants.SKEWS[0]
    return class_prior == "data" or (class_prior == "auto" and is_uneven)


def unbalancing_bias(probs: Floats, labels: Labels, spares_rare: bool) -> Floats:
    """What gives a network that drew its classes equally the frequencies of its labels."""
    logits = np.log(probs.clip(1e-30))
    rarity = rarity_of(np.bincount(labels, minlength=logits.shape[1]).astype(float))
    scale, shift = fit_shift(logits, labels, -rarity, constants.MOST_UNBALANCING)
    if spares_rare:
        adjustment = affordable_adjustment(
            scale * (logits - shift * rarity), rarity, constants.ADJUSTMENT_BUDGET
        )
        shift = max(shift - adjustment / scale, 0)
    shift *= np.interp(np.mean(logits.argmax(axis=1) != labels), constants.UNFITTED, (0, 1))
    return np.asarray(-shift * rarity, np.float32)


def affordable_adjustment(logits: Floats, rarity: Floats, budget: float) -> float:
    """The most of `rarity`, from 0 to 1, that calibrated logits can gain for `budget` of accuracy.

    The cost is the expected one: a count of hits among a few hundred rows is too rough.
    """
    adjustments, rows, probs = (
        np.linspace(0, 1, 21),
        np.arange(len(logits)),
        softmax(logits, axis=1),
    )
    guesses = np.stack(
        [(logits + adjustment * rarity).argmax(axis=1) for adjustment in adjustments]
    )
    hits = probs[rows, guesses]
    accuracy = hits.mean(axis=1)
    balanced = (hits / (probs.sum(axis=0) + 1)[guesses]).sum(axis=1) / len(rarity)
    earned = constants.ADJUSTMENT_PER_SQUARED_GAIN * (balanced - balanced[0]).clip(0) ** 2
    allowed = budget + earned.clip(max=constants.MOST_EARNED)
    return float(adjustments[accuracy[0] - accuracy <= allowed].max())

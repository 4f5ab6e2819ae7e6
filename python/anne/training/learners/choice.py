"""Fits the rivals, and blends them with the network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from torch import nn

from anne.training.learners import constants
from anne.training.learners.boosting import fit_trees
from anne.training.learners.discriminant import fit_discriminant
from anne.training.learners.lesson import Floats, Lesson, Rival
from anne.training.learners.lifting import Labels, affordable_lift, fit_shift, rarity_of
from anne.training.learners.logistic import fit_kernel, fit_linear
from anne.training.learners.trust import Trust
from anne.training.learners.weighing import fit_weights

RIVALS: dict[str, Callable[[Lesson], Rival]] = {
    "linear": fit_linear,
    "discriminant": fit_discriminant,
    "kernel": fit_kernel,
    "trees": fit_trees,
}
_MOST_CLASSES_FOR_TREES = 32  # Each round grows a tree for every class.


@dataclass(frozen=True)
class Choice:
    members: dict[str, tuple[nn.Module, float]]  # each with the weight of its logits
    bias: Floats
    favour: Floats  # as the bias, but only for picking the label
    shares: dict[str, float]
    lift: float  # 0 keeps the classes' frequencies, and 1 makes them equal


def suitable_rivals(lesson: Lesson, is_table: bool) -> list[str]:
    (rows, columns), classes = lesson.inputs.shape, lesson.targets.shape[1]
    is_narrow = columns * (classes if classes > 2 else 1) <= constants.TREE_COLUMNS
    suits = {
        "linear": True,
        "discriminant": True,
        "kernel": rows <= constants.KERNEL_ROWS,
        "trees": (is_table or is_narrow) and classes <= _MOST_CLASSES_FOR_TREES,
    }
    return [name for name in RIVALS if suits[name]]


def choose(
    lesson: Lesson,
    labels: Labels,
    rivals: dict[str, Rival],
    network: Rival,
    trust: Trust,
    class_prior: str | None,
) -> Choice:
    """The network's logits are of the same rows as the rivals', but it has trained on them."""
    targets = lesson.targets[lesson.scored]
    # Each is calibrated alone first, so that equal votes mean an equal say.
    scales = {name: fit_weights([r.held_out], targets)[0].item() for name, r in rivals.items()}
    votes, bias = _weigh({name: scales[name] * rivals[name].held_out for name in rivals}, targets)
    weights = {name: vote * scales[name] for name, vote in votes.items()}
    held_out = np.sum([weights[name] * rivals[name].held_out for name in weights], axis=0) + bias
    share, total = constants.NETWORK_SHARE * trust.level, sum(votes.values())
    shares = {name: (1 - share) * vote / total for name, vote in votes.items()}
    members = {name: (rivals[name].module, (1 - share) * weights[name]) for name in weights}
    if share:
        # As sure as the rivals are of unseen rows, and with their class frequencies.
        (scale,), offset = fit_weights([network.held_out], softmax(held_out, axis=1))
        members["network"], shares["network"] = (network.module, share * float(scale)), share
        bias = (1 - share) * bias + share * offset

    rarity = rarity_of(lesson.targets.sum(axis=0))
    if class_prior == "equal":
        return Choice(members, bias + rarity, np.zeros_like(rarity), shares, 1)
    if trust.unevenness:
        # Where in doubt the audit gives a row to a large class, so it overstates their lead.
        _, shift = fit_shift(held_out, labels[lesson.scored], rarity, constants.MOST_CORRECTION)
        shift *= trust.unevenness
        bias, held_out = bias + shift * rarity, held_out + shift * rarity
        rarity = (1 - shift) * rarity
    lift = affordable_lift(held_out, rarity, trust.lift_budget) if class_prior == "auto" else 0
    return Choice(members, bias, lift * rarity, shares, lift)


def _weigh(logits: dict[str, Floats], targets: Floats) -> tuple[dict[str, float], Floats]:
    """Without the rivals that would add little."""
    weights, bias = fit_weights(list(logits.values()), targets)
    kept = weights >= constants.LEAST_SHARE * weights.sum()
    if kept.all():
        return dict(zip(logits, weights.tolist(), strict=True)), bias
    return _weigh({n: logits[n] for n, keep in zip(logits, kept, strict=True) if keep}, targets)

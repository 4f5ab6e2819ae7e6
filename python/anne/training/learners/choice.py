"""Fits the rivals, and blends them with the network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from torch import nn

from anne.training.learners import constants
from anne.training.learners.boosting import fit_trees
from anne.training.learners.lesson import Floats, Lesson, Rival
from anne.training.learners.logistic import fit_kernel, fit_linear
from anne.training.learners.trust import Trust
from anne.training.learners.weighing import affordable_lift, fit_weights

RIVALS: dict[str, Callable[[Lesson], Rival]] = {
    "linear": fit_linear,
    "kernel": fit_kernel,
    "trees": fit_trees,
}
_MOST_CLASSES_FOR_TREES = 32  # Each round grows a tree for every class.


@dataclass(frozen=True)
class Choice:
    members: dict[str, tuple[nn.Module, float]]  # each with the weight of its logits
    bias: Floats
    shares: dict[str, float]
    lift: float  # 0 keeps the classes' frequencies, and 1 makes them equal


def suitable_rivals(lesson: Lesson, is_table: bool) -> list[str]:
    (rows, columns), classes = lesson.inputs.shape, lesson.targets.shape[1]
    is_narrow = columns * (classes if classes > 2 else 1) <= constants.TREE_COLUMNS
    suits = {
        "linear": True,
        "kernel": rows <= constants.KERNEL_ROWS,
        "trees": (is_table or is_narrow) and classes <= _MOST_CLASSES_FOR_TREES,
    }
    return [name for name in RIVALS if suits[name]]


def choose(
    lesson: Lesson, rivals: dict[str, Rival], network: Rival, trust: Trust, class_prior: str
) -> Choice:
    """The network's logits are of the same rows as the rivals', but it has trained on them."""
    weights, bias = _weigh(rivals, lesson.targets[lesson.scored])
    held_out = np.sum([weights[name] * rivals[name].held_out for name in weights], axis=0) + bias
    share, total = constants.NETWORK_SHARE * trust.level, sum(weights.values())
    shares = {name: (1 - share) * weight / total for name, weight in weights.items()}
    members = {name: (rivals[name].module, (1 - share) * weights[name]) for name in weights}
    if share:
        # As sure as the rivals are of unseen rows, and with their class frequencies.
        (scale,), offset = fit_weights([network.held_out], softmax(held_out, axis=1))
        members["network"], shares["network"] = (network.module, share * float(scale)), share
        bias = (1 - share) * bias + share * offset

    rarity = -np.log(lesson.targets.sum(axis=0) + 1)
    lift = float(class_prior == "equal")
    if class_prior == "auto":
        lift = affordable_lift(held_out, rarity, trust.lift_budget)
    return Choice(members, bias + lift * (rarity - rarity.mean()), shares, lift)


def _weigh(rivals: dict[str, Rival], targets: Floats) -> tuple[dict[str, float], Floats]:
    """Without the rivals that would add little."""
    weights, bias = fit_weights([rival.held_out for rival in rivals.values()], targets)
    kept = weights >= constants.LEAST_SHARE * weights.sum()
    if kept.all():
        return dict(zip(rivals, weights.tolist(), strict=True)), bias
    return _weigh({n: rivals[n] for n, keep in zip(rivals, kept, strict=True) if keep}, targets)

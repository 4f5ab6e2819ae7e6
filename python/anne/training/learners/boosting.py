"""Boosted trees on soft labels, fitted by scikit-learn and turned into tensors."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from anne.models.trees import Trees
from anne.training.learners import constants
from anne.training.learners.lesson import Floats, Lesson, Rival

_ROUNDS_BETWEEN_CHECKS = 10
# A row is repeated for each class that has this much of its weight.
_LEAST_SHARE = 0.1
_BINS = 255


def fit_trees(lesson: Lesson) -> Rival:
    """With the number of rounds that best predicts the held-out rows."""
    scored, classes = lesson.scored, lesson.targets.shape[1]
    rounds = int(np.clip(len(lesson.inputs) // 20, *constants.TREE_ROUNDS))
    stages = np.zeros((rounds // _ROUNDS_BETWEEN_CHECKS, len(scored), classes), np.float32)
    for fold in range(lesson.folds):
        trees = _boost(lesson, lesson.fold != fold, rounds)
        own = lesson.fold[scored] == fold
        scores = trees.scores(torch.tensor(lesson.inputs[scored[own]]))
        for check, stage in enumerate(stages, 1):
            grown = check * _ROUNDS_BETWEEN_CHECKS * len(trees.votes) // rounds
            stage[own] = (scores[:, :grown] @ trees.votes[:grown]).numpy()
    best = int(np.argmin([lesson.loss(stage) for stage in stages]))
    return Rival(
        _boost(lesson, lesson.fold >= 0, (best + 1) * _ROUNDS_BETWEEN_CHECKS), stages[best]
    )


def _boost(lesson: Lesson, learns: NDArray[np.bool_], rounds: int) -> Trees:
    inputs, targets = lesson.inputs[learns], lesson.targets[learns]
    listed = targets >= _LEAST_SHARE * targets.sum(axis=1, keepdims=True)
    listed[targets.argmax(axis=0), np.arange(targets.shape[1])] = True  # No class goes missing.
    rows, labels = listed.nonzero()
    model = HistGradientBoostingClassifier(
        max_iter=rounds,
        max_depth=constants.TREE_DEPTH,
        l2_regularization=1,
        early_stopping=False,
        random_state=0,
    )
    # One thread always adds up in the same order, and never waits for a busy core.
    with threadpool_limits(1, user_api="openmp"):
        model.fit(_coarse(inputs)[rows], labels, targets[listed] + 1e-3)
    return as_tensors(model, inputs)


def _coarse(inputs: Floats) -> Floats:
    """Each value moved to its nearest quantile: scikit-learn is slow to bin weighted rows."""
    coarse = inputs.copy()
    for column in coarse.T:
        if len(np.unique(column)) > _BINS:
            levels = np.unique(np.quantile(column, np.linspace(0, 1, _BINS), method="nearest"))
            column[:] = levels[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, column)]
    return coarse


def as_tensors(model: Any, inputs: Floats) -> Trees:
    """scikit-learn has no public view of these trees, so a test holds the two to each other."""
    nodes = [tree.nodes for stage in model._predictors for tree in stage]
    table, first = np.concatenate(nodes), np.cumsum([0, *map(len, nodes[:-1])])[:, None]
    level, forks = table[first], []
    for _ in range(model.max_depth):
        forks.append(level)
        children = np.stack([table[first + level[side]] for side in ("left", "right")], axis=2)
        # An early leaf stands for both its children.
        level = np.where(level["is_leaf"][..., None], level[..., None], children)
        level = level.reshape(len(nodes), -1)
    tests = np.hstack(forks)
    columns = tests["feature_idx"].astype(np.int64)
    leaves, baseline = level["value"].copy(), model._baseline_prediction.ravel()
    leaves[: len(baseline)] += baseline[:, None]
    # Two classes share one tree a round, which scores the second.
    votes = np.eye(len(model.classes_))[-len(baseline) :]
    floats = (
        _between_values(columns, tests["num_threshold"], inputs),
        leaves,
        np.tile(votes, (model.n_iter_, 1)),
    )
    return Trees(torch.tensor(columns), *(torch.tensor(a, dtype=torch.float32) for a in floats))


def _between_values(columns: NDArray[Any], thresholds: NDArray[Any], inputs: Floats) -> Floats:
    """Midway between the inputs on either side, so that no runtime's rounding changes a turn."""
    moved = thresholds.astype(np.float32)
    for column in np.unique(columns):
        values, own = np.unique(inputs[:, column]), columns == column
        above = np.searchsorted(values, thresholds[own], "right")
        low, high = values[(above - 1).clip(0)], values[above.clip(max=len(values) - 1)]
        middle = low / 2 + high / 2
        moved[own] = np.where(middle < high, middle, low)
    return moved

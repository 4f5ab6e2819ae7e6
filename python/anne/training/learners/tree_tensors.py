"""scikit-learn's boosted trees, as tensors."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from anne.crossfit.folds import Floats
from anne.models.trees import Trees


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

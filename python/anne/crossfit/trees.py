"""Boosted trees, for the thresholds and interactions of a table's columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from anne.crossfit.folds import Floats
from anne.runtime.threads import each

MOST_CLASSES = 32  # Each round grows a tree for every class.
_DEPTH = 4
_ROUNDS_BETWEEN_CHECKS = 10
# A row is repeated for each class that has this much of its weight.
_LEAST_SHARE = 0.1
_BINS = 255


def cross_fit_trees(
    inputs: NDArray[Any], targets: Floats, fold: NDArray[np.intp], folds: int, most_rounds: int
) -> tuple[int, Floats]:
    """The number of rounds that best predicts the first `folds` folds, and those predictions.

    `targets` are N×C soft labels, times each row's weight. The predictions are probabilities, for
    the rows of those folds.
    """
    scored = np.flatnonzero(fold < folds)
    checks = most_rounds // _ROUNDS_BETWEEN_CHECKS
    probs = np.zeros((checks, len(scored), targets.shape[1]), np.float32)

    def fill(held_out: int) -> None:
        if not (own := fold[scored] == held_out).any():
            return
        model = fit_trees(inputs[fold != held_out], targets[fold != held_out], most_rounds)
        with threadpool_limits(1, user_api="openmp"):
            for done, stage in enumerate(model.staged_predict_proba(inputs[scored[own]]), 1):
                if done % _ROUNDS_BETWEEN_CHECKS == 0:
                    probs[done // _ROUNDS_BETWEEN_CHECKS - 1, own] = stage

    list(each(fill, range(folds)))
    floor = 1e-3 / targets.shape[1]
    best = int(np.argmax([(np.log(stage + floor) * targets[scored]).sum() for stage in probs]))
    return (best + 1) * _ROUNDS_BETWEEN_CHECKS, probs[best].copy()


def fit_trees(inputs: NDArray[Any], targets: Floats, rounds: int) -> Any:
    listed = targets > _LEAST_SHARE * targets.sum(axis=1, keepdims=True)
    listed[targets.argmax(axis=0), np.arange(targets.shape[1])] = True  # No class goes missing.
    rows, labels = listed.nonzero()
    model = HistGradientBoostingClassifier(
        max_iter=rounds, max_depth=_DEPTH, l2_regularization=1, early_stopping=False, random_state=0
    )
    # One thread always adds up in the same order, and never waits for a busy core.
    with threadpool_limits(1, user_api="openmp"):
        return model.fit(_coarse(inputs)[rows], labels, targets[listed] + 1e-3)


def _coarse(inputs: NDArray[Any]) -> NDArray[Any]:
    """Each value moved to its nearest quantile: scikit-learn is slow to bin weighted rows."""
    coarse = inputs.copy()
    for column in coarse.T:
        if len(np.unique(column)) > _BINS:
            levels = np.unique(np.quantile(column, np.linspace(0, 1, _BINS), method="nearest"))
            column[:] = levels[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, column)]
    return coarse

"""Cross-validated boosted trees, for the thresholds and interactions of a table's columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from anne.auditing.estimation import constants
from anne.auditing.estimation.linear import Floats
from anne.runtime.threads import each

# Each round grows a tree for every class.
MAX_CLASSES = 32
_ROUNDS_BETWEEN_CHECKS = 10


def tree_probabilities(
    features: NDArray[Any], given: NDArray[np.int64], fold: NDArray[np.intp], width: int
) -> Floats:
    """N×C, after the number of rounds that best predicts the held-out labels."""
    checks = constants.TREE_ROUNDS // _ROUNDS_BETWEEN_CHECKS
    probs = np.full((checks, len(given), width), 1e-3 / width, np.float32)

    def fill(held_out: int) -> None:
        train, test = (fold != held_out) & (given >= 0), np.flatnonzero(fold == held_out)
        if len(test) == 0 or len(np.unique(given[train])) < 2:
            return
        model = HistGradientBoostingClassifier(
            max_iter=constants.TREE_ROUNDS,
            max_depth=constants.TREE_DEPTH,
            l2_regularization=1,
            early_stopping=False,
            random_state=0,
        )
        # The folds already share the cores, and one thread always adds up in the same order.
        with threadpool_limits(1, user_api="openmp"):
            model.fit(features[train], given[train])
            for done, stage in enumerate(model.staged_predict_proba(features[test]), 1):
                check, early = divmod(done, _ROUNDS_BETWEEN_CHECKS)
                if not early:
                    probs[check - 1][np.ix_(test, model.classes_)] += stage

    list(each(fill, range(constants.FOLDS)))
    known = np.flatnonzero(given >= 0)
    best: Floats = probs[np.log(probs[:, known, given[known]]).sum(axis=1).argmax()].copy()
    return best

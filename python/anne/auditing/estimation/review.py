"""How far down the ranking a person's time is well spent."""

import numpy as np
from numpy.typing import NDArray

from anne.auditing.estimation import constants


def review_threshold(
    error: NDArray[np.float64], disagreement: float, patterned: float, hidden: float
) -> float:
    """The error probability past which a row needs review.

    If the probabilities are right, F1 is highest at a threshold of half that F1. But a model learns
    part of a pattern as the truth, and then understates them. So as far as the mistakes are
    `patterned`, the threshold falls with the share of the `disagreement` that they do not explain.
    And it takes in at least the share `hidden` of the rows.
    """
    found = np.sort(error)[::-1].cumsum()
    half_of_best_f1 = (found / (np.arange(1, len(error) + 1) + found[-1])).max()
    explained = min(error.mean() / disagreement, 1) if disagreement else 1
    threshold = half_of_best_f1 * explained ** (constants.REVIEW_EXPONENT * patterned)
    return float(min(max(threshold, constants.LEAST_REVIEWED), np.quantile(error, 1 - hidden)))

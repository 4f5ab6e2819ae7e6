"""How often the spot check's interval holds the true error rate."""

from functools import cache

import numpy as np

from anne.auditing.estimation.answers.spot_check import answered_prefix, rate_interval
from bench.answers.person import Audited

REVIEWS = 500
LEAST_COVERAGE = 0.93
_SUSPECTS = 100


def coverage(audited: Audited) -> dict[int, float]:
    """For each length of spot check. The worst suspects are answered too, and must not count."""
    wrong = audited.wrong
    suspects = np.argsort(-audited.errors.frame["error_probability"].to_numpy())[:_SUSPECTS]
    held, interval = {30: 0, 100: 0}, cache(rate_interval)
    for seed in range(REVIEWS):
        order = audited.model(seed).spot_check
        for length in held:
            checked = np.zeros(len(wrong), bool)
            checked[suspects] = checked[order[:length]] = True
            sample = answered_prefix(order, checked)
            low, high = interval(int(wrong[sample].sum()), len(sample), len(order))
            held[length] += low <= wrong.mean() <= high
    return {length: count / REVIEWS for length, count in held.items()}

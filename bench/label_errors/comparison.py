"""One case's row of the table, and the requirements that it misses."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

from anne import find_label_errors
from anne.noise.caveats import LabelErrorWarning
from bench.label_errors.case import Array, Case
from bench.label_errors.peer import cleanlab_scores

HEADER = [
    "Data",
    "Wrong",
    "Mean probability",
    "F1, `is_error`",
    "F1, `needs_review`",
    "F1, cleanlab",
    "AP",
    "AP, cleanlab",
    "Calibration error",
    "Warnings",
]
# How far F1 and average precision may be under cleanlab's best.
_MARGIN = 0.02
_MOST_CALIBRATION_ERROR = 0.03


def compare(case: Case, cache: Path) -> tuple[list[str], list[str]]:
    """The cells under `HEADER`, and the names of the missed requirements."""
    found, codes = _run(case)
    wrong, error = case.given != case.truth, found["error_probability"].to_numpy()
    flags = [found["is_error"], found["needs_review"]]
    peer, calibration = cleanlab_scores(case, cache), _calibration_error(error, wrong)
    met = {
        "rate": abs(error.mean() - wrong.mean()) <= case.most_rate_gap,
        "share reviewed": flags[1].mean() <= case.most_reviewed,
        "calibration": calibration < _MOST_CALIBRATION_ERROR or case.most_rate_gap == 1,
    }
    if wrong.any():
        error_f1, review_f1 = (f1_score(wrong, flag) for flag in flags)
        precision = average_precision_score(wrong, error)
        figures = error_f1, review_f1, peer.f1, precision, peer.average_precision
        scores = [f"{figure:.3f}" for figure in figures]
        met["F1 of is_error"] = error_f1 >= case.least_error_f1
        met["F1 of needs_review"] = review_f1 >= max(case.least_review_f1, peer.f1 - _MARGIN)
        met["average precision"] = precision >= peer.average_precision - _MARGIN
    else:
        shares = *(flag.mean() for flag in flags), peer.flagged
        scores = [*(f"flags {share:.1%}" for share in shares), "", ""]
    rates = f"{wrong.mean():.1%}", f"{error.mean():.1%}"
    cells = [case.title, *rates, *scores, f"{calibration:.3f}", ", ".join(codes)]
    return cells, [name for name, passed in met.items() if not passed]


def _run(case: Case) -> tuple[pd.DataFrame, list[str]]:
    """The findings, and the first word of each warning's code."""
    with warnings.catch_warnings(record=True) as issued:
        warnings.simplefilter("always", LabelErrorWarning)
        found = find_label_errors(case.features, case.given)
    ours = [str(each.message) for each in issued if each.category is LabelErrorWarning]
    return found, [message.partition("_")[0] for message in ours]


def _calibration_error(error: Array, wrong: Array) -> float:
    """Over ten bins of equal width."""
    bins = np.minimum((error * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, error - wrong)).sum() / len(error))

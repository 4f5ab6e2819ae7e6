"""cleanlab's loop: check the labels that it scores worst, put the answers in, and refit."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import StandardScaler

from bench.answers.person import BATCH, ROUNDS
from bench.label_errors.case import Array, Case

_C_GRID = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1, 3)
_FILTERS = ("prune_by_noise_rate", "prune_by_class", "confident_learning", "predicted_neq_given")


def cleanlab_curve(case: Case, cache: Path) -> list[float]:
    """The share left wrong after each round, from round 0. Computed once for each input."""
    features = np.asarray(case.features)
    content = b"".join(part.tobytes() for part in (features, case.given, case.truth))
    digest = hashlib.sha256(content).hexdigest()[:24]
    path = cache / f"{version('cleanlab')}-{ROUNDS}x{BATCH}-{digest}.json"
    if not path.exists():
        curve = _review(StandardScaler().fit_transform(features), case.given.copy(), case.truth)
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(curve))
    return list(json.loads(path.read_text()))


def _review(features: Array, labels: Array, truth: Array) -> list[float]:
    c, probs = _tuned(features, labels)
    checked = np.zeros(len(labels), bool)
    curve = [_left_wrong(labels, probs, checked, truth)]
    for _ in range(ROUNDS):
        quality = np.where(checked, np.inf, get_label_quality_scores(labels, probs))
        asked = np.argsort(quality, kind="stable")[:BATCH]
        labels[asked], checked[asked] = truth[asked], True
        probs = _held_out(c, features, labels)
        curve.append(_left_wrong(labels, probs, checked, truth))
    return curve


def _tuned(features: Array, labels: Array) -> tuple[float, Array]:
    best = _C_GRID[0], _held_out(_C_GRID[0], features, labels)
    for c in _C_GRID[1:]:
        probs = _held_out(c, features, labels)
        if log_loss(labels, probs) > log_loss(labels, best[1]):
            break
        best = c, probs
    return best


def _held_out(c: float, features: Array, labels: Array) -> Array:
    model = LogisticRegression(C=c, max_iter=1000)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    probs: Array = cross_val_predict(model, features, labels, cv=folds, method="predict_proba")
    return probs


def _left_wrong(labels: Array, probs: Array, checked: Array, truth: Array) -> float:
    """After flagged rows take the predicted class, by the filter that the truth shows is best."""
    flags = (find_label_issues(labels, probs, filter_by=by, n_jobs=1) for by in _FILTERS)
    fixed = (np.where(flag & ~checked, probs.argmax(axis=1), labels) for flag in flags)
    return min(float((result != truth).mean()) for result in fixed)

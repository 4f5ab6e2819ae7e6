"""How alike two rows are, as a dot product of short vectors: Nyström's Gaussian kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.utils import gen_batches

from anne.auditing.estimation.answers import constants

Floats = NDArray[np.float32]

ROWS_AT_ONCE = 2048
_JITTER = 1e-3
# A row this many kernel widths from the mean is like no other, and float32 holds its square.
_FAR = 30


@dataclass(frozen=True, eq=False)
class _Metric:
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]

    def __call__(self, features: NDArray[Any]) -> Floats:
        points: Floats = ((features - self.mean) / self.scale).clip(-_FAR, _FAR).astype(np.float32)
        return points


def kernel_features(features: NDArray[Any], given: NDArray[np.int64]) -> Floats:
    """A vector per row, centred, whose dot products approximate the kernel's."""
    count = len(features)
    order = np.random.default_rng(0).permutation(count)
    labelled = order[given[order] >= 0][: constants.ROWS_TO_CHOOSE_KERNEL]
    metric = min(
        _metrics(features[order[: constants.MOST_LANDMARKS]].astype(np.float64)),
        key=lambda metric: _held_out_error(metric(features[labelled]), given[labelled]),
    )
    width = max(constants.MOST_CELLS // count, constants.LEAST_LANDMARKS)
    landmarks = metric(features[order[: min(width, constants.MOST_LANDMARKS)]])
    gram = _similarity(landmarks.astype(np.float64), landmarks.astype(np.float64))
    whiten = linalg.inv(linalg.cholesky(gram + _JITTER * np.eye(len(gram)))).astype(np.float32)
    points = np.empty((count, len(landmarks)), np.float32)
    for rows in gen_batches(count, ROWS_AT_ONCE):
        points[rows] = _similarity(metric(features[rows]), landmarks) @ whiten
    points -= points.mean(axis=0, dtype=np.float64).astype(np.float32)
    return points


def _metrics(sample: NDArray[np.float64]) -> list[_Metric]:
    """Columns as they are suit embeddings, and standardised ones suit measurements in many units.

    A wide kernel suits classes that a plane separates, and a narrow one those that wind.
    """
    mean, variance = sample.mean(axis=0), sample.var(axis=0)
    # The floor keeps a column that hardly varies, such as a corner pixel, from being blown up.
    spread = np.sqrt(variance + 0.1 * np.median(variance))
    metrics = []
    for scale in (np.ones_like(spread), np.where(spread > 0, spread, np.inf)):
        square_distance = 2 * (variance / scale**2).sum() or 1
        for width in constants.KERNEL_WIDTHS:
            metrics.append(_Metric(mean, scale * np.sqrt(width * square_distance)))
    return metrics


def _held_out_error(points: Floats, labels: NDArray[np.int64]) -> float:
    """The squared leave-one-out error of kernel ridge regression on the labels."""
    targets = (labels[:, None] == np.unique(labels)).astype(np.float64)
    exact = points.astype(np.float64)
    inverse = linalg.inv(_similarity(exact, exact) + constants.LABEL_RIDGE * np.eye(len(points)))
    residuals = inverse @ (targets - targets.mean(axis=0)) / np.diag(inverse)[:, None]
    return float(np.square(residuals).sum())


def _similarity(points: NDArray[Any], landmarks: NDArray[Any]) -> NDArray[Any]:
    logs: NDArray[Any] = 2 * points @ landmarks.T
    logs -= np.square(points).sum(axis=1, keepdims=True)
    logs -= np.square(landmarks).sum(axis=1)
    similarity: NDArray[Any] = np.exp(logs.clip(-30, 0, out=logs), out=logs)
    return similarity

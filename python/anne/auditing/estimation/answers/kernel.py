"""How alike two rows are, as a dot product of short vectors, and ridge regression on those."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from sklearn.utils import gen_batches

from anne.auditing.estimation.answers import constants

Floats = NDArray[np.float32]

_ROWS_AT_ONCE = 2048
# Up to this many classes, scoring them all is cheaper than gathering each row's own.
_DENSE_CLASSES = 256
_JITTER = 1e-3


def kernel_features(features: NDArray[Any], order: NDArray[np.intp]) -> Floats:
    """Nyström's features of a Gaussian kernel, centred. `order` is a shuffle of the rows."""
    count = len(features)
    width = np.clip(
        constants.MOST_CELLS // count, constants.LEAST_LANDMARKS, constants.MOST_LANDMARKS
    )
    sample = features[order[: 4 * width]].astype(np.float64)
    mean, variance = sample.mean(axis=0), sample.var(axis=0)
    # The floor keeps a column that hardly varies, such as a corner pixel, from being blown up.
    scale = np.sqrt(variance + 0.1 * np.median(variance))
    scale[variance == 0] = np.inf
    scale *= np.sqrt(2 * constants.KERNEL_WIDTH * (variance / scale**2).sum()) or 1

    def standardised(rows: Any) -> Floats:
        points: Floats = ((features[rows] - mean) / scale).clip(-10, 10).astype(np.float32)
        return points

    landmarks = standardised(order[:width])

    def similarity(points: Floats) -> Floats:
        logs: Floats = 2 * points @ landmarks.T
        logs -= np.square(points).sum(axis=1, keepdims=True)
        logs -= np.square(landmarks).sum(axis=1)
        return np.exp(logs.clip(-30, 0, out=logs), out=logs)

    gram = similarity(landmarks) + _JITTER * np.eye(len(landmarks))
    whiten = linalg.inv(linalg.cholesky(gram)).astype(np.float32)
    result = np.empty((count, len(landmarks)), np.float32)
    for rows in gen_batches(count, _ROWS_AT_ONCE):
        result[rows] = similarity(standardised(rows)) @ whiten
    result -= result.mean(axis=0, dtype=np.float64).astype(np.float32)
    return result


class Ridge:
    """Ridge regression from the `rows` of `points`. Each of those is predicted without itself."""

    def __init__(self, points: Floats, rows: NDArray[np.intp], penalty: float) -> None:
        self._points, self._rows = points, rows
        known = points[rows].astype(np.float64)
        if len(rows) < points.shape[1]:
            gram = known @ known.T + penalty * np.eye(len(rows))
            influence = linalg.solve(gram, known, assume_a="pos")
        else:
            gram = known.T @ known + penalty * np.eye(points.shape[1])
            influence = linalg.solve(gram, known.T, assume_a="pos").T
        self._leverage = (influence * known).sum(axis=1, keepdims=True).astype(np.float32)
        self._influence = influence.astype(np.float32)

    def predict(self, targets: Floats, classes: NDArray[np.int32]) -> Floats:
        """N×S predictions for the N×S `classes`, from the targets of the known rows' classes."""
        mine = classes[self._rows]
        targets = np.where(mine >= 0, targets, 0)
        row, slot = np.nonzero(mine >= 0)
        # The last class has no targets, and is what -1 picks.
        shape = (int(classes.max()) + 2, len(mine))
        table = sparse.csr_array((targets[row, slot], (mine[row, slot], row)), shape)
        result = scores(self._points, table @ self._influence, classes)
        result[self._rows] -= self._leverage * targets
        result[self._rows] /= 1 - self._leverage
        return result


def scores(points: Floats, slopes: Floats, classes: NDArray[np.int32]) -> Floats:
    """The dot product of each row's point with the slopes of each of its classes."""
    result = np.empty(classes.shape, np.float32)
    if len(slopes) <= _DENSE_CLASSES:
        for rows in gen_batches(len(points), _ROWS_AT_ONCE):
            result[rows] = np.take_along_axis(points[rows] @ slopes.T, classes[rows], axis=1)
    else:
        for rows in gen_batches(len(points), 32):  # So that the gathered slopes stay in cache.
            result[rows] = (slopes[classes[rows]] @ points[rows, :, None])[..., 0]
    return result

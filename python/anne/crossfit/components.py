"""Features as the base models want them: standardised, and uncorrelated."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.utils import gen_batches

from anne.crossfit.folds import ROWS_AT_ONCE, Floats


def standardise(features: NDArray[Any], rows: NDArray[np.intp]) -> Floats:
    """These rows of the columns that vary, at a mean of 0 and a variance of about 1."""
    low, high = features.min(axis=0).astype(np.float64), features.max(axis=0).astype(np.float64)
    varies = low < high
    if not varies.any():
        return np.zeros((len(rows), 1), np.float32)
    middle, reach = low[varies] / 2 + high[varies] / 2, (high / 2 - low / 2).max()
    points = np.empty((len(rows), varies.sum()), np.float32)
    for batch in gen_batches(len(rows), ROWS_AT_ONCE):
        points[batch] = (features[rows[batch]].compress(varies, axis=1) - middle) / reach
    points -= points.mean(axis=0, dtype=np.float64).astype(np.float32)
    points /= column_scales(mean_squares(points)) + 1e-15
    return points


def column_scales(variance: NDArray[np.float64]) -> NDArray[np.float64]:
    """The deviations, with a floor that keeps a column such as a corner pixel from blowing up."""
    return np.sqrt(variance + 0.1 * np.median(variance))


def principal_components(points: Floats, most: int, *, copy: bool = True) -> tuple[PCA, Floats]:
    pca = PCA(min(most, *points.shape), copy=copy, iterated_power=2, random_state=0)
    with np.errstate(invalid="ignore", divide="ignore"):  # All rows may be equal.
        return pca, np.ascontiguousarray(pca.fit_transform(points))


def standard_components(features: NDArray[Any], rows: NDArray[np.intp], most: int) -> Floats:
    """The principal components of these rows once standardised, at a mean variance of 1."""
    points = principal_components(standardise(features, rows), most, copy=False)[1]
    points /= np.sqrt(mean_squares(points).mean()) or 1
    return points


def mean_squares(points: Floats) -> NDArray[np.float64]:
    sums: NDArray[np.float64] = np.einsum("nd,nd->d", points, points, dtype=np.float64)
    return sums / len(points)

"""Which rows are copies of each other, exact or near."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# A near copy lies within either share of that quantile of the squared distance between classmates.
# The second serves where many classmates are copies.
_COPY_SHARES = np.array([[0.15], [0.005]])
_CLASSMATE_QUANTILES = (0.05, 0.25)
_PAIRS_SAMPLED = 4000


def find_copies(
    features: NDArray[Any],
    points: NDArray[np.float32],
    given: NDArray[np.int64],
    similarity: NDArray[Any],
    index: NDArray[Any],
) -> NDArray[np.intp]:
    digests = [hashlib.sha1(row.tobytes(), usedforsecurity=False).digest() for row in features]
    original = _first_of_kind(np.array(digests, dtype=object))

    # "Near" is measured against classmates: in a tight class, everything is near by other rulers.
    distinct = np.unique(original)
    order = distinct[shuffled_by_class(given[distinct])]
    pairs = np.flatnonzero(given[order[:-1]] == given[order[1:]])
    pairs = pairs[:: len(pairs) // _PAIRS_SAMPLED + 1]
    if len(pairs) == 0:
        return pd.factorize(original)[0]
    left, right = order[pairs], order[pairs + 1]
    angles = ((_unit(features[left]) - _unit(features[right])) ** 2).sum(axis=1) / 2
    gaps = ((points[left] - points[right]) ** 2).sum(axis=1)
    rulers = np.quantile([angles, gaps], _CLASSMATE_QUANTILES, axis=1)
    angle, gap = (_COPY_SHARES * rulers).max(axis=0)

    row, rank = np.nonzero(1 - similarity < angle)
    links = sparse.coo_array((np.ones(len(row)), (row, index[row, rank])), (len(index),) * 2)
    leader = _first_of_kind(connected_components(links, directed=False)[1])
    # In few dimensions, links chain rows that are far apart.
    linked = np.flatnonzero(leader != np.arange(len(leader)))
    far = linked[((points[linked] - points[leader[linked]]) ** 2).sum(axis=1) > 2 * gap]
    leader[far] = far
    return pd.factorize(leader[original])[0]


def _first_of_kind(kinds: NDArray[Any]) -> NDArray[np.intp]:
    """For each row, the first row that has its value."""
    codes = pd.factorize(kinds)[0]
    return np.unique(codes, return_index=True)[1][codes]


def shuffled_by_class(given: NDArray[np.int64]) -> NDArray[np.intp]:
    shuffle = np.random.default_rng(0).permutation(len(given))
    return np.lexsort((shuffle, pd.factorize(given)[0]))


def _unit(rows: NDArray[Any]) -> NDArray[np.float64]:
    unit = rows.astype(np.float64)
    for order in (np.inf, 2):  # The first pass keeps the squares of the second in range.
        length = np.linalg.norm(unit, order, axis=1, keepdims=True)
        unit /= np.where(length > 0, length, 1)
    return unit

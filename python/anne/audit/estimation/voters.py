"""Who may speak for a row: its neighbours and the other folds, but never a copy of itself."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

import anne_core

NEIGHBOURS = 32
FOLDS = 5

# A near copy lies within either share of that quantile of the squared distance between classmates.
# The second serves where many classmates are copies.
_COPY_SHARES = np.array([[0.15], [0.005]])
_CLASSMATE_QUANTILES = (0.05, 0.25)
_PAIRS_SAMPLED = 4000


@dataclass(frozen=True)
class Voters:
    """An item is a row together with its copies. Its first row stands for it.

    Attributes:
        item: Each row's item.
        weight: 1 / the number of labelled rows in that item, or 0 for a row with no label.
        fold: Each row's fold, which its copies share.
        index: Each row's nearest rows, best first.
        similarity: Their cosine similarities.
        heard: Which of them stand for another item, and one with a label.
    """

    item: NDArray[np.intp]
    weight: NDArray[np.float32]
    fold: NDArray[np.intp]
    index: NDArray[np.int64]
    similarity: NDArray[np.float32]
    heard: NDArray[np.bool_]

    def vote(self, ballots: sparse.csr_array) -> sparse.csr_array:
        """Each row's neighbours' N×C ballots, averaged with more weight on the nearest."""
        count, width = self.index.shape
        say = self.heard / (self.heard.cumsum(axis=1, dtype=np.float32) + 2)
        say /= say.sum(axis=1, keepdims=True) + 1e-30
        starts = np.arange(count + 1) * width
        listens = sparse.csr_array(
            (say.ravel(), self.item[self.index].ravel(), starts), (count, count)
        )
        pools = sparse.csr_array((self.weight, (self.item, np.arange(count))), (count, count))
        return listens @ (pools @ ballots)


def find_voters(
    features: NDArray[Any],
    points: NDArray[np.float32],
    given: NDArray[np.int64],
    neighbours: tuple[NDArray[Any], NDArray[Any]],
) -> Voters:
    """`points` are the standardised `features`, and `neighbours` is their `anne_core.knn`."""
    similarity, index = (part[:, :NEIGHBOURS] for part in neighbours)
    item = _find_items(features, points, given, similarity, index)
    first = np.unique(item, return_index=True)[1]
    # An unlabelled row could only echo its neighbours' labels back at them.
    size = np.bincount(item, given >= 0)
    speakers = first[size > 0]

    def stands_for_another(index: NDArray[Any]) -> NDArray[np.bool_]:
        stands: NDArray[np.bool_] = np.isin(index, speakers) & (item[index] != item[:, None])
        return stands

    width = min(len(speakers), index.shape[1])
    similarity, index = similarity[:, :width].copy(), index[:, :width].copy()
    crowded = stands_for_another(index).sum(axis=1) < 0.5 * width
    if crowded.any():
        found = anne_core.knn(features[speakers], width, queries=features[crowded])
        similarity[crowded], index[crowded] = found.similarity, speakers[found.index]

    # Dealt class by class, so that even a class of two has a member outside each fold.
    fold = np.empty(len(first), np.intp)
    fold[_shuffled_by_class(given[first])] = np.arange(len(first)) % FOLDS
    weight = ((given >= 0) / size.clip(1)[item]).astype(np.float32)
    return Voters(item, weight, fold[item], index, similarity, stands_for_another(index))


def _find_items(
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
    order = distinct[_shuffled_by_class(given[distinct])]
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


def _shuffled_by_class(given: NDArray[np.int64]) -> NDArray[np.intp]:
    shuffle = np.random.default_rng(0).permutation(len(given))
    return np.lexsort((shuffle, pd.factorize(given)[0]))


def _unit(rows: NDArray[Any]) -> NDArray[np.float64]:
    unit = rows.astype(np.float64)
    for order in (np.inf, 2):  # The first pass keeps the squares of the second in range.
        length = np.linalg.norm(unit, order, axis=1, keepdims=True)
        unit /= np.where(length > 0, length, 1)
    return unit

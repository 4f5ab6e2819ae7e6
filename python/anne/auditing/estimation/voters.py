"""Who may speak for a row: its neighbours and the other folds, but never a copy of itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import anne_core
from anne.auditing.copies import find_copies, shuffled_by_class

NEIGHBOURS = 32
FOLDS = 5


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
    item = find_copies(features, points, given, similarity, index)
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
    fold[shuffled_by_class(given[first])] = np.arange(len(first)) % FOLDS
    weight = ((given >= 0) / size.clip(1)[item]).astype(np.float32)
    return Voters(item, weight, fold[item], index, similarity, stands_for_another(index))

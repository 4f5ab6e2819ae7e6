"""Classes of one or two items, which no model can learn."""

import numpy as np
from numpy.typing import NDArray

from anne.auditing.estimation.mistakes import Explanation
from anne.auditing.estimation.voters import Voters


def limit_for_rare_classes(
    found: Explanation, voters: Voters, given: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Doubts such a label only as far as its row lies snugly among rows with other labels.

    The rank of that closeness among all rows is uniform for a mistake, and taken to be
    Beta(0.2, 1), mostly very low, for a class of its own. It never yields to a class as rare.
    """
    listed = found.shortlist
    members = np.bincount(given.clip(0), voters.weight, listed.width)
    rare = np.flatnonzero((members[given] < 2.001) & (given >= 0))
    foreign = voters.counted[rare] & (given[voters.index[rare]] != given[rare, None])
    closeness = voters.similarity[rare].max(axis=1, where=foreign, initial=-1)
    usual = np.sort(voters.similarity.max(axis=1, where=voters.counted, initial=-1))
    odds = 5 * (np.searchsorted(usual, closeness) / len(usual)) ** 0.8
    other = listed.best(np.where(listed.is_given, -1, found.posterior))[rare]
    rival = members[other] / (members[other] + members[given[rare]] + 1e-9)
    limit = np.ones(len(given))
    limit[rare] = found.prior[:, rare].max(axis=0) * rival * odds / (1 + odds)
    return limit

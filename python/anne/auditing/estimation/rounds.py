"""The method: explain the labels by random mistakes and by patterned ones, and keep the better.

Models that learn from all labels are right about random mistakes, however weak the features, but
they learn any pattern in the mistakes as if it were the truth. Models that learn only from the
labels they agree with expose a pattern, but on weak features they blame their own confusions on the
labeller. So both are tried.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import anne_core
from anne.auditing.estimation import constants
from anne.auditing.estimation.beliefs import Beliefs
from anne.auditing.estimation.linear import (
    Floats,
    Opinion,
    discriminant,
    logistic,
    principal_components,
)
from anne.auditing.estimation.mistakes import Explanation, explain
from anne.auditing.estimation.reliability import Caveat, find_caveats
from anne.auditing.estimation.shortlist import Shortlist, shortlist
from anne.auditing.estimation.voters import NEIGHBOURS, Voters, find_voters
from anne.runtime.threads import threads_of_blas

# Logistic regression passes over all N×C scores many times. Past this, the discriminant serves.
_MAX_LOGISTIC_CLASSES = 200
_MAX_LOGISTIC_CELLS = 20_000_000
# A model that agrees with the labels this little beyond chance is wrong even where it is sure. It
# shows a pattern only by predicting the labels clearly better.
_MIN_KAPPA = 0.4
_NATS_AGAINST_WEAK_MODEL = 0.03
_CONFIDENT_SHARE = 0.4
_NATS_PER_UNEXPLAINED = 0.5
# Over all rows. Among a few dozen, the freer explanation wins by this much through luck.
_NATS_FOR_SIMPLICITY = 1


@threads_of_blas()
def judge(
    features: NDArray[Any],
    given: NDArray[np.int64],
    width: int,
    probs: NDArray[Any] | None,
    neighbours: tuple[NDArray[Any], NDArray[Any]] | None,
) -> "Estimate":
    with ThreadPoolExecutor(1) as aside:
        projection = aside.submit(principal_components, features)
        neighbours = neighbours or anne_core.knn(features, min(len(given) - 1, NEIGHBOURS))
    points = projection.result()
    voters = find_voters(features, points, given, neighbours)
    panel = _Panel(points, probs, voters, given, width)

    first = panel.hear(np.ones(len(given)), panel.ballots(given), patterned=False, final=False)
    panel = replace(panel, listed=first.shortlist)
    guess = first.shortlist.best(first.prior)
    strict = panel.hear(guess == given, panel.ballots(guess), patterned=True, final=False)
    random, patterned = panel.rehear(first, False), panel.rehear(strict, True)
    chosen = random if _random_suffices(random, patterned, given) else patterned

    is_given = np.arange(len(chosen.posterior))[:, None] == chosen.shortlist.given
    other = chosen.shortlist.best(np.where(is_given, -1, chosen.posterior))
    limit = _limit_for_rare_classes(chosen, voters, given, other)
    error = np.minimum(chosen.error, limit)
    listed, known = chosen.shortlist, given >= 0
    sizes = np.bincount(given[known], voters.weight[known])
    sizes = sizes[sizes > 0]
    entropy = -(sizes * np.log(sizes / sizes.sum())).sum()
    signal = entropy - first.surprise * sizes.sum() > constants.SIGNAL_NATS
    candidates = np.where(is_given, given, np.where(listed.classes < width, listed.classes, -1))
    beliefs = Beliefs(
        given,
        candidates.T.astype(np.int32),
        np.broadcast_to(listed.size, candidates.shape).T,
        np.array(["discriminant", "neighbours", "logistic", "probs"][: len(listed.scores)]),
        listed.scores.swapaxes(1, 2),
        chosen.prior.T,
        chosen.posterior.T,
    )
    disputed = known & (beliefs.likeliest(beliefs.prior) != given)
    error *= signal
    review = (error > 0.5) | (error > 0.1) & disputed
    caveats = find_caveats(sizes, bool(signal), float(1 - chosen.prior.max(axis=0).mean()))
    return Estimate(beliefs, error, review, float(disputed[known].mean()), caveats)


@dataclass(frozen=True)
class Estimate:
    beliefs: Beliefs
    error: NDArray[np.float64]
    needs_review: NDArray[np.bool_]
    disagreement: float
    caveats: list[Caveat]


def one_class(given: NDArray[np.int64]) -> Estimate:
    sure = np.ones((len(given), 1), np.float32)
    candidates = np.full(sure.shape, given.max(), np.int32)
    opinions = np.empty((0, *sure.shape), np.float32)
    beliefs = Beliefs(given, candidates, sure, np.array([], str), opinions, sure, sure)
    caveats = find_caveats(np.array([(given >= 0).sum()], float), False, 0)
    return Estimate(beliefs, np.where(given < 0, np.nan, 0), np.zeros(len(given), bool), 0, caveats)


@dataclass(frozen=True)
class _Panel:
    """The out-of-sample opinions about each row."""

    points: Floats
    probs: NDArray[Any] | None
    voters: Voters
    given: NDArray[np.int64]
    width: int
    listed: Shortlist | None = None

    def ballots(self, classes: NDArray[Any], weight: Any = 1) -> sparse.csr_array:
        rows = np.flatnonzero(classes >= 0)
        values = np.broadcast_to(weight, len(classes))[rows].astype(np.float32)
        return sparse.csr_array((values, (rows, classes[rows])), (len(classes), self.width))

    def hear(
        self, trust: NDArray[Any], ballots: sparse.csr_array, *, patterned: bool, final: bool
    ) -> Explanation:
        """The linear models learn each label as far as `trust`; the neighbours cast `ballots`."""
        fold, probs = self.voters.fold, self.probs
        targets = self.ballots(self.given, trust * self.voters.weight)
        votes = self.voters.vote(ballots)
        floor = min(0.01, 0.1 / self.width)
        opinions: list[Opinion] = [
            discriminant(self.points, targets, fold),
            lambda rows: np.log(votes[rows].toarray() + floor),
        ]
        few = self.width <= min(_MAX_LOGISTIC_CLASSES, _MAX_LOGISTIC_CELLS / len(fold))
        if final and few:
            opinions.append(logistic(self.points, targets, fold))
        if probs is not None and patterned and few:
            # The caller's model may have learned the pattern too, so it is mapped anew to classes.
            opinions.append(logistic(principal_components(_log(probs)), targets, fold))
        elif probs is not None:
            opinions.append(lambda rows: _log(probs[rows]))
        listed = shortlist(opinions, self.given, fold, self.width, self.listed)
        return explain(listed, self.voters.weight, patterned=patterned, lured=patterned and final)

    def rehear(self, earlier: Explanation, patterned: bool) -> Explanation:
        ballots = earlier.shortlist.ballots(earlier.posterior, self.given)
        return self.hear(1 - earlier.error, ballots, patterned=patterned, final=True)


def _log(probs: NDArray[Any]) -> Floats:
    logs: Floats = np.log(probs.astype(np.float32) + 1e-3 / probs.shape[1])
    return logs


def _random_suffices(random: Explanation, patterned: Explanation, given: NDArray[np.int64]) -> bool:
    """Whether random mistakes predict the labels better, and not by having learned a pattern.

    A model errs mostly where it is unsure. Where it is sure and the label disagrees, a failure to
    call the label wrong is the mark of a learned pattern, and has to be paid for in likelihood.
    """
    known = given >= 0
    guess, labels = patterned.shortlist.best(patterned.prior)[known], given[known]
    by_chance = np.bincount(labels, minlength=guess.max() + 1)[guess].mean() / len(labels)
    if (guess == labels).mean() - by_chance < _MIN_KAPPA * (1 - by_chance):
        return random.surprise <= patterned.surprise + _NATS_AGAINST_WEAK_MODEL
    confidence = patterned.prior.max(axis=0)[known]
    sure = confidence >= np.quantile(confidence, 1 - _CONFIDENT_SHARE)
    excused = (guess != labels) * (1 - random.error[known])
    unexplained = max((excused - (1 - confidence))[sure].mean(), 0)
    handicap = _NATS_PER_UNEXPLAINED * unexplained - _NATS_FOR_SIMPLICITY / len(labels)
    return bool(random.surprise + handicap <= patterned.surprise)


def _limit_for_rare_classes(
    chosen: Explanation, voters: Voters, given: NDArray[np.int64], other: NDArray[np.intp]
) -> NDArray[np.float64]:
    """A cap on the error probability in classes of one or two items, which no model can learn.

    Such a label is doubted only as far as its row lies snugly among rows with other labels. The
    rank of that closeness among all rows is uniform for a mistake, and taken to be Beta(0.2, 1),
    mostly very low, for a class of its own. It never yields to a class as rare as itself.
    """
    limit = np.ones(len(given))
    members = np.bincount(given.clip(0), voters.weight, chosen.shortlist.width)
    rare = np.flatnonzero((members[given] < 2.001) & (given >= 0))
    foreign = voters.heard[rare] & (given[voters.index[rare]] != given[rare, None])
    closeness = voters.similarity[rare].max(axis=1, where=foreign, initial=-1)
    usual = np.sort(voters.similarity.max(axis=1, where=voters.heard, initial=-1))
    odds = 5 * (np.searchsorted(usual, closeness) / len(usual)) ** 0.8
    rival = members[other[rare]] / (members[other[rare]] + members[given[rare]])
    limit[rare] = chosen.prior[:, rare].max(axis=0) * rival * odds / (1 + odds)
    return limit

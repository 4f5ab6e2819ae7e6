"""The method, from features and labels to each label's probability of being wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from anne.auditing.estimation import constants, evidence, trees
from anne.auditing.estimation.beliefs import Beliefs
from anne.auditing.estimation.hidden import allow_for_hidden, hidden_rate
from anne.auditing.estimation.linear import principal_components
from anne.auditing.estimation.mistakes import HUMAN, RANDOM, Explanation, explain
from anne.auditing.estimation.opinions import Models
from anne.auditing.estimation.rare import limit_for_rare_classes
from anne.auditing.estimation.reliability import Caveat, find_caveats
from anne.auditing.estimation.review import review_threshold
from anne.auditing.estimation.screening import screen
from anne.auditing.estimation.voters import Neighbours, find_voters
from anne.runtime.threads import threads_of_blas


@dataclass(frozen=True, eq=False)
class Estimate:
    """`error` is 0 for a row with no label, or with features that are all 0."""

    beliefs: Beliefs
    error: NDArray[np.float64]
    needs_review: NDArray[np.bool_]
    disagreement: float
    caveats: list[Caveat]


@threads_of_blas()
def estimate(
    features: NDArray[Any],
    given: NDArray[np.int64],
    width: int,
    probs: NDArray[Any] | None,
    neighbours: Neighbours | None,
    records: bool,
    copies: NDArray[np.intp] | None = None,
) -> Estimate:
    """`given` numbers each row's label from 0 to `width` - 1, or is -1."""
    if width == 1 or len(given) == 1:
        return _nothing_to_compare(given)
    points = principal_components(features)
    usable = _without_blank_rows(features, given, records)
    voters = find_voters(features, points, usable, neighbours, records, copies)
    fitted_once = {} if probs is None else {"probs": probs}
    if records and width <= trees.MAX_CLASSES:
        fitted_once["trees"] = trees.tree_probabilities(features, given, voters.fold, width)
    return _estimate(Models(points, voters, fitted_once, given, width))


def _without_blank_rows(
    features: NDArray[Any], given: NDArray[np.int64], records: bool
) -> NDArray[np.int64]:
    """Zeros stand for a missing input, whose label is neither used nor doubted."""
    usable = np.where(features.any(axis=1) | records, given, -1)
    return usable if (usable >= 0).any() else given


def _estimate(models: Models) -> Estimate:
    given, weight, known = models.given, models.voters.weight, models.voters.weight > 0
    first = explain(models.from_all_labels(), weight, RANDOM, models.sharpness)
    opinions = models.from_posteriors(screen(models, first), first.shortlist)
    random = explain(opinions, weight, RANDOM, models.sharpness)
    # An account with more mistakes cannot need softer opinions.
    human = explain(opinions, weight, HUMAN, max(models.sharpness, random.sharpness))
    patterned = _share_of_human(random, human, models)
    found = random.mixed_with(human, patterned)

    limit = limit_for_rare_classes(found, models.voters, given) * known
    error = np.minimum(found.error, limit)
    disagreement = float((opinions.best(found.prior) != given)[known].mean())
    unexplained = disagreement - error[known].mean()
    hidden = hidden_rate(disagreement, float(random.error[known].mean()))
    needs_review = error > review_threshold(error[known], disagreement, patterned, hidden)
    error[known] = allow_for_hidden(error[known], hidden)

    # Features that hardly separate the classes fit any error rate, so they support none.
    apart = max(evidence.separation(first, given, weight), evidence.gap(opinions, given, weight))
    support = min(apart / constants.FULL_SEPARATION, 1) ** 2
    signal = evidence.has_signal(first, given, weight)
    error = np.minimum(error, limit) * support * signal
    weak = bool(support < 1 or unexplained > constants.USUAL_DISAGREEMENT)
    return Estimate(
        _beliefs(found.with_error(error), given),
        error,
        (needs_review | (error > 0.5)) & signal,
        disagreement,
        find_caveats(evidence.class_sizes(given, weight), signal, weak, disagreement),
    )


def _share_of_human(random: Explanation, human: Explanation, models: Models) -> float:
    """By likelihood, but the account that accuses more labels needs more evidence."""
    weight = models.voters.weight
    accused = np.log((human.error @ weight + 1) / (random.error @ weight + 1))
    scarcity = max(1 - float(weight.sum()) / constants.ROWS_OF_EVIDENCE, 0)
    log_odds = evidence.log_odds(evidence.advantage(human, random, models.given, weight), weight)
    log_odds += constants.HUMAN_LOG_ODDS * scarcity - constants.ACCUSATION_COST * accused
    return float(expit(log_odds))


def _beliefs(found: Explanation, given: NDArray[np.int64]) -> Beliefs:
    listed = found.shortlist
    named = np.where(listed.classes < listed.width, listed.classes, -1)
    candidates = np.where(listed.is_given, given, named)
    return Beliefs(
        given,
        candidates.T.astype(np.int32),
        np.broadcast_to(listed.size, candidates.shape).T,
        np.array(listed.sources),
        listed.scores.swapaxes(1, 2),
        found.prior.T,
        found.posterior.T,
    )


def _nothing_to_compare(given: NDArray[np.int64]) -> Estimate:
    certain = np.ones((len(given), 1), np.float32)
    candidates = np.full(certain.shape, given.max(), np.int32)
    opinions = np.empty((0, *certain.shape), np.float32)
    beliefs = Beliefs(given, candidates, certain, np.array([], str), opinions, certain, certain)
    caveats = find_caveats(np.array([(given >= 0).sum()], float), False, False, 0)
    return Estimate(beliefs, np.zeros(len(given)), np.zeros(len(given), bool), 0, caveats)

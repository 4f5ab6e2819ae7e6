"""From features and several votes a row to each row's true class."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anne.crossfit.base_models import BaseModels
from anne.crossfit.folds import FOLDS, Floats
from anne.crossfit.space import FeatureSpace
from anne.crossfit.top_classes import TopClasses
from anne.data.labels.votes.cast import count_users
from anne.noise.caveats import Caveat, find_caveats
from anne.noise.constants import FULL_SEPARATION, SIGNAL_NATS, USUAL_DISAGREEMENT
from anne.noise.decisions import min_error_rate
from anne.noise.estimate import Estimate, estimate_from_labels
from anne.noise.evidence import class_sizes
from anne.noise.model import usual_inverse_temperature
from anne.noise.posterior import Posterior
from anne.noise.votes import constants
from anne.noise.votes.ballots import Ballots, frequencies, labelled_as, with_voted_classes
from anne.noise.votes.lone_votes import with_plain_rate
from anne.noise.votes.prior import ClassPrior, FittedPrior, fit_prior
from anne.noise.votes.without_features import fit_votes

_VOTES_ALONE: Caveat = {
    "code": "no_signal",
    "message": (
        "The features predict the votes no better than chance, so the consensus rests on the votes "
        "alone. Most often the votes are out of step with the data: check their ids. If those are "
        "right, use other features or another encoder."
    ),
}


def estimate_from_votes(
    space: FeatureSpace, given: NDArray[np.int64], ballots: Ballots, probs: Any = None
) -> Estimate:
    """As `estimate_from_labels`. The labels are judged, and vote unless the votes made them."""
    majority = ballots.counts.argmax(axis=1).ravel()  # An older SciPy gives a column.
    guess = np.where((given < 0) & (ballots.in_row > 0), majority, given)
    models = BaseModels.of(space, space.usable(guess), ballots.n_classes, probs)
    weight, expected = models.graph.weight, usual_inverse_temperature(models)
    top = with_voted_classes(models.from_all_labels(), ballots, given)

    ballots, crowd, usual, by_votes, votes_agree = fit_votes(given, ballots, top)
    models = models.with_trees(np.where(models.given < 0, -1, top.best(by_votes)))
    alone = ClassPrior(usual, usual, 0)
    prior, posterior, past = alone, by_votes, []
    dissent = 1 - float((by_votes * ballots.votes_for(top.classes)).sum()) / len(ballots.row)
    least = _least_chances(ballots, top, guess)
    for number in range(constants.ROUNDS):
        past.append(_predictions(models, top, posterior, number))
        scores = np.mean([each.scores for each in past[-constants.ROUNDS_AVERAGED :]], axis=0)
        top = replace(top, scores=scores, names=past[-1].names)
        frequency = frequencies(top, posterior, weight)
        fitted = fit_prior(top, frequency, crowd.evidence, weight, expected, dissent)
        # Later rounds train on their own predictions, and would find a signal in anything.
        if number == 0 and fitted.gain <= SIGNAL_NATS:
            break
        prior = _bounded(fitted.prior, least, space.is_blank, alone)
        for _ in range(constants.STEPS_IN_ROUND):
            crowd.step(prior.seen)
        posterior = prior.posterior(crowd.evidence)

    def plain(labels: NDArray[np.int64]) -> Estimate:
        return estimate_from_labels(space, labels, ballots.n_classes, probs)

    if prior is not alone:
        posterior = with_plain_rate(posterior, top, ballots, plain)
    # The answers may learn how far to believe the votes alone, as of any base model.
    votes = np.log(by_votes / top.size.clip(1) + 1e-12)
    top = replace(top, scores=np.concatenate([top.scores, votes[None]]))
    found = Posterior.of(top, given, prior.true, posterior)
    return _conclude(found, ballots, weight, None if prior is alone else fitted, votes_agree)


def _least_chances(ballots: Ballots, top: TopClasses, guess: NDArray[np.int64]) -> Floats:
    """Spares a rare class that has a row's vote, unless one of several annotators made it up."""
    members = np.bincount(guess[guess >= 0], minlength=ballots.n_classes + 1)
    is_shared = count_users(ballots.who, ballots.said, ballots.n_classes + 1) > (
        ballots.who.max() > 0
    )
    least = constants.RARE_CLASS * (is_shared & (members > 0)) / members.clip(1) ** 2
    chances: Floats = least.astype(np.float32)[top.classes]
    return chances * (ballots.votes_for(top.classes) > 0)


def _bounded(
    prior: ClassPrior, least: Floats, is_blank: NDArray[np.bool_], alone: ClassPrior
) -> ClassPrior:
    true = np.where(is_blank, alone.true, np.maximum(prior.true, least))
    return ClassPrior(
        true / true.sum(axis=0), np.where(is_blank, alone.true, prior.misled_to), prior.misleading
    )


def _predictions(models: BaseModels, top: TopClasses, posterior: Floats, seed: int) -> TopClasses:
    """Of models that train on the consensus, as far as it is sure."""
    consensus = np.where(models.given < 0, -1, top.best(posterior))
    weights = [posterior**constants.CONFIDENCE_POWER] * FOLDS
    return models.with_new_folds(consensus, seed).from_posteriors(
        weights, labelled_as(top, consensus)
    )


def _conclude(
    found: Posterior,
    ballots: Ballots,
    weight: Floats,
    fitted: FittedPrior | None,
    votes_agree: bool,
) -> Estimate:
    """`fitted` is None if the features say nothing."""
    known, has_signal = found.given >= 0, fitted is not None or votes_agree
    error = np.where(found.is_given, 0, found.probs).sum(axis=1, dtype=float).clip(0, 1)
    error *= known & has_signal
    disputed = found.likeliest(found.prior) != found.given
    disagreement = float(disputed[known].mean())
    unexplained = float(np.mean((disputed - error)[known] / ballots.in_row[known].clip(1)))
    separation = 1 if fitted is None else fitted.separation
    caveats = find_caveats(class_sizes(found.given, weight * known), has_signal, separation)
    if fitted is None and votes_agree:
        caveats.insert(0, _VOTES_ALONE)
    return Estimate(
        found,
        error,
        error > constants.NEEDS_REVIEW,
        disagreement,
        min_error_rate(error[known], disagreement, int(known.sum())),
        has_signal,
        fitted is None or separation < FULL_SEPARATION or unexplained > USUAL_DISAGREEMENT,
        caveats,
    )

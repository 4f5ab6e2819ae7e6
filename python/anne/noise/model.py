"""How given labels arise from true classes, fitted by their likelihood.

The true class c has the probability p(c) = softmax(Σ weight × a base model's log-probability). A
labeller then writes j rather than c with the odds

    odds[c, j] × (p(j) / p(c)) ** dependence.

The exponent is 0 for noise that ignores the sample. It is positive for people, who err on hard
samples and towards what those resemble. Without it, such noise passes for doubt about the true
class, and about half of it goes uncounted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from anne.crossfit.base_models import BaseModels
from anne.crossfit.folds import Floats
from anne.crossfit.top_classes import TopClasses
from anne.noise import constants
from anne.noise.transition import Odds, OddsCounter

# The base models' weights, the exponent of dependence, and the log of a factor on all odds.
Parameters = NDArray[np.float64]

_ROUNDS = 4
_EM_STEPS = 3
# The few parameters are fitted on about this many rows; the odds are counted on all.
_ROWS_FITTED = 12_000


@dataclass(frozen=True)
class NoiseModel:
    """Whether the odds depend on the true class and on the sample; the prior's strength."""

    by_pair: bool
    by_sample: bool
    pull: float


CLASS_INDEPENDENT = NoiseModel(by_pair=False, by_sample=False, pull=constants.LOOSE_PULL)
CLASS_CONDITIONAL = NoiseModel(by_pair=True, by_sample=False, pull=constants.FIRM_PULL)
INSTANCE_DEPENDENT = NoiseModel(by_pair=True, by_sample=True, pull=constants.FIRM_PULL)


@dataclass(frozen=True)
class Fit:
    """A fitted model's view of each row.

    Attributes:
        top: The predictions, which also say what the S slots are.
        prior: S×N probabilities of the true class, before the row's label is seen.
        posterior: And after.
        loss: Each row's -log P(label), or 0 where it has none.
        sharpening: The fitted inverse temperature, over the one that was expected.
    """

    top: TopClasses
    prior: Floats
    posterior: Floats
    loss: NDArray[np.float64]
    sharpening: float

    @property
    def error(self) -> NDArray[np.float64]:
        """The probability that the label is wrong. Summed, as 1 - P(right) rounds small ones."""
        others = np.where(self.top.is_given, 0, self.posterior)
        total: NDArray[np.float64] = others.sum(axis=0, dtype=np.float64).clip(0, 1)
        return total

    @staticmethod
    def mean(fits: Sequence["Fit"], shares: Sequence[float]) -> "Fit":
        def of(name: str) -> Any:
            return sum(s * getattr(fit, name) for s, fit in zip(shares, fits, strict=True))

        return Fit(fits[-1].top, of("prior"), of("posterior"), of("loss"), of("sharpening"))

    def with_error(self, wanted: NDArray[np.float64]) -> "Fit":
        """With these error probabilities for the rows that have a label."""
        top, error = self.top, self.error
        # Never quite 0, so that the other classes keep their order.
        scale = np.where(top.given >= 0, wanted / (error + 1e-300) + 1e-9, 1)
        posterior = np.where(top.is_given, 1 - wanted, scale * self.posterior)
        return replace(self, posterior=posterior.astype(np.float32))


class _State(NamedTuple):
    scores: Floats
    prior: Floats
    powered: Floats  # p ** dependence
    norm: Floats  # of the labeller's choice, per true slot
    posterior: Floats
    likelihood: Floats


def usual_inverse_temperature(models: BaseModels) -> float:
    """What the base models' weights should add up to. Few rows for the width make them softer."""
    softening = min(constants.SOFTENING_ROWS, 3 * models.space.points.shape[1])
    rows = max(float(models.graph.weight.sum()), 20)
    return constants.INVERSE_TEMPERATURE * (1 + softening / rows)


def fit_noise(
    top: TopClasses, models: BaseModels, model: NoiseModel, expected: float | None = None
) -> Fit:
    """Fits `model` by EM to the labelled rows, and to `top`, which `models` predicted.

    The inverse temperature is pulled to the `expected` one, by default the usual.
    """
    weight, expected = models.graph.weight, expected or usual_inverse_temperature(models)
    known = np.flatnonzero(top.given >= 0)
    rows, weight = top.take(known), weight[known]
    sample = np.arange(min(len(known), _ROWS_FITTED))
    sampled = rows.take(sample)

    # Start by taking every disagreement for noise: from "no noise", EM never leaves.
    counter = OddsCounter(rows, weight, model.by_pair)
    best = rows.scores.sum(axis=0).argmax(axis=0)
    guess = (np.arange(len(rows.size))[:, None] == best).astype(np.float32)
    odds = counter.count(guess, guess, np.ones_like(guess))
    dependence = constants.MOST_DEPENDENCE * model.by_sample / 2
    relevance = _relevance(sampled)
    parameters = np.array([*expected * relevance / (relevance @ relevance), dependence, 0])
    for _ in range(_ROUNDS if model.by_pair else _ROUNDS // 2):
        parameters = _fit(
            parameters, model, expected, relevance, sampled, odds.take(sample), weight[sample]
        )
        for _ in range(_EM_STEPS):
            state = _state(parameters, rows, odds)
            odds = counter.count(state.posterior, state.posterior / state.norm, state.powered)
            parameters[-1] = 0  # The new odds include the factor.
    state = _state(parameters, rows, odds)

    prior = _prior(parameters, top)[1]
    posterior = prior.copy()
    posterior[:, known] = state.posterior
    loss = np.zeros(len(top.given))
    loss[known] = -np.log(state.likelihood)
    return Fit(top, prior, posterior, loss, float(parameters[:-2] @ relevance) / expected)


def _relevance(rows: TopClasses) -> NDArray[np.float64]:
    """From 0 to 1: how far each base model's weight counts in the inverse temperature.

    A linear model of curved classes predicts nothing, so its weight sharpens nothing.
    """
    values = np.concatenate([rows.scores, rows.is_given[None]]).astype(np.float64)
    values -= values.mean(axis=1, keepdims=True)
    values -= values.mean(axis=2, keepdims=True)
    flat = values.reshape(len(values), -1)
    fit = (flat[:-1] @ flat[-1] / (np.linalg.norm(flat[:-1], axis=1) + 1e-9)).clip(1e-9)
    relevance: NDArray[np.float64] = (fit / (constants.FULL_RELEVANCE * fit.max())).clip(max=1)
    return relevance


def _prior(parameters: Parameters, rows: TopClasses) -> tuple[Floats, Floats]:
    scores = np.einsum("k,ksn->sn", parameters[:-2].astype(np.float32), rows.scores)
    scores = (scores - scores.max(axis=0)).clip(-40)
    prior = np.exp(scores) * rows.size
    return scores, prior / prior.sum(axis=0)


def _state(parameters: Parameters, rows: TopClasses, odds: Odds) -> _State:
    scores, prior = _prior(parameters, rows)
    given = rows.given, np.arange(len(rows.given))
    factor = float(np.exp(parameters[-1]))
    powered = np.exp(float(parameters[-2]) * scores)
    norm = powered + factor * odds.sum_over_written(powered * rows.size)
    chance = factor * odds.to_given
    chance[given] = 1
    joint = prior * chance * powered[given] / norm
    likelihood = joint.sum(axis=0) + 1e-35
    return _State(scores, prior, powered, norm, joint / likelihood, likelihood)


def _fit(
    start: Parameters,
    model: NoiseModel,
    expected: float,
    relevance: NDArray[np.float64],
    rows: TopClasses,
    odds: Odds,
    weight: Floats,
) -> Parameters:
    n_models, share, is_given = len(rows.scores), weight / weight.sum(), rows.is_given
    most_dependence = constants.MOST_DEPENDENCE * model.by_sample
    bounds = np.array([*[(0, 5)] * n_models, (0, most_dependence), (-6, 6)])
    # Among few rows the likelihood is too flat to show the dependence that is usual in people.
    firmness = 1 / (2 * constants.DEPENDENCE_SPREAD**2 * float(weight.sum()))
    # Nor can it say which base model is best.
    evenness = 1 / (2 * constants.WEIGHT_SPREAD**2 * float(weight.sum()))
    step = np.array([*[1] * n_models, 0.5, 4])

    def loss(scaled: Parameters) -> tuple[float, Parameters]:
        parameters = scaled * step
        state = _state(parameters, rows, odds)
        exposure = state.posterior / state.norm
        flipped = float(np.exp(parameters[-1])) * odds.sum_over_true(exposure)
        unexpected = is_given - state.powered * (exposure + rows.size * flipped)
        by_score = (state.posterior - state.prior + float(parameters[-2]) * unexpected) * share
        by_factor = (exposure * state.powered - state.posterior * is_given).sum(axis=0)
        gradient = -np.array(
            [
                *np.einsum("ksn,sn->k", rows.scores, by_score),
                ((state.scores * unexpected).sum(axis=0) * share).sum(),
                (by_factor * share).sum(),
            ],
            dtype=np.float64,
        )
        excess = parameters[:-2] @ relevance - expected
        uneven = parameters[:-2] - relevance * (parameters[:-2] @ relevance) / (
            relevance @ relevance
        )
        gradient[:-2] += 2 * model.pull * excess * relevance + 2 * evenness * uneven
        shortfall = most_dependence - parameters[-2]
        gradient[-2] -= 2 * firmness * shortfall
        log_loss = -(np.log(state.likelihood) * share).sum(dtype=float)
        priors = model.pull * excess**2 + evenness * uneven @ uneven + firmness * shortfall**2
        return log_loss + priors, gradient * step

    best = optimize.minimize(
        loss,
        start / step,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds / step[:, None],
        options={"maxiter": 20, "ftol": 1e-6},
    )
    fitted: Parameters = best.x * step
    return fitted

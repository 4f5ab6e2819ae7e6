"""From the base models to a row's true class, and to the class that its annotators see.

The true class c has the probability p(c) = softmax(Σ weight × a base model's log-probability).
Annotators do not err independently: a share of the samples mislead all of them, toward a class j
drawn in proportion to p(j) ** DEPENDENCE. Without that, a few votes that agree would outweigh any
features.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize
from scipy.special import entr

from anne.crossfit.folds import Floats
from anne.crossfit.top_classes import TopClasses
from anne.noise.evidence import gap
from anne.noise.votes import constants

_ROWS_FITTED = 12_000


@dataclass(frozen=True, eq=False)
class ClassPrior:
    """S×N probabilities, before a row's votes are seen."""

    true: Floats
    misled_to: Floats  # the class that a misleading sample is taken for
    misleading: float

    @property
    def seen(self) -> Floats:
        return (1 - self.misleading) * self.true + self.misleading * self.misled_to

    def posterior(self, evidence: Floats) -> Floats:
        """Of the true class, from the log-likelihood of the votes under each class seen."""
        likelihood = _likelihood(evidence)
        misled = (self.misled_to * likelihood).sum(axis=0)
        joint = self.true * ((1 - self.misleading) * likelihood + self.misleading * misled)
        posterior: Floats = joint / joint.sum(axis=0)
        return posterior


@dataclass(frozen=True, eq=False)
class FittedPrior:
    prior: ClassPrior
    gain: float  # in nats, over the classes' frequencies alone
    separation: float  # what the features tell, as a share of the classes' entropy


def fit_prior(
    top: TopClasses,
    frequency: Floats,
    evidence: Floats,
    weight: Floats,
    inverse_temperature: float,
    dissent: float,
) -> FittedPrior:
    """Fits the base models' weights and the share of misleading samples to the votes.

    Soft predictions fit about as well as sharp ones with many misleading samples, so the weights'
    sum is pulled to `inverse_temperature`, as far as the features separate the classes. Only a gap
    between the classes is a reason to believe in many. `frequency` is that of one class of each
    slot. Rows count as their `weight`. `dissent` is the share of votes that are not for the class
    seen.
    """
    shape = evidence.shape
    terms = np.concatenate([top.scores, np.broadcast_to(np.log(frequency), shape)[None]])
    size = np.broadcast_to(top.size, shape)
    rows = np.flatnonzero(weight)[:_ROWS_FITTED]
    fit = _Fit(
        terms.take(rows, axis=2),
        size[:, rows],
        evidence[:, rows],
        weight[rows],
        inverse_temperature,
    )

    plain = np.array([*[0] * len(top.scores), 1, 0])
    free = fit.best(0, (0, 0))
    gain = (fit.loss(plain, 0)[0] - fit.loss(free, 0)[0]) * weight.sum()
    separation = float(np.clip(1 - fit.entropy(free) / (fit.entropy(plain) + 1e-9), 0, 1))
    support = min(separation / constants.FULL_SEPARATION, 1) ** 2
    room = support * min(dissent / constants.FULL_DISSENT, 1)
    classes = top.best(_likelihood(evidence) * _prior(free, terms, size).true)
    apart = min(gap(top, classes, weight) / constants.CLEAR_GAP, 1)
    most = np.interp(apart, (0, 1), constants.MOST_MISLEADING)
    pull = np.interp(apart, (0, 1), constants.PULL)
    found = fit.best(support * pull, (room * constants.LEAST_MISLEADING, room * most))
    return FittedPrior(_prior(found, terms, size), float(gain), separation)


class _Fit:
    """The parameters are a weight for each base model and for the frequency, then the share."""

    def __init__(
        self,
        terms: Floats,
        size: Floats,
        evidence: Floats,
        weight: Floats,
        inverse_temperature: float,
    ) -> None:
        self._terms, self._size, self._likelihood = terms, size, _likelihood(evidence)
        self._share, self._expected = weight / weight.sum(), inverse_temperature

    def loss(self, parameters: NDArray[Any], pull: float) -> tuple[float, NDArray[np.float64]]:
        prior, likelihood = _prior(parameters, self._terms, self._size), self._likelihood
        plain, misled = (
            (prior.true * likelihood).sum(axis=0),
            (prior.misled_to * likelihood).sum(axis=0),
        )
        total = (1 - prior.misleading) * plain + prior.misleading * misled
        by_score = (1 - prior.misleading) * prior.true * (likelihood - plain)
        by_score += (
            prior.misleading * constants.DEPENDENCE * prior.misled_to * (likelihood - misled)
        )
        by_weight = np.einsum("ksn,sn->k", self._terms, by_score * (self._share / total))
        gradient = -np.append(by_weight, (misled - plain) / total @ self._share).astype(float)
        excess = parameters[:-2].sum() - self._expected
        gradient[:-2] += 2 * pull * excess
        return pull * excess**2 - (np.log(total) * self._share).sum(dtype=float), gradient

    def best(self, pull: float, misleading: tuple[float, float]) -> NDArray[np.float64]:
        n_models = len(self._terms) - 1
        start = [*[self._expected / n_models] * n_models, 0, np.mean(misleading)]
        bounds = [*[(0, 5)] * n_models, (-1, 1), misleading]
        options = {"maxiter": 20, "ftol": 1e-6}
        found = optimize.minimize(
            self.loss, start, pull, "L-BFGS-B", True, bounds=bounds, options=options
        )
        return np.asarray(found.x)

    def entropy(self, parameters: NDArray[Any]) -> float:
        true = _prior(parameters, self._terms, self._size).true
        return float((self._size * entr(true / self._size.clip(1))).sum(axis=0) @ self._share)


def _prior(parameters: NDArray[Any], terms: Floats, size: Floats) -> ClassPrior:
    scores = np.einsum("k,ksn->sn", parameters[:-1].astype(np.float32), terms)
    scores = (scores - scores.max(axis=0)).clip(-25)
    true, misled_to = np.exp(scores) * size, np.exp(constants.DEPENDENCE * scores) * size
    return ClassPrior(
        true / true.sum(axis=0), misled_to / misled_to.sum(axis=0), float(parameters[-1])
    )


def _likelihood(evidence: Floats) -> Floats:
    relative: Floats = np.exp((evidence - evidence.max(axis=0)).clip(-40))
    return relative

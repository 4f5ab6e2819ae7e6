"""A model of how given labels arise from true classes, fitted by their likelihood.

The true class c has the probability p(c) = softmax(Σ weight × opinion). A labeller then writes j
rather than c with the odds

    odds[c, j] × (p(j) / p(c)) ** lure.

`lure` is 0 for mistakes that ignore the sample. It is positive for people, who err on hard samples
and towards what those resemble. Without it, such mistakes pass for doubt about the true class, and
about half of them go uncounted.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, special

from anne.auditing.estimation.linear import Floats
from anne.auditing.estimation.shortlist import Shortlist

# The opinions' weights, the lure, and the log of a factor on all odds.
Theta = NDArray[np.float64]

# At a lure of 1 a labeller merely samples from p, and any clean label could be called a mistake.
_MAX_LURE = 0.3
# Of a half-normal prior from that maximum. It decides only among a few hundred rows.
_LURE_SPREAD = 0.1
# With patterned mistakes, sharp opinions and many mistakes explain the labels about as well as soft
# ones and few, so likelihood cannot set the sum of the weights. Each opinion comes roughly
# calibrated and they overlap, so that sum is held a little above 1.
_SHARPNESS = 1.3
_SHARPNESS_PENALTY = 0.3
_FEW_MISTAKES = 0.01
# So few mistakes, in rows and as a share, are too few for likelihood to vouch for.
_HANDFUL_ROWS, _HANDFUL_SHARE = 10, 0.15
_DECISIVE_WEIGHT = 3
_NATS_FOR_DECISIVE = 1
_ROUNDS = 4
_EM_STEPS = 3
# The handful of weights is fitted on about this many rows; the odds are counted on all.
_ROWS_FITTED = 12_000


@dataclass(frozen=True)
class Explanation:
    """A fitted model's view of each row.

    Attributes:
        shortlist: What the slots are.
        prior: S×N probabilities of the true class, before the row's label is seen.
        posterior: And after.
        error: The probability that the label is wrong; NaN where there is none.
        surprise: The mean of -log P(label).
    """

    shortlist: Shortlist
    prior: Floats
    posterior: Floats
    error: NDArray[np.float64]
    surprise: float


class _Odds(NamedTuple):
    between: Floats  # S×S×N (or S×S×1), from the true slot to the written one
    to_given: Floats  # S×N, counted without the row itself

    def take(self, rows: NDArray[np.intp]) -> "_Odds":
        columns = rows if self.between.shape[2] > 1 else [0]
        return _Odds(self.between.take(columns, axis=2), self.to_given.take(rows, axis=1))


class _State(NamedTuple):
    scores: Floats
    prior: Floats
    pull: Floats  # p ** lure
    norm: Floats  # of the labeller's choice, per true slot
    posterior: Floats
    right: Floats
    likelihood: Floats


def explain(listed: Shortlist, weight: Floats, *, patterned: bool, lured: bool) -> Explanation:
    """Fits the model to the labelled rows, each counting as its `weight`.

    Unless `patterned`, the odds do not depend on the true class. Unless `lured`, the lure is 0.
    """
    known = np.flatnonzero(listed.given >= 0)
    rows, weight = listed.take(known), weight[known]
    sample = np.sort(np.random.default_rng(0).permutation(len(known))[:_ROWS_FITTED])
    opinions, lure = len(listed.scores), _MAX_LURE * lured

    def refit(theta: Theta, odds: _Odds, leeway: float) -> Theta:
        bounds = np.array([*[(0, 5)] * opinions, (0, lure), (-leeway, leeway)])
        stiffness = _SHARPNESS_PENALTY * patterned
        evidence = rows.take(sample), odds.take(sample), weight[sample]
        return _fit_weights(theta, bounds, stiffness, *evidence)

    def recount(theta: Theta, odds: _Odds) -> _Odds:
        """EM on the odds, which absorb the factor in `theta`."""
        for _ in range(_EM_STEPS):
            state = _state(theta, rows, odds)
            odds = tally.odds(state.posterior, state.posterior / state.norm, state.pull)
            theta[-1] = 0
        return odds

    # Start by blaming every disagreement on the labeller: from "no mistakes", EM never leaves.
    tally = _Tally(rows, weight, patterned)
    guess = _one_hot(rows.scores.sum(axis=0).argmax(axis=0), len(rows.size))
    odds = blame = tally.odds(guess, guess, np.ones_like(guess))
    theta = np.array([*[_SHARPNESS / opinions] * opinions, lure / 2, 0])
    for _ in range(_ROUNDS if patterned else _ROUNDS // 2):
        theta = refit(theta, odds, leeway=6)
        odds = recount(theta, odds)
    state = _state(theta, rows, odds)

    # Features that say little fit any error rate. More than a few mistakes must pass a BIC test.
    rate = float(np.average(1 - state.right, weights=weight))
    handful = min(_HANDFUL_ROWS / float(weight.sum()), _HANDFUL_SHARE)
    if not patterned and rate > max(_FEW_MISTAKES, handful):
        factor = _FEW_MISTAKES * (1 - rate) / rate
        few = _Odds(odds.between * factor, odds.to_given * factor)
        modest_theta = refit(theta, few, leeway=0)
        modest = _state(modest_theta, rows, few)
        if weight @ np.log(state.likelihood / modest.likelihood) < np.log(weight.sum()) / 2:
            theta, state = modest_theta, modest

    # Where classes lie far apart, a handful of mistakes is fitted just as well by doubting every
    # row a little. Opinions that agree with all the other labels are rather taken at their word.
    disputed = np.average(guess.argmax(axis=0) != rows.given, weights=weight)
    if not patterned and disputed <= handful:
        decisive_theta = np.array([*[_DECISIVE_WEIGHT] * opinions, 0, 0], dtype=float)
        decisive = _state(decisive_theta, rows, recount(decisive_theta, blame))
        if weight @ np.log(state.likelihood / decisive.likelihood) < _NATS_FOR_DECISIVE:
            theta, state = decisive_theta, decisive

    prior = _beliefs(theta, listed)[1]
    posterior, error = prior.copy(), np.full(len(listed.given), np.nan)
    posterior[:, known] = state.posterior
    error[known] = np.where(_one_hot(rows.given, len(prior)), 0, state.posterior).sum(axis=0)
    surprise = -float(np.average(np.log(state.likelihood, dtype=float), weights=weight))
    return Explanation(listed, prior, posterior, error.clip(0, 1), surprise)


def _beliefs(theta: Theta, rows: Shortlist) -> tuple[Floats, Floats]:
    scores = np.einsum("k,ksn->sn", theta[:-2].astype(np.float32), rows.scores)
    scores = (scores - scores.max(axis=0)).clip(-40)
    prior = np.exp(scores) * rows.size
    return scores, prior / prior.sum(axis=0)


def _state(theta: Theta, rows: Shortlist, odds: _Odds) -> _State:
    scores, prior = _beliefs(theta, rows)
    given = rows.given, np.arange(len(rows.given))
    factor = float(np.exp(theta[-1]))
    pull = np.exp(float(theta[-2]) * scores)
    norm = pull + factor * _apply(odds.between, pull * rows.size)
    chance = factor * odds.to_given
    chance[given] = 1
    joint = prior * chance * pull[given] / norm
    likelihood = joint.sum(axis=0) + 1e-35
    posterior = joint / likelihood
    return _State(scores, prior, pull, norm, posterior, posterior[given], likelihood)


def _fit_weights(
    theta: Theta, bounds: Theta, stiffness: float, rows: Shortlist, odds: _Odds, weight: Floats
) -> Theta:
    opinions, share = len(rows.scores), weight / weight.sum()
    is_given = _one_hot(rows.given, len(rows.size))
    lure_prior = 1 / (2 * _LURE_SPREAD**2 * float(weight.sum()))
    step = np.array([*[1] * opinions, 0.5, 4])

    def loss(scaled: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        theta = scaled * step
        state = _state(theta, rows, odds)
        exposure = state.posterior / state.norm
        lured = float(np.exp(theta[-1])) * _apply(odds.between.swapaxes(0, 1), exposure)
        unexpected = is_given - state.pull * (exposure + rows.size * lured)
        by_score = (state.posterior - state.prior + float(theta[-2]) * unexpected) * share
        gradient = -np.array(
            [
                *np.einsum("ksn,sn->k", rows.scores, by_score),
                ((state.scores * unexpected).sum(axis=0) * share).sum(),
                (((exposure * state.pull).sum(axis=0) - state.right) * share).sum(),
            ],
            dtype=np.float64,
        )
        excess = theta[:-2].sum() - _SHARPNESS
        gradient[:-2] += 2 * stiffness * excess
        shortfall = bounds[-2, 1] - theta[-2]
        gradient[-2] -= 2 * lure_prior * shortfall
        surprise = -(np.log(state.likelihood) * share).sum(dtype=float)
        return surprise + stiffness * excess**2 + lure_prior * shortfall**2, gradient * step

    options = {"maxiter": 20, "ftol": 1e-6}
    best = optimize.minimize(
        loss,
        theta / step,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds / step[:, None],
        options=options,
    )
    fitted: NDArray[np.float64] = best.x * step
    return fitted


class _Tally:
    """Estimates the odds as mistakes made over chances to make them, per pair of classes."""

    def __init__(self, rows: Shortlist, weight: Floats, patterned: bool) -> None:
        self.rows, self.weight, self.patterned = rows, weight, patterned
        slots, columns = rows.classes.shape
        keys = rows.classes[:, None] * patterned * (rows.width + 1) + rows.classes
        pair, keys = pd.factorize(keys.ravel())
        self.pair = pair.astype(np.int32).reshape(slots, slots, columns)
        self.written = keys % (rows.width + 1)
        self.own_pair = np.take_along_axis(self.pair, rows.given[None, None], axis=1)[:, 0]
        self.is_mistake = 1 - _one_hot(rows.given, slots)
        # One class of a slot can be mistaken for another only if the slot holds several.
        self.possible = np.where(np.eye(slots, dtype=bool)[..., None], rows.size > 1, True)

    def odds(self, posterior: Floats, exposure: Floats, pull: Floats) -> _Odds:
        own = posterior * self.is_mistake
        made = self._sum(self.own_pair, own * self.weight)
        exposure, pull = exposure * self.weight, pull * self.rows.size
        shared = self.pair.shape[2] == 1
        met = (exposure @ pull.T)[..., None] if shared else exposure[:, None] * pull
        chances = self._sum(self.pair, met * self.possible)

        # Each estimate is shrunk to a coarser one: all mistakes, those to a class, then a pair's.
        overall = (made.sum() + 0.5) / (chances.sum() + 1)
        made_to, chances_to = np.bincount(self.written, made), np.bincount(self.written, chances)
        usual = ((made_to + 2) / (chances_to + 2 / overall))[self.written]
        if self.patterned:
            strength = _prior_strength(made, chances * usual)
            unit = usual / (chances * usual + strength)
            table = unit * (made + strength)
            to_given = unit[self.own_pair] * ((made[self.own_pair] - own).clip(0) + strength)
        else:
            table, to_given = usual, usual[self.own_pair]
        between = table.astype(np.float32)[self.pair] * self.possible
        return _Odds(between, to_given.astype(np.float32))

    def _sum(self, pairs: NDArray[Any], values: Floats) -> NDArray[Any]:
        return np.bincount(pairs.ravel(), values.ravel(), len(self.written))


def _prior_strength(made: NDArray[Any], expected: NDArray[Any]) -> float:
    """The gamma prior on made / expected that fits best: weak where a few pairs stand out."""
    stride = len(made) // 50_000 + 1
    made, expected = made[::stride], expected[::stride]
    shape = np.geomspace(0.03, 300, 25)[:, None]
    evidence = special.gammaln(made + shape) - special.gammaln(shape) + shape * np.log(shape)
    evidence -= (made + shape) * np.log(expected + shape)
    return float(shape[evidence.sum(axis=1).argmax(), 0])


def _apply(matrices: Floats, vectors: Floats) -> Floats:
    shared = matrices.shape[2] == 1
    products: Floats = (
        matrices[..., 0] @ vectors if shared else np.einsum("cjn,jn->cn", matrices, vectors)
    )
    return products


def _one_hot(slot: NDArray[np.intp], slots: int) -> Floats:
    return np.asarray(np.arange(slots)[:, None] == slot, dtype=np.float32)

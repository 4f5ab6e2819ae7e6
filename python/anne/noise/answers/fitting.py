"""The stack's loss, and the search for its minimum."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse
from scipy.special import expit, softmax

from anne.noise.answers import constants

_OPTIONS = {"maxiter": 100, "ftol": 1e-5}


@dataclass(frozen=True, eq=False)
class Observed:
    """What the stack is fitted to.

    Attributes:
        rows: The M answered rows.
        hit: M×S marks of each answer's slot.
        chance: The M probabilities that a slip of the hand lands in that slot.
        nuisance: M×S values of a term that explains how rows came to be answered, and so takes no
            part in predictions.
        anchors: Rows that are taken to be as the plain audit believes. They hold the fit still
            where the answers do not reach.
        anchor_weight: How many answers each of them counts as.
    """

    rows: NDArray[np.intp]
    hit: NDArray[np.bool_]
    chance: NDArray[np.float64]
    nuisance: NDArray[np.bool_]
    anchors: NDArray[np.intp]
    anchor_weight: float


@dataclass(frozen=True, eq=False)
class Loss:
    """The negative log-posterior of weights with standard normal priors, and its gradient.

    The scores of the answered rows and then the anchors are `start + design @ weights[:-1]`. The
    last weight sets the share of slips, up to `most_slips`.
    """

    design: sparse.csr_array
    start: NDArray[Any]
    seen: Observed
    before: NDArray[Any]

    def __call__(self, weights: NDArray[Any], most_slips: float) -> tuple[float, NDArray[Any]]:
        seen, count = self.seen, len(self.seen.rows)
        scores = self.start + (self.design @ weights[:-1]).reshape(self.start.shape)
        scores -= scores.max(axis=1, keepdims=True)
        chances = np.exp(scores)
        sums = chances.sum(axis=1, keepdims=True)
        chances /= sums
        part = expit(constants.MEAN_SLIPS + constants.SD_SLIPS * weights[-1])
        slips, hit = most_slips * part, chances[:count] * seen.hit
        right = hit.sum(axis=1)
        likelihood = (1 - slips) * right + slips * seen.chance + 1e-100
        anchored, logs = seen.anchor_weight * self.before, scores[count:] - np.log(sums[count:])
        total = weights @ weights / 2 - np.log(likelihood).sum() - (anchored * logs).sum()

        meant = np.vstack([(1 - slips) * hit / likelihood[:, None], anchored])
        by_score = meant.sum(axis=1, keepdims=True) * chances - meant
        by_slips = ((right - seen.chance) / likelihood).sum()
        by_last = by_slips * slips * (1 - part) * constants.SD_SLIPS
        return total, weights + np.append(self.design.T @ by_score.ravel(), by_last)


def best_weights(loss: Loss, dense: int) -> NDArray[np.float64]:
    """The minimum. The first `dense` columns of the design have a value in every slot."""
    steps = _step_sizes(loss, dense)

    def scaled(at: NDArray[np.float64], most_slips: float) -> tuple[float, NDArray[Any]]:
        total, slope = loss(np.append(steps @ at[:dense], at[dense:]), most_slips)
        return total, np.append(slope[:dense] @ steps, slope[dense:])

    def descend(at: NDArray[np.float64], most_slips: float) -> Any:
        return optimize.minimize(scaled, at, most_slips, "L-BFGS-B", True, options=_OPTIONS)

    # A surprise is either a slip or the audit's mistake, and each reading has its own optimum.
    prior = np.zeros(loss.design.shape[1] + 1)
    fits = [descend(at, constants.MOST_SLIPS) for at in (prior, descend(prior, 0).x)]
    best = min(fits, key=lambda fit: fit.fun).x
    return np.append(steps @ best[:dense], best[dense:])


def _step_sizes(loss: Loss, dense: int) -> NDArray[np.float64]:
    """Evens out the curvature along the dense columns, which are large and nearly collinear."""
    count = len(loss.seen.rows)
    values = loss.design[:, :dense].toarray().reshape(*loss.start.shape, dense)[:count]
    chances = softmax(loss.start[:count], axis=1) + loss.seen.hit
    chances = (chances / chances.sum(axis=1, keepdims=True))[..., None]
    centred = np.sqrt(chances) * (values - (chances * values).sum(axis=1, keepdims=True))
    centred = centred.reshape(-1, dense)
    return np.linalg.inv(np.linalg.cholesky(np.eye(dense) + centred.T @ centred)).T

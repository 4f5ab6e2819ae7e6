"""A softmax over each row's candidates, fitted to the answers under Gaussian priors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse
from scipy.special import softmax

from anne.auditing.estimation.answers import constants
from anne.auditing.estimation.answers.kernel import Floats


@dataclass(frozen=True, eq=False)
class Term:
    """N×S values that enter the scores with one weight, whose prior is N(`mean`, `sd`²)."""

    values: NDArray[Any]
    sd: float
    mean: float = 0


@dataclass(frozen=True, eq=False)
class Bias:
    """N×S group numbers. Each group has a bias, whose prior is N(0, `sd`²)."""

    groups: NDArray[Any]
    sd: float


@dataclass(frozen=True, eq=False)
class Observed:
    """The answers, as the stack sees them.

    Attributes:
        rows: The M answered rows.
        hit: M×S marks of each answer's slot.
        chance: The M probabilities that a slip of the hand lands in that slot.
        nuisance: M×S values of a term that explains how rows came to be answered, and so takes no
            part in predictions.
    """

    rows: NDArray[np.intp]
    hit: NDArray[np.bool_]
    chance: NDArray[np.float64]
    nuisance: NDArray[np.bool_]


def stack(offset: Floats, terms: Sequence[Term], biases: Sequence[Bias], seen: Observed) -> Floats:
    """N×S probabilities of the true class, at the weights of the highest posterior density."""
    rows = seen.rows
    trust = np.sqrt(len(rows) / (len(rows) + constants.HALF_TRUST))
    start = offset[rows] + sum(trust * term.mean * term.values[rows] for term in terms)
    dense = [trust * term.sd * term.values[rows].ravel() for term in terms]
    dense.append(constants.SD_CHOSEN * seen.nuisance.ravel())
    blocks, met = [sparse.csr_array(np.column_stack(dense))], []
    for bias in biases:
        groups, column = np.unique(bias.groups[rows].ravel(), return_inverse=True)
        values = np.full(len(column), trust * bias.sd)
        blocks.append(sparse.csr_array((values, column, np.arange(len(column) + 1))))
        met.append(groups)
    weights = _fit(sparse.hstack(blocks, format="csr"), start, seen)

    scores = offset.copy()
    for term, weight in zip(terms, weights, strict=False):
        scores += np.float32(trust * (term.mean + term.sd * weight)) * term.values
    at = len(dense)
    for bias, groups in zip(biases, met, strict=True):
        place = np.searchsorted(groups, bias.groups).clip(max=len(groups) - 1)
        scores += (groups[place] == bias.groups) * (trust * bias.sd * weights[at + place])
        at += len(groups)
    result: Floats = softmax(scores, axis=1)
    return result


def _fit(design: sparse.csr_array, start: NDArray[Any], seen: Observed) -> NDArray[np.float64]:
    """The weights of the columns of `design`, each with a standard normal prior."""
    transposed = design.T.tocsr()

    def loss(weights: NDArray[np.float64], slips: float) -> tuple[float, NDArray[np.float64]]:
        chances = softmax(start + (design @ weights).reshape(start.shape), axis=1)
        meant = (1 - slips) * chances * seen.hit
        likelihood = meant.sum(axis=1) + slips * seen.chance + 1e-300
        share = meant / likelihood[:, None]
        slope = share.sum(axis=1, keepdims=True) * chances - share
        total = weights @ weights / 2 - np.log(likelihood).sum()
        return total, weights + transposed @ slope.ravel()

    weights = np.zeros(design.shape[1])
    # Convex without slips. From the plain audit, every surprise would be put down to a slip.
    for slips in (0, constants.SLIPS):
        options = {"maxiter": 100, "ftol": 1e-6}
        weights = optimize.minimize(loss, weights, slips, "L-BFGS-B", True, options=options).x
    return weights

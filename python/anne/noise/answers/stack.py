"""A softmax over each row's candidates, fitted to the answers under Gaussian priors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from anne.crossfit.folds import Floats
from anne.noise.answers import constants
from anne.noise.answers.fitting import Loss, Observed, best_weights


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


def stack(offset: Floats, terms: Sequence[Term], biases: Sequence[Bias], seen: Observed) -> Floats:
    """N×S probabilities of the true class, at the weights of the highest posterior density."""
    rows = np.concatenate([seen.rows, seen.anchors])
    trust = np.sqrt(len(seen.rows) / (len(seen.rows) + constants.HALF_TRUST))
    start = offset[rows] + sum(trust * term.mean * term.values[rows] for term in terms)
    dense = [trust * term.sd * term.values[rows].ravel() for term in terms]
    nuisance = np.pad(seen.nuisance, ((0, len(seen.anchors)), (0, 0)))
    dense.append(constants.SD_CHOSEN * nuisance.ravel())
    blocks, met = [sparse.csr_array(np.column_stack(dense))], []
    for bias in biases:
        groups, column = np.unique(bias.groups[rows].ravel(), return_inverse=True)
        values = np.full(len(column), trust * bias.sd)
        block = sparse.csr_array((values, column, np.arange(len(column) + 1)))
        # Among thousands of classes, most pairs occur once and can teach nothing.
        common = np.sort(np.argsort(-np.bincount(column), kind="stable")[: constants.MOST_BIASES])
        blocks.append(block[:, common])
        met.append(groups[common])
    before = softmax(offset[seen.anchors], axis=1)
    loss = Loss(sparse.hstack(blocks, format="csr"), start, seen, before)
    weights = best_weights(loss, len(dense))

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

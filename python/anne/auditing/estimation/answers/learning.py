"""The method: from the plain audit's beliefs and some answers to each row's true class."""

import numpy as np
from numpy.typing import NDArray

from anne.auditing.estimation.answers import constants
from anne.auditing.estimation.answers.candidates import Candidates
from anne.auditing.estimation.answers.kernel import Floats, Ridge
from anne.auditing.estimation.answers.stack import Bias, Observed, Term, stack


def learn(
    listed: Candidates,
    points: Floats,
    rows: NDArray[np.intp],
    answers: NDArray[np.int64],
    random: NDArray[np.bool_],
) -> Floats:
    """N×S probabilities. `random` marks the answers that belong to the spot check."""
    seen, is_given = _observe(listed, rows, answers, random), listed.is_given
    believed = np.log(listed.posterior + constants.LEAST_PROBABILITY)
    offset = believed + np.log(listed.counts + 1e-30)
    terms = [
        Term(believed, constants.SD_OPINION),
        Term(is_given, constants.SD_GIVEN),
        *(Term(np.log(p + constants.OPINION_FLOOR), constants.SD_OPINION) for p in listed.opinions),
    ]
    pairs = listed.given[:, None] * (int(listed.classes.max()) + 2) + listed.classes
    biases = [Bias(listed.classes, constants.SD_CLASS), Bias(pairs, constants.SD_PAIR)]
    first = stack(offset, terms, biases, seen)

    ridge = Ridge(points, rows, constants.RIDGE)
    nearby = ridge.predict(seen.hit - first[rows], listed.classes)
    terms.append(Term(nearby, constants.SD_KERNEL, constants.SD_KERNEL))
    return stack(offset, terms, biases, seen)


def _observe(
    listed: Candidates,
    rows: NDArray[np.intp],
    answers: NDArray[np.int64],
    random: NDArray[np.bool_],
) -> Observed:
    hit, counts = listed.slots(rows, answers), listed.counts[rows]
    chance = (hit * counts).sum(axis=1, dtype=float) / counts.sum(axis=1)
    # A list of corrections says what wrong labels look like, but not how many there are.
    chosen = ~random & (listed.given[rows] >= 0)
    corrections = (answers != listed.given[rows])[chosen].sum()
    chosen &= corrections > constants.MOSTLY_CORRECTIONS * chosen.sum()
    return Observed(rows, hit, chance, listed.is_given[rows] & chosen[:, None])

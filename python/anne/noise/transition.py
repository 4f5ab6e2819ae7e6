"""The transition matrix, as the odds of writing one class for another: flips over chances."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from anne.crossfit.folds import Floats
from anne.crossfit.top_classes import TopClasses


class Odds(NamedTuple):
    between: Floats  # S×S×N (or S×S×1), from the true slot to the written one
    to_given: Floats  # S×N, counted without the row itself

    def take(self, rows: NDArray[np.intp]) -> "Odds":
        columns = rows if self.between.shape[2] > 1 else [0]
        return Odds(self.between.take(columns, axis=2), self.to_given.take(rows, axis=1))

    def sum_over_written(self, values: Floats) -> Floats:
        return _multiply(self.between, values)

    def sum_over_true(self, values: Floats) -> Floats:
        return _multiply(self.between.swapaxes(0, 1), values)


class OddsCounter:
    """Counts for each pair of classes if `by_pair`, else for each written class."""

    def __init__(self, rows: TopClasses, weight: Floats, by_pair: bool) -> None:
        self.rows, self.weight, self.by_pair = rows, weight, by_pair
        slots, columns = rows.classes.shape
        keys = rows.classes[:, None] * by_pair * (rows.n_classes + 1) + rows.classes
        pair, keys = pd.factorize(keys.ravel())
        self.pair = pair.astype(np.int32).reshape(slots, slots, columns)
        self.written = keys % (rows.n_classes + 1)
        self.own_pair = np.take_along_axis(self.pair, rows.given[None, None], axis=1)[:, 0]
        self.is_flip = ~rows.is_given
        # One class of a slot can be mistaken for another only if the slot holds several.
        self.possible = np.where(np.eye(slots, dtype=bool)[..., None], rows.size > 1, True)

    def count(self, posterior: Floats, exposure: Floats, powered: Floats) -> Odds:
        """A row's chances of a flip are `exposure` of the true slot × `powered` of the other."""
        own = posterior * self.is_flip
        made = self._sum(self.own_pair, own * self.weight)
        exposure, powered = exposure * self.weight, powered * self.rows.size
        shared = self.pair.shape[2] == 1
        met = (exposure @ powered.T)[..., None] if shared else exposure[:, None] * powered
        chances = self._sum(self.pair, met * self.possible)

        # Each estimate is shrunk to a coarser one: all flips, those to a class, then a pair's.
        overall = (made.sum() + 0.5) / (chances.sum() + 1)
        made_to, chances_to = np.bincount(self.written, made), np.bincount(self.written, chances)
        usual = ((made_to + 2) / (chances_to + 2 / overall))[self.written]
        if self.by_pair:
            strength = _prior_strength(made, chances * usual)
            unit = usual / (chances * usual + strength)
            table = unit * (made + strength)
            to_given = unit[self.own_pair] * ((made[self.own_pair] - own).clip(0) + strength)
        else:
            table, to_given = usual, usual[self.own_pair]
        between = table.astype(np.float32)[self.pair] * self.possible
        return Odds(between, to_given.astype(np.float32))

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


def _multiply(matrices: Floats, vectors: Floats) -> Floats:
    shared = matrices.shape[2] == 1
    products: Floats = (
        matrices[..., 0] @ vectors if shared else np.einsum("cjn,jn->cn", matrices, vectors)
    )
    return products

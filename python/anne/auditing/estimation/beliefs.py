"""What the estimator believes about each row, in a form that can be stored and built on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Beliefs:
    """S candidates for each of N rows, where S is at most 32 however many classes there are.

    Every field is a plain array, so `numpy.savez(path, **vars(beliefs))` stores it.

    Attributes:
        given: Each row's label as a class number, or -1.
        candidates: N×S class numbers, among them the row's label. -1 pools the unlisted classes.
        counts: N×S numbers of classes that the candidates stand for: 1, but for the pool.
        sources: The names of the K opinions.
        opinions: K×N×S log-probabilities of one class of each candidate, up to a constant in each
            row. No model was trained on the row that it scores.
        prior: N×S probabilities of the true class, before the row's label is seen.
        posterior: And after.
    """

    given: NDArray[np.int64]
    candidates: NDArray[np.int32]
    counts: NDArray[np.float32]
    sources: NDArray[np.str_]
    opinions: NDArray[np.float32]
    prior: NDArray[np.float32]
    posterior: NDArray[np.float32]

    @property
    def is_given(self) -> NDArray[np.bool_]:
        marks: NDArray[np.bool_] = (self.candidates == self.given[:, None]) & (self.candidates >= 0)
        return marks

    def likeliest(self, values: NDArray[np.float32]) -> NDArray[np.int32]:
        """Each row's listed class with the highest of the N×S `values`."""
        best = np.where(self.candidates >= 0, values, -np.inf).argmax(axis=1)
        classes: NDArray[np.int32] = self.candidates[np.arange(len(best)), best]
        return classes

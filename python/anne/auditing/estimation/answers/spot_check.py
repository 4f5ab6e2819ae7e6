"""A random sample that survives any other choice of answers, and the error rate it measures."""

import hashlib
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import hypergeom

from anne.auditing.estimation.answers import constants
from anne.data.labels.columns import id_key


def hash_order(ids: Sequence[Any]) -> NDArray[np.intp]:
    """All rows, shuffled by their ids alone, so that adding or moving rows keeps the order."""
    texts = ((id_key(name) or "").encode(errors="surrogatepass") for name in ids)
    digests = b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts)
    return np.argsort(np.frombuffer(digests, ">u8"), kind="stable")


def answered_prefix(order: NDArray[np.intp], checked: NDArray[np.bool_]) -> NDArray[np.intp]:
    gaps = np.flatnonzero(~checked[order])
    return order[: gaps[0]] if len(gaps) else order


def rate_interval(wrong: int, drawn: int, rows: int) -> tuple[float, float]:
    """The exact interval for a draw without replacement: Clopper and Pearson's, for finite `rows`.

    It keeps every count of wrong labels under which `wrong` lies in neither tail.
    """
    tail, counts = (1 - constants.CONFIDENCE) / 2, range(rows + 1)
    low = bisect_left(counts, True, key=lambda n: hypergeom.sf(wrong - 1, rows, n, drawn) > tail)
    end = bisect_left(counts, True, key=lambda n: hypergeom.cdf(wrong, rows, n, drawn) <= tail)
    return low / rows, (end - 1) / rows

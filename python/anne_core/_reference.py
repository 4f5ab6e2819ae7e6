"""Slow float64 statements of what each kernel computes, and checks of results against them.

They share no code with the kernels. The tests, the benchmarks and `anne doctor` all use them.
A check takes NumPy arrays and raises MismatchError.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# A pair this close to a cut may fall on either side.
TOLERANCE = 1e-5
RADII = np.arange(99, -100, -1) / 100


class MismatchError(AssertionError):
    """A result is not what the reference allows."""


def _expect(holds: Any, what: str) -> None:
    if not np.all(holds):
        raise MismatchError(what)


def unit(features: Array) -> Array:
    wide = np.asarray(features, np.float64)
    wide = wide / np.maximum(np.abs(wide).max(axis=1, keepdims=True), 1e-320)
    return np.asarray(wide / np.maximum(np.linalg.norm(wide, axis=1, keepdims=True), 1e-320))


def _similarities(queries: Array, features: Array) -> tuple[Array, Array]:
    """All similarities, in which identical rows tie exactly; and a number they share."""
    seen: dict[bytes, int] = {}
    twin = np.array([seen.setdefault(row.tobytes(), i) for i, row in enumerate(features)], int)
    return (unit(queries) @ unit(features).T)[:, twin], twin


def check_cosine_similarity(result: Array, a: Array, b: Array) -> None:
    _expect(result.shape == (len(a), len(b)), "shape")
    _expect(np.abs(result - unit(a) @ unit(b).T) <= TOLERANCE, "similarity")


def check_knn(
    result: Sequence[Array],
    features: Array,
    k: int,
    queries: Array | None = None,
    tolerance: float = TOLERANCE,
) -> None:
    similarity, index = result
    s, twin = _similarities(features if queries is None else queries, features)
    if queries is None:
        np.fill_diagonal(s, -np.inf)
    _expect(similarity.shape == index.shape == (len(s), k), "shape")
    _expect(np.diff(np.sort(index, axis=1), axis=1) > 0, "a neighbour is repeated")
    _expect(np.abs(similarity - np.take_along_axis(s, index, 1)) <= tolerance, "similarity")
    _expect(np.abs(similarity + np.sort(-s, axis=1)[:, :k]) <= tolerance, "not the k best")
    gaps = np.diff(similarity, axis=1)
    _expect((gaps < 0) | ((gaps == 0) & (np.diff(index, axis=1) > 0)), "order")
    for row, found in enumerate(index):
        copies = np.flatnonzero((twin == twin[found[-1]]) & (s[row] > -np.inf))
        _expect(np.isin(copies[copies < found[-1]], found), f"row {row}: a lower copy is left out")


def check_aknn(
    result: Sequence[Array],
    features: Array,
    labels: Array,
    kmin: Any,
    rows: Array | None = None,
    kmax: int | None = None,
    include_self: bool = False,
    balance: bool = False,
    tolerance: float = TOLERANCE,
) -> None:
    judged = np.arange(len(features)) if rows is None else np.asarray(rows, int)
    _expect([part.shape == judged.shape for part in result], "shape")
    names, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    divisors = sizes if balance else np.ones_like(sizes)
    similarities, twin = _similarities(features[judged], features)
    kmins = np.broadcast_to(kmin, judged.shape)

    for row, s, least, *verdict in zip(judged, similarities, kmins, *result, strict=True):
        clean, predicted, k, radius, support = verdict
        order = np.argsort(-s, kind="stable")
        order = order if include_self else order[order != row]
        ranked = s[order]

        kth = ranked[least - 1] if least <= len(ranked) else -np.inf
        highest, lowest = (RADII[kth + e > RADII].max(initial=-1) for e in (tolerance, -tolerance))
        _expect(radius in np.array([highest, lowest], np.float32), f"row {row}: radius {radius}")
        cut = round(float(radius), 2) if radius > -1 else -np.inf
        fewest, most = (
            min(np.sum(ranked + e > cut), kmax or np.inf) for e in (-tolerance, tolerance)
        )
        _expect(fewest <= k <= most, f"row {row}: k is {k}, not {fewest} to {most}")
        _expect(radius == -1 or k >= min(least, kmax or least), f"row {row}: k is under kmin")

        # Different rows that nearly tie across the last place may swap; identical ones may not.
        sure, possible = k, k
        if 0 < k < len(ranked) and ranked[k - 1] - ranked[k] <= 2 * tolerance:
            near = np.flatnonzero(np.abs(ranked - ranked[k - 1]) <= 4 * tolerance)
            if len(set(twin[order[near]])) > 1:
                sure, possible = near[0], near[-1] + 1
        low, high = (
            np.bincount(classes[order[:n]], minlength=len(names)) for n in (sure, possible)
        )
        _expect(clean == (predicted == labels[row]) and predicted in names, f"row {row}: clean")
        winner = int(np.searchsorted(names, predicted))
        _check_vote(f"row {row}", low, high, divisors, classes[row], winner, support)


def _check_vote(
    where: str, low: Array, high: Array, divisors: Array, own: int, winner: int, support: float
) -> None:
    """Each class has between `low` and `high` votes."""
    if not high.any():
        _expect(winner == own and support == 1, f"{where}: a vote with no voters")
        return

    def standing(label: int, votes: Array) -> tuple[Fraction, bool, int]:
        return Fraction(int(votes[label]), int(divisors[label])), bool(label == own), -label

    rivals = [standing(label, low) for label in {own, *np.flatnonzero(low).tolist()}]
    _expect(standing(winner, high) >= max(rivals), f"{where}: predicted")
    least, most = low / divisors, high / divisors
    floor = least[own] / max(least[own] + most.sum() - most[own], 1e-300)
    ceiling = most[own] / max(most[own] + least.sum() - least[own], 1e-300)
    _expect(floor - 1e-6 <= support <= ceiling + 1e-6, f"{where}: support {support}")


def check_fine(result: Sequence[Array], features: Array, labels: Array) -> None:
    score, direction = result
    names = np.unique(labels)
    _expect(score.shape == labels.shape, "shape of score")
    _expect(direction.shape == (len(names), features.shape[1]), "shape of direction")
    for name, found in zip(names, direction.astype(np.float64), strict=True):
        members, scores = unit(features[labels == name]), score[labels == name]
        _, roots, vectors = np.linalg.svd(members, full_matrices=False)
        first, second = np.r_[roots, 0][:2] ** 2
        _expect(abs(np.linalg.norm(found) - 1) <= 1e-5, f"class {name}: length of direction")
        _expect(found.max() >= -found.min(), f"class {name}: sign")
        _expect(np.abs(scores - (members @ found) ** 2) <= 1e-5, f"class {name}: score")
        _expect(scores.sum(dtype=float) >= first * (1 - 1e-4), f"class {name}: not dominant")
        if second <= 0.99 * first:
            _expect(np.abs(scores - (members @ vectors[0]) ** 2) <= 1e-4, f"class {name}: vector")


def check_otsu(result: Sequence[Array], values: Array) -> None:
    wide = values.astype(np.float64)
    expected, best = (np.inf, wide.mean() if len(wide) else np.nan, np.nan), -1.0
    for threshold in np.arange(1001) / 1000:
        low, high = wide[wide < threshold], wide[wide >= threshold]
        if len(low) and len(high):
            between = len(low) * len(high) * (high.mean() - low.mean()) ** 2
            if between > best * (1 + 1e-12):
                expected, best = (threshold, low.mean(), high.mean()), between
    _expect(np.isclose(result, expected, 0, 1e-9, equal_nan=True), f"{result}, not {expected}")


def signatures(features: Array, r: int) -> Array:
    # NumPy sorts NaN last.
    return np.sort(np.argsort(-features.astype(np.float64), axis=1, kind="stable")[:, :r], axis=1)


def check_rank_signature(result: Array, features: Array, r: int) -> None:
    _expect(np.array_equal(result, signatures(features, r)), "signature")


def check_rank_match(result: Array, features: Array, r: int) -> None:
    expected = signatures(features, r)
    _expect(np.array_equal(result, (expected[:, None] == expected).all(axis=2)), "match")

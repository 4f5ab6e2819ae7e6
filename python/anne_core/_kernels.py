"""The public calls: each checks its arguments, allocates its results and runs one kernel."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anne_core import _checks
from anne_core._arrays import Array, address, layout
from anne_core._places import place_for
from anne_core._runtime import Progress


class Vote(NamedTuple):
    clean: Array
    predicted: Array
    k: Array
    radius: Array
    support: Array


class Neighbours(NamedTuple):
    similarity: Array
    index: Array


class Alignment(NamedTuple):
    score: Array
    direction: Array


class Split(NamedTuple):
    threshold: Array
    low_mean: Array
    high_mean: Array


def aknn(
    features: Array,
    labels: Array,
    kmin: int | Sequence[int] | Array,
    *,
    rows: Sequence[int] | Array | None = None,
    kmax: int | None = None,
    include_self: bool = False,
    balance: bool = False,
    progress: Progress | None = None,
) -> Vote:
    """Judge each row's label by an adaptive range vote of its neighbours.

    A row's radius is the first of 0.99, 0.98, ... that at least `kmin` other rows exceed in cosine
    similarity, and all of those vote. Where there is none, every row votes and the radius is -1.
    A tie goes to the row's own label if that is among the leaders, else to the lowest.

    Args:
        features: N×d, of any length.
        labels: N integers.
        kmin: One number, or one per judged row.
        rows: The indices to judge, by default all. Neighbours come from all of `features`.
        kmax: Only this many of the most similar vote, once the radius is found.
        include_self: A row counts as its own neighbour.
        balance: A vote weighs 1 / the size of its class in `labels`.
        progress: Is called now and then during a long call, with a rough share of the work done.

    Returns:
        Per judged row: `clean`, the `predicted` label, the number of voters `k`, the `radius`, and
        the own label's share of the vote, `support`.
    """
    features = _checks.matrix("features", features)
    place = place_for(progress, features=features, labels=labels, kmin=kmin, rows=rows)
    distinct, dense = _number_classes(labels, len(features))
    judged = _checks.row_numbers(rows, len(features))
    least = _checks.kmin_per_row(kmin, len(judged))
    limit = _checks.UNLIMITED if kmax is None else _checks.count("kmax", kmax)

    features = place.features(features)
    classes, row_numbers, kmins = place.upload(dense), place.upload(judged), place.upload(least)
    winner, k, radius, support = results = [
        place.empty(dtype, len(judged)) for dtype in ("int32", "int32", "float32", "float32")
    ]
    place.run(
        place.backend.aknn,
        layout(features),
        address(classes),
        len(distinct),
        len(judged),
        address(row_numbers),
        address(kmins),
        limit,
        bool(include_self),
        bool(balance),
        *map(address, results),
    )
    # torch cannot index uint64, so such labels travel as int64.
    predicted = place.cast(place.upload(distinct.view(np.int64))[winner], distinct.dtype.name)
    return Vote(
        *map(place.deliver, (winner == classes[row_numbers], predicted, k, radius, support))
    )


def knn(
    features: Array, k: int, *, queries: Array | None = None, progress: Progress | None = None
) -> Neighbours:
    """Find each query's `k` most similar rows of `features`: best first, lower index among equals.

    Without `queries`, each row of `features` is one, and is not its own neighbour. `progress`
    is as for `aknn`.
    """
    features = _checks.matrix("features", features)
    if queries is not None:
        queries = _checks.matrix("queries", queries, like=("features", features))
    place = place_for(progress, features=features, queries=queries)
    candidates = max(len(features) - (queries is None), 0)
    if (width := _checks.count("k", k)) > candidates:
        raise ValueError(f"k is {k}, but there are only {candidates} candidate neighbours")

    features = place.features(features)
    queries = None if queries is None else place.features(queries)
    height = len(features if queries is None else queries)
    similarity, index = place.empty("float32", height, width), place.empty("int64", height, width)
    place.run(
        place.backend.knn,
        layout(features),
        None if queries is None else layout(queries),
        width,
        address(similarity),
        address(index),
    )
    return Neighbours(place.deliver(similarity), place.deliver(index))


def cosine_similarity(a: Array, b: Array) -> Array:
    """The float32 matrix of similarities of `a`'s rows to `b`'s. A zero vector's are all 0."""
    a = _checks.matrix("a", a)
    b = _checks.matrix("b", b, like=("a", a))
    place = place_for(a=a, b=b)
    a, b = place.features(a), place.features(b)
    similarity = place.empty("float32", len(a), len(b))
    place.run(place.backend.cosine_similarity, layout(a), layout(b), address(similarity))
    return place.deliver(similarity)


def fine(features: Array, labels: Array) -> Alignment:
    """Score each row by how well it lines up with its class.

    Returns:
        `direction`: per distinct label, ascending, the dominant eigenvector v of the Gram matrix of
        the class's unit-length rows, with its largest entry positive. `score`: <v, f>² per row.
    """
    features = _checks.matrix("features", features)
    place = place_for(features=features, labels=labels)
    distinct, dense = _number_classes(labels, len(features))
    # NumPy sorts 16-bit keys in linear time.
    keys = dense.astype(np.min_scalar_type(len(distinct)))
    members = place.upload(np.argsort(keys, kind="stable").astype(np.int32))
    class_start = place.upload(np.r_[0, np.bincount(dense).cumsum()].astype(np.int32))

    features = place.features(features)
    score = place.empty("float32", len(features))
    direction = place.empty("float32", len(distinct), features.shape[1])
    place.run(
        place.backend.fine,
        layout(features),
        len(distinct),
        *map(address, (members, class_start, score, direction)),
    )
    return Alignment(place.deliver(score), place.deliver(direction))


def otsu(values: Array) -> Split:
    """Split values in [0, 1] in two by Otsu's method, searching 0, 0.001, ..., 1.

    The high group is `values >= threshold`, compared in float64. With no two groups the result is
    infinity, the mean and NaN.
    """
    values = _checks.array("values", values, 1)
    place = place_for(values=values)
    column = place.features(values)[:, None]
    result = place.empty("float64", 3)
    place.run(place.backend.otsu, layout(column), address(result))
    return Split(*place.deliver(result))


def rank_signature(features: Array, r: int) -> Array:
    """Each row's `r` largest channels, ascending. The lower channel wins a tie; NaN ranks last."""
    features, r = _check_ranking(features, r)
    place = place_for(features=features)
    features = place.features(features)
    signature = place.empty("int64", len(features), r)
    place.run(place.backend.rank_signature, layout(features), r, address(signature))
    return place.deliver(signature)


def rank_match(features: Array, r: int) -> Array:
    """N×N booleans: whether two rows have the same `rank_signature`."""
    features, r = _check_ranking(features, r)
    place = place_for(features=features)
    features = place.features(features)
    match = place.empty("bool", len(features), len(features))
    place.run(place.backend.rank_match, layout(features), r, address(match))
    return place.deliver(match)


def _check_ranking(features: Array, r: int) -> tuple[Array, int]:
    features = _checks.matrix("features", features)
    if (size := _checks.count("r", r)) > features.shape[1]:
        raise ValueError(f"r is {r}, but features has only {features.shape[1]} columns")
    return features, size


def _number_classes(labels: Array, rows: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The distinct labels, ascending, and each row's place among them."""
    values = _checks.integers("labels", labels, (rows, "row of features"))
    if rows and values.min() >= 0 and values.max() < rows:
        # The usual labels need no sort, which would take longer than a GPU's whole search.
        present = np.bincount(values.view(np.int64)) > 0
        return np.flatnonzero(present).astype(values.dtype), (present.cumsum() - 1).astype(
            np.int32
        )[values]
    distinct, dense = np.unique(values, return_inverse=True)
    return distinct, dense.astype(np.int32)

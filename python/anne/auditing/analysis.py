"""Everything that an audit finds out about a data set."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

import anne_core
from anne.auditing.checks.duplicates import MIN_FEATURES, Neighbours, find_groups
from anne.auditing.checks.outliers import find_outliers
from anne.auditing.label_errors import NEIGHBOURS, estimate_label_errors
from anne.data import content
from anne.data.dataset import Inputs, Samples, kind_of
from anne.data.labels.classes import encode, find_classes, key_of
from anne.errors import InputError


@dataclass(frozen=True, eq=False)
class Encoded:
    """Samples with a vector and a digest each."""

    samples: Samples
    vectors: NDArray[np.float32]
    digests: list[bytes]


@dataclass(frozen=True)
class Copies:
    """A group of duplicates."""

    rows: list[int]
    """The one to keep comes first: a test sample, else the one whose label is least in doubt."""
    exact: bool
    conflicting: bool
    in_test: bool


@dataclass(frozen=True, eq=False)
class Pool:
    """The data's samples, followed by the test set's. Rows of an audit count through both."""

    data: Encoded
    test: Encoded | None

    def locate(self, row: int) -> tuple[Samples, int]:
        count = len(self.data.samples)
        if self.test is None or row < count:
            return self.data.samples, row
        return self.test.samples, row - count

    def is_test(self, row: int) -> bool:
        return row >= len(self.data.samples)

    def id(self, row: int) -> str:
        samples, at = self.locate(row)
        return str(samples.ids[at])

    def label(self, row: int) -> Any:
        samples, at = self.locate(row)
        return None if samples.labels is None else samples.labels[at]

    def picture(self, row: int, least_side: int) -> Image.Image:
        samples, at = self.locate(row)
        return content.image_at(samples.inputs, at, least_side)


@dataclass(frozen=True, eq=False)
class Audit:
    pool: Pool
    classes: list[Any]
    findings: pd.DataFrame
    """The result of `find_label_errors`."""
    given: NDArray[np.int64]
    """Positions in `classes`, or −1 for no label."""
    suggested: NDArray[np.int64]
    neighbours: Neighbours
    duplicates: list[Copies]
    """Those with different labels first, then those shared with the test set."""
    outliers: NDArray[np.intp]
    outlier_similarity: NDArray[np.float64]

    @property
    def probability(self) -> NDArray[np.float64]:
        return self.findings["error_probability"].to_numpy(np.float64)

    @property
    def flagged(self) -> NDArray[np.bool_]:
        return self.findings["is_error"].to_numpy(bool)

    def most_suspect_first(self) -> NDArray[np.intp]:
        return np.argsort(-self.probability, kind="stable")


def check_auditable(samples: Samples, test: Samples | None) -> None:
    """What can be refused before the slow work of embedding."""
    classes = [] if samples.labels is None else find_classes(samples.labels)
    if samples.labels is None or not classes:
        raise InputError("The data has no labels. Give a table of them with --labels.")
    if len(classes) == 1:
        raise InputError(f"An audit needs two classes or more, but every label is {classes[0]!r}.")
    if len(classes) == sum(label is not None for label in samples.labels):
        raise InputError(
            "No two samples share a label. Does --label-column name a column of ids or numbers?"
        )
    if test is not None and _describe(test.inputs) != _describe(samples.inputs):
        raise InputError(
            f"--test holds {_describe(test.inputs)}, but the data holds "
            f"{_describe(samples.inputs)}."
        )


def _describe(inputs: Inputs) -> str:
    kind = kind_of(inputs)
    return f"vectors of {len(inputs[0])} features" if kind == "features" else kind


def analyse(pool: Pool) -> Audit:
    data, test = pool.data, pool.test
    labels = data.samples.labels
    assert labels is not None
    k = min(len(labels) - 1, NEIGHBOURS)
    searches: list[Any] = [anne_core.knn(data.vectors, k)]
    if test is not None:
        searches.append(anne_core.knn(data.vectors, k, queries=test.vectors))
    findings = estimate_label_errors(data.vectors, labels, neighbours=searches[0]).frame

    digests = data.digests + (test.digests if test else [])
    groups = find_groups(
        digests,
        searches if data.vectors.shape[1] >= MIN_FEATURES else [],
        pool.picture if data.samples.is_images else None,
    )
    classes = find_classes(labels)
    doubt = findings["error_probability"].fillna(2).to_numpy()
    return Audit(
        pool,
        classes,
        findings,
        encode(labels, classes),
        encode(findings["suggested_label"], classes),
        searches[0],
        _describe_groups(pool, groups, digests, doubt),
        *find_outliers(searches[0], groups),
    )


def _describe_groups(
    pool: Pool, groups: NDArray[np.intp], digests: list[bytes], doubt: NDArray[Any]
) -> list[Copies]:
    members = defaultdict(list)
    for row in np.flatnonzero(np.bincount(groups)[groups] > 1).tolist():
        members[groups[row]].append(row)
    found = []
    for rows in members.values():
        if pool.is_test(rows[0]):  # Copies within the test set alone.
            continue
        rows.sort(key=lambda row: -1 if pool.is_test(row) else doubt[row])
        exact = len({digests[row] for row in rows}) == 1
        labels = {key_of(pool.label(row)) for row in rows} - {None}
        found.append(Copies(rows, exact, len(labels) > 1, pool.is_test(rows[0])))
    return sorted(found, key=lambda group: (not group.conflicting, not group.in_test))

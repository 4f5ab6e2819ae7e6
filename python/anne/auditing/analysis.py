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
from anne.auditing.label_errors import NEIGHBOURS, LabelErrors, estimate_label_errors
from anne.auditing.own_probs import OwnProbs
from anne.auditing.samples import AuditSamples
from anne.data.inputs.images import Images
from anne.data.inputs.records import Records
from anne.data.labels.classes import encode, find_classes, key_of


@dataclass(frozen=True)
class Copies:
    """A group of duplicates."""

    rows: list[int]
    """The one to keep comes first: a test sample, else the one whose label is least in doubt."""
    exact: bool
    conflicting: bool
    in_test: bool


@dataclass(frozen=True, eq=False)
class Analysis:
    samples: AuditSamples
    classes: list[Any]
    """Those that have a label, then any others of the user's `probs`."""
    errors: LabelErrors
    given: NDArray[np.int64]
    """Positions in `classes`, or −1 for no label."""
    suggested: NDArray[np.int64]
    neighbours: Neighbours
    duplicates: list[Copies]
    """Those with different labels first, then those shared with the test set."""
    outliers: NDArray[np.intp]
    outlier_similarity: NDArray[np.float64]
    warnings: list[dict[str, str]]
    """Each has a `code` and a `message`."""

    @property
    def findings(self) -> pd.DataFrame:
        return self.errors.frame

    @property
    def probability(self) -> NDArray[np.float64]:
        return self.findings["error_probability"].to_numpy(np.float64)

    @property
    def flagged(self) -> NDArray[np.bool_]:
        return self.findings["is_error"].to_numpy(bool)

    def most_suspect_first(self) -> NDArray[np.intp]:
        return np.argsort(-self.probability.round(6), kind="stable")


def analyse(samples: AuditSamples, own: OwnProbs | None = None) -> Analysis:
    data, test = samples.data, samples.test
    labels, inputs = data.dataset.labels, data.dataset.inputs
    assert labels is not None
    k = min(len(labels) - 1, NEIGHBOURS)
    searches: list[Any] = [anne_core.knn(data.vectors, k)]
    if test is not None:
        searches.append(anne_core.knn(data.vectors, k, queries=test.vectors))
    is_records = isinstance(inputs, Records)
    errors = estimate_label_errors(
        data.vectors,
        labels,
        own and own.matrix,
        classes=own and own.classes,
        neighbours=searches[0],
        records=is_records,
    )

    def picture(row: int, least_side: int) -> Image.Image:
        images, at = samples.input(row)
        assert isinstance(images, Images)
        return images.open(at, least_side)

    digests = data.digests + (test.digests if test else [])
    groups = find_groups(
        digests,
        searches if data.vectors.shape[1] >= MIN_FEATURES and not is_records else [],
        picture if isinstance(inputs, Images) else None,
    )
    classes = find_classes(labels)
    if own:
        classes += [
            name
            for name, at in zip(own.classes, encode(own.classes, classes), strict=True)
            if at < 0
        ]
    doubt = errors.frame["error_probability"].fillna(2).to_numpy()
    return Analysis(
        samples,
        classes,
        errors,
        encode(labels, classes),
        encode(errors.frame["suggested_label"], classes),
        searches[0],
        _describe_groups(samples, groups, digests, doubt),
        *find_outliers(searches[0], groups),
        warnings=[{"code": each["code"], "message": each["message"]} for each in errors.warnings],
    )


def _describe_groups(
    samples: AuditSamples, groups: NDArray[np.intp], digests: list[bytes], doubt: NDArray[Any]
) -> list[Copies]:
    members = defaultdict(list)
    for row in np.flatnonzero(np.bincount(groups)[groups] > 1).tolist():
        members[groups[row]].append(row)
    found = []
    for rows in members.values():
        if samples.is_test(rows[0]):  # Copies within the test set alone.
            continue
        rows.sort(key=lambda row: -1 if samples.is_test(row) else doubt[row])
        exact = len({digests[row] for row in rows}) == 1
        labels = {key_of(samples.label(row)) for row in rows} - {None}
        found.append(Copies(rows, exact, len(labels) > 1, samples.is_test(rows[0])))
    return sorted(found, key=lambda group: (not group.conflicting, not group.in_test))

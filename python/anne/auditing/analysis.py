"""Everything that an audit finds out about a data set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import anne_core
from anne.auditing.checks.base import Copies, Neighbours, Subject
from anne.auditing.checks.duplicates import group_samples
from anne.auditing.checks.registry import run_checks
from anne.auditing.label_errors import NEIGHBOURS, LabelErrors, estimate_label_errors
from anne.auditing.own_probs import OwnProbs
from anne.auditing.samples import AuditSamples
from anne.data.inputs.records import Records
from anne.data.labels.classes import encode, find_classes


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
    outlier_reasons: list[str]
    """A word or two for each of `outliers`."""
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
    data = samples.data
    labels, inputs = data.dataset.labels, data.dataset.inputs
    assert labels is not None
    neighbours = anne_core.knn(data.vectors, min(len(labels) - 1, NEIGHBOURS))
    groups = group_samples(samples, neighbours)
    is_records = isinstance(inputs, Records)
    errors = estimate_label_errors(
        data.vectors,
        labels,
        own and own.matrix,
        classes=own and own.classes,
        neighbours=neighbours,
        records=is_records,
    )
    classes = find_classes(labels)
    if own:
        classes += [
            name
            for name, at in zip(own.classes, encode(own.classes, classes), strict=True)
            if at < 0
        ]
    probability = errors.frame["error_probability"].to_numpy(np.float64)
    checked = run_checks(Subject(samples, neighbours, groups, probability))
    caveats = [{"code": each["code"], "message": each["message"]} for each in errors.warnings]
    return Analysis(
        samples,
        classes,
        errors,
        encode(labels, classes),
        encode(errors.frame["suggested_label"], classes),
        neighbours,
        checked.duplicates,
        checked.outliers,
        checked.outlier_similarity,
        checked.outlier_reasons,
        warnings=checked.warnings + caveats,
    )

"""One audit of data with planted faults, and its score."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd

import anne


class Line(NamedTuple):
    check: str
    planted: str
    found: str
    false_alarms: str


def audit(inputs: Any, labels: list[Any], **options: Any) -> anne.Audit:
    if isinstance(inputs, pd.DataFrame):
        inputs = inputs.reset_index(drop=True)
    return anne.audit(inputs, labels, progress=False, **options)


def share(hits: Iterable[bool]) -> str:
    outcomes = list(hits)
    return f"{sum(outcomes):,} of {len(outcomes):,}"


def group_of(result: anne.Audit) -> dict[int, int]:
    return dict(zip(result.duplicates["id"], result.duplicates["group"], strict=True))


def joined(result: anne.Audit, pairs: Iterable[tuple[int, int]]) -> str:
    groups = group_of(result)
    return share(groups.get(a, -1) == groups.get(b, -2) for a, b in pairs)


def near_matches(untouched: anne.Audit) -> str:
    """The samples that `--drop-duplicates` would drop from groups that are not exact."""
    near = untouched.duplicates[untouched.duplicates["match"] == "near"]
    return f"{len(near) - near['group'].nunique():,} of {len(untouched.findings):,}"


def reasons(result: anne.Audit) -> dict[int, str]:
    return dict(zip(result.outliers["id"], result.outliers["reason"], strict=True))


def outliers(untouched: anne.Audit) -> str:
    return f"{len(untouched.outliers):,} of {len(untouched.findings):,}"


def warns(result: anne.Audit, code: str) -> bool:
    return any(warning["code"] == code for warning in result.summary["warnings"])

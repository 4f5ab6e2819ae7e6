"""The folder that keeps an audit. docs/auditing.md describes its files."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from anne.auditing.analysis import Audit
from anne.data.tables.reading import write_table
from anne.errors import InputError

FORMAT_VERSION = 1
_FILES = ("findings.csv", "duplicates.csv", "outliers.csv", "report.html", "summary.json")


def check_replaceable(folder: Path) -> None:
    """An audit may replace an earlier one, but no file that anyone else wrote or edited."""
    with _writing(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file. --out names the folder for the audit.")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"Cannot write the audit to {folder}: Permission denied.")
        written = read_summary(folder).get("files")
        for name in _FILES:
            if (path := folder / name).exists() and (
                not written or (name != "summary.json" and written.get(name) != _digest(path))
            ):
                raise InputError(
                    f"{path} was edited, or is not an audit's. Move it, or choose another --out."
                )


def read_summary(folder: Path) -> dict[str, Any]:
    """The summary of the audit in `folder`. Empty if there is none."""
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
    except (OSError, ValueError):
        return {}
    if not isinstance(summary, dict) or summary.get("format") != "anne-audit":
        return {}
    if summary.get("format_version") != FORMAT_VERSION:
        raise InputError(f"The audit in {folder} was made by a later release. Upgrade anne.")
    return summary


def write_audit(folder: Path, audit: Audit, summary: dict[str, Any], report: str) -> None:
    check_replaceable(folder)  # Again, since embedding may have taken hours.
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".anne-", dir=folder) as name:
            draft = Path(name)
            write_table(_findings(audit), draft / "findings.csv")
            write_table(_duplicates(audit), draft / "duplicates.csv")
            write_table(_outliers(audit), draft / "outliers.csv")
            (draft / "report.html").write_bytes(report.encode(errors="backslashreplace"))
            files = {file: _digest(draft / file) for file in _FILES[:-1]}
            whole = {"format": "anne-audit", "format_version": FORMAT_VERSION, **summary}
            text = json.dumps(whole | {"files": files}, indent=2) + "\n"
            (draft / "summary.json").write_text(text, encoding="utf-8")
            for file in _FILES:
                (draft / file).replace(folder / file)


def _findings(audit: Audit) -> pd.DataFrame:
    rows = audit.most_suspect_first()
    found = audit.findings.iloc[rows].round({"error_probability": 6})
    return _table(audit, rows.tolist(), {name: found[name].tolist() for name in found.columns[1:]})


def _duplicates(audit: Audit) -> pd.DataFrame:
    members = [
        (row, number, group)
        for number, group in enumerate(audit.duplicates, start=1)
        for row in group.rows
    ]
    columns = {
        "group": [number for _, number, _ in members],
        "set": ["test" if audit.pool.is_test(row) else "data" for row, _, _ in members],
        "match": ["exact" if group.exact else "near" for _, _, group in members],
        "labels_differ": [group.conflicting for _, _, group in members],
    }
    return _table(audit, [row for row, _, _ in members], columns)


def _outliers(audit: Audit) -> pd.DataFrame:
    return _table(audit, audit.outliers.tolist(), {"similarity": audit.outlier_similarity.round(4)})


def _table(audit: Audit, rows: Sequence[int], columns: dict[Any, Any]) -> pd.DataFrame:
    pool = audit.pool
    cells = {"id": [*map(pool.id, rows)], "given_label": [*map(pool.label, rows)], **columns}
    if (table_rows := pool.data.samples.table_rows) is not None:
        cells["row"] = [None if pool.is_test(row) else table_rows[row] for row in rows]
    return pd.DataFrame(cells, dtype=object)  # As objects, a gap does not turn 3 into 3.0.


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write the audit to {folder}: {error.strerror}.") from error

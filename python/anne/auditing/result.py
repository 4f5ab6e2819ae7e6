"""`anne.Audit`: what an audit found."""

import html
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self

from anne.auditing import folder as folders
from anne.auditing.stored import read_tables
from anne.auditing.summary import describe
from anne.auditing.tables import Tables


class Audit:
    """What `anne.audit` returns. Printed, or left at the end of a cell, it shows its summary.

    Attributes:
        findings: a row per sample in input order: `id`, and the columns of
            `anne.find_label_errors`. It has the index of a DataFrame that was audited.
        duplicates: a row for each member of a group of copies, as in `duplicates.csv`.
        outliers: the samples that are far from all others, as in `outliers.csv`.
        summary: the figures, notes and warnings, as in `summary.json`.
    """

    def __init__(self, tables: Tables, summary: dict[str, Any], page: Callable[[], bytes]) -> None:
        # Copies, so that a caller who sorts or edits these does not change what is saved.
        self.findings = tables.findings.copy()
        self.duplicates = tables.duplicates.copy()
        self.outliers = tables.outliers.copy()
        self.summary = folders.HEADER | summary
        self._tables, self._page = tables, page

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the audit folder, with the review page. It replaces only an unedited audit."""
        written = folders.write_audit(
            Path(folder).expanduser(), self._tables, self.summary, self._page()
        )
        self.summary["files"] = written

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Reads an audit folder of this release or of an earlier one."""
        path = Path(folder).expanduser()
        summary, page = folders.require_summary(path), folders.read_page(path)
        return cls(read_tables(path, summary), {"warnings": []} | summary, lambda: page)

    def __reduce__(self) -> tuple[Any, ...]:
        # With the finished page, since the inputs that it is drawn from may lie in scratch files.
        return Audit, (self._tables, self.summary, partial(bytes, self._page()))

    def __repr__(self) -> str:
        warnings = [f"Warning: {warning['message']}" for warning in self.summary["warnings"]]
        return "\n".join([*warnings, *describe(self.summary)])

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in repr(self).split("\n"))
        found = self._tables.findings
        listed = found[found.get("needs_review", found["is_error"])]
        worst = listed.nlargest(10, "error_probability")
        return lines + (worst.to_html(index=False) if len(worst) else "")

"""What `anne apply` is asked to do: a reviewer's decisions, or an audit's findings."""

from dataclasses import dataclass
from typing import Any

from anne.data.labels.classes import key_of
from anne.data.labels.columns import id_key, ids_in
from anne.data.tables.table import Table
from anne.errors import InputError, some

DECISIONS_VERSION = 1
EXPECTED_COLUMNS = ("decision", "given_label", "suggested_label")
_WORDS = ("accept", "keep", "relabel", "drop")


@dataclass(frozen=True)
class SampleRef:
    """A sample, as a row of an audit's table or of the decisions names it."""

    id: Any
    table_row: str | None
    given: str | None
    """The key of the label that the audit saw."""
    knows_given: bool


@dataclass(frozen=True)
class Decision:
    sample: SampleRef
    word: str
    label: Any = None


def sample_refs(table: Table) -> list[SampleRef]:
    ids = _cells(table, "id", required=True)
    knows_given = table.find("given_label") is not None
    return [
        SampleRef(id_, id_key(row), key_of(given), knows_given)
        for id_, row, given in zip(
            ids, _cells(table, "row"), _cells(table, "given_label"), strict=True
        )
    ]


def read_decisions(table: Table, min_probability: float | None) -> list[Decision]:
    table = table.without_empty_rows()
    is_reviewed = table.find("decision") is not None
    if not is_reviewed and table.find("error_probability") is None:
        raise InputError(
            f"{table.name} is neither decisions exported from report.html nor findings.csv. "
            f"Its columns are: {some(map(repr, table.columns), most=20)}."
        )
    if is_reviewed and min_probability is not None:
        raise InputError(f"--min-probability is for findings.csv, but {table.name} has decisions.")
    if id_column := table.find("id"):
        ids_in(table, id_column)
    if is_reviewed:
        return _reviewed(table)
    if min_probability is None:
        raise InputError(
            f"{table.name} holds findings that nobody has reviewed. Say how sure a finding must "
            "be, such as --min-probability 0.9."
        )
    return _likely(table, min_probability)


def _reviewed(table: Table) -> list[Decision]:
    if {*map(key_of, _cells(table, "format_version"))} - {None, str(DECISIONS_VERSION)}:
        raise InputError(f"{table.name} was exported by a later release. Upgrade anne.")
    decisions = []
    cells = zip(
        sample_refs(table), _cells(table, "decision"), _cells(table, "new_label"), strict=True
    )
    for row, (sample, cell, label) in enumerate(cells):
        if cell is None:
            continue
        if (word := str(cell).strip().lower()) not in _WORDS:
            raise InputError(
                f"{table.name}, {table.place(row)}: the decision {cell!r} is none of "
                f"{', '.join(_WORDS)}."
            )
        needs_label = word in ("accept", "relabel")
        if needs_label and key_of(label) is None:
            raise InputError(f"{table.name}, {table.place(row)}: {word} needs a new_label.")
        decisions.append(Decision(sample, word, label if needs_label else None))
    return decisions


def _likely(table: Table, min_probability: float) -> list[Decision]:
    if not 0 <= min_probability <= 1:
        raise InputError(f"--min-probability must be from 0 to 1, not {min_probability:g}.")
    decisions = []
    labels = _cells(table, "suggested_label", required=True)
    cells = zip(sample_refs(table), _cells(table, "error_probability"), labels, strict=True)
    for row, (sample, cell, label) in enumerate(cells):
        if cell is None:  # The row has no label to be wrong.
            continue
        try:  # A spreadsheet may have saved it with a decimal comma.
            probability = float(str(cell).replace(",", "."))
        except ValueError:
            probability = -1
        if not 0 <= probability <= 1:
            raise InputError(f"{table.name}, {table.place(row)}: {cell!r} is not a probability.")
        if probability >= min_probability and key_of(label) not in (None, sample.given):
            decisions.append(Decision(sample, "suggested", label))
    return decisions


def _cells(table: Table, name: str, *, required: bool = False) -> list[Any]:
    if (column := table.find(name)) is not None:
        return table.frame[column].tolist()
    if required:
        raise InputError(f"{table.name} has no column {name!r}.")
    return [None] * len(table)

"""Finding the header among the first rows of a sheet, and the separator of a text table."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 20


def column_key(name: Any) -> str:
    """Column names match in any case and with any spaces around them."""
    return str(name).strip().casefold()


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def extent(row: Sequence[Any]) -> int:
    """The number of cells up to the last filled one."""
    return next((len(row) - back for back, cell in enumerate(row[::-1]) if not is_blank(cell)), 0)


def names_any(row: Sequence[Any], expected: Collection[str]) -> bool:
    return any(column_key(cell) in expected for cell in row if cell is not None)


def find_header(rows: Sequence[Sequence[Any]], expected: Collection[str]) -> int | None:
    """The header's index: what lies above it is a title. None if every row is empty.

    It is the first row that is as wide as most, unless one near the top has an expected name.
    """
    filled = list(islice((i for i, row in enumerate(rows) if extent(row)), _SAMPLE_ROWS))
    if not filled:
        return None
    counts = Counter(extent(rows[i]) for i in filled)
    usual = max(counts, key=lambda width: (counts[width], width))
    wide = [i for i in filled if extent(rows[i]) >= usual]
    named = [i for i in filled[:_MAX_TITLE_ROWS] if names_any(rows[i], expected)]
    return next((i for i in named if i in wide), named[0] if named else wide[0])


def find_separator(text: str, expected: Collection[str], default: str) -> str:
    """The separator under which the header has an expected name and the rows agree with it."""

    def merit(separator: str) -> tuple[bool, bool, float, bool]:
        rows: list[list[str]] = []
        lines = io.StringIO(text[:1_000_000], newline="")
        with suppress(csv.Error):  # The full parse reports it.
            for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
                rows.append(row)
                if len(rows) == _SAMPLE_ROWS:
                    break
        at = find_header(rows, expected)
        if at is None:
            return False, False, 0.0, separator == default
        header = rows[at]
        widths = [len(row) for row in rows[at:] if row]
        splits = len(header) > 1
        agreement = widths.count(len(header)) / len(widths) if splits else 0.0
        return names_any(header, expected), splits, agreement, separator == default

    return max(_SEPARATORS, key=merit)

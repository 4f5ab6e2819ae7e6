"""Keeping text from being run as a formula by a spreadsheet."""

import re
from typing import Any

# Apostrophes count too, so that escaping can always be undone.
_FORMULA = re.compile(r"'*[=+\-@]")
_NUMBER = re.compile(r"'*[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def is_formula(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)


def escape(cell: Any) -> Any:
    return "'" + cell if is_formula(cell) else cell


def unescape(cell: Any) -> Any:
    return cell[1:] if is_formula(cell) and cell[0] == "'" else cell

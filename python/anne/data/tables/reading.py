"""Every table is read here, as people save it, and every CSV is written here."""

import csv
import io
import json
import os
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from anne.data.labels.classes import some
from anne.data.tables import headers
from anne.data.tables.headers import column_key, extent, is_blank
from anne.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".npy", ".npz", ".pkl", ".gz", ".zip")

csv.field_size_limit(2**31 - 1)  # A cell may hold a whole document.

# Apostrophes count too, so that escaping can always be undone.
_FORMULA = re.compile(r"'*[=+\-@]")
_NUMBER = re.compile(r"'*[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


@dataclass(frozen=True, eq=False)
class Table:
    """A table's cells as they were saved: text stays text, and an empty cell is None."""

    name: str
    frame: pd.DataFrame
    """Columns of Python objects. Empty rows before the last filled one are kept."""
    places: NDArray[np.int64]
    """Each row's number as the user's editor shows it."""
    unit: str = "line"
    header: tuple[str, ...] = ()
    """The header of a sheet or of separated text, with its unnamed columns."""
    layout: headers.Layout | None = None
    sheet: str | None = None
    escaped: frozenset[str] = frozenset()
    """The texts that were saved behind an apostrophe."""

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def place(self, row: int) -> str:
        return f"{self.unit} {self.places[row]}"

    def find(self, *names: str | None) -> str | None:
        """The column with the first of these names that the table has, in any case."""
        for name in filter(None, names):
            matches = [column for column in self.columns if column == name] or [
                column for column in self.columns if column_key(column) == column_key(name)
            ]
            if len(matches) > 1:
                raise InputError(
                    f"{self.name} has {len(matches)} columns that could be {name!r}: "
                    f"{some(map(repr, matches))}. Rename all but one."
                )
            if matches:
                return matches[0]
        return None

    def require(self, name: str, flag: str) -> str:
        if (column := self.find(name)) is None:
            raise InputError(
                f"{flag}: {self.name} has no column {name!r}. "
                f"Its columns are: {some(map(repr, self.columns), most=20) or 'none'}."
            )
        return column

    def filled_rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.frame.notna().any(axis=1))

    def without_empty_rows(self) -> Self:
        filled = self.filled_rows()
        frame = self.frame.iloc[filled].reset_index(drop=True)
        return replace(self, frame=frame, places=self.places[filled])


def read_table(path: str | os.PathLike[str], expected: Iterable[str | None] = ()) -> Table:
    """Read CSV, TSV, xlsx, Parquet or JSON Lines.

    `expected` holds column names, besides `label`, that help to tell the header from a title.
    """
    file = Path(path).expanduser()
    names = {"label", *(column_key(name) for name in expected if name)}
    suffix = file.suffix.lower()
    if file.is_dir():
        raise InputError(f"{file} is a folder, not a table.")
    if not file.exists():
        raise InputError(f"{file} does not exist.")
    if suffix in _UNREAD_SUFFIXES:
        raise InputError(f"{file}: a table must be CSV, TSV, xlsx, Parquet or JSON Lines.")
    if suffix in PARQUET_SUFFIXES:
        return read_parquet_table([file], str(file))
    if suffix in WORKBOOK_SUFFIXES:
        return _read_workbook(file, names)
    if suffix in JSON_SUFFIXES:
        return _read_json_lines(file)
    return _read_separated(file, names)


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write CSV in which no cell is a formula, and which `read_table` reads back unchanged."""
    safe = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [escape(cell) for cell in frame.iloc[:, position]]
            safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object).array)
    safe.columns = pd.Index([escape(name) for name in frame.columns])
    # A lone column has no comma to show its separator, so none of the others may stand bare.
    quoting: Any = csv.QUOTE_ALL if len(frame.columns) == 1 else csv.QUOTE_MINIMAL
    # With this line ending, a cell that holds either of its characters is quoted.
    text = safe.to_csv(index=False, lineterminator="\r\n", quoting=quoting)
    try:
        Path(path).write_bytes(text.encode(errors="backslashreplace"))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into a message that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{path} is truncated, damaged or not {kind} ({cause}).") from error


def read_text(path: Path) -> str:
    """A UTF-8 file's text, without its byte-order mark."""
    with reading(path, "text"):
        data = path.read_bytes()
    advice = 'Save it as UTF-8 (in Excel: "CSV UTF-8").'
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path} is not UTF-8 text (line {line}). {advice}") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text (it holds zero bytes). {advice}")
    return text


def _is_formula(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)


def escape(cell: Any) -> Any:
    return "'" + cell if _is_formula(cell) else cell


def unescape(cell: Any) -> Any:
    return cell[1:] if _is_formula(cell) and cell[0] == "'" else cell


def _read_separated(path: Path, expected: Collection[str]) -> Table:
    text = read_text(path)
    default = "\t" if path.suffix.lower() in (".tsv", ".tab") else ","
    layout = headers.find_layout(text, expected, default)
    lines = islice(io.StringIO(text, newline=""), layout.title_lines, None)
    reader = csv.reader(
        lines, delimiter=layout.separator, skipinitialspace=layout.padded, strict=True
    )
    rows, starts = [], [layout.title_lines + 1]
    try:
        for row in reader:
            rows.append([cell.strip() for cell in row] if layout.padded else row)
            starts.append(starts[0] + reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"{path}, line {starts[-1]}: a quotation mark is misplaced or never closed ({error})."
        ) from error
    # A lone "" is how a one-column table spells a missing value, even in its last row.
    while rows and rows[-1] != [""] and not extent(rows[-1]):
        rows.pop()
    at = next((row for row, cells in enumerate(rows) if extent(cells)), None)
    return replace(_from_grid(str(path), rows, at, starts, "line"), layout=layout)


def _from_grid(
    name: str, rows: list[list[Any]], at: int | None, places: Sequence[int], unit: str
) -> Table:
    """The table below the header in row `at`."""
    if at is None:
        raise InputError(f"{name} is empty.")
    header = rows[at]
    width = len(header)
    body, kept = [], []
    for row, place in zip(rows[at + 1 :], places[at + 1 :], strict=False):
        if len(row) > width and extent(row) > width:
            raise InputError(
                f"{name}, {unit} {place}: {extent(row)} cells under a header of {width}. "
                "Put quotation marks around a value that holds the separator."
            )
        if width > 1 and row == header:  # Files joined end to end repeat it.
            continue
        cells = [None if is_blank(cell) else unescape(cell) for cell in row[:width]]
        body.append(cells + [None] * (width - len(cells)))
        kept.append(place)
    names = ["" if cell is None else unescape(str(cell).strip()) for cell in header]
    frame = pd.DataFrame(body, columns=names, dtype=object)
    frame = frame.loc[:, (frame.columns != "") | frame.notna().any().to_numpy()]
    escaped = frozenset(
        cell[1:] for row in rows[at:] for cell in row if _is_formula(cell) and cell[0] == "'"
    )
    return Table(name, frame, np.array(kept, dtype=np.int64), unit, tuple(names), escaped=escaped)


def _read_workbook(path: Path, expected: Collection[str]) -> Table:
    with reading(path, "an xlsx workbook"):
        sheets = _sheets(path, saved_values=False)
        if any(str(cell)[0] == "=" for rows in sheets.values() for row in rows for cell in row):
            # Without a saved value, the "formula" is a name like =1+1 that a script wrote.
            for title, rows in _sheets(path, saved_values=True).items():
                for values, cells in zip(rows, sheets[title], strict=False):
                    for column, value in enumerate(values):
                        if value is not None:
                            cells[column] = value if value != "" else None
    at = {title: headers.find_header(rows, expected) for title, rows in sheets.items()}
    tops = {title: sheets[title][row] for title, row in at.items() if row is not None}
    titles = [title for title, top in tops.items() if headers.names_any(top, expected)] or [*tops]
    if not titles:
        raise InputError(f"{path} is empty.")
    if len(titles) > 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {some(map(repr, titles))}. "
            "Save the one to use as a file of its own."
        )
    rows = sheets[titles[0]]
    while not extent(rows[-1]):
        rows.pop()
    width = max(map(extent, rows))
    rows = [row[:width] + [None] * (width - len(row)) for row in rows]
    table = _from_grid(str(path), rows, at[titles[0]], range(1, len(rows) + 1), "row")
    return replace(table, sheet=titles[0])


def _sheets(path: Path, *, saved_values: bool) -> dict[str, list[list[Any]]]:
    import openpyxl

    def shown(cell: Any) -> Any:
        # The number 7 in the format 000 is the 007 that was typed.
        if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
            return f"{cell.value:0{len(cell.number_format)}}"
        return cell.value if cell.value != "" else None

    sheets = {}
    with (
        warnings.catch_warnings(action="ignore"),  # About styles, which are of no concern here.
        closing(openpyxl.load_workbook(path, read_only=True, data_only=saved_values)) as book,
    ):
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # Some programs record a wrong size.
                sheets[sheet.title] = [[shown(cell) for cell in row] for row in sheet.iter_rows()]
    return sheets


def _read_json_lines(path: Path) -> Table:
    records: list[dict[str, Any]] = []
    for number, line in enumerate(io.StringIO(read_text(path).rstrip(), newline=None), start=1):
        try:
            record = json.loads(line) if line.strip() else {}
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"{path}, line {number} is not a JSON object. JSON Lines has one on each line, "
                'such as {"id": "a.jpg", "label": "cat"}.'
            )
        records.append(record)
    names = list(dict.fromkeys(name for record in records for name in record))
    if not names:
        raise InputError(f"{path} is empty.")
    cells = [[None if is_blank(r.get(name)) else r[name] for name in names] for r in records]
    frame = pd.DataFrame(cells, columns=names, dtype=object)
    return Table(str(path), frame, np.arange(1, len(frame) + 1))


def hugging_face_features(schema: pa.Schema) -> dict[str, Any]:
    """What Hugging Face's `datasets` recorded about each column, if it wrote the file."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    return dict(described.get("info", {}).get("features") or {})


def read_parquet_table(
    files: Sequence[Path], name: str, columns: Sequence[str] | None = None
) -> Table:
    """These columns of the files, end to end, with class numbers turned into their names."""
    cells: dict[str, list[Any]] = {}
    count = 0
    for file in files:
        with reading(file, "Parquet"), pq.ParquetFile(file) as parquet:
            features = hugging_face_features(parquet.schema_arrow)
            part = parquet.read(columns)
            count += parquet.metadata.num_rows
            for column in part.column_names:
                values = [None if is_blank(cell) else cell for cell in part[column].to_pylist()]
                feature = features.get(column)
                if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
                    values = _class_names(values, feature.get("names"), f"{file}: {column!r}")
                cells.setdefault(column, []).extend(values)
    frame = pd.DataFrame(cells, index=pd.RangeIndex(count), dtype=object)
    return Table(name, frame, np.arange(count), "row")


def _class_names(numbers: list[Any], names: list[str] | None, where: str) -> list[Any]:
    if not names or any(isinstance(number, str) for number in numbers):
        return numbers
    name_of: dict[int | None, str | None] = {None: None, -1: None}  # -1 is an unlabelled row.
    name_of.update(enumerate(names))
    for row, number in enumerate(numbers):
        if number not in name_of:
            raise InputError(f"{where} names {len(names)} classes, but row {row} holds {number}.")
    return [name_of[number] for number in numbers]

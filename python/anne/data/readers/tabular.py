"""Tables whose rows are texts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from anne.data.dataset import Inputs, Listing
from anne.data.labels.columns import Columns, ids_in, labels_in
from anne.data.readers.parquet import common_schema
from anne.data.tables.reading import Table, read_parquet_table, read_table
from anne.errors import InputError


def list_texts(files: Sequence[Path], name: str, columns: Columns, with_labels: bool) -> Listing:
    """The rows of one table, or of several Parquet files. A row with no text is skipped."""
    whole = _read(files, name, columns)
    table = whole.without_empty_rows()
    text_column = table.require(str(columns.text), "--text-column")
    texts = table.frame[text_column].to_numpy(dtype=object)
    for row, text in enumerate(texts):
        if isinstance(text, list | dict | bytes):
            raise InputError(
                f"--text-column: {name}, {table.place(row)} holds a {type(text).__name__} in the "
                f"column {text_column!r}, not a text."
            )
    if all(text is None for text in texts):
        raise InputError(f"--text-column: {name} has no text in the column {text_column!r}.")

    def load(rows: NDArray[np.intp]) -> tuple[Inputs, dict[int, str]]:
        faults = {row: "no text" for row in rows.tolist() if texts[row] is None}
        return np.array([str(texts[row]) for row in rows if row not in faults], object), faults

    listing = Listing(name, len(table), load, noun="text")
    # With a separate label table, the named columns may be that table's.
    columns = columns if with_labels else replace(columns, is_test=True)
    if (id_column := columns.find_id(table)) is not None:
        listing.ids = ids_in(table, id_column)
    elif len(table) < len(whole) and Path(name).is_file():
        listing.table_rows = whole.filled_rows()
    if with_labels:
        label_column = columns.find_label(table, id_column, listing.notes)
        if label_column == text_column:
            raise InputError(f"The column {text_column!r} cannot be both the texts and the labels.")
        listing.labels = labels_in(table, label_column)
    listing.true_labels = labels_in(table, columns.find_true_label(table))
    return listing


def _read(files: Sequence[Path], name: str, columns: Columns) -> Table:
    if len(files) == 1:
        return read_table(files[0], columns.names)
    return read_parquet_table(files, name, common_schema(files).names)

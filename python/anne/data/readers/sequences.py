"""A table of a tokenizer's output, as Hugging Face's `Dataset.map` leaves it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from anne.data.inputs.base import Faults, Inputs, Rows
from anne.data.inputs.sequences import FIELDS, TokenSequences
from anne.data.listing import Listing
from anne.data.readers.request import Request
from anne.data.readers.tabular import attach_own_columns
from anne.data.tables.arrow import ArrowData
from anne.errors import InputError


def is_tokenised(names: Collection[Any], request: Request) -> bool:
    """Whether a tokenizer's columns are there, and no others are asked for or named as vectors."""
    wants_others = request.columns.text is not None or "embedding" in names
    wants_others |= request.like is not None and request.like.kind != TokenSequences.kind
    return not wants_others and all(
        key in names and not request.columns.ignores(key) for key in FIELDS[:2]
    )


def as_arrow(columns: Mapping[Any, Any]) -> ArrowData:
    """From columns whose cells may be tensors or arrays."""
    plain = {
        str(key): [cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells]
        for key, cells in columns.items()
    }
    try:
        return ArrowData.of_table(pa.table(plain), "data", {})
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"data cannot be read as a table: {error}.") from error


def list_sequences(data: ArrowData, request: Request) -> Listing:
    keys = [key for key in FIELDS if key in data.schema.names and not request.columns.ignores(key)]

    def load(rows: Rows) -> tuple[Inputs, Faults]:
        fields: dict[str, list[Any]] = {key: [] for key in keys}
        for key, cells in fields.items():
            for _, batch in data.batches(key, len(rows), 8192):
                cells += batch.to_pylist()
        return TokenSequences.padded(fields, data.name), {}

    listing = Listing(data.name, len(data), load, TokenSequences.noun)
    table = data.table(data.scalar_columns)
    if request.columns.label is None and table.find("labels") and not table.find("label"):
        request = replace(request, columns=replace(request.columns, label="labels"))
    attach_own_columns(listing, table, request, known=data.schema.names)
    return listing

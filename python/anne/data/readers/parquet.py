"""Parquet files that hold the inputs themselves: images or feature vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from anne.data.dataset import Inputs, Listing, Loader
from anne.data.inputs.decoding import load_images
from anne.data.labels.classes import some
from anne.data.labels.columns import INDEX_COLUMNS, Columns, ids_in, labels_in
from anne.data.readers.arrays import as_features
from anne.data.tables.headers import column_key
from anne.data.tables.reading import hugging_face_features, read_parquet_table, reading
from anne.errors import InputError


def list_parquet(files: Sequence[Path], name: str, columns: Columns, with_labels: bool) -> Listing:
    """The inputs are the image column, else the column of vectors, else the numeric columns."""
    schema = common_schema(files)
    notes: list[str] = []
    scalars = scalar_columns(schema)
    load: Loader
    numeric: list[str] = []
    if image := _only(name, "image", [f.name for f in schema if _is_image(f.type)]):
        load = partial(_load_images, files, image)
    elif vector := _only(name, "embedding", [f.name for f in schema if _is_vector(f.type)]):
        load = partial(_load_vectors, files, name, vector)
    else:
        numeric = _feature_columns(files[0], schema, columns, name)
        scalars = [column for column in scalars if column not in numeric]
        notes.append(f"The features are the numeric columns of {name}: {some(numeric, most=10)}.")
        load = partial(_load_numeric, files, name, numeric)

    table = read_parquet_table(files, name, scalars)
    if not len(table):
        raise InputError(f"{name} has no rows.")
    listing = Listing(name, len(table), load, notes=notes, feature_columns=tuple(numeric) or None)
    # With a separate label table, the named columns may be that table's.
    columns = columns if with_labels else replace(columns, is_test=True)
    if (id_column := columns.find_id(table)) is not None:
        listing.ids = ids_in(table, id_column)
    elif image:
        listing.ids = _image_paths(files, schema, image)
    if with_labels:
        listing.labels = labels_in(table, columns.find_label(table, id_column, notes))
    listing.true_labels = labels_in(table, columns.find_true_label(table))
    return listing


def image_names(file: Path) -> NDArray[Any] | None:
    """The ids of a file that has images and no column of ids."""
    schema = common_schema([file])
    image = _only(str(file), "image", [f.name for f in schema if _is_image(f.type)])
    return None if image is None else _image_paths([file], schema, image)


def holds_images(file: Path) -> bool:
    return any(_is_image(field.type) for field in common_schema([file]))


def common_schema(files: Sequence[Path]) -> pa.Schema:
    schemas = []
    for file in files:
        with reading(file, "Parquet"):
            schemas.append(pq.read_schema(file))
        if sorted(schemas[-1].names) != sorted(schemas[0].names):
            raise InputError(
                f"{file} and {files[0]} have different columns: "
                f"{some(sorted(set(schemas[-1].names) ^ set(schemas[0].names)))}."
            )
    return schemas[0]


def _is_binary(kind: pa.DataType) -> bool:
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _is_image(kind: pa.DataType) -> bool:
    return _is_binary(kind) or (pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0)


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or kind == pa.bool_())


def _is_vector(kind: pa.DataType) -> bool:
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, lists) and _is_number(kind.value_type)


def scalar_columns(schema: pa.Schema) -> list[str]:
    return [f.name for f in schema if not (pa.types.is_nested(f.type) or _is_binary(f.type))]


def _only(name: str, usual: str, candidates: list[str]) -> str | None:
    """The one candidate, or among several the one with the usual name."""
    if len(candidates) <= 1:
        return next(iter(candidates), None)
    for candidate in candidates:
        if column_key(candidate) == usual:
            return candidate
    raise InputError(
        f"{name} has several columns that could hold the inputs: {some(map(repr, candidates))}. "
        f"Name the one to use {usual!r}."
    )


def _feature_columns(file: Path, schema: pa.Schema, columns: Columns, name: str) -> list[str]:
    if columns.features is not None:
        present = {column_key(field.name): field.name for field in schema if _is_number(field.type)}
        if missing := [column for column in columns.features if column_key(column) not in present]:
            raise InputError(f"{name} lacks numeric columns of the training data: {some(missing)}.")
        return [c if c in schema.names else present[column_key(c)] for c in columns.features]
    with reading(file, "Parquet"):
        described = hugging_face_features(schema)
    taken = {"label", "id", "path", *INDEX_COLUMNS, *map(column_key, columns.names)}
    numeric = [
        field.name
        for field in schema
        if _is_number(field.type)
        and column_key(field.name) not in taken
        and described.get(field.name, {}).get("_type") != "ClassLabel"
    ]
    if not numeric:
        raise InputError(
            f"{name} has no column of images, of vectors or of numbers, only: "
            f"{some(map(repr, schema.names), most=20)}. If one holds texts, give --text-column."
        )
    return numeric


def _image_paths(files: Sequence[Path], schema: pa.Schema, column: str) -> NDArray[Any] | None:
    """The file names that Hugging Face keeps beside the images, if they tell them apart."""
    kind = schema.field(column).type
    if not pa.types.is_struct(kind) or kind.get_field_index("path") < 0:
        return None
    paths = []
    for file in files:
        with reading(file, "Parquet"), pq.ParquetFile(file) as parquet:
            paths += parquet.read([f"{column}.path"]).flatten().column(0).to_pylist()
    return np.array(paths, dtype=object) if len(set(paths) - {None, ""}) == len(paths) else None


def _batches(
    files: Sequence[Path], columns: list[str], count: int, size: int
) -> Iterator[tuple[Path, pa.RecordBatch]]:
    """The first `count` rows, a batch at a time."""
    for file in files:
        with reading(file, "Parquet"), pq.ParquetFile(file) as parquet:
            for batch in parquet.iter_batches(size, columns=columns):
                yield file, batch.slice(0, count)
                count -= len(batch)
                if count <= 0:
                    return


def _load_images(
    files: Sequence[Path], column: str, rows: NDArray[np.intp]
) -> tuple[Inputs, dict[int, str]]:
    def sources() -> Iterator[str | bytes | None]:
        for file, batch in _batches(files, [column], len(rows), 128):
            for cell in batch.column(0).to_pylist():
                if not isinstance(cell, dict):
                    yield cell
                elif cell["bytes"] is None and cell.get("path"):
                    yield str(file.parent.absolute() / cell["path"])
                else:
                    yield cell["bytes"]

    return load_images(rows, sources())


def _load_vectors(
    files: Sequence[Path], name: str, column: str, rows: NDArray[np.intp]
) -> tuple[Inputs, dict[int, str]]:
    parts: list[NDArray[Any]] = []
    for _, batch in _batches(files, [column], len(rows), 8192):
        vectors = batch.column(0)
        lengths = pc.list_value_length(vectors).fill_null(0).to_numpy()
        width = parts[0].shape[1] if parts else lengths[0]
        if len(bad := np.flatnonzero((lengths != width) | (lengths == 0))):
            found = f"{lengths[bad[0]]} values, not {width}," if lengths[bad[0]] else "no vector"
            row = sum(map(len, parts)) + bad[0]
            raise InputError(f"{name}: row {row} has {found} in the column {column!r}.")
        parts.append(_numbers(vectors.flatten()).reshape(-1, width))
    return as_features(np.concatenate(parts), name), {}


def _load_numeric(
    files: Sequence[Path], name: str, columns: list[str], rows: NDArray[np.intp]
) -> tuple[Inputs, dict[int, str]]:
    parts = [
        np.column_stack([_numbers(batch[column]) for column in columns])
        for _, batch in _batches(files, columns, len(rows), 8192)
    ]
    return as_features(np.concatenate(parts), name), {}


def _numbers(values: pa.Array) -> NDArray[Any]:
    """The values as floats, with NaN for a null."""
    if not pa.types.is_floating(values.type):
        values = values.cast(pa.float32(), safe=False)
    return np.asarray(values.to_numpy(zero_copy_only=False))

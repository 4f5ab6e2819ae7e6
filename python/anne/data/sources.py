"""The one reader behind every command: a path or an array in, `Samples` out."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from anne.data.arrays import labels_for, list_array, list_npz, read_npy
from anne.data.classes import lookalike_notes, natural_order, some
from anne.data.columns import Columns
from anne.data.matching import attach_table
from anne.data.parquet import list_parquet
from anne.data.samples import Listing, Samples
from anne.data.tables import PARQUET_SUFFIXES, read_table
from anne.errors import InputError


def read_samples(
    data: Any,
    *,
    labels: Any = None,
    label_column: str | None = None,
    id_column: str | None = None,
    true_label_column: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    is_test: bool = False,
    ignore_labels: bool = False,
) -> Samples:
    """Read `data`, a path, array or tensor, with `labels`, a table's path or a sequence.

    A test set falls back on the default columns where it lacks the named ones. `ignore_labels`
    is for prediction, where it does not matter which column holds the labels.
    """
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be at least 1, not {limit}.")
    columns = Columns(label_column, id_column, true_label_column, is_test)
    with_labels = labels is None and not ignore_labels
    if isinstance(data, str | os.PathLike):
        listing = _list_path(Path(data).expanduser(), columns, with_labels)
    else:
        listing = list_array(data, "data")

    if isinstance(labels, str | os.PathLike) and Path(labels).suffix.lower() == ".npy":
        listing.labels = labels_for(listing, read_npy(Path(labels).expanduser()), str(labels))
    elif isinstance(labels, str | os.PathLike):
        attach_table(listing, read_table(labels, columns.names), columns, limit)
    elif labels is not None:
        listing.labels = labels_for(listing, labels, "labels")
    if true_label_column and listing.true_labels is None and not is_test:
        raise InputError(f"--true-label-column: no table has a column {true_label_column!r}.")
    return _load(listing, limit, seed)


def _list_path(path: Path, columns: Columns, with_labels: bool) -> Listing:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    suffix = path.suffix.lower()
    if path.is_dir():
        files = [file for file in path.iterdir() if file.suffix.lower() in PARQUET_SUFFIXES]
        files = [file for file in files if not file.name.startswith(".")]
        if not files:
            raise InputError(f"{path} holds no Parquet files.")
        files.sort(key=lambda file: natural_order(file.name))
        return list_parquet(files, str(path), columns, with_labels)
    if suffix in PARQUET_SUFFIXES:
        return list_parquet([path], str(path), columns, with_labels)
    if suffix == ".npz":
        return list_npz(path, columns, with_labels)
    if suffix == ".npy":
        return list_array(read_npy(path), str(path))
    raise InputError(
        f"{path}: the data must be a folder, or a .npy, .npz or Parquet file. "
        "A table of labels goes after --labels."
    )


def _load(listing: Listing, limit: int | None, seed: int) -> Samples:
    rows = np.arange(min(listing.count, limit or listing.count))
    if listing.ids_are_paths and len(rows) < listing.count:
        rows = np.sort(np.random.default_rng(seed).permutation(listing.count)[: len(rows)])
    ids = np.arange(listing.count) if listing.ids is None else listing.ids
    inputs, faults = listing.load(rows)
    damaged = [(row if listing.ids is None else ids[row], fault) for row, fault in faults.items()]
    notes = list(listing.notes)
    if damaged:
        shown = some((f"{id_} ({fault})" for id_, fault in damaged), "; ")
        if len(damaged) == len(rows):
            raise InputError(f"No image in {listing.name} can be read: {shown}.")
        notes.append(f"Skipped {len(damaged):,} unreadable images of {listing.name}: {shown}.")
        rows = np.setdiff1d(rows, list(faults))
    labels = None if listing.labels is None else listing.labels[rows]
    return Samples(
        inputs,
        ids[rows],
        labels,
        None if listing.true_labels is None else listing.true_labels[rows],
        (*notes, *lookalike_notes([] if labels is None else labels)),
        (*listing.unreadable, *damaged),
        tuple(listing.unlisted),
    )

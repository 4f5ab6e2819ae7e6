"""The one reader behind every command: a path, a name or an array in, `Samples` out."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from anne.data.dataset import Listing, Samples, seeded
from anne.data.labels.classes import lookalike_notes, some
from anne.data.labels.columns import Columns
from anne.data.labels.matching import attach_table
from anne.data.readers import folders
from anne.data.readers.arrays import labels_for, list_array, list_npz, read_npy
from anne.data.readers.cifar import read_human_labels
from anne.data.readers.known import KNOWN_NAMES, KnownDataset, find_known
from anne.data.readers.parquet import list_parquet
from anne.data.readers.path_tables import list_tree_with_table
from anne.data.readers.tabular import list_texts
from anne.data.readers.torch_datasets import is_dataset, list_dataset
from anne.data.tables.reading import PARQUET_SUFFIXES, read_table
from anne.errors import InputError


@dataclass(frozen=True)
class _Request:
    labels: Any
    columns: Columns
    limit: int | None
    split: str | None
    own_labels: bool
    """Whether to read the labels that come with the inputs."""

    def choose_split(self, name: str, splits: Collection[str]) -> str:
        if self.split is None:
            tests = _tests_first(splits) if self.columns.is_test else ["train"]
            if not tests:
                raise InputError(f"{name} has no test or val split.")
            return tests[0]
        if self.split not in splits:
            raise InputError(f"{name} has no split {self.split!r}, only: {some(splits)}.")
        return self.split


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
    split: str | None = None,
    ignore_labels: bool = False,
    text_column: str | None = None,
    feature_columns: Sequence[str] | None = None,
) -> Samples:
    """Read `data` (a path, a known name, an array or a tensor) with `labels` (a path or sequence).

    A test set falls back on the default columns where it lacks the named ones. Of data that has
    splits, `split` is read: by default `train`, or for a test set the first of `held_out_splits`.
    `ignore_labels` is for prediction, where it does not matter which column holds the labels.
    With `text_column`, `data` is a table and the inputs are texts. Inside `progress.showing()`,
    the checking of images shows its progress. `feature_columns` are the training data's, where
    Parquet has a column for each feature.
    """
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be at least 1, not {limit}.")
    features = tuple(feature_columns or ()) or None
    columns = Columns(label_column, id_column, true_label_column, is_test, text_column, features)
    request = _Request(labels, columns, limit, split, labels is None and not ignore_labels)
    listing = _list(data, request)
    if split not in (None, "train") and not held_out_splits(data):
        raise InputError(f"{listing.name} has no split {split!r}: it is not divided into splits.")
    if true_label_column and listing.true_labels is None and not is_test:
        raise InputError(f"--true-label-column: no table has a column {true_label_column!r}.")
    if ignore_labels:
        listing.labels = None
    return _load(listing, limit, seed)


def list_samples(data: Path, columns: Columns) -> Listing:
    """The ids and labels that come with `data`, without loading an input."""
    return _list(data, _Request(None, columns, None, None, own_labels=True))


def held_out_splits(data: Any) -> list[str]:
    """The splits to test on that come with `data`, the main one first. Most data has none."""
    if not _is_path(data):
        return []
    if known := find_known(os.fspath(data)):
        return _tests_first(known.splits)
    if not (path := Path(data).expanduser()).is_dir():
        return []
    if splits := folders.split_folders(path):
        return _tests_first(splits)
    tree = folders.scan(path)
    files = tree.having(PARQUET_SUFFIXES) if folders.is_parquet_tree(tree) else []
    return _tests_first(folders.split_parquet_files(files))


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _tests_first(splits: Collection[str]) -> list[str]:
    return [split for split in ("test", "val", "ilsvrc12") if split in splits]


def _list(data: Any, request: _Request) -> Listing:
    try:
        return _list_any(data, request)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or data}: {error.strerror}.") from error


def _list_any(data: Any, request: _Request) -> Listing:
    if request.columns.text is not None:
        return _with_labels(_list_texts(data, request), request)
    if is_dataset(data):
        return _with_labels(list_dataset(data, request.own_labels), request)
    if not _is_path(data):
        return _with_labels(list_array(data, "data"), request)
    if not os.fspath(data):
        raise InputError("The path of the data is empty.")
    path = Path(data).expanduser()
    if known := find_known(os.fspath(data), by_layout=request.labels is None):
        listing = _list_known(known, request)
        if path.is_dir():
            listing.notes.insert(0, f"{path} has the layout of {known.name}, and is read as such.")
        return listing
    if path.is_dir():
        return _list_folder(path, request)
    return _with_labels(_list_file(path, request), request)


def _with_labels(listing: Listing, request: _Request) -> Listing:
    if not _is_path(request.labels):
        if request.labels is not None:
            listing.labels = labels_for(listing, request.labels, "labels")
        return listing
    path = Path(request.labels).expanduser()
    if path.suffix.lower() == ".npy":
        listing.labels = labels_for(listing, read_npy(path), str(path))
    elif path.suffix.lower() == ".pt":
        attach_table(listing, read_human_labels(path), request.columns, request.limit)
    else:
        table = read_table(path, request.columns.names)
        attach_table(listing, table, request.columns, request.limit)
    return listing


def _list_texts(data: Any, request: _Request) -> Listing:
    if not _is_path(data):
        raise InputError("text_column needs the path of a table as the data.")
    files = [path := Path(data).expanduser()]
    if path.is_dir():
        tree = _scan_split(path, request)
        if not tree.having(PARQUET_SUFFIXES):
            raise InputError(f"--text-column: {path} is neither a table nor a folder of Parquet.")
        files = [path / file for file in _parquet_files(tree, request)]
    return list_texts(files, str(path), request.columns, request.own_labels)


def _scan_split(root: Path, request: _Request) -> folders.Tree:
    splits = folders.split_folders(root)
    return folders.scan(root, splits[request.choose_split(str(root), splits)] if splits else "")


def _parquet_files(tree: folders.Tree, request: _Request) -> list[str]:
    files = tree.having(PARQUET_SUFFIXES)
    if not tree.top and (groups := folders.split_parquet_files(files)):
        return groups[request.choose_split(str(tree.root), groups)]
    return files


def _list_known(known: KnownDataset, request: _Request) -> Listing:
    split = request.choose_split(known.name, known.splits)
    if split == "train" and request.own_labels and (file := known.human_labels()):
        true_label = request.columns.true_label or "clean_label"
        request = replace(
            request, labels=file, columns=replace(request.columns, true_label=true_label)
        )
    elif split == "train":
        _refuse_label_column(known.name, request)
    return _with_labels(known.read(split), request)


def _refuse_label_column(name: str, request: _Request) -> None:
    if request.own_labels and request.columns.label and not request.columns.is_test:
        raise InputError(f"--label-column: {name} has no columns. Give a table with --labels.")


def _list_folder(root: Path, request: _Request) -> Listing:
    tree = _scan_split(root, request)
    part = tree.top + "/" if tree.top else ""
    if folders.is_parquet_tree(tree):
        files = _parquet_files(tree, request)
        if files != tree.having(PARQUET_SUFFIXES):
            part = some(files, most=2)
        paths = [root / file for file in files]
        listing = list_parquet(paths, tree.name, request.columns, request.own_labels)
        listing = _with_labels(listing, request)
    elif _is_path(request.labels):
        path = Path(request.labels).expanduser()
        table = read_table(path, request.columns.names)
        listing = list_tree_with_table(tree, table, path, request.columns)
    else:
        _refuse_label_column(tree.name, request)
        listing = _with_labels(folders.list_class_folders(tree, request.own_labels), request)
    if part:
        role = "test set" if request.columns.is_test else "data"
        listing.notes.insert(0, f"{root} is a folder of splits: the {role} is {part}.")
    return listing


def _list_file(path: Path, request: _Request) -> Listing:
    suffix = path.suffix.lower()
    if not path.exists():
        hint = f", and is none of {', '.join(KNOWN_NAMES)}" if path.stem == str(path) else ""
        raise InputError(f"{path} does not exist{hint}.")
    if suffix in PARQUET_SUFFIXES:
        return list_parquet([path], str(path), request.columns, request.own_labels)
    if suffix == ".npz":
        return list_npz(path, request.columns, request.own_labels)
    if suffix == ".npy":
        return list_array(read_npy(path), str(path))
    if suffix in folders.IMAGE_SUFFIXES:
        return folders.list_files(str(path), path.parent, [path.name])
    raise InputError(
        f"{path}: the data must be a folder, an image, or a .npy, .npz or Parquet file. "
        "A table of labels goes after --labels, and a table of texts needs --text-column."
    )


def _load(listing: Listing, limit: int | None, seed: int) -> Samples:
    rows = np.arange(min(listing.count, limit or listing.count))
    if listing.ids_are_paths and len(rows) < listing.count:
        rows = np.sort(seeded(seed, "limit").permutation(listing.count)[: len(rows)])
    ids = np.arange(listing.count) if listing.ids is None else listing.ids
    inputs, faults = listing.load(rows)
    damaged = [(row if listing.ids is None else ids[row], fault) for row, fault in faults.items()]
    notes = list(listing.notes)
    if damaged:
        shown = some((f"{id_} ({fault})" for id_, fault in damaged), "; ")
        if len(damaged) == len(rows):
            raise InputError(f"No {listing.noun} in {listing.name} can be read: {shown}.")
        notes.append(
            f"Skipped the unreadable {listing.noun}s of {listing.name} ({len(damaged):,}): {shown}."
        )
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
        None if listing.table_rows is None else listing.table_rows[rows],
        listing.feature_columns,
    )

"""The one way from a user's arguments to a `Dataset`, for every command."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from anne.data.dataset import Dataset
from anne.data.inputs.features import Features
from anne.data.inputs.records import Records
from anne.data.labels.classes import encode, find_classes
from anne.data.labels.columns import Columns
from anne.data.labels.votes.matching import with_votes
from anne.data.labels.votes.tables import columns_beside, read_vote_table, samples_in
from anne.data.listing import Listing
from anne.data.readers.known import find_known
from anne.data.readers.label_sources import attach_labels, label_table
from anne.data.readers.memory import list_object, object_splits
from anne.data.readers.paths import held_out_in_path, list_path
from anne.data.readers.request import Layout, Request, is_path, tests_first
from anne.data.readers.tabular import list_table
from anne.data.tables.table import Table
from anne.errors import InputError, some


class Loaded(NamedTuple):
    data: Dataset
    tests: dict[str, Dataset]  # "test", then any others by their split's name


@dataclass(frozen=True)
class Sources:
    """The data as the user named it."""

    data: Any
    labels: Any = None
    _: KW_ONLY
    label_column: str | None = None
    id_column: str | None = None
    text_column: str | None = None
    true_label_column: str | None = None
    ignore_column: str | Iterable[str] | None = None
    test: Any = None
    test_labels: Any = None
    encoder: str | os.PathLike[str] | None = None
    verified: Any = None
    votes: Any = None

    def described(self) -> dict[str, Any]:
        """The paths and names among them, as JSON can hold them."""
        given = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        named = {key: str(value) if is_path(value) else None for key, value in given.items()}
        return named | {"ignore_column": list(self.columns.ignored)}

    def filled_in(self, described: Mapping[str, Any]) -> Self:
        """With an earlier run's data, and whatever else was not given this time."""
        missing = [entry.name for entry in fields(self) if getattr(self, entry.name) is None]
        earlier: dict[str, Any] = {key: described.get(key) for key in missing}
        return replace(self, **earlier | {"data": described["data"]})

    @property
    def columns(self) -> Columns:
        def name(value: Any) -> str | None:  # A DataFrame's columns may be numbered.
            return None if value is None else str(value)

        ignored: Any = () if self.ignore_column is None else self.ignore_column
        is_one = isinstance(ignored, str) or not isinstance(ignored, Iterable)
        return Columns(
            name(self.label_column),
            name(self.id_column),
            name(self.true_label_column),
            text=name(self.text_column),
            ignored=tuple(map(str, [ignored] if is_one else ignored)),
        )


def load(
    sources: Sources,
    *,
    seed: int = 0,
    tests_need_labels: bool = True,
    noisy_column: str | None = None,
    **request: Any,
) -> Loaded:
    """The data with its test sets: the one that is named, else those that come with it.

    With `noisy_column`, the data has that column's labels, and the label column's as its truth.
    Other keywords are the fields of `Request`.
    """
    wants_none = isinstance(sources.test, str) and sources.test.lower() == "none"
    splits = held_out_splits(sources.data) if sources.test is None else []
    if sources.test_labels is not None and (wants_none or (sources.test is None and not splits)):
        raise InputError("--test-labels needs the data that they belong to: give --test too.")
    load_data = load_one if sources.votes is None else _load_with_votes
    is_known = is_path(sources.data) and find_known(os.fspath(sources.data))
    if noisy_column is None:
        data = load_data(sources, seed=seed, **request)
    else:  # A known data set's reader names its true labels itself.
        truth = sources.true_label_column or sources.label_column or (None if is_known else "label")
        training = replace(sources, label_column=noisy_column, true_label_column=truth)
        try:
            data = load_data(training, seed=seed, **request)
        except InputError as error:  # For the flags that the user gave.
            message = str(error).replace("--label-column:", f"--noise column:{noisy_column}:")
            if sources.true_label_column is None:
                message = message.replace("--true-label-column:", "--label-column:")
            raise InputError(message) from error

    def load_test(source: Any, labels: Any, split: str | None = None) -> Dataset:
        columns = replace(sources.columns, is_test=True, true_label=None)
        return read_dataset(
            source, Request(columns, labels, split=split, like=layout_of(data)), seed
        )

    if sources.test is not None and not wants_none:
        return Loaded(data, {"test": load_test(sources.test, sources.test_labels)})
    if splits and (sources.test_labels is not None or is_known):
        others = {split: load_test(sources.data, None, split) for split in splits[1:]}
        main = load_test(sources.data, sources.test_labels, splits[0])
        return Loaded(data, {"test": main} | others)
    # Nobody asked for these, and a competition's test set has no labels: take one that serves.
    for split in splits:
        try:
            test = load_test(sources.data, None, split)
            if not tests_need_labels or _shares_a_class(test, data):
                return Loaded(data, {"test": test})
            reason = "It has no labels of the training classes. --test-labels can give them."
        except InputError as error:
            reason = str(error)
        use = "scored" if tests_need_labels else "searched for copies"
        data = replace(data, notes=(*data.notes, f"The split {split!r} is not {use}. {reason}"))
    return Loaded(data, {})


def load_one(sources: Sources, *, seed: int = 0, **request: Any) -> Dataset:
    """The data alone. Other keywords are the fields of `Request`."""
    return read_dataset(sources.data, Request(sources.columns, sources.labels, **request), seed)


def _load_with_votes(sources: Sources, *, seed: int, **request: Any) -> Dataset:
    source, is_data = sources.data, _is_same(sources.votes, sources.data)
    columns = replace(sources.columns, needs_label=sources.labels is not None)
    table = read_vote_table(sources.votes, columns, is_data=is_data)
    if is_data and (samples := samples_in(table, columns)) is not None:
        source = samples
    elif is_data:
        columns = columns_beside(table, columns)
    asked = Request(columns, sources.labels, **request)
    data = read_dataset(source, asked, seed)
    # With `votes=frame[names]`, the model would learn from the votes that it is to judge.
    names = [column.name for column in layout_of(data).columns if not column.name.isdecimal()]
    shared = [name for name in names if name in table.columns]
    if shared and (len(table.table) == data.source_length or set(shared) <= {*table.who.values}):
        asked = replace(asked, columns=replace(columns, ignored=(*columns.ignored, *shared)))
        data = read_dataset(source, asked, seed)
        note = f"These columns are in {table.name} too, and are not inputs: {some(shared)}."
        data = replace(data, notes=(*data.notes, note))
    if columns.label and data.labels is None:
        table.table.require(columns.label, "--label-column")
    # Images go by their paths, though their label table may number them too.
    paths = label_table(asked) if data.inputs.suffixes else None
    return with_votes(data, table, paths)


def _is_same(source: Any, other: Any) -> bool:
    if is_path(source) and is_path(other):
        return Path(source).expanduser().resolve() == Path(other).expanduser().resolve()
    return source is other


def list_samples(data: Any, request: Request) -> Listing:
    """The ids and labels, without loading an input."""
    try:
        if is_path(data):
            return list_path(data, request)
        if isinstance(data, Table):
            return attach_labels(list_table(data, request, Path(data.name).parent), request)
        return attach_labels(list_object(data, request), request)
    except OSError as error:
        name = error.filename or (data if is_path(data) else "the data")
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error


def held_out_splits(data: Any) -> list[str]:
    """The splits to test on that come with `data`, the main one first. Most data has none."""
    return held_out_in_path(data) if is_path(data) else tests_first(object_splits(data))


def layout_of(data: Dataset) -> Layout:
    columns = data.inputs.columns if isinstance(data.inputs, Records) else ()
    width = data.inputs.form().shape[0] if isinstance(data.inputs, Features) else None
    return Layout(data.inputs.kind, data.text_column, columns, width, data.inputs.pixel_rule)


def read_dataset(data: Any, request: Request, seed: int) -> Dataset:
    limit, columns = request.limit, request.columns
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be at least 1, not {limit}.")
    listing = list_samples(data, request)
    if request.split not in (None, "train") and not held_out_splits(data):
        raise InputError(
            f"{listing.name} has no split {request.split!r}: it is not divided into splits."
        )
    if columns.true_label and listing.true_labels is None and not columns.is_test:
        raise InputError(f"--true-label-column: no table has a column {columns.true_label!r}.")
    if request.ignore_labels:
        listing.labels = None
    return listing.to_dataset(limit, seed, request.rule_for_pixels)


def _shares_a_class(test: Dataset, data: Dataset) -> bool:
    if test.labels is None or data.labels is None:
        return False
    return bool((encode(test.labels, find_classes(data.labels)) >= 0).any())

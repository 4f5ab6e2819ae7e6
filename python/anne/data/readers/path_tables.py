"""A tree of images with a table of their paths, however those are spelt."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from enum import IntEnum
from functools import cached_property
from pathlib import Path

import numpy as np

from anne.data.inputs.base import kind_of_files
from anne.data.labels.columns import INDEX_COLUMNS, Columns, id_key, ids_in
from anne.data.labels.matching import copy_labels
from anne.data.listing import Listing
from anne.data.readers.folders import Tree, list_files
from anne.data.tables.headers import column_key
from anne.data.tables.table import Table
from anne.errors import InputError, some


class _Match(IntEnum):
    """How a row came to name a file. The surest row gets it."""

    EXACT = 0
    ENDING = 1
    MOVED = 2
    MOVED_AND_RENAMED = 3


def list_tree_with_table(tree: Tree, table: Table, folder: Path, columns: Columns) -> Listing:
    """The images that the table names, in its order, with their ids as it spells them.

    `folder` holds the table, and so is one of the places where its paths may start.
    """
    table = table.without_empty_rows()
    if not len(table):
        raise InputError(f"{table.name} has no rows below its header.")
    finder = _Finder(tree, folder)
    column = _path_column(table, columns, finder)
    ids = ids_in(table, column)
    paths = [_as_path(value) for value in ids]
    file_of, elsewhere = _match(paths, table, finder)
    if not file_of:
        raise InputError(
            f"No path in the column {column!r} of {table.name} ({some(ids, most=3)}) names an "
            f"image in {tree.name} ({some(finder.images, most=3) or 'which has none'})."
        )
    rows = np.array(sorted(file_of))
    listing = list_files(tree.name, tree.root, [file_of[row] for row in rows])
    listing.ids = ids[rows]
    copy_labels(listing, table, columns, column, rows)

    missing = np.delete(ids, [*file_of, *elsewhere])
    listing.unreadable = [(value, "no such file") for value in missing]
    listed = set(file_of.values())
    listing.unlisted = [image for image in finder.images if image not in listed]
    for items, what in (
        (missing, f"rows of {table.name} that name no file"),
        (ids[elsewhere], f"rows of {table.name} whose files lie outside {tree.name}"),
        (listing.unlisted, f"images in {tree.name} that {table.name} does not list"),
    ):
        if len(items):
            listing.notes.append(f"Left out the {what} ({len(items):,}): {some(items)}.")
    return listing


def _as_path(value: object) -> str:
    text = value.strip() if isinstance(value, str) else str(id_key(value))
    return posixpath.normpath(text.replace("\\", "/"))


def _fold(path: str) -> str:
    """Windows ignores case, and macOS stores accents as characters of their own."""
    return unicodedata.normalize("NFC", path).casefold()


class _Finder:
    def __init__(self, tree: Tree, folder: Path) -> None:
        self.tree = tree
        self.images = tree.input_files
        self._files = set(tree.files)
        self._roots = [_posix(root) + "/" for root in (tree.root, tree.root.resolve())]
        bases = (tree.root, tree.root / tree.top, folder, Path.cwd())
        self._bases = list(dict.fromkeys(map(_posix, bases)))

    def _readings(self, path: str) -> list[str]:
        return [posixpath.normpath(posixpath.join(base, path)) for base in self._bases]

    def exact(self, path: str) -> str | None:
        """The file at an absolute path, or one from the tree, the table or the current folder."""
        if path in self._files:
            return path
        for full in self._readings(path):
            for root in self._roots:
                if not full.startswith(root):
                    continue
                if (inner := full[len(root) :]) in self._files:
                    return inner
                alike = [file for file in self.ending_with(inner) if _fold(file) == _fold(inner)]
                if len(alike) == 1:
                    return alike[0]
        return None

    def exists(self, path: str) -> bool:
        return any(map(os.path.isfile, self._readings(path)))

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for image in self.images:
            parts = _fold(image).split("/")
            for start in range(len(parts)):
                ending = "/".join(parts[start:])
                index[ending].append(image)
                index[ending.rpartition(".")[0]].append(image)
        return index

    def ending_with(self, path: str) -> list[str]:
        """The images whose paths end so, in any case, with or without the extension."""
        return self._by_ending.get(_fold(path), [])

    def moved(self, path: str) -> tuple[str, bool] | None:
        """The image of a path written elsewhere, and whether the tree had the same name there."""
        parts = _fold(path).split("/")
        for start in range(1, len(parts)):
            ending = "/".join(parts[start:])
            for image in self.ending_with(ending):
                if _fold(image) == ending:
                    return image, self._roots[0].casefold().endswith(f"/{parts[start - 1]}/")
        return None


def _posix(path: Path) -> str:
    return posixpath.normpath(path.absolute().as_posix())


def _path_column(table: Table, columns: Columns, finder: _Finder) -> str:
    if (column := columns.find_id(table, defaults=("path",))) is not None:
        return column
    labels = {"label", *INDEX_COLUMNS, *map(column_key, columns.names)}

    def merit(column: str) -> tuple[int, int, bool]:
        paths = {_as_path(value) for value in table.frame[column][:200] if value is not None}
        found = [path for path in paths if finder.ending_with(path.rpartition("/")[2])]
        with_extension = sum(kind_of_files([path]) is not None for path in found)
        return with_extension, len(found), column_key(column) == "id"

    candidates = [c for c in table.columns if column_key(c) not in labels and table.find(c)]
    best = max(candidates, key=merit, default=None)
    if best is None or not any(merit(best)):
        raise InputError(
            f"{table.name} has no column of paths into {finder.tree.name}, only "
            f"{some(map(repr, table.columns), most=20)}. Add one named `path`, or use --id-column."
        )
    return best


def _match(paths: list[str], table: Table, finder: _Finder) -> tuple[dict[int, str], list[int]]:
    """Each row's file where it has one, and the rows whose files exist outside the tree."""
    exact = [finder.exact(path) for path in paths]
    # With no exact match at all, the table was written for another copy of the tree.
    is_this_copy = any(exact)
    claims: dict[str, tuple[_Match, int]] = {}
    elsewhere = []
    for row, (path, file) in enumerate(zip(paths, exact, strict=True)):
        doubt = _Match.EXACT
        if file is None:
            if is_this_copy and finder.exists(path):
                elsewhere.append(row)
                continue
            if len(files := finder.ending_with(path)) > 1:
                raise InputError(
                    f"{table.name}, {table.place(row)}: {path} could be {some(files, ' or ')}. "
                    f"Give its whole path from {finder.tree.root}."
                )
            if files:
                file, doubt = files[0], _Match.ENDING
            elif not is_this_copy and (moved := finder.moved(path)):
                file, doubt = moved[0], _Match.MOVED if moved[1] else _Match.MOVED_AND_RENAMED
            else:
                continue
        rival_doubt, rival = claims.setdefault(file, (doubt, row))
        if rival != row and rival_doubt == doubt:
            raise InputError(
                f"{table.name} has a duplicate id: {table.place(rival)} and {table.place(row)} "
                f"both name {file}. Each sample needs one row."
            )
        claims[file] = min(claims[file], (doubt, row))
    # Once some paths lead through a folder of the tree's name, the others are of other folders.
    has_moved = any(doubt == _Match.MOVED for doubt, _ in claims.values())
    most_doubt = _Match.MOVED if has_moved else _Match.MOVED_AND_RENAMED
    return {row: file for file, (doubt, row) in claims.items() if doubt <= most_doubt}, elsewhere

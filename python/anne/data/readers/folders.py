"""Folders of images or of Parquet files, and their train, val and test splits."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anne.data.inputs.base import KINDS, Inputs, kind_of_files
from anne.data.inputs.images import Images
from anne.data.labels.classes import natural_order
from anne.data.listing import Listing
from anne.data.readers.arrow import holds_images
from anne.data.tables.reading import PARQUET_SUFFIXES
from anne.errors import InputError, some

# Files that lie beside the images in many data sets, and are not worth a note.
_COMPANIONS = (".csv", ".tsv", ".xlsx", ".jsonl", ".json", ".txt", ".md", ".db", ".ini")
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
SPLIT_OF = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
}


@dataclass(frozen=True)
class Tree:
    """The visible files below `root / top`, as paths from `root` with forward slashes."""

    root: Path
    top: str
    files: list[str]

    @property
    def name(self) -> str:
        return str(self.root / self.top)

    def having(self, suffixes: tuple[str, ...]) -> list[str]:
        return [file for file in self.files if file.lower().endswith(suffixes)]

    @cached_property
    def input_files(self) -> list[str]:
        """The files of whichever kind of input it has most of."""
        return max((self.having(kind.suffixes) for kind in KINDS.values()), key=len)


def scan(root: Path, top: str = "") -> Tree:
    """List the files in a natural order that does not depend on the file system."""

    def walk(prefix: str, ancestors: frozenset[Path]) -> Iterator[str]:
        real = (root / prefix).resolve()
        if real in ancestors:  # A link back to a folder above.
            return
        for entry in visible_entries(root / prefix):
            if _is_folder(entry):
                yield from walk(f"{prefix}{entry.name}/", ancestors | {real})
            else:
                yield prefix + entry.name

    above = frozenset((root / top).resolve().parents)
    return Tree(root, top, list(walk(f"{top}/" if top else "", above)))


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            visible = [e for e in entries if e.name[0] != "." and e.name not in _SYSTEM_FOLDERS]
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error
    return sorted(visible, key=lambda entry: natural_order(entry.name))


def subfolders(folder: Path) -> list[str]:
    return [entry.name for entry in visible_entries(folder) if _is_folder(entry)]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False


def split_folders(root: Path) -> dict[str, str]:
    """The subfolder of each split. Empty if `train`, as in CIFAR-100, is only a class."""
    names = subfolders(root)
    splits: dict[str, str] = {}
    for name in names:
        if (split := SPLIT_OF.get(name.lower())) and splits.setdefault(split, name) != name:
            raise InputError(f"{root} has both {splits[split]}/ and {name}/. Name the one to read.")
    return splits if "train" in splits and (len(splits) > 1 or len(names) == 1) else {}


def split_parquet_files(files: Sequence[str]) -> dict[str, list[str]]:
    """The files of each split, where they are named as in `train-00000-of-00002.parquet`."""
    splits: dict[str, list[str]] = {}
    for file in files:
        word = re.split(r"[^a-z]", file.rpartition("/")[2].lower())[0]
        splits.setdefault(SPLIT_OF.get(word, word), []).append(file)
    return splits if "train" in splits and {"test", "val"} & set(splits) else {}


def list_files(name: str, root: Path, files: Sequence[str], labels: Any = None) -> Listing:
    """Files of one input each, whose ids are their paths from `root`."""
    base, kind = root.absolute(), kind_of_files(files[:1]) or Images

    def load(rows: NDArray[np.intp]) -> tuple[Inputs, dict[int, str]]:
        return kind.from_cells((base / files[row] for row in rows), rows, name)

    return Listing(
        name,
        len(files),
        load,
        ids=np.array(files, dtype=object),
        labels=None if labels is None else np.array(labels, dtype=object),
        ids_are_paths=True,
        noun=kind.noun,
    )


def list_class_folders(tree: Tree, with_labels: bool) -> Listing:
    """Each image's label is the name of the subfolder that it lies in, however deep."""
    images = tree.input_files
    expected = {*images, *tree.having(_COMPANIONS)}
    others = [file for file in tree.files if file not in expected]
    if not images:
        found = f", only {some(tree.files)}" if tree.files else ""
        raise InputError(f"{tree.name} holds no images and no Parquet files{found}.")
    depth = 1 if tree.top else 0
    labels = [next(iter(image.split("/")[depth:-1]), None) for image in images]
    listing = list_files(
        tree.name, tree.root, images, labels if with_labels and any(labels) else None
    )
    if others:
        listing.notes.append(
            f"Left out the files of {tree.name} that are not named as images "
            f"({len(others):,}): {some(others)}."
        )
    if listing.labels is not None and not all(labels):
        loose = [image for image, label in zip(images, labels, strict=True) if not label]
        listing.notes.append(
            f"Images outside the class folders have no label ({len(loose):,}): {some(loose)}."
        )
    return listing


def is_parquet_tree(tree: Tree) -> bool:
    """Whether Parquet holds the data, rather than being a table that lies beside images."""
    files = tree.having(PARQUET_SUFFIXES)
    return bool(files) and (not tree.input_files or holds_images(tree.root / files[0]))

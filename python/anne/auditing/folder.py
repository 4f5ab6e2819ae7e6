"""The folder that keeps an audit. docs/formats.md describes its files."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from anne.auditing.backing import PAGE_FILE, Backing
from anne.auditing.memory_copy import COPY_FILE
from anne.auditing.stored import REVIEW_STATE, TABLE_FILES, write_tables
from anne.auditing.tables import Tables
from anne.errors import InputError

FORMAT_VERSION = 1
HEADER: dict[str, Any] = {"format": "anne-audit", "format_version": FORMAT_VERSION}
_FILES = (*TABLE_FILES, REVIEW_STATE, PAGE_FILE, COPY_FILE, "summary.json")


def check_replaceable(folder: Path) -> None:
    """An audit may replace an earlier one, but no file that anyone else wrote or edited."""
    with _writing(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file. --out names the folder for the audit.")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"Cannot write the audit to {folder}: Permission denied.")
        written = read_summary(folder).get("files")
        for name in _FILES:
            if (path := folder / name).exists() and (
                not written or (name != "summary.json" and written.get(name) != _digest(path))
            ):
                raise InputError(
                    f"{path} was edited, or is not an audit's. Move it, or choose another --out."
                )


def read_summary(folder: Path) -> dict[str, Any]:
    """The summary of the audit in `folder`. Empty if there is none."""
    try:
        summary = json.loads((folder / "summary.json").read_bytes())
    except (OSError, ValueError):
        return {}
    if not isinstance(summary, dict) or summary.get("format") != HEADER["format"]:
        return {}
    if summary.get("format_version") != FORMAT_VERSION:
        raise InputError(f"The audit in {folder} was made by a later release. Upgrade anne.")
    return summary


def require_summary(folder: Path) -> dict[str, Any]:
    if not (summary := read_summary(folder)):
        raise InputError(f"There is no audit in {folder}: it has no summary.json of one.")
    return summary


def write_audit(
    folder: Path, tables: Tables, summary: dict[str, Any], backing: Backing
) -> dict[str, str]:
    """Returns each file's digest."""
    check_replaceable(folder)
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".anne-", dir=folder) as name:
            draft = Path(name)
            write_tables(draft, tables)
            backing.write(draft)
            files = {file: _digest(draft / file) for file in _FILES if (draft / file).exists()}
            text = json.dumps(summary | {"files": files}, indent=2) + "\n"
            (draft / "summary.json").write_text(text, encoding="utf-8")
            for file in _FILES:
                if (draft / file).exists():
                    (draft / file).replace(folder / file)
                else:  # The earlier audit's.
                    (folder / file).unlink(missing_ok=True)
    return files


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write the audit to {folder}: {error.strerror}.") from error

"""Embeddings on disk, by encoder and content. docs/auditing.md describes the format."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from anne.errors import InputError

# Raise it too when the same encoder would give another vector for the same input.
FORMAT_VERSION = 1
_SECONDS_TO_WAIT_FOR_A_WRITER = 120


class EmbeddingCache:
    """One SQLite file for each encoder, whose transactions survive a kill and let runs share it."""

    def __init__(self, fingerprint: str) -> None:
        root = Path(os.environ.get("ANNE_CACHE") or "~/.cache/anne").expanduser()
        self.path = root / f"embeddings-v{FORMAT_VERSION}" / f"{fingerprint}.sqlite"

    def get(self, digests: Iterable[bytes]) -> dict[bytes, NDArray[np.float32]]:
        """The vectors of those digests that are stored."""
        query = "SELECT vector FROM embeddings WHERE digest = ?"
        with self._transaction() as database:
            rows = ((key, database.execute(query, (key,)).fetchone()) for key in digests)
            return {key: np.frombuffer(row[0], "<f4") for key, row in rows if row}

    def put(self, vectors: Mapping[bytes, NDArray[np.float32]]) -> None:
        rows = [(key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", rows)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT_FOR_A_WRITER)
            with closing(connection), connection:
                connection.execute(
                    "CREATE TABLE IF NOT EXISTS embeddings (digest BLOB PRIMARY KEY, vector BLOB)"
                )
                yield connection
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"Cannot use the embedding cache {self.path}: "
                f"{getattr(error, 'strerror', None) or error}. "
                "Delete it if it is damaged, or set ANNE_CACHE to another folder."
            ) from error

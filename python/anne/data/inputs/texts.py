"""Texts."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd

from anne.data.inputs.base import Faults, Inputs, PreviewSize, Rows, digest_of
from anne.errors import InputError

_CHARACTERS = {"large": 3000, "medium": 3000, "small": 300, "tiny": 300}


class Texts(Inputs):
    """An array of N `str` objects."""

    kind = "texts"
    noun = "text"
    default_encoder = "sentence-transformers/all-MiniLM-L6-v2"

    @classmethod
    def holds(cls, cell: Any) -> bool:
        return isinstance(cell, str)

    @classmethod
    def from_cells(cls, cells: Iterable[Any], rows: Rows, name: str) -> tuple[Self, Faults]:
        texts, faults = [], {}
        for row, cell in zip(rows.tolist(), cells, strict=True):
            if cell is None:
                faults[row] = "no text"
            elif isinstance(cell, bytes) or not pd.api.types.is_scalar(cell):
                raise InputError(f"{name}: row {row} holds a {type(cell).__name__}, not a text.")
            else:
                texts.append(str(cell))
        return cls(np.array(texts, dtype=object)), faults

    def digests(self) -> list[bytes]:
        return list(map(digest_of, self.to_stored()))

    def to_stored(self) -> list[bytes]:
        return [text.encode(errors="surrogatepass") for text in self.values]

    @classmethod
    def from_stored(cls, cells: list[bytes], layout: Any) -> Self:
        return cls(np.array([cell.decode(errors="surrogatepass") for cell in cells], dtype=object))

    def preview(self, row: int, size: PreviewSize) -> dict[str, Any]:
        text = shortened(self.values[row], _CHARACTERS.get(size))
        return {"text": text} | ({} if text == self.values[row] else {"cut": True})


def shortened(text: str, most: int | None) -> str:
    return text if most is None or len(text) <= most else text[:most] + "…"

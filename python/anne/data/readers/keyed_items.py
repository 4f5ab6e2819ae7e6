"""A torch `Dataset` whose items are dicts that hold an image or a vector."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from anne.data.labels.columns import Columns
from anne.data.readers.request import Request
from anne.errors import InputError, some

PIXEL_VALUES = "pixel_values"


def input_keys(item: Mapping[str, Any], columns: Columns) -> list[str]:
    """Those that could hold the input. A named column of texts leaves none."""
    keys = [] if columns.text else [key for key in item if not columns.ignores(str(key))]
    keys = [key for key in keys if key not in ("label", "labels", columns.label)]
    keys = [key for key in keys if isinstance(item[key], Image.Image) or np.ndim(item[key])]
    return [PIXEL_VALUES] if PIXEL_VALUES in keys else keys


class KeyedItems:
    """Gives the items as tuples of an input and its label."""

    def __init__(self, dataset: Any, first: Mapping[str, Any], request: Request) -> None:
        self._dataset, self._keys = dataset, input_keys(first, request.columns)
        if len(self._keys) > 1:
            raise InputError(
                f"The Dataset's items have several inputs: {some(map(repr, self._keys))}. "
                "Leave all but one out with ignore_column."
            )
        named = request.columns.label
        if label := next(
            (k for k in ([named] if named else ["label", "labels"]) if k in first), ""
        ):
            self._keys.append(label)
        elif request.own_labels:
            raise InputError(
                f"The Dataset's items have no key {named or 'label'!r}, only: "
                f"{some(map(repr, first))}. Name that of the labels with label_column."
            )

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, row: int) -> tuple[Any, ...]:
        item = self._dataset[row]
        if missing := [key for key in self._keys if key not in item]:
            raise InputError(f"Item {row} of the Dataset has no key {missing[0]!r}.")
        return tuple(item[key] for key in self._keys)

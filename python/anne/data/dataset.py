"""What every reader returns, and the form it takes before the inputs are loaded."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anne.data.inputs.decoding import ImageFiles

Inputs: TypeAlias = NDArray[Any] | ImageFiles
Labels: TypeAlias = NDArray[np.object_]


def kind_of(inputs: Inputs) -> Literal["features", "images", "texts"]:
    if isinstance(inputs, ImageFiles) or inputs.ndim == 4:
        return "images"
    return "texts" if inputs.ndim == 1 else "features"


@dataclass(frozen=True, eq=False)
class Samples:
    """Inputs with the user's own ids and labels."""

    inputs: Inputs
    """N×d float32 features, N×H×W×C uint8 images (C is 1 or 3), images left on disk, or N texts.

    Texts are an array of `str` objects, and come only to a caller that names a text column.
    """
    ids: NDArray[Any]
    """The user's paths or keys, else row numbers from 0."""
    labels: Labels | None = None
    """Names or integers, None where one is missing."""
    true_labels: Labels | None = None
    notes: tuple[str, ...] = ()
    """Sentences to show to the user."""
    unreadable: tuple[tuple[Any, str], ...] = ()
    """The id of each image or text that was skipped, and why."""
    unlisted: tuple[Any, ...] = ()
    """The ids that the label table does not mention."""
    table_rows: NDArray[np.intp] | None = None
    """Each sample's row number in its label table, only where the ids would not find it there."""
    feature_columns: tuple[str, ...] | None = None
    """The name of each feature, where each came from a column of its own."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_images(self) -> bool:
        return kind_of(self.inputs) == "images"

    def take(self, indices: ArrayLike) -> Self:
        """The samples at these positions, or under this boolean mask, with their ids."""
        chosen = np.asarray(indices)
        rows = np.arange(len(self))[chosen if chosen.size else slice(0)]
        return replace(
            self,
            inputs=self.inputs[rows],
            ids=self.ids[rows],
            labels=None if self.labels is None else self.labels[rows],
            true_labels=None if self.true_labels is None else self.true_labels[rows],
            table_rows=None if self.table_rows is None else self.table_rows[rows],
        )


Loader: TypeAlias = Callable[[NDArray[np.intp]], tuple[Inputs, dict[int, str]]]
"""Given ascending rows: the inputs of the readable ones, and each other row's fault."""


@dataclass(eq=False)
class Listing:
    """A source's rows. Labels are matched and `--limit` applied before any input is loaded."""

    name: str
    count: int
    load: Loader
    ids: NDArray[Any] | None = None
    labels: Labels | None = None
    true_labels: Labels | None = None
    ids_are_paths: bool = False
    """Files come grouped by class, so `--limit` draws a sample instead of taking the first."""
    notes: list[str] = field(default_factory=list)
    unreadable: list[tuple[Any, str]] = field(default_factory=list)
    unlisted: list[Any] = field(default_factory=list)
    table_rows: NDArray[np.intp] | None = None
    feature_columns: tuple[str, ...] | None = None
    noun: str = "image"
    """What to call an input that cannot be loaded."""


def seeded(seed: int, purpose: str) -> np.random.Generator:
    """A stream of its own for each purpose, so that one seed does not tie their draws together."""
    return np.random.default_rng([seed % 2**64, *purpose.encode()])

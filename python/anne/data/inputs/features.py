"""Vectors of numbers: embeddings, measurements or token ids."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from anne.augment.options import ViewOptions
from anne.data.inputs.base import Faults, Rows, digest_of
from anne.data.inputs.network import Form, NetworkInputs, Shape
from anne.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from anne.augment.views import Views


class Features(NetworkInputs):
    """N×d float32."""

    kind = "features"
    view_settings = frozenset({"weak_noise", "strong_noise", "strong_dropout"})

    def __init__(self, values: NDArray[np.float32], integers: NDArray[Any] | None = None) -> None:
        super().__init__(values)
        self._integers = integers  # as given, since float32 holds few of them exactly

    @classmethod
    def checked(cls, array: NDArray[Any], name: str) -> Self:
        """From an N×d array of any real type."""
        with np.errstate(over="ignore"):
            features = np.ascontiguousarray(array, dtype=np.float32)
        if len(bad := np.flatnonzero(~np.isfinite(features).all(axis=1))):
            row = bad[0]
            column = np.flatnonzero(~np.isfinite(features[row]))[0]
            value = array[row, column]
            shown = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
            raise InputError(
                f"{name}: row {row} holds {shown} (column {column}; rows affected: {len(bad):,}). "
                "Features must be finite, within the range of float32."
            )
        return cls(features, array if array.dtype.kind in "iu" else None)

    @classmethod
    def holds(cls, cell: Any) -> bool:
        if isinstance(cell, list | tuple):
            return bool(cell) and all(isinstance(v, int | float | np.number) for v in cell)
        return getattr(cell, "ndim", None) == 1

    @classmethod
    def from_cells(cls, cells: Iterable[Any], rows: Rows, name: str) -> tuple[Self, Faults]:
        vectors: list[NDArray[Any]] = []
        for row, cell in zip(rows, cells, strict=True):
            vector = np.asarray(cell if cls.holds(cell) else "")
            if vector.dtype.kind not in "fiub":
                raise InputError(f"{name}: row {row} has no vector of numbers.")
            if vectors and len(vector) != len(vectors[0]):
                raise InputError(
                    f"{name}: row {row} has {len(vector)} values, not {len(vectors[0])}."
                )
            vectors.append(vector)
        return cls.checked(np.stack(vectors), name), {}

    def take(self, rows: Rows) -> Self:
        integers = None if self._integers is None else self._integers[rows]
        return type(self)(self.values[rows], integers)

    def digests(self) -> list[bytes]:
        # Adding zero turns −0 into 0.
        return [digest_of((vector + 0.0).tobytes()) for vector in self.values]

    def to_stored(self) -> list[bytes]:
        return [vector.astype("<f4").tobytes() for vector in self.values]

    @classmethod
    def from_stored(cls, cells: list[bytes], layout: Any) -> Self:
        return cls(np.stack([np.frombuffer(cell, "<f4") for cell in cells]))

    def form(self, image_size: int | None = None) -> Form:
        return Form(type(self), self.values.shape[1:])

    @classmethod
    def describe_shape(cls, shape: Shape) -> str:
        return f"vectors of {shape[0]} features"

    def as_form(self, form: Form, any_colour: bool = False) -> NetworkInputs | None:
        inputs = self.as_tokens() if form.kind is Tokens else self
        return inputs if inputs is not None and inputs.form() == form else None

    def as_tokens(self) -> "Tokens | None":
        return None if self._integers is None else Tokens(self._integers.astype(np.int64))

    @classmethod
    def views(cls, options: ViewOptions, mean: "Tensor", deviation: "Tensor") -> "Views":
        from anne.augment.views import FeatureViews

        noise = options.weak_noise, options.strong_noise, options.strong_dropout
        return FeatureViews(mean, deviation, *noise)


class Tokens(NetworkInputs):
    """N×d int64, for a caller's module that looks them up. No sum of them means anything."""

    kind = "tokens"
    dtype = "int64"
    is_prepared = True
    view_settings = frozenset({"strong_dropout"})

    def digests(self) -> list[bytes]:
        return [digest_of(row.tobytes()) for row in self.values]

    def form(self, image_size: int | None = None) -> Form:
        return Form(Tokens, self.values.shape[1:])

    @classmethod
    def describe_shape(cls, shape: Shape) -> str:
        return f"rows of {shape[0]} integers"

    @classmethod
    def views(cls, options: ViewOptions, mean: "Tensor", deviation: "Tensor") -> "Views":
        from anne.augment.views import TokenViews

        return TokenViews(options.strong_dropout)

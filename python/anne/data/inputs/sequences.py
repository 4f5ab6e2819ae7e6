"""Texts that a tokenizer has split, for a model that is fine-tuned on them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from anne.augment.options import ViewOptions
from anne.data.inputs.base import digest_of
from anne.data.inputs.network import Form, NetworkInputs, Shape
from anne.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from anne.augment.views import Views

FIELDS = ("input_ids", "attention_mask", "token_type_ids")


class TokenSequences(NetworkInputs):
    """N×L×F int64: the first two or all three `FIELDS`, padded with zeros. L may differ by set."""

    kind = "token sequences"
    noun = "text"
    dtype = "int64"
    is_prepared = True
    has_weak_view = False
    view_settings = frozenset({"strong_dropout"})

    @classmethod
    def padded(cls, fields: Mapping[str, Sequence[Any]], name: str) -> Self:
        """From each field's list of integers for each sample."""
        keys = [key for key in FIELDS if key in fields]
        lengths = [len(ids) if isinstance(ids, list) else 0 for ids in fields[FIELDS[0]]]
        values = np.zeros((len(lengths), max(lengths), len(keys)), np.int64)
        for row, length in enumerate(lengths):
            for column, key in enumerate(keys):
                cell = np.asarray(fields[key][row])
                if cell.shape != (length,) or cell.dtype.kind not in "iub" or cell.min() < 0:
                    raise InputError(
                        f"{name}: {key} of row {row} must be a list with a whole number, "
                        "0 or more, for each token."
                    )
                values[row, :length, column] = cell
            if not values[row, :, 1].any():
                raise InputError(f"{name}: attention_mask of row {row} leaves no token.")
        return cls(values)

    def digests(self) -> list[bytes]:
        return [digest_of(row[row[:, 1] > 0].tobytes()) for row in self.values]

    def form(self, image_size: int | None = None) -> Form:
        return Form(TokenSequences, self.values.shape[:0:-1])

    @classmethod
    def describe_shape(cls, shape: Shape) -> str:
        return f"token sequences ({', '.join(FIELDS[: shape[0]])})"

    def as_form(self, form: Form, any_colour: bool = False) -> Self | None:
        return (
            self if form.kind is TokenSequences and form.shape[0] == self.values.shape[2] else None
        )

    @classmethod
    def views(cls, options: ViewOptions, mean: "Tensor", deviation: "Tensor") -> "Views":
        from anne.augment.views import SequenceViews

        return SequenceViews(options.strong_dropout)

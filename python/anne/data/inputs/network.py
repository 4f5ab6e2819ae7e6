"""What training may ask of the kinds that a network takes as they are, with no encoder."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from anne.augment.crops import Cropper
from anne.augment.options import ViewOptions
from anne.data.inputs.base import Inputs, Rows
from anne.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

    from anne.augment.views import Views

Shape = tuple[int, ...]


class Form(NamedTuple):
    """What a network sees of one sample."""

    kind: type["NetworkInputs"]
    shape: Shape  # (d,) or (C, H, W)

    def __str__(self) -> str:
        return self.kind.describe_shape(self.shape)


class BatchRequest(NamedTuple):
    """One step's samples. The seeds make its crops the same in whichever process it runs."""

    rows: NDArray[np.int64]
    seeds: NDArray[np.int64]
    random_crops: tuple[bool, ...]  # a batch is made for each
    mix: float | None = None  # each sample's weight against the one before it


class NetworkInputs(Inputs):
    """Arrays that leave these methods have their channels last."""

    is_spatial: ClassVar[bool] = False
    """Whether convolutional networks take it."""
    is_prepared: ClassVar[bool] = False
    """Whether it must reach any network unscaled."""
    dtype: ClassVar[str] = "float32"
    """Of a batch as the network gets it."""
    has_weak_view: ClassVar[bool] = True
    """Whether the weak view differs from the plain one."""
    view_settings: ClassVar[frozenset[str]]
    """Those of `ViewOptions` that it honours."""

    @abstractmethod
    def form(self, image_size: int | None = None) -> Form: ...

    @classmethod
    @abstractmethod
    def describe_shape(cls, shape: Shape) -> str: ...

    def describe(self) -> str:
        return str(self.form())

    def as_form(self, form: Form, any_colour: bool = False) -> "NetworkInputs | None":
        """These inputs for a network of that form, or None if it cannot take them."""
        return self if self.form() == form else None

    def as_tokens(self) -> "NetworkInputs | None":
        """The same values as integers, if they were given so."""
        return None

    @classmethod
    def default_model(cls, shape: Shape, on_gpu: bool) -> str:
        return "mlp"

    @classmethod
    def default_views(cls, model: str, shape: Shape) -> dict[str, Any]:
        return {}

    def implied_settings(self, chosen: dict[str, Any]) -> dict[str, Any]:
        """The settings that these inputs dictate. Refuses a choice against them."""
        return {}

    @classmethod
    @abstractmethod
    def views(cls, options: ViewOptions, mean: "Tensor", deviation: "Tensor") -> "Views": ...

    @property
    def is_on_disk(self) -> bool:
        return False

    def fits_in_memory(self, cropper: Cropper) -> bool:
        """Whether `as_array` can serve a whole run. If not, `read_batch` serves each step."""
        return True

    def as_array(self, shape: Shape) -> NDArray[Any]:
        return np.require(self.values, self.dtype, ["C", "W"])

    def read_batch(self, request: BatchRequest, cropper: Cropper) -> list[NDArray[Any]]:
        return [np.asarray(self.values[request.rows], self.dtype)]

    def flattened(self, rows: Rows) -> NDArray[Any]:
        """A vector for each of the rows, all of one length, for instance-dependent noise."""
        return np.reshape(self.values[rows], (len(rows), -1))

    def replaced(self, rows: Rows, new: "NetworkInputs") -> Self:
        """A copy with other inputs in these rows, for open-set noise."""
        if (fitted := new.as_form(self.form())) is None:
            raise cannot_replace(self, new)
        changed = self.values.copy()
        changed[rows] = fitted.values
        return type(self)(changed)

    def bytes_to_compare(self) -> Iterable[bytes]:
        """What a resumed run must find unchanged."""
        return (self.values[at : at + 1024].tobytes() for at in range(0, len(self), 1024))


def cannot_replace(inputs: Inputs, new: Inputs) -> InputError:
    return InputError(
        f"Open-set noise cannot replace {inputs.describe()} with the other data set's "
        f"{new.describe()}."
    )


def require_form(inputs: Inputs, form: Form, role: str, any_colour: bool = False) -> NetworkInputs:
    """Images are resized and grey ones repeated, but nothing else is made to fit."""
    fitted = inputs.as_form(form, any_colour) if isinstance(inputs, NetworkInputs) else None
    if fitted is None:
        theirs = inputs.form() if isinstance(inputs, NetworkInputs) else inputs.describe()
        raise InputError(f"The {role} data holds {theirs}, but the training data holds {form}.")
    return fitted

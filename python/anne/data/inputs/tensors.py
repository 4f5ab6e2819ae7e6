"""Images that a caller's torch `Dataset` has turned into float tensors already."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from anne.augment.crops import Cropper
from anne.augment.options import ViewOptions
from anne.data.inputs.base import Rows
from anne.data.inputs.images import Images
from anne.data.inputs.network import BatchRequest, Form, NetworkInputs, Shape
from anne.errors import InputError
from anne.runtime.randomness import seeded_transforms

if TYPE_CHECKING:
    from torch import Tensor

    from anne.augment.views import Views

_WITHOUT_PIXELS = {"strong_view": "cutout", "image_size": None, "crop": "centre", "crop_share": 1}


class ImageTensors(NetworkInputs):
    """A Dataset's items of C×H×W, read anew for each step since its transforms may be random."""

    kind = "tensors"
    is_spatial = is_prepared = True
    view_settings = Images.view_settings - {"augment_operations", "normalisation"}

    def form(self, image_size: int | None = None) -> Form:
        return Form(ImageTensors, self.values.float_shape)

    @classmethod
    def describe_shape(cls, shape: Shape) -> str:
        return f"float tensors of {'×'.join(map(str, shape))}"

    @classmethod
    def default_model(cls, shape: Shape, on_gpu: bool) -> str:
        return Images.default_model(shape, on_gpu)

    @classmethod
    def default_views(cls, model: str, shape: Shape) -> dict[str, Any]:
        return Images.default_views(model, shape)

    def implied_settings(self, chosen: dict[str, Any]) -> dict[str, Any]:
        for key, value in _WITHOUT_PIXELS.items():
            if chosen.get(key, value) != value:
                raise InputError(
                    f"{key} cannot be {chosen[key]!r}: it needs pixels, and the Dataset gives "
                    "float tensors. Leave out its transform."
                )
        return dict(_WITHOUT_PIXELS)

    @classmethod
    def views(cls, options: ViewOptions, mean: "Tensor", deviation: "Tensor") -> "Views":
        return Images.views(options, mean, deviation)

    @property
    def is_on_disk(self) -> bool:
        return True

    def fits_in_memory(self, cropper: Cropper) -> bool:
        return False

    def read_batch(self, request: BatchRequest, cropper: Cropper) -> list[NDArray[Any]]:
        items = []
        for row, seed in zip(request.rows.tolist(), request.seeds.tolist(), strict=True):
            with seeded_transforms(seed):
                items.append(self.values.read(row))
        if (weight := request.mix) is not None:
            items = [weight * own + (1 - weight) * items[at - 1] for at, own in enumerate(items)]
        return [np.stack([values.transpose(1, 2, 0) for values in items])]

    def bytes_to_compare(self) -> Iterable[bytes]:
        return ()

    def digests(self) -> NoReturn:
        raise _needs_pixels()

    def flattened(self, rows: Rows) -> NoReturn:
        raise _needs_pixels()

    def replaced(self, rows: Rows, new: NetworkInputs) -> NoReturn:
        raise _needs_pixels()


def _needs_pixels() -> InputError:
    return InputError(
        "This needs pixels, but the Dataset gives float tensors. Leave out its transform."
    )

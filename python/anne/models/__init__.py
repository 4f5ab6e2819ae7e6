"""Networks, found by name."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

from anne.errors import InputError
from anne.models.mlp import mlp
from anne.models.network import Network
from anne.models.preact_resnet import preact_resnet18
from anne.models.small_cnn import small_cnn

__all__ = ["Network", "build_network"]


class Architecture(NamedTuple):
    # From the shape of one input, (d,) or (C, H, W), to a body and the width of its features.
    build: Callable[[tuple[int, ...]], tuple[nn.Module, int]]
    takes_images: bool


ARCHITECTURES = {
    "mlp": Architecture(mlp, takes_images=False),
    "small-cnn": Architecture(small_cnn, takes_images=True),
    "preact-resnet18": Architecture(preact_resnet18, takes_images=True),
}


def build_network(
    name: str, shape: tuple[int, ...], classes: int, mean: Tensor, deviation: Tensor
) -> Network:
    """A freshly initialised network for inputs of this shape, mean and deviation."""
    images = len(shape) == 3
    suitable = [key for key, entry in ARCHITECTURES.items() if entry.takes_images == images]
    if name not in suitable:
        kind = "images" if images else "feature vectors"
        raise InputError(f"model must be {' or '.join(suitable)} for {kind}, not {name!r}.")
    body, width = ARCHITECTURES[name].build(shape)
    return Network(body, width, classes, mean, deviation)

"""Turns the rows that an objective draws into views on the device."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from anne.data.augment_basic import Randomness, send
from anne.data.samples import Inputs
from anne.data.views import FeatureViews, ImageViews, Views
from anne.errors import InputError
from anne.objectives.base import Draw
from anne.training.settings import Settings, input_shape

_CHUNK_VALUES = 1 << 22  # how much of the data is held as floats at a time
_MOST_RESIZED_BYTES = 8 << 30


class Feed(Protocol):
    """All that training knows of its inputs, so they may as well stream from disk."""

    def __len__(self) -> int: ...

    def read(self, draw: Draw, random: Randomness) -> Iterator[tuple[Tensor, ...]]:
        """The draw's views, one step at a time."""


class DeviceFeed:
    """Inputs that fit on the device, where they stay as one tensor."""

    def __init__(self, inputs: Tensor, views: Views) -> None:
        self._inputs, self._views = inputs, views

    def __len__(self) -> int:
        return len(self._inputs)

    def read(self, draw: Draw, random: Randomness) -> Iterator[tuple[Tensor, ...]]:
        for step, rows in enumerate(draw.rows):
            inputs = self._inputs.index_select(0, send(rows, self._inputs.device))
            if inputs.ndim == 4:
                inputs = inputs.permute(0, 3, 1, 2)
            if draw.mix is not None:
                mixed = torch.lerp(inputs.roll(1, 0).float(), inputs.float(), float(draw.mix[step]))
                inputs = mixed if inputs.is_floating_point() else mixed.round().to(inputs.dtype)
            yield tuple(self._views(inputs, view, random) for view in draw.views)


class Feeds(NamedTuple):
    train: Feed
    scored: dict[str, Feed]
    mean: Tensor
    deviation: Tensor


def open_feeds(
    train: Inputs,
    scored: Mapping[str, Inputs],
    shape: tuple[int, ...],
    settings: Settings,
    device: torch.device,
) -> Feeds:
    """The feeds of a run, and the statistics of its training inputs."""
    for name, other in scored.items():
        # Images are resized and grey ones repeated, but nothing else is made to fit.
        theirs = input_shape(other, None)
        widths = (shape[0], 1) if len(shape) == 3 else shape
        if len(theirs) != len(shape) or theirs[0] not in widths:
            raise InputError(
                f"The {name} data holds {_describe(theirs)}, "
                f"but the training data holds {_describe(shape)}."
            )
    inputs = load(train, shape, device)
    mean, deviation = measure(inputs)
    views = build_views(settings, mean, deviation)
    feeds: dict[str, Feed] = {
        name: DeviceFeed(load(other, shape, device), views) for name, other in scored.items()
    }
    return Feeds(DeviceFeed(inputs, views), feeds, mean, deviation)


def _describe(shape: tuple[int, ...]) -> str:
    if len(shape) == 1:
        return f"vectors of {shape[0]} features"
    return "grey images" if shape[0] == 1 else "colour images"


def load(inputs: Inputs, shape: tuple[int, ...], device: torch.device) -> Tensor:
    """N×d float32 or N×H×W×C uint8 on the device, with images brought to `shape`."""
    if isinstance(inputs, np.ndarray) and inputs.ndim == 2:
        return torch.from_numpy(np.require(inputs, np.float32, ["C", "W"])).to(device)
    channels, height, width = shape
    if isinstance(inputs, np.ndarray) and inputs.shape[1:3] == (height, width):
        images = torch.from_numpy(np.require(inputs, requirements=["C", "W"])).to(device)
        return images.expand(-1, -1, -1, channels).contiguous()
    if len(inputs) * math.prod(shape) > _MOST_RESIZED_BYTES:
        raise InputError(
            f"{len(inputs):,} images of {height}×{width} need over {_MOST_RESIZED_BYTES >> 30} GB. "
            "Lower image_size with --set, or use --limit."
        )
    resized = np.empty((len(inputs), height, width, channels), np.uint8)
    for row, pixels in enumerate(inputs):
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        resized[row] = np.atleast_3d(np.asarray(ImageOps.fit(image, (width, height))))
    return torch.from_numpy(resized).to(device)


def measure(inputs: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and deviation of each feature or channel, shaped to broadcast over a batch."""
    values = inputs.flatten(0, -2)
    chunks = torch.split(values, max(1, _CHUNK_VALUES // values.shape[1]))
    mean = torch.stack([chunk.cpu().double().sum(0) for chunk in chunks]).sum(0) / len(values)
    squares = torch.stack([(chunk.cpu() - mean).square_().sum(0) for chunk in chunks]).sum(0)
    deviation = (squares / len(values)).sqrt().float()
    deviation[deviation == 0] = 1
    shape = (-1, 1, 1) if inputs.ndim == 4 else (-1,)
    return mean.float().view(shape).to(inputs.device), deviation.view(shape).to(inputs.device)


def build_views(settings: Settings, mean: Tensor, deviation: Tensor) -> Views:
    if mean.ndim == 1:
        return FeatureViews(
            mean, deviation, settings.weak_noise, settings.strong_noise, settings.strong_dropout
        )
    return ImageViews(mean, settings.shift, settings.flip, settings.strong_view)

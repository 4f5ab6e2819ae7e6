"""Turns the rows that an objective draws into views on the device."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from anne.augment.basic import Randomness, send
from anne.augment.crops import Cropper
from anne.augment.views import FeatureViews, ImageViews, View, Views
from anne.data.dataset import Inputs, kind_of
from anne.data.inputs.decoding import MAX_BYTES_IN_MEMORY, ImageFiles, resize_images
from anne.data.readers.torch_datasets import float_shape, seeded_transforms
from anne.errors import InputError
from anne.feeding.disk import Job, Reader, StreamFeed, count_workers, spare_shared_memory
from anne.methods.settings import Settings, input_shape
from anne.objectives.base import Draw

_CHUNK_VALUES = 1 << 22  # how much of the data is held as floats at a time
_MOST_BYTES_HELD_OF_FILES = 256 << 20  # past this, memory must not grow with a folder
_MEASURED_BYTES = 64 << 20  # of images that stream, for their mean and deviation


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
    notes: list[str]


def open_feeds(
    train: Inputs,
    scored: Mapping[str, Inputs],
    shape: tuple[int, ...],
    settings: Settings,
    device: torch.device,
) -> Feeds:
    """The feeds of a run, and the statistics of its training inputs."""
    for name, other in scored.items():
        check_fit(name, other, shape, bool(float_shape(train)))
    cropper = Cropper(shape, settings.crop, settings.crop_share)
    held = load(train, shape, device) if _can_hold(train, cropper) else None
    mean, deviation = measure(_sample(train, cropper).to(device) if held is None else held)
    views = build_views(settings, mean, deviation)

    def feed(inputs: Inputs, cropper: Cropper) -> Feed:
        if _can_hold(inputs, cropper):
            return DeviceFeed(load(inputs, shape, device), views)
        workers = count_workers(settings.workers, len(inputs))
        return StreamFeed(Reader(inputs, cropper), views, device, workers)

    first = feed(train, cropper) if held is None else DeviceFeed(held, views)
    centred = Cropper(shape, share=settings.crop_share)
    others = {name: feed(other, centred) for name, other in scored.items()}
    streams = [each for each in (first, *others.values()) if isinstance(each, StreamFeed)]
    # A step holds up to four views of a batch, and inference takes as many images at once.
    batch_bytes = 4 * settings.batch_size * math.prod(shape) * (4 if float_shape(train) else 1)
    return Feeds(first, others, mean, deviation, spare_shared_memory(streams, batch_bytes))


def plain_batches(
    inputs: Inputs, cropper: Cropper, size: int, device: torch.device
) -> Iterator[Tensor]:
    """The unaugmented inputs in order, with only a few batches in memory at a time."""
    rows = np.split(np.arange(len(inputs)), range(size, len(inputs), size))
    feed: Feed
    if isinstance(inputs, np.ndarray) and inputs.ndim == 2:
        feed = DeviceFeed(load(inputs, cropper.shape, device), _as_floats)
    else:
        workers = count_workers(None, len(inputs)) if isinstance(inputs, ImageFiles) else 0
        feed = StreamFeed(Reader(inputs, cropper), _as_floats, device, workers)
        feed.reader.as_tensors = False  # One pass is not worth a need for shared memory.
    for (batch,) in feed.read(Draw(rows, ("plain",)), Randomness.seeded(device, 0)):
        yield batch


def _as_floats(inputs: Tensor, view: View, random: Randomness) -> Tensor:
    return inputs.float()


def check_fit(
    name: str, inputs: Inputs, shape: tuple[int, ...], is_float: bool, any_colour: bool = False
) -> None:
    """Images are resized and grey ones repeated, but nothing else is made to fit."""
    theirs, is_theirs_float = input_shape(inputs, None), bool(float_shape(inputs))
    if len(shape) == len(theirs) == 3 and not (is_float or is_theirs_float):
        # Files are always read as colour, so they may well be grey.
        fits = any_colour or isinstance(inputs, ImageFiles) or theirs[0] in (shape[0], 1)
    else:
        fits = (theirs, is_theirs_float) == (shape, is_float)
    if not fits:
        raise InputError(
            f"The {name} data holds {_describe(theirs, is_theirs_float)}, "
            f"but the training data holds {_describe(shape, is_float)}."
        )


def _describe(shape: tuple[int, ...], is_float: bool) -> str:
    if len(shape) == 1:
        return f"vectors of {shape[0]} features"
    if is_float:
        return f"float tensors of {'×'.join(map(str, shape))}"
    return "grey images" if shape[0] == 1 else "colour images"


def _can_hold(inputs: Inputs, cropper: Cropper) -> bool:
    """Whether one small copy of each input can serve the whole run."""
    if kind_of(inputs) == "features":
        return True
    if float_shape(inputs) or cropper != Cropper(cropper.shape):
        return False
    size = len(inputs) * math.prod(cropper.shape)
    if isinstance(inputs, ImageFiles):
        return size <= _MOST_BYTES_HELD_OF_FILES
    return size <= MAX_BYTES_IN_MEMORY or inputs.shape[1:3] == cropper.shape[1:]


def load(inputs: Inputs, shape: tuple[int, ...], device: torch.device) -> Tensor:
    """N×d float32 or N×H×W×C uint8 on the device, with images brought to `shape`."""
    if isinstance(inputs, np.ndarray) and inputs.ndim == 2:
        return torch.from_numpy(np.require(inputs, np.float32, ["C", "W"])).to(device)
    channels, height, width = shape
    if isinstance(inputs, np.ndarray) and inputs.shape[1:3] == (height, width):
        images = torch.from_numpy(np.require(inputs, requirements=["C", "W"])).to(device)
        return images.expand(-1, -1, -1, channels).contiguous()
    with seeded_transforms(0):
        return torch.from_numpy(resize_images(inputs, (height, width, channels))).to(device)


def _sample(images: Inputs, cropper: Cropper) -> Tensor:
    """Centre crops of a few images, spread evenly over the data."""
    count = min(len(images), 1000, max(16, _MEASURED_BYTES // math.prod(cropper.shape)))
    rows = np.linspace(0, len(images) - 1, count).astype(np.int64)
    reader = Reader(images, cropper)
    crops = [reader.read(Job(part, part, (False,)))[0] for part in rows[:, None]]
    return torch.from_numpy(np.concatenate(crops))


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

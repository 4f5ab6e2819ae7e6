"""Cheap augmentations of a batch of N×C×H×W images, with a random choice for each sample."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from anne.runtime.transfers import send, send_together


@dataclass(frozen=True)
class Randomness:
    """The generators behind a stream of random choices.

    Choices that steer the program are drawn on the host, so that it never waits for the device.
    Bulk noise is drawn where it is used.
    """

    host: np.random.Generator
    device: torch.Generator

    @classmethod
    def seeded(cls, device: torch.device, *key: int) -> "Randomness":
        """The same key gives the same stream; different keys give independent ones."""
        host = np.random.default_rng(key)
        return cls(host, torch.Generator(device).manual_seed(int(host.integers(2**63))))


def crop_and_flip(images: Tensor, shift: int, flip: bool, random: Randomness) -> Tensor:
    """Pads with `shift` black pixels, crops back to size, and mirrors half of the images."""
    count, channels, height, width = images.shape
    top, left = random.host.integers(0, 2 * shift + 1, (2, count, 1))
    rows, columns = top + np.arange(height), left + np.arange(width)
    if flip:
        columns = np.where(random.host.random((count, 1)) < 0.5, columns[:, ::-1], columns)
    row_starts = (np.arange(count)[:, None] * (height + 2 * shift) + rows) * (width + 2 * shift)
    source = torch.add(*send_together([row_starts[:, :, None], columns[:, None]], images.device))
    pixels = pad(images.permute(0, 2, 3, 1), (0, 0, shift, shift, shift, shift)).flatten(0, 2)
    cropped = pixels.squeeze(1).index_select(0, source.flatten())  # grey is faster as a vector
    return cropped.view(count, height, width, channels).permute(0, 3, 1, 2)


def scale_brightness(images: Tensor, spread: float, random: Randomness) -> Tensor:
    """Multiplies each image by a factor within `spread` of 1."""
    factors = random.host.uniform(1 - spread, 1 + spread, (len(images), 1, 1, 1))
    return (images * send(factors.astype(np.float32), images.device)).clamp_(max=255)


def cut_out(images: Tensor, share: float, fill: Tensor, random: Randomness) -> Tensor:
    """Paints over a box that spans a `share` of each side. It may hang over the border."""

    def covered(size: int) -> NDArray[np.bool_]:
        side = round(share * size)
        offsets = np.arange(size) - random.host.integers(0, size, (len(images), 1)) + side // 2
        return (offsets >= 0) & (offsets < side)

    height, width = images.shape[2:]
    rows, columns = send_together([covered(height), covered(width)], images.device)
    return torch.where(rows[:, None, :, None] & columns[:, None, None, :], fill, images)


def mix_with_previous(inputs: Tensor, weight: float, random: Randomness) -> Tensor:
    """Mixes each sample, by `weight`, with the one before it. Token ids are picked, not blended."""
    previous = inputs.roll(1, 0)
    if inputs.dtype == torch.int64:
        # A token's id and mask stay together.
        shape = len(inputs), *[1] * (inputs.ndim - 2), inputs.shape[-1]
        draws = torch.rand(shape, generator=random.device, device=inputs.device)
        return torch.where(draws < weight, inputs, previous)
    mixed = torch.lerp(previous.float(), inputs.float(), weight)
    return mixed if inputs.is_floating_point() else mixed.round().to(inputs.dtype)

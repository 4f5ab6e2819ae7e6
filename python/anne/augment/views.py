"""The plain, weak and strong views of a batch, made on the device that holds it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

import torch
from torch import Tensor

from anne.augment.basic import (
    Randomness,
    crop_and_flip,
    cut_out,
    mix_with_previous,
    scale_brightness,
)
from anne.augment.options import Distortion, Operations

View = Literal["plain", "weak", "strong"]


class Views(Protocol):
    def __call__(self, inputs: Tensor, view: View, random: Randomness) -> Tensor:
        """A view in the inputs' own units. The inputs are left as they are."""


@dataclass(frozen=True)
class FeatureViews:
    """Gaussian noise, measured in each feature's deviation; the strong view adds dropout."""

    mean: Tensor
    deviation: Tensor
    weak_noise: float
    strong_noise: float
    dropout: float

    def __call__(self, inputs: Tensor, view: View, random: Randomness) -> Tensor:
        if view == "plain":
            return inputs
        noise = torch.empty_like(inputs).normal_(generator=random.device)
        if view == "weak":
            return inputs.addcmul(noise, self.deviation, value=self.weak_noise)
        noisy = inputs.addcmul(noise, self.deviation, value=self.strong_noise)
        kept = noise.uniform_(generator=random.device).ge_(self.dropout)
        return self.mean.addcmul(noisy.sub_(self.mean), kept, value=1 / (1 - self.dropout))


@dataclass(frozen=True)
class TokenViews:
    """The strong view swaps some integers for another sample's, so each is valid in its place."""

    share: float

    def __call__(self, inputs: Tensor, view: View, random: Randomness) -> Tensor:
        return mix_with_previous(inputs, 1 - self.share, random) if view == "strong" else inputs


@dataclass(frozen=True)
class SequenceViews:
    """The strong view masks some of the B×F×L tokens. A model is read at the first or the last."""

    share: float

    def __call__(self, inputs: Tensor, view: View, random: Randomness) -> Tensor:
        if view != "strong":
            return inputs
        places = inputs[:, 1].cumsum(dim=1)
        draws = torch.rand(places.shape, generator=random.device, device=inputs.device)
        masked = inputs.clone()
        masked[:, 1] *= (draws >= self.share) | (places == 1) | (places == places[:, -1:])
        return masked


class ImageViews:
    """A random crop and flip of uint8 N×C×H×W images; the strong view adds a distortion."""

    def __init__(
        self,
        mean: Tensor,
        shift: int,
        flip: bool,
        strong: Distortion,
        operations: Operations = "torchvision",
    ) -> None:
        self._mean, self._shift, self._flip = mean, shift, flip
        self._distort: Callable[[Tensor, Randomness], Tensor] = self._dim_and_cut
        if strong != "cutout":
            # torchvision takes a second to import, and only these views need it.
            from anne.augment.policy import BatchedAutoAugment, rand_augment

            policy = "cifar10" if strong == "autoaugment" else "imagenet"
            is_random = strong == "randaugment"
            self._distort = rand_augment if is_random else BatchedAutoAugment(policy, operations)

    def __call__(self, inputs: Tensor, view: View, random: Randomness) -> Tensor:
        if view != "plain":
            inputs = crop_and_flip(inputs, self._shift, self._flip, random)
        if view == "strong":
            inputs = self._distort(inputs, random)
        return inputs.float()

    def _dim_and_cut(self, images: Tensor, random: Randomness) -> Tensor:
        return cut_out(scale_brightness(images, 0.2, random), 0.3, self._mean, random)

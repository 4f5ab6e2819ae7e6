"""The settings of the views."""

from dataclasses import dataclass
from typing import Annotated, Literal

from anne.options import Fraction, NonNegativeFloat, NonNegativeInt, Options, Range

Crop = Literal["centre", "random", "resized"]
Distortion = Literal["cutout", "autoaugment", "autoaugment-imagenet", "randaugment"]


@dataclass(frozen=True)
class ViewOptions(Options):
    """Those of images are the paper's for CIFAR."""

    image_size: Annotated[int, Range(1, 4096)] | None = None
    crop: Crop = "centre"
    crop_share: Annotated[float, Range(0.1, 1)] = 1.0
    shift: NonNegativeInt = 4
    flip: bool = True
    strong_view: Distortion = "autoaugment"
    weak_noise: NonNegativeFloat = 0.1
    strong_noise: NonNegativeFloat = 0.3
    strong_dropout: Fraction = 0.2

"""The settings of the views."""

from dataclasses import dataclass
from typing import Annotated, Literal

from anne.options import Fraction, NonNegativeFloat, NonNegativeInt, Options, Range

Crop = Literal["centre", "random", "resized"]
Distortion = Literal["cutout", "autoaugment", "autoaugment-imagenet", "randaugment"]
Operations = Literal["torchvision", "released"]
Normalisation = Literal["data", "cifar10", "cifar100", "unit"]

# The mean and deviation of each colour, for pixels from 0 to 1, as ANNE's authors have them.
PIXEL_STATISTICS = {
    "cifar10": ((0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)),
    "cifar100": ((0.507, 0.487, 0.441), (0.267, 0.256, 0.276)),
    "unit": ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
}


@dataclass(frozen=True)
class ViewOptions(Options):
    """Those of images are the paper's for CIFAR."""

    image_size: Annotated[int, Range(1, 4096)] | None = None
    crop: Crop = "centre"
    crop_share: Annotated[float, Range(0.1, 1)] = 1.0
    shift: NonNegativeInt = 4
    flip: bool = True
    strong_view: Distortion = "autoaugment"
    augment_operations: Operations = "torchvision"
    normalisation: Normalisation = "data"
    weak_noise: NonNegativeFloat = 0.1
    strong_noise: NonNegativeFloat = 0.3
    strong_dropout: Fraction = 0.2

"""Cutting one image of any size to a network's shape, before it joins a batch."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from anne.augment.options import Crop

Box = tuple[float, float, float, float]  # left, top, right, bottom

# Those of torchvision's RandomResizedCrop.
_LEAST_AREA = 0.08
_MOST_RATIO = 4 / 3
_ATTEMPTS = 10


@dataclass(frozen=True)
class Cropper:
    """`share` is the crop's side over the image's: 224/256 for "resize to 256, crop 224"."""

    shape: tuple[int, ...]  # C×H×W
    kind: Crop = "centre"
    share: float = 1.0

    @property
    def least_side(self) -> int:
        """How small an image may be decoded with no visible loss."""
        return math.ceil(2 * max(self.shape[1:]) / self.share)

    def __call__(self, image: Image.Image, random: np.random.Generator | None) -> Image.Image:
        """The crop at the centre, unless there is a generator to draw another."""
        channels, height, width = self.shape
        image = image.convert("L" if channels == 1 else "RGB")
        return image.resize((width, height), Image.Resampling.BICUBIC, self.box(image.size, random))

    def box(self, size: tuple[int, int], random: np.random.Generator | None) -> Box:
        _, height, width = self.shape
        scale = self.share * min(size[0] / width, size[1] / height)
        sides = min(scale * width, size[0]), min(scale * height, size[1])
        across = down = 0.5
        if random is not None and self.kind != "centre":
            across, down = random.random(2)
            if self.kind == "resized":
                sides = _random_sides(size, random) or sides
        left, top = across * (size[0] - sides[0]), down * (size[1] - sides[1])
        return left, top, min(left + sides[0], size[0]), min(top + sides[1], size[1])


def _random_sides(size: tuple[int, int], random: np.random.Generator) -> tuple[float, float] | None:
    for _ in range(_ATTEMPTS):
        area = size[0] * size[1] * random.uniform(_LEAST_AREA, 1)
        ratio = _MOST_RATIO ** random.uniform(-1, 1)
        width, height = math.sqrt(area * ratio), math.sqrt(area / ratio)
        if width <= size[0] and height <= size[1]:
            return width, height
    return None

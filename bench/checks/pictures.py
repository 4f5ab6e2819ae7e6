"""Ways to copy a picture, and to spoil one."""

import io
from collections.abc import Callable
from typing import TypeAlias

from PIL import Image, ImageDraw, ImageFilter, ImageOps

Change: TypeAlias = Callable[[Image.Image], Image.Image]


def resaved(image: Image.Image) -> Image.Image:
    image.save(encoded := io.BytesIO(), "JPEG", quality=70)
    return Image.open(encoded).convert("RGB")


def placeholder(size: tuple[int, int], style: int = 0) -> Image.Image:
    paper, ink, words = [
        ("#eeeeee", "#777777", "Image not found"),
        ("#222233", "#ffffff", "404\nThis photo is\nunavailable"),
        ("#ffffff", "#cc2222", "NO IMAGE"),
    ][style]
    image = Image.new("RGB", (256, 256), paper)
    draw = ImageDraw.Draw(image)
    draw.rectangle((88, 40, 168, 105), outline=ink, width=4)
    draw.polygon([(96, 98), (120, 65), (140, 98)], fill=ink)
    draw.multiline_text((128, 170), words, ink, anchor="mm", align="center", font_size=26)
    return resaved(image).resize(size)


COPIES: dict[str, Change] = {
    "JPEG": resaved,
    "resized": lambda image: image.resize((image.width * 3 // 4,) * 2).resize(image.size),
    "dimmed": lambda image: image.point(lambda value: value * 4 // 5),
    "cropped": lambda image: ImageOps.crop(image, image.width // 25).resize(image.size),
    "mirrored": ImageOps.mirror,
}

FAULTS: dict[str, Change] = {
    "blank": lambda image: image.resize((1, 1)).resize(image.size),
    "dark": lambda image: image.point(lambda value: value // 8),
    "bright": lambda image: image.point(lambda value: 224 + value // 8),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(max(2, image.width / 64))),
    "odd size": lambda image: image.resize((image.width * 5, image.height)),
}

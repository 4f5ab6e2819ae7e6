"""What a sample holds, whatever kind of input it is: its picture, and a digest to know it by."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from anne.data.dataset import Inputs, kind_of
from anne.data.inputs.decoding import MAX_SIDE_IN_MEMORY, ImageFiles, to_pillow
from anne.runtime import progress


def image_at(images: Inputs, row: int, least_side: int) -> Image.Image:
    """An image in RGB. A large JPEG is decoded at a reduced size, down to `least_side`."""
    if isinstance(images, ImageFiles):
        return images.open(row, least_side)
    return to_pillow(images[row]).convert("RGB")


def digests(inputs: Inputs) -> list[bytes]:
    """Equal for samples of equal content, whatever their names.

    A small image is known by its pixels, so that it does not matter whether the reader held it in
    memory. A large one is known by its file's bytes, which is far quicker than decoding it.
    """
    if isinstance(inputs, ImageFiles):
        found = []
        with progress.counting("Reading images", len(inputs)) as advance:
            for row in range(len(inputs)):
                is_small = max(inputs.stored_size(row)) <= MAX_SIDE_IN_MEMORY
                found.append(_of_pixels(inputs[row]) if is_small else _of(inputs.read_bytes(row)))
                advance(1)
        return found
    if kind_of(inputs) == "images":
        return [_of_pixels(pixels) for pixels in inputs]
    if kind_of(inputs) == "texts":
        return [_of(text.encode(errors="surrogatepass")) for text in inputs]
    return [_of((vector + 0.0).tobytes()) for vector in inputs]  # Adding zero turns −0 into 0.


def _of_pixels(pixels: NDArray[Any]) -> bytes:
    height, width, _ = pixels.shape
    return _of(b"%d %d " % (height, width) + np.broadcast_to(pixels, (height, width, 3)).tobytes())


def _of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]

"""Decoding images, and keeping the large ones on disk."""

import io
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from anne.errors import InputError
from anne.runtime import progress

# Images of one size within both limits are held in memory as one array.
MAX_SIDE_IN_MEMORY = 128
MAX_BYTES_IN_MEMORY = 2 << 30

# Pillow knows more, but hands some of them (EPS) to other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "JPEG2000", "AVIF")
_GREY_MODES = ("1", "L", "LA", "La", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")


class Span(NamedTuple):
    """An encoded image inside a larger file."""

    path: str
    offset: int
    size: int


Location: TypeAlias = str | Span


class ImageFiles(Sequence[NDArray[np.uint8]]):
    """Images that are decoded on demand, each to an upright H×W×3 uint8 array.

    Only their locations are in memory, so a copy is cheap to send to a worker process.
    """

    is_random = False
    """Whether an image may differ each time that it is read."""

    def __init__(self, locations: Iterable[Location], keep_alive: Iterable[object] = ()) -> None:
        self.locations = list(locations)
        self._keep_alive = tuple(keep_alive)

    def __len__(self) -> int:
        return len(self.locations)

    @overload
    def __getitem__(self, index: int) -> NDArray[np.uint8]: ...
    @overload
    def __getitem__(self, index: slice | NDArray[Any]) -> "ImageFiles": ...
    def __getitem__(self, index: int | slice | NDArray[Any]) -> "NDArray[np.uint8] | ImageFiles":
        if isinstance(index, int | np.integer):
            return np.array(self.open(index))
        rows = np.arange(len(self))[index]
        return ImageFiles((self.locations[row] for row in rows), self._keep_alive)

    def __add__(self, other: "ImageFiles") -> "ImageFiles":
        return ImageFiles(self.locations + other.locations, self._keep_alive + other._keep_alive)

    def __reduce__(self) -> tuple[Any, ...]:
        # A scratch file stays with the process that wrote it.
        return ImageFiles, (self.locations,)

    def path(self, index: int) -> str | None:
        """That of an image which is a file of its own."""
        location = None if self.is_random else self.locations[index]
        return location if isinstance(location, str) else None

    def read_bytes(self, index: int) -> bytes:
        """The image as it is stored."""
        location = self.locations[index]
        if isinstance(location, str):
            return Path(location).read_bytes()
        with Path(location.path).open("rb") as file:
            file.seek(location.offset)
            return file.read(location.size)

    def open(self, index: int, least_side: int | None = None) -> Image.Image:
        """The image in RGB. With `least_side`, a JPEG may be decoded as small as that."""
        with self._opened(index) as image:
            if least_side:
                image.draft(None, (least_side, least_side))
            return _normalise(image).convert("RGB")

    def stored_size(self, index: int) -> tuple[int, int]:
        with self._opened(index) as image:
            return image.size

    @contextmanager
    def _opened(self, index: int) -> Iterator[Image.Image]:
        try:
            yield _open(self.read_bytes(index))
        except (OSError, SyntaxError, ValueError) as error:
            raise InputError(
                f"{self.locations[index]} can no longer be read: {_fault(error)}."
            ) from error


class _Scratch:
    """A temporary file of encoded images, since Parquet cannot fetch a single row quickly."""

    def __init__(self) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix="anne-images-")
        self._file = os.fdopen(descriptor, "wb")
        weakref.finalize(self, self._remove, self._file, self.path, os.getpid())

    def append(self, encoded: bytes) -> Span:
        offset = self._file.tell()
        try:
            self._file.write(encoded)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep the images in {self.path}: {error.strerror}. "
                "Set TMPDIR to a folder with room for them."
            ) from error
        return Span(self.path, offset, len(encoded))

    @staticmethod
    def _remove(file: io.BufferedWriter, path: str, owner: int) -> None:
        with suppress(OSError):  # A failed write was reported already.
            file.close()
        if os.getpid() == owner:  # A forked worker must leave it to its parent.
            Path(path).unlink(missing_ok=True)


def load_images(
    rows: NDArray[np.intp], sources: Iterable[str | bytes | None]
) -> tuple[NDArray[np.uint8] | ImageFiles, dict[int, str]]:
    """Check every image, given as a path or encoded, and skip the damaged ones.

    Returns the others, as one array if they are small and of one size, and each skipped row's
    fault.
    """
    faults: dict[int, str] = {}
    pixels: list[NDArray[np.uint8]] = []
    locations: list[Any] = []
    scratch: _Scratch | None = None
    in_memory = True
    inspected = _inspect_all(sources, len(rows))
    for row, (source, result) in zip(rows.tolist(), inspected, strict=True):
        if isinstance(result, str):
            faults[row] = result
            continue
        locations.append(source)
        if in_memory and result is not None and _fits(result, pixels, len(rows)):
            pixels.append(result)
            continue
        for position in range(0 if in_memory else len(locations) - 1, len(locations)):
            if isinstance(locations[position], bytes):
                scratch = scratch or _Scratch()
                locations[position] = scratch.append(locations[position])
        in_memory, pixels = False, []
    if not pixels:
        return ImageFiles(locations, [scratch]), faults
    shape = (*pixels[0].shape[:2], max(image.shape[2] for image in pixels))
    return np.stack([np.broadcast_to(image, shape) for image in pixels]), faults


def resize_images(images: NDArray[Any] | ImageFiles, shape: Sequence[int]) -> NDArray[np.uint8]:
    """The images as one array of this (height, width, channels), cropped to its proportions."""
    height, width, channels = shape
    resized = np.empty((len(images), height, width, channels), dtype=np.uint8)
    for row in range(len(images)):
        image = to_pillow(images[row]).convert("L" if channels == 1 else "RGB")
        resized[row] = np.atleast_3d(np.asarray(ImageOps.fit(image, (width, height))))
    return resized


def as_image_files(images: NDArray[Any] | ImageFiles) -> ImageFiles:
    """Move an array of images to a temporary file, so that it can join images on disk."""
    if isinstance(images, ImageFiles):
        return images
    scratch = _Scratch()
    return ImageFiles([scratch.append(encode(pixels)) for pixels in images], [scratch])


def encode(image: Any) -> bytes:
    """A Pillow image or an array of pixels as a lossless file. Empty if it is neither."""
    try:
        is_pillow = isinstance(image, Image.Image)
        picture = image.copy() if is_pillow else to_pillow(np.atleast_3d(image))
        _normalise(picture).save(encoded := io.BytesIO(), "BMP")
    except Exception:  # Pillow decodes lazily, so damage shows only now. It is reported as a fault.
        return b""
    return encoded.getvalue()


def to_pillow(pixels: NDArray[np.uint8]) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _fits(image: NDArray[np.uint8], earlier: list[NDArray[np.uint8]], count: int) -> bool:
    same_size = not earlier or image.shape[:2] == earlier[0].shape[:2]
    return same_size and image.nbytes * count <= MAX_BYTES_IN_MEMORY


_Inspected: TypeAlias = NDArray[np.uint8] | str | None


def _inspect_all(
    sources: Iterable[str | bytes | None], count: int
) -> Iterator[tuple[str | bytes | None, _Inspected]]:
    """`_inspect` on a few threads, a bounded number of images at a time."""
    remaining = iter(sources)
    threads = min(os.cpu_count() or 1, 8)
    with (
        ThreadPoolExecutor(threads) as pool,
        progress.counting("Checking images", count) as advance,
    ):
        while chunks := [chunk for _ in range(threads) if (chunk := list(islice(remaining, 64)))]:
            results = pool.map(lambda chunk: [_inspect(source) for source in chunk], chunks)
            for chunk, result in zip(chunks, results, strict=True):
                advance(len(chunk))
                yield from zip(chunk, result, strict=True)


def _inspect(source: str | bytes | None) -> _Inspected:
    """A small image's pixels, None for a large one that decodes, or what is wrong with it."""
    if source is None:
        return "the row holds no image"
    try:
        if isinstance(source, str) and not Path(source).is_file():  # A pipe would block forever.
            return "no such file"
        with _open(source) as image:
            if max(image.size) <= MAX_SIDE_IN_MEMORY:
                return np.atleast_3d(np.asarray(_normalise(image)))
            image.draft(None, (1, 1))  # A JPEG is checked at an eighth of its size.
            _normalise(image)
            return None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged data.
        return _fault(error)


def _open(source: str | bytes) -> Image.Image:
    Image.init()
    formats = [name for name in _FORMATS if name in Image.OPEN]
    return Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=formats)


def _normalise(image: Image.Image) -> Image.Image:
    """Upright, 8 bits deep, grey or RGB, and over white where it was transparent."""
    ImageOps.exif_transpose(image, in_place=True)
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns a 16-bit image white.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        scale = 1 / 257 if image.mode != "F" else 255 if values.max() <= 1 else 1
        return Image.fromarray((values * scale).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert(mode)


def _fault(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "not an image in a known format"
    return str(getattr(error, "strerror", None) or error).rstrip(".") or type(error).__name__

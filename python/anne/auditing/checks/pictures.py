"""Pictures that are blank, dark, bright, blurred, of an odd size, or a placeholder.

Each is judged against the set's quartiles, so what a quarter of the set does is no fault.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from anne.auditing.checks.base import Report, Subject
from anne.data.inputs.images import Images
from anne.runtime import progress

_LARGEST_SIDE_MEASURED = 128
_IMAGES_PER_STEP = 256
_TAIL = 0.005  # of the pixels, which may be darker or brighter than the rest
_ONE_SHADE = 4  # grey levels
_SHARE_OF_QUARTILE = 0.25
_PLACEHOLDER_FLATNESS = 0.6
_PLACEHOLDER_EXCESS = 0.5
_ODD_SIDE = 3
_ODD_ASPECT = 2.5


def check(subject: Subject) -> Report:
    images = subject.samples.data.dataset.inputs
    if not isinstance(images, Images):
        return Report()
    sizes = _sizes(images)
    contrast, darkest, brightest, detail, flatness = _measure(images, sizes)
    # A product on a white ground is flat too, but has its like in the set.
    is_graphic = (flatness > _PLACEHOLDER_FLATNESS) & _falls_short(1 / flatness.clip(0.01))
    faults = {
        "blank": (contrast <= _ONE_SHADE) & _falls_short(contrast),
        "dark": _falls_short(brightest),
        "bright": _falls_short(255 - darkest),
        "placeholder": is_graphic & (subject.isolation.excess > _PLACEHOLDER_EXCESS),
        "odd size": _is_odd(np.sqrt(sizes.prod(axis=1)), _ODD_SIDE)
        | _is_odd(sizes.max(axis=1) / sizes.min(axis=1), _ODD_ASPECT),
        "blurred": _falls_short(detail),
    }
    return Report(
        outliers={
            row: reason
            for reason, has_it in reversed(faults.items())
            for row in np.flatnonzero(has_it).tolist()
        }
    )


def _falls_short(values: NDArray[Any]) -> NDArray[np.bool_]:
    short: NDArray[np.bool_] = values < _SHARE_OF_QUARTILE * np.quantile(values, 0.25)
    return short


def _is_odd(values: NDArray[Any], factor: float) -> NDArray[np.bool_]:
    """Beyond the quartiles by that factor, and by more where the set is varied."""
    logs = np.log(values)
    low, high = np.quantile(logs, [0.25, 0.75])
    margin = max(np.log(factor), 3 * (high - low))
    odd: NDArray[np.bool_] = (logs < low - margin) | (logs > high + margin)
    return odd


def _sizes(images: Images) -> NDArray[np.float64]:
    if images.is_on_disk:
        return np.array([images.values.stored_size(row) for row in range(len(images))], float)
    return np.full((len(images), 2), images.values.shape[2:0:-1], float)


def _measure(images: Images, sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """All at one size, so that their detail compares."""
    side = int(min(np.median(sizes.min(axis=1)), _LARGEST_SIDE_MEASURED))

    def grey(row: int) -> NDArray[np.uint8]:
        image = images.open(row, 2 * side).convert("L")
        return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))

    parts = []
    with (
        ThreadPoolExecutor(4) as pool,
        progress.counting("Checking images", len(images)) as advance,
    ):
        for start in range(0, len(images), _IMAGES_PER_STEP):
            rows = range(len(images))[start : start + _IMAGES_PER_STEP]
            parts.append(
                _describe(np.stack([*(pool.map if images.is_on_disk else map)(grey, rows)]))
            )
            advance(len(rows))
    return np.concatenate(parts, axis=1)


def _describe(greys: NDArray[np.uint8]) -> NDArray[np.float64]:
    pixels = greys.astype(np.float32)
    ranked = np.sort(greys.reshape(len(greys), -1), kind="stable").astype(np.float32)
    tail, middle = int(_TAIL * ranked.shape[1]), ranked.shape[1] // 2
    edges = sum(ndimage.correlate1d(pixels, [1, -2, 1], axis) for axis in (1, 2))
    return np.array(
        [
            ranked[:, -1] - ranked[:, 0],
            ranked[:, tail],
            ranked[:, -1 - tail],
            np.std(edges, axis=(1, 2)) / ranked.std(axis=1).clip(1e-3),
            (np.abs(ranked - ranked[:, middle, None]) <= _ONE_SHADE).mean(axis=1),
        ],
        dtype=np.float64,
    )

"""AutoAugment and RandAugment (Cubuk et al., 2019 and 2020) on a batch of uint8 images.

A torchvision transform makes one choice for a whole batch. Here each sample draws its own, and
the samples whose sub-policies call for the same operation go through it together, each with its
own magnitude. The policies, magnitudes and operations are those of torchvision, but for
`RELEASED_OPERATIONS`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample
from torchvision.transforms import AutoAugment, AutoAugmentPolicy
from torchvision.transforms.v2 import functional

from anne.augment.basic import Randomness
from anne.augment.options import Operations
from anne.runtime.transfers import send_together

# An operation takes a signed level per image: a ninth of its full strength for each step.
Levels = NDArray[np.float32]
Size = tuple[int, int]  # height, width


class Operation(NamedTuple):
    """In two halves, so that one copy takes the parameters of all operations to the device."""

    change: Callable[[Tensor, Tensor], Tensor]  # from images, and the parameters of each
    parameters: Callable[[Levels, Size], NDArray[Any]] = lambda levels, _: levels


class BatchedAutoAugment:
    def __init__(self, policy: str = "cifar10", operations: Operations = "torchvision") -> None:
        self._operations = RELEASED_OPERATIONS if operations == "released" else OPERATIONS
        sub_policies = AutoAugment(AutoAugmentPolicy(policy)).policies
        # Each table has a row for each of the two steps, and a column per sub-policy.
        steps = list(zip(*sub_policies, strict=True))
        self._names = np.array([[name for name, _, _ in step] for step in steps])
        self._chances = np.array([[chance for _, chance, _ in step] for step in steps])
        self._levels = np.array([[level or 0 for _, _, level in step] for step in steps])

    def __call__(self, images: Tensor, random: Randomness) -> Tensor:
        changed, count = images, len(images)
        chosen = random.host.integers(self._names.shape[1], size=count)
        for names, chances, levels in zip(self._names, self._chances, self._levels, strict=True):
            applied = np.where(random.host.random(count) < chances[chosen], names[chosen], "")
            signed = (levels[chosen] * random.host.choice([-1, 1], count)).astype(np.float32)
            changed = _apply(applied, signed, changed, self._operations)
        return torch.empty_like(images).copy_(changed)  # in the memory layout that came


def rand_augment(images: Tensor, random: Randomness) -> Tensor:
    """Two operations for each image, at torchvision's default magnitude: 9 of 30."""
    changed = images
    names = ["", *(name for name in OPERATIONS if name != "Invert")]
    for _ in range(2):
        signed = random.host.choice([-1, 1], len(images)) * 9 * (9 / 30)
        chosen = random.host.choice(names, len(images))
        changed = _apply(chosen, signed.astype(np.float32), changed, OPERATIONS)
    return torch.empty_like(images).copy_(changed)


def _apply(
    names: NDArray[np.str_], levels: Levels, images: Tensor, known: dict[str, Operation]
) -> Tensor:
    """Each image after the operation that it names, if any."""
    # One sort makes each operation's images a slice, which is cheaper than a gather for each.
    order = np.argsort(names, kind="stable")
    kinds, starts = np.unique(names[order], return_index=True)
    operations = [known[name] if name else _UNCHANGED for name in kinds]
    size = images.shape[2], images.shape[3]
    parameters = [
        operation.parameters(own[:, None, None, None], size)
        for operation, own in zip(operations, np.split(levels[order], starts[1:]), strict=True)
    ]
    there, back, *sent = send_together([order, np.argsort(order), *parameters], images.device)
    groups = images.contiguous().index_select(0, there).tensor_split(starts[1:].tolist())
    changed = [
        operation.change(group, own)
        for operation, group, own in zip(operations, groups, sent, strict=True)
    ]
    return torch.cat(changed).index_select(0, back)


def _blending(neutral: Callable[[Tensor], Tensor]) -> Operation:
    """Moves away from a neutral version of each image, or towards it."""

    def blend(images: Tensor, factors: Tensor) -> Tensor:
        pixels = images.float()
        return torch.lerp(neutral(pixels), pixels, factors).clamp_(0, 255).to(torch.uint8)

    return Operation(blend, lambda levels, _: 1 + levels / 10)


def _grey(pixels: Tensor) -> Tensor:
    grey: Tensor = functional.rgb_to_grayscale(pixels)
    return grey.floor()


def _mean_grey(pixels: Tensor) -> Tensor:
    return _grey(pixels).mean(dim=(1, 2, 3), keepdim=True)


def _smooth(pixels: Tensor) -> Tensor:
    """A 3×3 blur whose centre weighs 5 of 13. The border stays as it is."""
    smooth = pixels.clone()
    if min(pixels.shape[2:]) > 2:
        sums = avg_pool2d(pixels, 3, stride=1, divisor_override=1)
        smooth[..., 1:-1, 1:-1] = ((sums + 4 * pixels[..., 1:-1, 1:-1]) / 13).round_()
    return smooth


def _kept_bits(levels: Levels, _: Size) -> NDArray[np.uint8]:
    dropped = np.round(np.abs(levels) * 4 / 9).astype(np.uint8)
    return np.asarray(np.uint8(255) << dropped)


def _solarize(images: Tensor, thresholds: Tensor) -> Tensor:
    return torch.where(images >= thresholds, 255 - images, images)


def _affine_maps(kind: str, levels: Levels, image_size: Size) -> NDArray[np.float32]:
    levels, size = levels.ravel(), np.array(image_size[::-1], np.float32)
    # Row i gives coordinate i of the source from (x, y, 1), all measured from the centre.
    maps = np.tile(np.eye(2, 3, dtype=np.float32), (len(levels), 1, 1))
    axis = int(kind.endswith("Y"))
    if kind == "Rotate":
        angle = np.radians(levels * 30 / 9)
        maps[:, 0, 0] = maps[:, 1, 1] = np.cos(angle)
        maps[:, 0, 1], maps[:, 1, 0] = -np.sin(angle), np.sin(angle)
    elif kind.startswith("Shear"):  # about the top left corner
        maps[:, axis, 1 - axis] = levels * 0.3 / 9
        maps[:, axis, 2] = maps[:, axis, 1 - axis] * size[1 - axis] / 2
    else:
        maps[:, axis, 2] = -np.trunc(levels / 9 * 150 / 331 * size[axis])
    return maps * 2 / size[:, None]


def _source_grid(images: Tensor, maps: Tensor) -> Tensor:
    """Where each pixel is read from, with the image's edges at −1 and 1."""
    height, width = images.shape[2:]
    # By columns rather than by a matrix product, which a GPU may round to fewer bits.
    columns = maps[:, None, None].unbind(-1)
    x = torch.arange(width, device=images.device).view(-1, 1) - (width - 1) / 2
    y = torch.arange(height, device=images.device).view(-1, 1, 1) - (height - 1) / 2
    return columns[0] * x + (columns[1] * y + columns[2])


def _warp(images: Tensor, maps: Tensor) -> Tensor:
    """Reads each pixel from the nearest to an affine map of its place; black from outside."""
    grid = _source_grid(images, maps)
    return grid_sample(images.float(), grid, "nearest", align_corners=False).to(torch.uint8)


def _warp_on_grey(mode: str, images: Tensor, maps: Tensor) -> Tensor:
    grid = _source_grid(images, maps)
    read = grid_sample(images.float(), grid, mode, "border", align_corners=False).clamp_(0, 255)
    return read.round_().masked_fill_((grid.abs() > 1).any(dim=-1)[:, None], 128).to(torch.uint8)


_UNCHANGED = Operation(lambda images, _: images)
OPERATIONS: dict[str, Operation] = {
    "AutoContrast": Operation(lambda images, _: functional.autocontrast(images)),
    "Equalize": Operation(lambda images, _: functional.equalize(images)),
    "Invert": Operation(lambda images, _: 255 - images),
    "Brightness": _blending(torch.zeros_like),
    "Color": _blending(_grey),
    "Contrast": _blending(_mean_grey),
    "Sharpness": _blending(_smooth),
    "Posterize": Operation(torch.bitwise_and, _kept_bits),
    "Solarize": Operation(_solarize, lambda levels, _: 255 * (9 - np.abs(levels)) / 9),
    **{
        kind: Operation(_warp, partial(_affine_maps, kind))
        for kind in ("Rotate", "ShearX", "ShearY", "TranslateX", "TranslateY")
    },
}
# ANNE's authors rotate anticlockwise only, shear bicubically, and fill with grey.
RELEASED_OPERATIONS = OPERATIONS | {
    "Rotate": Operation(
        partial(_warp_on_grey, "nearest"),
        lambda levels, size: _affine_maps("Rotate", np.abs(levels), size),
    ),
    **{
        name + axis: Operation(partial(_warp_on_grey, mode), partial(_affine_maps, name + axis))
        for name, mode in (("Shear", "bicubic"), ("Translate", "nearest"))
        for axis in "XY"
    },
}

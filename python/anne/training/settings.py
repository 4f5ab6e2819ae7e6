"""Every setting of a run, under one flat set of names, and the defaults that suit its data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch

from anne.data.images import ImageFiles
from anne.data.samples import Inputs
from anne.errors import InputError
from anne.objectives.base import ObjectiveOptions, objective_preset
from anne.options import (
    Fraction,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Range,
    Share,
)
from anne.selection.options import SelectionOptions, Variant, selection_preset
from anne.training.methods import METHODS, method_preset

_FILE_IMAGE_SIZE = 64  # for images that are large, or of many sizes


@dataclass(frozen=True)
class Settings(SelectionOptions, ObjectiveOptions):
    """The values here are the paper's for CIFAR; `resolve` lays those that suit a run on top."""

    method: str = "anne"
    variant: Variant = "auto"
    model: str = "preact-resnet18"
    seed: Annotated[int, Range(0, 2**32 - 1)] = 0

    noise: str | None = None
    limit: PositiveInt | None = None
    holdout: Fraction = 0.0

    epochs: PositiveInt = 300
    warmup: NonNegativeInt = 0
    warmup_method: Literal["ce", "ssr"] = "ce"
    warmup_relabels: bool = True
    probs_memory: Fraction = 0.0
    batch_size: Annotated[int, Range(2)] = 128  # BatchNorm needs two
    lr: PositiveFloat = 0.02
    final_lr_share: Share = 0.02
    momentum: Fraction = 0.9
    weight_decay: NonNegativeFloat = 5e-4

    image_size: PositiveInt | None = None
    shift: NonNegativeInt = 4
    flip: bool = True
    strong_view: Literal["cutout", "autoaugment"] = "autoaugment"
    weak_noise: NonNegativeFloat = 0.1
    strong_noise: NonNegativeFloat = 0.3
    strong_dropout: Fraction = 0.2


def check_choices(choices: Mapping[str, Any]) -> Settings:
    """Refuses a bad choice before any data is read. Unchosen settings are not yet resolved."""
    settings = Settings.checked(choices)
    if settings.method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {settings.method!r}.")
    return settings


def input_shape(inputs: Inputs, image_size: int | None) -> tuple[int, ...]:
    """What the network sees of one sample: (d,) or (C, H, W)."""
    if isinstance(inputs, ImageFiles):
        return 3, image_size or _FILE_IMAGE_SIZE, image_size or _FILE_IMAGE_SIZE
    if inputs.ndim == 2:
        return inputs.shape[1:]
    _, height, width, channels = inputs.shape
    return channels, image_size or height, image_size or width


def resolve(
    choices: Mapping[str, Any],
    shape: tuple[int, ...],
    samples: int,
    classes: int,
    device: torch.device,
) -> Settings:
    """Fills in what was not chosen: from the variant, the data and the device."""
    choices = Settings.check(choices)
    chosen = Settings(**choices)
    model = choices.get("model", _default_model(shape, device))
    schedule = _default_schedule(model, samples, device)
    defaults = (
        {"model": model}
        | schedule
        | _default_views(model, shape)
        | selection_preset(chosen.variant, samples / classes)
        | objective_preset(chosen.variant)
        | _loop_preset(chosen.variant, choices.get("epochs", schedule["epochs"]))
        | method_preset(chosen.method, chosen.variant, choices.get("epochs", schedule["epochs"]))
    )
    settings = Settings.checked(defaults | choices)
    if len(shape) == 3 and settings.shift > max(shape[1:]):
        raise InputError(f"shift cannot be {settings.shift}: it is larger than the images.")
    return settings


def _loop_preset(variant: Variant, epochs: int) -> dict[str, Any]:
    if variant != "auto":
        return {"warmup": epochs // 10, "warmup_method": "ce" if variant == "paper" else "ssr"}
    # A relabelled mistake is trained on and so confirms itself: relabel late, and steadily.
    return {
        "warmup": min(epochs // 4, 30),
        "warmup_method": "ssr",
        "warmup_relabels": False,
        "probs_memory": 0.7,
    }


def _default_model(shape: tuple[int, ...], device: torch.device) -> str:
    if len(shape) == 1:
        return "mlp"
    # The ResNet is made for images like CIFAR's, and costs 200 times as much as the small one.
    suits_resnet = device.type == "cuda" and 24 <= max(shape[1:]) <= 64
    return "preact-resnet18" if suits_resnet else "small-cnn"


def _default_schedule(model: str, samples: int, device: torch.device) -> dict[str, Any]:
    if model not in ("mlp", "small-cnn"):
        return {"epochs": 100 if device.type == "cuda" else 10}
    # More data needs fewer passes; less data needs smaller batches to take enough steps.
    epochs = min(60, max(10, round(40 * math.sqrt(5000 / samples))))
    return {"epochs": epochs, "batch_size": 128 if samples > 10_000 else 64, "lr": 0.05}


def _default_views(model: str, shape: tuple[int, ...]) -> dict[str, Any]:
    if len(shape) == 1:
        return {}
    channels, side = shape[0], min(shape[1:])
    # Grey images are often writing or scans, whose meaning a mirror changes.
    views: dict[str, Any] = {"flip": channels == 3, "shift": side // 8}
    if model == "small-cnn":  # too small, and trained too briefly, to gain from more
        views |= {"shift": math.ceil(side / 16), "strong_view": "cutout"}
    return views

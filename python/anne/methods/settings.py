"""Every setting of a run, under one flat set of names, and the defaults that suit its data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch

from anne.augment.crops import Crop
from anne.augment.views import Distortion
from anne.data.dataset import Inputs, kind_of
from anne.data.inputs.decoding import ImageFiles
from anne.data.labels.noise import parse_noise
from anne.data.readers.torch_datasets import float_shape
from anne.errors import InputError
from anne.methods.recipes import find_recipe
from anne.methods.registry import METHODS, method_preset
from anne.models import is_from_timm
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

_FILE_IMAGE_SIZE = 64  # for images that are large, or of many sizes


@dataclass(frozen=True)
class Settings(SelectionOptions, ObjectiveOptions):
    """The values here are the paper's for CIFAR; `resolve` lays those that suit a run on top."""

    method: str = "anne"
    variant: Variant = "auto"
    recipe: str | None = None
    model: str = "preact-resnet18"
    pretrained: bool = False
    seed: Annotated[int, Range(0, 2**32 - 1)] = 0

    noise: str | None = None
    open_set_data: str | None = None
    limit: PositiveInt | None = None
    holdout: Fraction = 0.0

    epochs: PositiveInt = 300
    epoch_samples: Annotated[int, Range(4)] | None = None
    warmup: NonNegativeInt = 0
    warmup_method: Literal["ce", "ssr"] = "ce"
    warmup_relabels: bool = True
    probs_memory: Fraction = 0.0
    batch_size: Annotated[int, Range(2)] = 128  # BatchNorm needs two
    lr: PositiveFloat = 0.02
    final_lr_share: Share = 0.02
    lr_steps: tuple[PositiveInt, ...] | None = None
    lr_step_factor: Share = 0.1
    momentum: Fraction = 0.9
    weight_decay: NonNegativeFloat = 5e-4

    image_size: Annotated[int, Range(1, 4096)] | None = None
    crop: Crop = "centre"
    crop_share: Annotated[float, Range(0.1, 1)] = 1.0
    shift: NonNegativeInt = 4
    flip: bool = True
    strong_view: Distortion = "autoaugment"
    weak_noise: NonNegativeFloat = 0.1
    strong_noise: NonNegativeFloat = 0.3
    strong_dropout: Fraction = 0.2

    workers: Annotated[int, Range(0, 256)] | None = None
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    compile: bool = False
    tensorboard: bool = False


def with_recipe(choices: Mapping[str, Any]) -> tuple[dict[str, Any], str | None]:
    """The choices laid over those of their recipe, and the data that the recipe names."""
    choices = Settings.check(choices)
    if choices.get("recipe") is None:
        return choices, None
    recipe = find_recipe(choices["recipe"])
    try:
        settings = Settings.check(recipe.settings)
    except InputError as error:
        raise InputError(f"The recipe {recipe.name}: {error}") from None
    if choices.get("model", settings.get("model")) != settings.get("model"):
        settings.pop("pretrained", None)  # It was said of the recipe's own network.
    return settings | choices, recipe.data


def check_choices(choices: Mapping[str, Any]) -> Settings:
    """Refuses a bad choice before any data is read. Unchosen settings are not yet resolved."""
    settings = Settings.checked(choices)
    if settings.method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {settings.method!r}.")
    if settings.noise is not None:
        parse_noise(settings.noise)
    if settings.epoch_samples and settings.probs_memory:
        raise InputError("probs_memory must be 0 with epoch_samples: each epoch has other samples.")
    return settings


def input_shape(inputs: Inputs, image_size: int | None) -> tuple[int, ...]:
    """What the network sees of one sample: (d,) or (C, H, W)."""
    if shape := float_shape(inputs):
        return shape
    if isinstance(inputs, ImageFiles):
        return 3, image_size or _FILE_IMAGE_SIZE, image_size or _FILE_IMAGE_SIZE
    if inputs.ndim == 2:
        return inputs.shape[1:]
    _, height, width, channels = inputs.shape
    return channels, image_size or height, image_size or width


def input_choices(choices: Mapping[str, Any], inputs: Inputs) -> dict[str, Any]:
    """The choices, with what the kind of input and the network's origin add to them."""
    chosen, implied = Settings(**choices), dict[str, Any]()
    if float_shape(inputs):
        implied = {"strong_view": "cutout", "image_size": None, "crop": "centre", "crop_share": 1}
        if clash := [key for key, value in implied.items() if choices.get(key, value) != value]:
            raise InputError(
                f"{clash[0]} cannot be {choices[clash[0]]!r}: it needs pixels, and the Dataset "
                "gives float tensors. Leave out its transform."
            )
    elif kind_of(inputs) == "images" and is_from_timm(chosen.model):
        from anne.models.timm_models import configuration

        known = configuration(chosen.model)
        if chosen.pretrained or isinstance(inputs, ImageFiles):
            implied = {"image_size": known.input_size[-1]}
    return implied | dict(choices)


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
    samples = min(samples, chosen.epoch_samples or samples)
    # A recipe of a published variant means the same on any data and device.
    is_pinned = chosen.recipe is not None and chosen.variant != "auto"
    schedule = _default_schedule(model, samples, device)
    if is_pinned:
        schedule = {"epochs": Settings.epochs}
    elif chosen.pretrained:
        schedule = {"epochs": 10, "batch_size": 32, "lr": 0.002}  # SSR+'s rate for fine-tuning
    defaults = (
        {"model": model}
        | schedule
        | ({} if is_pinned else _default_views(model, shape))
        | selection_preset(choices, samples / classes)
        | objective_preset(chosen.variant)
        | _loop_preset(chosen.variant, choices.get("epochs", schedule["epochs"]))
        | method_preset(chosen.method, chosen.variant)
    )
    if is_pinned:
        defaults["warmup"] = 0
    if chosen.epoch_samples:
        defaults["probs_memory"] = 0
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

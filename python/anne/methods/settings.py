"""Every setting of a run, under one flat set of names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from anne.augment.options import ViewOptions
from anne.data.labels.noise import parse_noise
from anne.errors import InputError
from anne.methods.recipes import find_recipe
from anne.methods.registry import find_method
from anne.methods.schedule import ScheduleOptions
from anne.objectives.base import ObjectiveOptions
from anne.options import (
    Fraction,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    Range,
    Share,
)
from anne.selection.options import Variant


@dataclass(frozen=True)
class Settings(ScheduleOptions, ObjectiveOptions, ViewOptions):
    """The values here are the paper's for CIFAR. `defaults.py` has those that suit a run."""

    method: str = "anne"
    variant: Variant = "auto"
    recipe: str | None = None
    model: str = "preact-resnet18"
    pretrained: bool = False
    learner: Literal["auto", "network", "linear", "discriminant", "kernel", "trees"] = "network"
    class_prior: Literal["auto", "data", "equal"] | None = None  # None: as the network learnt
    seed: Annotated[int, Range(0, 2**32 - 1)] = 0

    noise: str | None = None
    open_set_data: str | None = None
    limit: PositiveInt | None = None
    holdout: Fraction = 0.0

    epochs: PositiveInt = 300
    epoch_samples: Annotated[int, Range(4)] | None = None
    batch_size: Annotated[int, Range(2)] = 128  # BatchNorm needs two
    drop_last: bool = False
    optimiser: Literal["sgd", "adamw"] = "sgd"
    lr: PositiveFloat = 0.02
    final_lr_share: Share = 0.02
    lr_steps: tuple[PositiveInt, ...] | None = None
    lr_step_factor: Share = 0.1
    momentum: Fraction = 0.9
    weight_decay: NonNegativeFloat = 5e-4

    workers: Annotated[int, Range(0, 256)] | None = None
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    cudnn_benchmark: bool = False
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
    if choices.get("pretrained"):
        settings.pop("normalisation", None)  # Such weights expect their own.
    return settings | choices, recipe.data


def check_choices(choices: Mapping[str, Any]) -> Settings:
    """Refuses a bad choice before any data is read. Unchosen settings are not yet resolved."""
    settings = Settings.checked(choices)
    find_method(settings.method)
    if settings.noise is not None:
        parse_noise(settings.noise)
    if settings.epoch_samples and settings.probs_memory:
        raise InputError("probs_memory must be 0 with epoch_samples: each epoch has other samples.")
    return settings

"""Migrations of a run's files. They apply as a file is read, and never rewrite it.

An earlier file is known by a key that it lacks.
"""

import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, TypeVar

Value = TypeVar("Value")
Record = dict[str, Any]

NETWORK_REVISION = 2
"""In revision 1, these two names meant other networks than those of ANNE's authors."""
_REVISED_NETWORKS = ("preact-resnet18", "vgg19-bn")
# How a run behaved before each of these was a setting, whatever its variant or recipe has now.
_IMPLIED_SETTINGS = {
    "learner": "network",
    "otsu": "variance",
    "weak_view_first": False,
    "augment_operations": "torchvision",
    "normalisation": "data",
    "drop_last": False,
    "cudnn_benchmark": False,
}


def network_name(name: str, about: Mapping[str, Any]) -> str:
    """Today's name for a network of `settings.json` or of a model's card, given as `about`."""
    is_revised = name in _REVISED_NETWORKS and "network_revision" not in about
    return f"{name}-v1" if is_revised else name


def run_description(stored: Record) -> Record:
    """`settings.json`."""
    settings = _IMPLIED_SETTINGS | stored["settings"]
    if "model" in settings:
        settings["model"] = network_name(settings["model"], stored)
    # An encoder is fitted again on resuming, and n-grams were fitted in the texts' own order.
    return {"sorts_texts": False} | stored | {"settings": settings}


def checkpoint_tensors(stored: Mapping[str, Value]) -> dict[str, Value]:
    """The two heads of feature consistency were the objective's own."""
    head = re.compile(r"^(objective|momentum)\.(?=projector\.|predictor\.)")
    return {head.sub(r"\1.consistency.", key): value for key, value in stored.items()}


def epoch_record(stored: Record) -> Record:
    """A last epoch held the final model's scores, with the network's as `network_*`."""
    record = {key: value for key, value in stored.items() if not key.startswith("network_")}
    return record | {key.removeprefix("network_"): stored[key] for key in stored.keys() - record}


def run_summary(stored: Record, history: Sequence[Record]) -> Record:
    """`best_*` and `last10_*` were the final model's. `history` is upgraded already."""
    if "model" in stored:
        return stored
    summary = stored | {"model": "adjusted network" if "class_bias" in stored else "network"}
    if "learner" in stored:
        first, *others = stored["learner"]["shares"]
        summary["model"] = "ensemble" if others else first
    for name in (key.removeprefix("best_") for key in stored if key.startswith("best_")):
        key = name if name in history[-1] else f"{stored['scored_on']}_{name}"
        scores = [record[key] for record in history]
        summary |= {f"best_{name}": max(scores), f"network_{name}": scores[-1]}
        summary[f"last10_{name}"] = round(fmean(scores[-10:]), 3)
    return summary

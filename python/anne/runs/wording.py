"""How the terminal and the plots name a run's final model."""

from collections.abc import Mapping
from typing import Any

_NAMES = {
    "adjusted network": "network, adjusted for class frequencies",
    "linear": "logistic regression",
    "discriminant": "linear discriminant",
    "kernel": "kernel model",
    "trees": "boosted trees",
}


def describe_model(summary: Mapping[str, Any]) -> str:
    model: str = summary["model"]
    return _NAMES.get(model, model)

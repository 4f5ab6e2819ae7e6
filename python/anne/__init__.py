"""Train accurate classifiers on wrongly labelled data, and find the wrong labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from anne.errors import InputError

if TYPE_CHECKING:
    from anne.auditing.api import audit
    from anne.auditing.label_errors import find_label_errors
    from anne.auditing.result import Audit
    from anne.encoders.embedding import embed
    from anne.estimator import RobustClassifier
    from anne.inference.classifier import Classifier, load
    from anne.methods.select import select
    from anne.selection.types import Selection
    from anne.training.api import train
    from anne.training.run import Run

__all__ = [
    "Audit",
    "Classifier",
    "InputError",
    "RobustClassifier",
    "Run",
    "Selection",
    "audit",
    "embed",
    "find_label_errors",
    "load",
    "select",
    "train",
]

# These import torch or pandas, which takes seconds, so they load on first use.
_HOMES = {
    "Audit": "anne.auditing.result",
    "Classifier": "anne.inference.classifier",
    "RobustClassifier": "anne.estimator",
    "Run": "anne.training.run",
    "Selection": "anne.selection.types",
    "audit": "anne.auditing.api",
    "embed": "anne.encoders.embedding",
    "find_label_errors": "anne.auditing.label_errors",
    "load": "anne.inference.classifier",
    "select": "anne.methods.select",
    "train": "anne.training.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'anne' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

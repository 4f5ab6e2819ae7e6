"""A quick check of every kernel against the reference."""

from collections.abc import Callable
from typing import Any

import numpy as np

import anne_core
from anne_core import _inputs, _reference
from anne_core._arrays import Array, is_tensor


def failures(send: Callable[[Array], Array]) -> list[str]:
    """What goes wrong on the device that `send` moves a NumPy array to."""
    found = []
    for kind, d in [("relu", 70), ("collapsed", 33)]:
        features, labels = _inputs.make(kind, 900, d)
        calls: dict[str, tuple[Any, ...]] = {
            "aknn": (features, labels, 20),
            "knn": (features, 10),
            "cosine_similarity": (features, features[:100]),
            "fine": (features, labels),
            "otsu": (np.abs(_reference.unit(features)[:, 0]),),
            "rank_signature": (features, 3),
            "rank_match": (features[:200], 3),
        }
        for name, (first, *rest) in calls.items():
            try:
                result = getattr(anne_core, name)(send(first), *rest)
                getattr(_reference, f"check_{name}")(_on_host(result), first, *rest)
            except (_reference.MismatchError, RuntimeError) as error:
                found.append(f"{name} on {kind} features: {error}")
    return found


def _on_host(result: Any) -> Any:
    if isinstance(result, tuple):
        return [_on_host(part) for part in result]
    return result.cpu().numpy() if is_tensor(result) else result

"""The form that a run's model and checkpoint share: safetensors, with JSON beside the tensors."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import safe_open
from torch import Tensor


def pack(tensors: Mapping[str, Tensor], about: dict[str, Any]) -> bytes:
    # Copies, since a caller's module may hold one tensor under two names.
    copies = {key: value.to("cpu", copy=True).contiguous() for key, value in tensors.items()}
    return safetensors.torch.save(copies, {"anne": json.dumps(about)})


def read_about(path: Path) -> Any:
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["anne"])

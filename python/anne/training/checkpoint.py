"""All that a run needs to go on after an epoch, as a safetensors file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from anne.errors import InputError

CHECKPOINT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    """The learning rate and every random stream follow from the seed and the epoch's number."""

    tensors: dict[str, Tensor]
    history: list[dict[str, Any]]  # a record for each epoch done
    seconds: float

    def serialise(self) -> bytes:
        about = {
            "format_version": CHECKPOINT_VERSION,
            "history": self.history,
            "seconds": self.seconds,
        }
        # Copies, since a caller's module may hold one tensor under two names.
        tensors = {
            key: value.to("cpu", copy=True).contiguous() for key, value in self.tensors.items()
        }
        return safetensors.torch.save(tensors, {"anne": json.dumps(about)})


def read_checkpoint(path: Path) -> Checkpoint | None:
    """None if the file is missing or cut off."""
    try:
        with safe_open(path, "pt") as file:
            about = json.loads(file.metadata()["anne"])
        if about["format_version"] <= CHECKPOINT_VERSION:
            tensors = safetensors.torch.load(path.read_bytes())
            return Checkpoint(tensors, about["history"], about["seconds"])
    except (FileNotFoundError, SafetensorError, KeyError, TypeError, ValueError):
        return None
    raise InputError(f"{path} was written by a later release of anne. Upgrade to resume it.")

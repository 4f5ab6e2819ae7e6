"""All that a run needs to go on after an epoch, as a safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from torch import Tensor

from anne.errors import InputError
from anne.runtime.tensor_file import pack, read_about, read_tensors
from anne.storage import upgrade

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
        return pack(self.tensors, about)


def read_checkpoint(path: Path) -> Checkpoint | None:
    """None if the file is missing or damaged."""
    try:
        about = read_about(path)
        if about["format_version"] <= CHECKPOINT_VERSION:
            tensors = upgrade.checkpoint_tensors(read_tensors(path, about))
            return Checkpoint(tensors, about["history"], about["seconds"])
    except (FileNotFoundError, SafetensorError, KeyError, TypeError, ValueError):
        return None
    raise InputError(f"{path} was written by a later release of anne. Upgrade to resume it.")

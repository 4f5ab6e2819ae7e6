"""Where a network runs. torch is imported on use, since an audit of vectors needs none."""

from typing import TYPE_CHECKING

from anne.errors import InputError

if TYPE_CHECKING:
    import torch


def device_name(name: "str | torch.device | None") -> str | None:
    """Checks a choice now, and leaves the default for when a model is loaded."""
    return None if name is None else str(pick_device(name))


def pick_device(name: "str | torch.device | None") -> "torch.device":
    import torch

    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available()
    if name is None:
        name = "cuda" if "cuda" in present else "cpu"
    if str(name).lower() not in present:
        raise InputError(f"There is no device {str(name)!r} here, only {', '.join(present)}.")
    return torch.device(str(name).lower())

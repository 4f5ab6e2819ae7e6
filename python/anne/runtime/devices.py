"""Where a network runs."""

import torch

from anne.errors import InputError


def pick_device(name: str | torch.device | None) -> torch.device:
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available()
    if name is None:
        name = "cuda" if "cuda" in present else "cpu"
    if str(name).lower() not in present:
        raise InputError(f"There is no device {str(name)!r} here, only {', '.join(present)}.")
    return torch.device(str(name).lower())

"""Keeps a measurement or a test of the GPU from falling back to the CPU."""

import torch

from anne.errors import InputError
from anne.runtime.devices import pick_device
from anne_core import _places


def require_gpu(name: str = "cuda") -> None:
    """Exits unless both torch and the core's kernels run on this device."""
    try:
        device = torch.device("cuda", pick_device(name).index or 0)
    except InputError as error:
        raise SystemExit(f"A GPU is required. {error}") from error
    if cause := _places.obstacle(device):
        raise SystemExit(f"A GPU is required. The kernels do not load on {device}: {cause}.")

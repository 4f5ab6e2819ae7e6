"""Mixed precision, where it pays."""

import torch

from anne.methods.settings import Settings


def compute_type(settings: Settings, device: torch.device) -> torch.dtype:
    """An MLP's steps are too small to gain, and most CPUs are slower in 16 bits."""
    name = settings.precision
    if name == "auto" and device.type == "cuda" and settings.model != "mlp":
        name = "bfloat16" if torch.cuda.get_device_capability(device)[0] >= 8 else "float16"
    dtype: torch.dtype = getattr(torch, "float32" if name == "auto" else name)
    return dtype


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    mixed = dtype != torch.float32
    # A cached cast made without gradients, for a weak view, must not serve the strong one.
    return torch.autocast(device.type, dtype if mixed else None, mixed, cache_enabled=False)

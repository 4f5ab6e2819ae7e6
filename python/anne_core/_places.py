"""Where a call computes, and how its results get back to the caller's kind of array."""

import sys
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anne_core import _native
from anne_core._arrays import Array, is_tensor, readable
from anne_core._runtime import cpu_backend

_warned: set[str] = set()


class Host:
    """Computes on the CPU. Results are tensors on `device`, or NumPy arrays without one."""

    def __init__(self, device: Any = None) -> None:
        self.device = device
        self.backend: _native._Backend = cpu_backend()

    def features(self, array: Array) -> Array:
        return readable(array.detach().cpu() if is_tensor(array) else array)

    def upload(self, array: NDArray[Any]) -> Array:
        return np.ascontiguousarray(array)

    def empty(self, dtype: str, *shape: int) -> Array:
        return np.empty(shape, dtype)

    def cast(self, array: Array, dtype: str) -> Array:
        """The same bits as another type."""
        return array.view(dtype)

    def deliver(self, result: Array) -> Array:
        if self.device is None:
            return result
        tensor = sys.modules["torch"].from_numpy(np.asarray(result))
        if self.device.type == "mps" and result.dtype == np.float64:
            tensor = tensor.float()  # Apple's GPUs have no float64
        return tensor.to(self.device)


def place_for(**arguments: object) -> Host:
    """The place for a call. Its first argument decides the kind of the results."""
    tensors: dict[str, Any] = {name: value for name, value in arguments.items() if is_tensor(value)}
    first = next(iter(arguments))
    device = tensors[first].device if first in tensors else None
    for name, tensor in tensors.items():
        if tensor.ndim > 0 and str(tensor.device) != str(device or "cpu"):
            raise ValueError(f"{name} is on {tensor.device}, but {first} is on {device or 'cpu'}")
    if device is not None and device.type != "cpu":
        _warn_once(f"it has no kernels for {device.type} devices")
    return Host(device)


def _warn_once(cause: str) -> None:
    if cause not in _warned:
        _warned.add(cause)
        warnings.warn(f"anne_core is computing on the CPU: {cause}", RuntimeWarning, stacklevel=4)

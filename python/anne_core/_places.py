"""Where a call computes, and how its results get back to the caller's kind of array."""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anne_core import _native
from anne_core._arrays import Array, address, is_tensor, readable
from anne_core._runtime import Progress, poll_for, thread_count

_warned: set[str] = set()


class Host:
    """Computes on the CPU. Results are tensors on `device`, or NumPy arrays without one."""

    def __init__(self, device: Any, progress: Progress | None) -> None:
        self.device = device
        self.backend: _native._Backend = _native.Cpu(thread_count(), poll_for(progress))

    def features(self, array: Array) -> Array:
        return readable(array.detach().cpu() if is_tensor(array) else array)

    def upload(self, array: NDArray[Any]) -> Array:
        return np.ascontiguousarray(array)

    def empty(self, dtype: str, *shape: int) -> Array:
        return np.empty(shape, dtype)

    def cast(self, array: Array, dtype: str) -> Array:
        """The same bits as another type."""
        return array.view(dtype)

    def run(self, kernel: Callable[..., None], *arguments: object) -> None:
        kernel(*arguments)

    def deliver(self, result: Array) -> Array:
        if self.device is None:
            return result
        tensor = sys.modules["torch"].from_numpy(np.asarray(result))
        if self.device.type == "mps" and result.dtype == np.float64:
            tensor = tensor.float()  # Apple's GPUs have no float64
        return tensor.to(self.device)


class Gpu:
    """Computes on a CUDA device, on torch's current stream and in memory that torch owns."""

    def __init__(self, device: Any, progress: Progress | None) -> None:
        self.device = device
        self._torch = torch = sys.modules["torch"]

        # Not a method: the back end would hold `self` in a cycle that the collector cannot see.
        def allocate(size: int) -> tuple[Array, int]:
            scratch = torch.empty(size, dtype=torch.uint8, device=device)
            return scratch, address(scratch)

        stream = torch.cuda.current_stream(device).cuda_stream
        self.backend = _native.Cuda(device.index or 0, stream, allocate, poll_for(progress))

    def features(self, array: Array) -> Array:
        return readable(array) if is_tensor(array) else self.upload(readable(array))

    def upload(self, array: NDArray[Any]) -> Array:
        return self._torch.from_numpy(array.copy()).to(self.device)

    def empty(self, dtype: str, *shape: int) -> Array:
        return self._torch.empty(shape, dtype=getattr(self._torch, dtype), device=self.device)

    def cast(self, array: Array, dtype: str) -> Array:
        return array.view(getattr(self._torch, dtype))

    def run(self, kernel: Callable[..., None], *arguments: object) -> None:
        # A kernel makes its device current; torch puts the caller's back.
        with self._torch.cuda.device(self.device):
            kernel(*arguments)

    def deliver(self, result: Array) -> Array:
        return result


def place_for(progress: Progress | None = None, **arguments: object) -> Host | Gpu:
    """The place for a call. Its first array decides the kind and device of the results."""
    tensors: dict[str, Any] = {name: value for name, value in arguments.items() if is_tensor(value)}
    first = next(iter(arguments))
    device = tensors[first].device if first in tensors else None
    for name, tensor in tensors.items():
        if tensor.ndim > 0 and str(tensor.device) != str(device or "cpu"):
            raise ValueError(f"{name} is on {tensor.device}, but {first} is on {device or 'cpu'}")
    if device is None or device.type == "cpu":
        return Host(device, progress)
    cause = obstacle(device)
    if not cause:
        return Gpu(device, progress)
    if cause not in _warned:
        _warned.add(cause)
        warnings.warn(f"anne_core is computing on the CPU: {cause}.", RuntimeWarning, stacklevel=3)
    return Host(device, progress)


@functools.cache
def obstacle(device: Any) -> str:
    """Why the kernels cannot run on a torch device, and what to do about it. Empty if they can."""
    torch = sys.modules["torch"]
    if device.type != "cuda" or torch.version.hip:
        return f"its GPU kernels need an NVIDIA GPU, which {device} is not"
    if not _native.cuda_targets:
        return "it was built without CUDA. Reinstall anne-learn with nvcc 12 or later on PATH"
    with torch.cuda.device(device):
        return _native.cuda_obstacle(device.index or 0)

"""NumPy arrays and torch tensors as the native code sees them. torch is never imported here."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""

# In the order of the C++ DType.
_NATIVE_TYPES = ("float16", "bfloat16", "float32", "float64")


def is_tensor(value: object) -> bool:
    # Whoever holds a tensor has imported torch already.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def type_name(array: Array) -> str:
    return str(array.dtype).removeprefix("torch.")


def address(array: Array) -> int:
    return int(array.data_ptr() if is_tensor(array) else array.ctypes.data)


def readable(array: Array) -> Array:
    """The array itself where the native code can read it, else a copy that it can."""
    if is_tensor(array):
        array = array.detach().resolve_neg()
        return array if type_name(array) in _NATIVE_TYPES else array.double()
    if type_name(array) not in _NATIVE_TYPES:
        return array.astype(np.float64)
    if array.flags.aligned and not any(step % array.itemsize for step in array.strides):
        return array
    return array.copy()


def layout(matrix: Array) -> tuple[int, int, int, int, int, int]:
    """Describes a `readable` matrix, which must outlive the description."""
    rows, columns = matrix.shape
    if is_tensor(matrix):
        row_stride, column_stride = matrix.stride()
    else:
        row_stride, column_stride = (step // matrix.itemsize for step in matrix.strides)
    dtype = _NATIVE_TYPES.index(type_name(matrix))
    return address(matrix), dtype, rows, columns, row_stride, column_stride


def to_numpy(array: Array) -> NDArray[Any]:
    if not is_tensor(array):
        return np.asarray(array)
    array = array.detach().cpu()
    return np.asarray((array.double() if array.is_floating_point() else array).numpy(force=True))

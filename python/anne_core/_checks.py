"""Checks of arguments. Each error names the argument at fault."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anne_core import _native
from anne_core._arrays import Array, is_tensor, to_numpy, type_name

# More than any number of rows, and still an int32.
UNLIMITED = 2**31 - 1


def array(name: str, value: object, dimensions: int) -> Array:
    """A dense array of real numbers, within the limits of size."""
    checked: Array = value
    if is_tensor(value):
        if str(checked.layout) != "torch.strided" or checked.is_nested or checked.is_meta:
            raise ValueError(f"{name} must be a dense tensor that holds data")
        real = not checked.is_complex() and not checked.is_quantized
    elif isinstance(value, np.ndarray):
        if np.ma.is_masked(value):
            raise ValueError(f"{name} has masked entries; fill or remove them")
        checked = np.asarray(value)
        real = checked.dtype.kind in "biuf" or type_name(checked) == "bfloat16"
    else:
        kind = type(value).__name__
        raise TypeError(f"{name} must be a NumPy array or a torch tensor, not {kind}")
    if not real:
        raise ValueError(f"{name} must hold real numbers, not {type_name(checked)}")
    if checked.ndim != dimensions:
        raise ValueError(f"{name} must be {dimensions}-D, but has shape {tuple(checked.shape)}")
    if len(checked) > _native.max_rows:
        raise ValueError(f"{name} has {len(checked):,} rows; the limit is {_native.max_rows:,}")
    return checked


def matrix(name: str, value: object, like: tuple[str, Array] | None = None) -> Array:
    """A matrix of features, as wide as the named one in `like`."""
    checked = array(name, value, 2)
    columns = checked.shape[1]
    if not 1 <= columns <= _native.max_columns:
        raise ValueError(f"{name} must have 1 to {_native.max_columns:,} columns, not {columns:,}")
    if like is not None and columns != like[1].shape[1]:
        raise ValueError(f"{name} has {columns} columns, but {like[0]} has {like[1].shape[1]}")
    return checked


def count(name: str, value: object) -> int:
    """A whole number from 1, capped at UNLIMITED."""
    number: Any = value
    if (is_tensor(value) or isinstance(value, np.ndarray)) and number.ndim == 0:
        number = number.item()
    if isinstance(number, bool) or not isinstance(number, numbers.Real):
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}")
    whole: Any = number
    if not whole >= 1 or whole == float("inf") or whole != int(whole):
        raise ValueError(f"{name} must be a whole number, at least 1, not {number}")
    return min(int(whole), UNLIMITED)


def integers(name: str, value: object, length: tuple[int, str] | None = None) -> NDArray[Any]:
    """A vector of whole numbers, on the host. `length` is how many, and what there is one per."""
    values = to_numpy(array(name, value, 1))
    if length is not None and len(values) != length[0]:
        raise ValueError(
            f"{name} has {len(values)} entries, but needs {length[0]}: one per {length[1]}"
        )
    if values.dtype.kind not in "biu":
        values = values.astype(np.float64)
        whole = (values == np.rint(values)) & (np.abs(values) < 2.0**63)
        _require(name, "hold whole numbers", values, whole)
    unsigned = values.dtype.kind == "u" and values.itemsize == 8
    return values.astype(np.uint64 if unsigned else np.int64, copy=False)


def row_numbers(value: object, total: int) -> NDArray[np.int32]:
    if value is None:
        return np.arange(total, dtype=np.int32)
    value = _from_sequence("rows", value)
    if type_name(array("rows", value, 1)) == "bool":
        raise ValueError("rows must hold indices, not a mask; pass its nonzero positions")
    rows = integers("rows", value)
    _require("rows", f"lie between 0 and {total - 1}", rows, (rows >= 0) & (rows < total))
    return rows.astype(np.int32)


def kmin_per_row(value: object, judged: int) -> NDArray[np.int32]:
    value = _from_sequence("kmin", value)
    if getattr(value, "ndim", 0) == 0:
        return np.full(judged, count("kmin", value), np.int32)
    kmin = integers("kmin", value, (judged, "judged row"))
    _require("kmin", "be at least 1", kmin, kmin >= 1)
    return np.asarray(np.minimum(kmin, UNLIMITED), np.int32)


def _from_sequence(name: str, value: object) -> object:
    if not isinstance(value, list | tuple | range):
        return value
    try:
        return np.array(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a flat sequence of whole numbers") from error


def _require(name: str, rule: str, values: NDArray[Any], obeys: NDArray[np.bool_]) -> None:
    if not obeys.all():
        row = int(obeys.argmin())
        raise ValueError(f"{name} must {rule}, but row {row} is {values[row]}")

"""Floats and vectors of them: their types, and the checks on those that users give."""

import sys
from typing import Any, TypeAlias

import numpy as np

from .._plain.numbers import as_count as as_count
from .._plain.numbers import as_number as as_number

Array: TypeAlias = np.ndarray[Any, Any]  # of real numbers, in the type and layout that the user gave
Floats: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.float64]]
Mask: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.bool_]]
Indices: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.integer[Any]]]

EPSILON = sys.float_info.epsilon
FLOAT64, INT32 = np.dtype(np.float64), np.dtype(np.int32)


def packed(values: Array, dtype: Any = FLOAT64) -> Array:
    """The values, contiguous and aligned, as kernels need their vectors. It copies only if it must."""
    plain = values.dtype == dtype and values.dtype.byteorder == "="  # and not "<", as some file readers mark theirs
    return values if plain and values.flags.c_contiguous and values.flags.aligned else values.astype(dtype, "C")


def require_finite(values: Array, name: str) -> None:
    if not (finite := np.isfinite(values)).all():
        index = int(finite.argmin())
        raise ValueError(f"{name} must be finite, but entry {index} is {values[index]}")

"""Floats and vectors of them: their types, and the checks on those that users give."""

import math
import sys
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from .._plain.spelling import option

Array: TypeAlias = np.ndarray[Any, Any]  # of real numbers, in the type and layout that the user gave
Floats: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.float64]]
Mask: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.bool_]]
Indices: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.integer[Any]]]

EPSILON = sys.float_info.epsilon
FLOAT64, INT32 = np.dtype(np.float64), np.dtype(np.int32)


def _spelt(name: str) -> str:
    """The subject of a message: an option as the user would type it, or a phrase as it is."""
    return option(name) if name.isidentifier() else name


def as_number(value: Any, name: str, *, least: float = -math.inf, positive: bool = False) -> float:
    if type(value) is not float:
        if isinstance(value, np.ndarray) and value.size == 1:
            value = value.item()
        if not isinstance(value, (float, int, Real)):
            raise ValueError(f"{_spelt(name)} must be a number, not {value!r:.60}")
        value = value if isinstance(value, int) else float(value)
    if not abs(value) <= sys.float_info.max or value < least or (positive and value <= 0):
        wanted = "positive" if positive else "finite" if least == -math.inf else f"{least:g} or more, and finite"
        raise ValueError(f"{_spelt(name)} must be {wanted}, not {value!r:.60}")
    return float(value)


def as_count(value: Any, name: str, most: int) -> int:
    whole = isinstance(value, int | Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or not 0 <= value <= most:
        raise ValueError(f"{_spelt(name)} must be a whole number from 0 to {most:,}, not {value!r:.60}")
    return int(value)


def packed(values: Array, dtype: Any = FLOAT64) -> Array:
    """The values, contiguous and aligned, as kernels need their vectors. It copies only if it must."""
    plain = values.dtype == dtype and values.dtype.byteorder == "="  # and not "<", as some file readers mark theirs
    return values if plain and values.flags.c_contiguous and values.flags.aligned else values.astype(dtype, "C")


def require_finite(values: Array, name: str) -> None:
    if not (finite := np.isfinite(values)).all():
        index = int(finite.argmin())
        raise ValueError(f"{name} must be finite, but entry {index} is {values[index]}")

"""The checks on single numbers that users give."""

import math
import sys
from numbers import Integral, Real
from typing import Any

from .spelling import option


def as_number(value: Any, name: str, *, least: float = -math.inf, positive: bool = False) -> float:
    """The value as a finite float. `name` is an option, or a phrase that says what the value is."""
    if type(value) is not float:
        if hasattr(value, "flat") and value.size == 1:  # NumPy's
            value = value.item()
        if not isinstance(value, (float, int, Real)):
            raise ValueError(f"{_spelt(name)} must be a number, not {value!r:.60}")
        value = value if isinstance(value, int) else float(value)
    if not abs(value) <= sys.float_info.max or value < least or (positive and value <= 0):
        wanted = "positive" if positive else "finite" if least == -math.inf else f"{least:g} or more, and finite"
        raise ValueError(f"{_spelt(name)} must be {wanted}, not {value!r:.60}")
    return float(value)


def as_count(value: Any, name: str, most: int) -> int:
    """The value as a whole number from zero up."""
    whole = isinstance(value, int | Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or not 0 <= value <= most:
        raise ValueError(f"{_spelt(name)} must be a whole number from 0 to {most:,}, not {value!r:.60}")
    return int(value)


def _spelt(name: str) -> str:
    """The subject of a message: an option as the user would type it, or a phrase as it is."""
    return option(name) if name.isidentifier() else name

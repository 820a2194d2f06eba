"""Values out of a model file's JSON, each checked as it is taken. A ValueError names the key that is wrong."""

import math
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from .._runtime.numbers import Floats

Saved: TypeAlias = dict[str, Any]
Kind = TypeVar("Kind")


class Shape(NamedTuple):
    """Of the model's line, with which each part must agree."""

    features: int
    fit_bias: bool


def value(saved: Saved, key: str, kind: type[Kind]) -> Kind:
    """A float must be finite, and an int is a count."""
    found: Any = saved.get(key)
    if kind is float and type(found) is int:
        found = float(found)
    if type(found) is not kind or not _is_in_range(found):
        raise ValueError(f"{key!r:.60} is missing, or is not a valid {kind.__name__}")
    return found


def _is_in_range(found: object) -> bool:
    if type(found) is float:
        return math.isfinite(found)
    return type(found) is not int or 0 <= found < 1 << 63


def optional(saved: Saved, key: str, kind: type[Kind]) -> Kind | None:
    """The same, or None where the key is null or absent."""
    return None if saved.get(key) is None else value(saved, key, kind)


def vector(saved: Saved, key: str, length: int) -> Floats:
    return _finite(value(saved, key, list), key, length)


def matrix(saved: Saved, key: str, height: int, width: int | None = None) -> Floats:
    """A list of rows. With no `width` given, the first row sets it."""
    rows = value(saved, key, list)
    if len(rows) != height or not all(type(row) is list for row in rows):
        raise ValueError(f"{key!r} must have {height} row(s)")
    if width is None:
        width = len(rows[0]) if rows else 0
    if any(len(row) != width for row in rows):
        raise ValueError(f"each row of {key!r} must hold {width} number(s)")
    return _finite(list(chain.from_iterable(rows)), key, height * width).reshape(height, width)


def positions(saved: Saved, key: str, features: int) -> tuple[int, ...]:
    found = tuple(value(saved, key, list))
    if not all(type(j) is int and 0 <= j < features for j in found):
        raise ValueError(f"{key!r} must list positions of features")
    return found


def ranges(saved: Saved, key: str, features: int) -> tuple[range, ...]:
    """Runs of features that do not overlap, each written as [first, one past the last]."""
    pairs = value(saved, key, list)
    if all(type(pair) is list and list(map(type, pair)) == [int, int] and pair[0] < pair[1] for pair in pairs):
        edges = [0, *chain.from_iterable(sorted(pairs)), features]
        if edges == sorted(edges):
            return tuple(range(*pair) for pair in pairs)
    raise ValueError(f"{key!r} must list runs of features")


def _finite(values: list[Any], key: str, count: int) -> Floats:
    if len(values) == count and set(map(type, values)) <= {int, float}:
        array = np.array(values, np.float64)
        if np.isfinite(array).all():
            return array
    raise ValueError(f"{key!r} must hold {count} finite number(s)")

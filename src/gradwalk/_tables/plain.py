"""A frame of nothing but numbers, with no gaps, is already a matrix: it needs no survey, column by column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels import native
from .._objective.losses import SQUARED
from .._rows.arrays import frame_numbers
from .._runtime.threads import thread_count
from .blocks import TARGET, WEIGHT
from .frames import HEADLESS
from .matrix import PART_CELLS
from .recipe import Recipe
from .surveys import Choice


def plain_rows(frame: Any, choice: Choice, y: Any, sample_weight: Any) -> tuple[Any, Any, Any] | None:
    """X, y and the sample weights, or None if anything in them needs a closer look."""
    if choice.categorical or choice.missing or (values := frame_numbers(frame, PART_CELLS)) is None:
        return None
    positions = dict(choice.roles)
    y, s = (
        values[:, positions.pop(role)] if role in positions else _array(given)
        for role, given in ((TARGET, y), (WEIGHT, sample_weight))
    )
    X = _columns(values, [*positions.values()])
    if X is None or y is None or (s is None) != (sample_weight is None):
        return None
    X, y, s = _as_floats(X), _as_floats(y), None if s is None else _as_floats(s)
    zeros = np.zeros(X.shape[1])  # a NaN shows in the loss of any line
    return (X, y, s) if native.quick_loss(X, y, s, zeros, 0, SQUARED.kernel, False, thread_count, zeros) else None


def plain_features(frame: Any, recipe: Recipe) -> NDArray[Any] | None:
    """The model's features, if each is a column of exactly that name. They may still hold NaN."""
    if not recipe.is_plain or (values := frame_numbers(frame, PART_CELLS)) is None:
        return None
    names = tuple(frame.columns.tolist())
    if frame.attrs.get(HEADLESS) or set(map(type, names)) != {str}:  # such columns may go by position
        return None
    if names == recipe.features:
        return values
    places = {name: position for position, name in enumerate(names)}
    if len(places) < len(names) or not places.keys() >= set(recipe.features):
        return None
    return _columns(values, [places[name] for name in recipe.features])


def _columns(values: NDArray[Any], positions: Sequence[int]) -> NDArray[Any] | None:
    if not positions:
        return None
    if positions == [*range(positions[0], positions[-1] + 1)]:
        return values[:, positions[0] : positions[-1] + 1]
    return values[:, positions] if values.size <= PART_CELLS else None


def _array(given: Any) -> NDArray[Any] | None:
    values = given if isinstance(given, np.ndarray) else getattr(given, "values", None)
    return values if type(values) is np.ndarray and values.dtype.kind in "fiub" else None


def _as_floats(values: NDArray[Any]) -> NDArray[Any]:
    """A large matrix of integers is left as it is, which no kernel reads, and so goes the long way, in parts."""
    small = values.ndim == 1 or values.size <= PART_CELLS
    return values.astype(np.float64) if small and values.dtype.kind != "f" else values

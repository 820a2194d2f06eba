"""Where a trainer starts."""

from typing import Any, TypeAlias

from .._plain.numbers import as_number
from .._plain.spelling import option
from .._rows.arrays import as_weights
from .._rows.line import Line
from .._runtime.numbers import require_finite

Start: TypeAlias = tuple[Any, float]  # the weights and the bias


def as_start(start: Start | None, features: int, fit_bias: bool) -> Line | None:
    """The starting line, checked against the data; None if there is none."""
    if start is None:
        return None
    if not isinstance(start, tuple | list) or len(start) != 2:
        raise ValueError("start must be the pair (weights, bias)")
    weights = as_weights(start[0], features, "starting weight(s)")
    require_finite(weights, "the starting weights")
    if (bias := as_number(start[1], "the starting bias")) and not fit_bias:
        raise ValueError(f"{option('fit_bias', False)} holds the bias at zero, so it cannot start at {bias:g}")
    return Line.of(weights, bias)

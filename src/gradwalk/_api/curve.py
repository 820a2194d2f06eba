"""`loss_curve`: the objective along one weight."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from .._kernels import native
from .._objective.losses import RowLoss
from .._plain.numbers import as_number
from .._rows.arrays import as_weights
from .._rows.line import Line
from .._rows.questions import TOO_LARGE, LossAt
from .._rows.source import Source
from .._runtime.numbers import Floats, require_finite
from .._sources.data import open_data
from ..reference import ObjectiveOptions
from .functions import means, measure, objective_of

CANCELLING = 0.99  # the share of the loss at zero which, if the best weight removes it, costs the rest two digits
ZERO = np.zeros(1)


def loss_curve(X: Any, y: Any, candidates: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]) -> Floats:
    """The `loss` at each candidate weight, for data with one feature."""
    objective, b = objective_of(options), as_number(bias, "bias")
    loss, weights = objective.row_loss, as_weights(candidates, None, "candidates")
    if not native.is_finite(weights):
        require_finite(weights, "candidates")
    with np.errstate(over="ignore", invalid="ignore"):
        if loss.quadratic and type(X) is np.ndarray and X.ndim == 1:  # a source would triple a small call's time
            s = options.get("sample_weight")
            square, _, _ = measure(X, X, s, ZERO, 0.0, loss, False)
            curve = _parabola(square, lambda w: measure(X, y, s, w, b, loss, True), weights)
        else:
            with open_data(X, y, options, complete=True) as data:
                curve = _of_source(data.source, loss, b, weights)
        if objective.penalty:
            curve += (objective.l1 + objective.l2 * abs(weights)) * abs(weights)
    if not native.is_finite(curve):
        raise ValueError(TOO_LARGE)
    return curve


def _of_source(source: Source, loss: RowLoss, bias: float, weights: Floats) -> Floats:
    """The mean loss at each weight: from a pass for each, or from two or three in all if the loss is squared."""
    if source.columns != 1:
        raise ValueError(f"a loss curve needs exactly one feature, and X has {source.columns}")
    if not loss.quadratic:
        return np.array([means(source, LossAt(loss, Line.of(w, bias), gradient=False))[0] for w in weights[:, None]])
    square, _, _ = means(source, LossAt(loss, Line.of(ZERO + 1, 0), targets=False, gradient=False))
    return _parabola(square, lambda w: means(source, LossAt(loss, Line.of(w, bias))), weights)


def _parabola(square: float, at: Callable[[Floats], tuple[float, Floats, float]], weights: Floats) -> Floats:
    """A squared loss at each weight, from its term in w² and its value and gradient `at` one weight.

    It is expanded about zero, or about its lowest point if terms would cancel.
    """
    value, slope, _ = at(ZERO)
    lowest = -slope.item() / (2 * square) if square else 0
    if square * lowest * lowest > CANCELLING * value:
        value, slope, _ = at(ZERO + lowest)
        weights = weights - lowest
    return np.asarray(np.maximum(value + weights * (slope.item() + square * weights), 0.0))

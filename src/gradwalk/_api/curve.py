"""`loss_curve`: the objective along one weight."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from .._kernels import native
from .._objective.objective import Objective
from .._plain.numbers import as_number
from .._rows.arrays import as_weights
from .._rows.line import Line
from .._rows.questions import TOO_LARGE, LossAt
from .._runtime.numbers import Floats, require_finite
from .._sources.data import open_data
from ..reference import ObjectiveOptions
from .functions import means, measure, objective_of

CANCELLING = 0.99  # the share of the loss at zero which, if the best weight removes it, costs the rest two digits
ZERO, ONE = np.zeros(1), np.ones(1)


def loss_curve(X: Any, y: Any, candidates: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]) -> Floats:
    """The `loss` at each candidate weight, for data with one feature."""
    objective, b = objective_of(options), as_number(bias, "bias")
    loss, weights = objective.row_loss, as_weights(candidates, None, "candidates")
    if not native.is_finite(weights):
        require_finite(weights, "candidates")
    if loss.quadratic and type(X) is np.ndarray and X.ndim == 1:  # a source would double a small call's time
        s = options.get("sample_weight")
        square, _, _ = measure(X, X, s, ZERO, 0.0, loss, False)
        return _parabola(lambda w: measure(X, y, s, w, b, loss, True), square, objective, weights)
    with open_data(X, y, options, complete=True) as data:
        source = data.source
        if source.columns != 1:
            raise ValueError(f"a loss curve needs exactly one feature, and X has {source.columns}")
        if loss.quadratic:
            square, _, _ = means(source, LossAt(loss, Line.of(ONE, 0), targets=False, gradient=False))
            return _parabola(lambda w: means(source, LossAt(loss, Line.of(w, b))), square, objective, weights)
        curve = np.empty(len(weights))
        with np.errstate(over="ignore"):
            for k, w in enumerate(weights[:, None]):
                mean_loss, _, _ = means(source, LossAt(loss, Line.of(w, b), gradient=False))
                curve[k] = mean_loss + objective.penalty.value(w)
    if not native.is_finite(curve):
        raise ValueError(TOO_LARGE)
    return curve


def _parabola(
    at: Callable[[Floats], tuple[float, Floats, float]], square: float, objective: Objective, weights: Floats
) -> Floats:
    """A squared loss at each weight, given its term in w². It is expanded about its lowest point if terms cancel."""
    centre = ZERO
    value, derivative, _ = at(centre)
    lowest = -derivative.item() / (2 * square) if square else 0
    if square * lowest * lowest > CANCELLING * value:
        centre = np.array([lowest], np.float64)
        value, derivative, _ = at(centre)
    curve = np.empty(len(weights))
    if not native.parabola(weights, centre.item(), value, derivative.item(), square, objective.l1, objective.l2, curve):
        raise ValueError(TOO_LARGE)
    return curve

"""`loss_curve`: the objective along one weight."""

from typing import Any, Unpack

import numpy as np

from .._objective.losses import RowLoss
from .._plain.numbers import as_number
from .._rows.arrays import as_weights
from .._rows.line import Line
from .._rows.questions import TOO_LARGE, LossAt
from .._rows.source import Source
from .._runtime.numbers import Floats, require_finite
from .._sources.data import open_data
from ..reference import ObjectiveOptions
from .functions import means, objective_of

CANCELLING = 0.99  # the share of the loss at zero which, if the best weight removes it, costs the rest two digits


def loss_curve(X: Any, y: Any, candidates: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]) -> Floats:
    """The `loss` at each candidate weight, for data with one feature."""
    objective, b = objective_of(options), as_number(bias, "bias")
    loss, weights = objective.row_loss, as_weights(candidates, None, "candidates")
    require_finite(weights, "candidates")
    with open_data(X, y, options, complete=True) as data, np.errstate(over="ignore", invalid="ignore"):
        if data.source.columns != 1:
            raise ValueError(f"a loss curve needs exactly one feature, and X has {data.source.columns}")
        if loss.quadratic:
            curve = _parabola(data.source, loss, b, weights)
        else:
            questions = (LossAt(loss, Line(np.array([w, b])), gradient=False) for w in weights)
            curve = np.array([means(data.source, question)[0] for question in questions])
        if objective.penalty:
            curve += (objective.l1 + objective.l2 * abs(weights)) * abs(weights)
    if not np.isfinite(curve).all():
        raise ValueError(TOO_LARGE)
    return curve


def _parabola(source: Source, loss: RowLoss, bias: float, weights: Floats) -> Floats:
    """A squared loss at each weight, from two passes. It is expanded about its lowest point if terms cancel."""
    square, _, _ = means(source, LossAt(loss, Line(np.array([1.0, 0])), targets=False, gradient=False))
    value, slope, _ = means(source, LossAt(loss, Line(np.array([0, bias]))))
    lowest = -slope.item() / (2 * square) if square else 0
    if square * lowest * lowest > CANCELLING * value:
        value, slope, _ = means(source, LossAt(loss, Line(np.array([lowest, bias]))))
        weights = weights - lowest
    return np.asarray(np.maximum(value + weights * (slope + square * weights), 0))

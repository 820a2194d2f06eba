"""The plain functions: the loss and its gradient for given weights."""

from typing import Any, Unpack

import numpy as np

from .._kernels import native
from .._objective.losses import SQUARED, RowLoss
from .._objective.objective import LEAST_SQUARES, Objective
from .._rows.arrays import as_weights, frame_numbers, is_csr
from .._rows.line import Line
from .._rows.questions import NO_WEIGHT, TOO_LARGE, LossAt
from .._rows.source import Source
from .._runtime.numbers import Floats, packed, require_finite
from .._runtime.options import check_names, is_label
from .._runtime.pairing import check_row_order
from .._runtime.threads import thread_count
from .._sources.data import array_source, is_dask, is_table, open_data
from .._sources.prediction import as_line, require_width
from ..reference import ObjectiveOptions


def loss(X: Any, y: Any, weights: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]) -> float:
    """The objective Σ s·ℓ(x·w + b − y) / Σ s + l1·‖w‖₁ + l2·‖w‖²; by default, the mean squared error.

    Options: `loss` (ℓ), `sample_weight` (s), `l1` and `l2`.
    """
    value, _, _ = _evaluate(X, y, weights, bias, options, False)
    return value


def gradient(
    X: Any, y: Any, weights: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]
) -> tuple[Floats, float]:
    """The gradient of `loss`, for the weights and for the bias. At a corner, it is taken as zero."""
    _, dw, db = _evaluate(X, y, weights, bias, options, True)
    return dw, db


def loss_and_gradient(
    X: Any, y: Any, weights: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]
) -> tuple[float, Floats, float]:
    """`loss` and `gradient`, from one pass over the rows."""
    return _evaluate(X, y, weights, bias, options, True)


def objective_of(options: ObjectiveOptions) -> Objective:
    """The objective that these options ask for, checked."""
    if options.keys() <= {"sample_weight"}:
        return LEAST_SQUARES
    check_names(options, ObjectiveOptions)
    return Objective.checked(**options)


def _evaluate(
    X: Any, y: Any, weights: Any, bias: float, options: ObjectiveOptions, gradient: bool
) -> tuple[float, Floats, float]:
    w, b = as_line(weights, bias)
    if not options:
        return measure(X, y, None, w, b, SQUARED, gradient)
    objective = objective_of(options)
    value, dw, db = measure(X, y, options.get("sample_weight"), w, b, objective.row_loss, gradient)
    if not objective.penalty:
        return value, dw, db
    w = as_weights(w, None)
    return value + objective.penalty.value(w), dw + objective.penalty.gradient(w), db


def measure(X: Any, y: Any, s: Any, w: Floats, b: float, loss: RowLoss, gradient: bool) -> tuple[float, Floats, float]:
    """The mean loss, and its gradient for w and for b. Clean arrays go straight to the kernels."""
    numbers = None if type(X) is np.ndarray or y is None or is_label(y) or is_label(s) else frame_numbers(X)
    if numbers is not None and numbers.shape[1] == w.size:
        check_row_order(X, y=y, sample_weight=s)
        try:
            return measure(numbers, y, s, w, b, loss, gradient)
        except ValueError:
            if np.isfinite(numbers).all():  # else read it as a table, which names the column with the missing value
                raise
    if type(y) is np.ndarray and (type(X) is np.ndarray or is_csr(X)) and (s is None or type(s) is np.ndarray):
        dw = np.empty(w.size)
        if found := native.quick_loss(X, y, s, w, b, loss.kernel, gradient, thread_count, dw):
            value, db = found
            return value, dw, db
    w = as_weights(w, None)
    require_finite(w, "weights")
    question = LossAt(loss, Line.of(w, b), gradient=gradient)
    if not (is_table(X) or is_dask(X)):
        return means(array_source(X, y, s), question)
    with open_data(X, y, {"sample_weight": s}, complete=True, features=len(w)) as data:
        return means(data.source, question)


def means(source: Source, question: LossAt) -> tuple[float, Floats, float]:
    """The mean loss on a source, and its gradient for w and for b."""
    require_width(source.columns, len(question.point.weights))
    sums = source.reduce(question)
    if not native.is_finite(packed(sums.vector)):
        raise ValueError(TOO_LARGE)
    if not sums.weight:
        raise ValueError(NO_WEIGHT)
    value, gradient = sums.mean()
    return value, gradient.weights, gradient.bias

"""The plain functions: predictions, loss and gradient for given weights."""

import math
from typing import Any, Unpack

import numpy as np

from ._arrays import (
    FLOAT64,
    Floats,
    Matrix,
    as_array,
    as_matrix,
    as_number,
    as_weights,
    frame_numbers,
    is_csr,
    is_sparse,
    packed,
    require_finite,
)
from ._data import array_source, is_dask, is_table, open_data
from ._kernels import native
from ._objective import SQUARED, Clip, Objective
from ._options import check_names, is_label
from ._rows.blocks import Block
from ._rows.questions import NO_WEIGHT, TOO_LARGE, Predictions, Slope
from ._rows.sources import InMemory, Source
from ._threads import thread_count
from .reference import ObjectiveOptions

PLAIN = Objective()


def predict(X: Any, weights: Any, bias: float = 0.0) -> Any:
    """x·w + b: an array with one prediction a row of X, or a float for one example.

    A 1-D X is n examples if there is one weight, and one example if there are several.
    """
    w, b = _line(weights, bias)
    if type(X) is not np.ndarray and (numbers := frame_numbers(X)) is not None:
        X = numbers
    if (type(X) is np.ndarray and X.ndim) or is_csr(X):
        out = np.empty(X.shape[0])
        if native.quick_predict(X, w, b, thread_count, out):
            return out
    w = as_weights(w, None)
    require_finite(w, "weights")
    if is_dask(X):
        from ._cluster import lazily

        return lazily(X, lambda rows: predict(rows, w, b), len(w))
    rows, single = as_examples(X, len(w))
    out = np.empty(rows.shape[0])
    if not InMemory(Block.of(rows)).reduce(Predictions(w, b, out)):
        raise ValueError(TOO_LARGE)
    return float(out[0]) if single else out


def as_examples(X: Any, features: int) -> tuple[Matrix, bool]:
    """Rows to predict, and whether the user gave a single example."""
    X = X if is_sparse(X) else as_array(X, "X")
    single = X.ndim == 0 or (X.ndim == 1 and features > 1)
    rows = as_matrix(X.reshape(1, -1) if single else X)
    _require_width(rows.shape[1], features)
    return rows, single


def loss(X: Any, y: Any, weights: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]) -> float:
    """The objective Σ s·ℓ(x·w + b − y) / Σ s + l1·‖w‖₁ + l2·‖w‖²; by default, the mean squared error.

    Options: `loss` (ℓ), `sample_weight` (s), `l1` and `l2`.
    """
    return _objective_and_slope(X, y, weights, bias, options, False)[0]


def gradient(
    X: Any, y: Any, weights: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]
) -> tuple[Floats, float]:
    """The gradient of `loss`, for the weights and for the bias. At a corner, the slope is taken as zero."""
    return _objective_and_slope(X, y, weights, bias, options, True)[1:]


def loss_and_gradient(
    X: Any, y: Any, weights: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]
) -> tuple[float, Floats, float]:
    """`loss` and `gradient`, from one pass over the rows."""
    return _objective_and_slope(X, y, weights, bias, options, True)


def _line(weights: Any, bias: Any) -> tuple[Floats, float]:
    """Passes what needs no converting straight through: a small call has only microseconds to spare."""
    w = weights if type(weights) is np.ndarray and weights.dtype is FLOAT64 else as_weights(weights, None)
    return w, bias if type(bias) is float and math.isfinite(bias) else as_number(bias, "bias")


def objective_of(options: ObjectiveOptions) -> Objective:
    if options.keys() <= {"sample_weight"}:
        return PLAIN
    check_names(options, ObjectiveOptions)
    return Objective.checked(**options)


def _require_width(columns: int, weights: int) -> None:
    if columns != weights:
        raise ValueError(f"X has {columns} feature(s), but there are {weights} weight(s)")


def _objective_and_slope(
    X: Any, y: Any, weights: Any, bias: float, options: ObjectiveOptions, gradient: bool
) -> tuple[float, Floats, float]:
    w, b = _line(weights, bias)
    if not options:
        return measure(X, y, None, w, b, SQUARED, gradient)
    objective = objective_of(options)
    value, dw, db = measure(X, y, options.get("sample_weight"), w, b, Clip.of(objective.loss), gradient)
    if not objective.penalised:
        return value, dw, db
    w = as_weights(w, None)
    return value + objective.penalty(w), dw + objective.l1 * np.sign(w) + 2 * objective.l2 * w, db


def measure(X: Any, y: Any, s: Any, w: Floats, b: float, loss: Clip, gradient: bool) -> tuple[float, Floats, float]:
    """The mean loss, and its gradient for w and for b. Clean arrays go straight to the kernels."""
    numbers = None if type(X) is np.ndarray or y is None or is_label(y) or is_label(s) else frame_numbers(X)
    if numbers is not None and numbers.shape[1] == w.size:
        try:
            return measure(numbers, y, s, w, b, loss, gradient)
        except ValueError:
            if np.isfinite(numbers).all():  # else read it as a table, which names the column with the gap
                raise
    if type(y) is np.ndarray and (type(X) is np.ndarray or is_csr(X)) and (s is None or type(s) is np.ndarray):
        dw = np.empty(w.size)
        if found := native.quick_slope(X, y, s, w, b, loss, gradient, thread_count, dw):
            return found[0], dw, found[1]
    w = as_weights(w, None)
    require_finite(w, "weights")
    question = Slope(loss, w, b, gradient=gradient)
    if not (is_table(X) or is_dask(X)):
        return means(array_source(X, y, s), question)
    with open_data(X, y, {"sample_weight": s}, complete=True) as data:
        return means(data.source, question)


def means(source: Source, question: Slope) -> tuple[float, Floats, float]:
    _require_width(source.columns, len(question.w))
    sums = source.reduce(question)
    db, value, weight = sums[-3:].tolist()
    if not native.is_finite(packed(sums)):
        raise ValueError(TOO_LARGE)
    if not weight:
        raise ValueError(NO_WEIGHT)
    return value / weight, sums[:-3] / weight, db / weight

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
    is_sparse,
    require_finite,
)
from ._data import array_source, is_dask, is_table, open_data
from ._kernels import native
from ._objective import SQUARED, Clip, Objective
from ._options import check_names
from ._rows.blocks import ONE_THREAD, Block
from ._rows.questions import NO_WEIGHT, TOO_LARGE, Predictions, Slope
from ._rows.sources import InMemory, Source
from .reference import ObjectiveOptions

PLAIN = Objective()


def predict(X: Any, weights: Any, bias: float = 0.0) -> Any:
    """x·w + b: an array with one prediction a row of X, or a float for one example.

    A 1-D X is n examples if there is one weight, and one example if there are several.
    """
    w, b = _line(weights, bias)
    if type(X) is np.ndarray and X.ndim and X.size <= ONE_THREAD:
        out = np.empty(len(X))
        if native.quick_predict(X, w, b, out):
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
    return _measure(X, y, weights, bias, options, False)[0]


def gradient(
    X: Any, y: Any, weights: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]
) -> tuple[Floats, float]:
    """The gradient of `loss`, for the weights and for the bias. At a corner, the slope is taken as zero."""
    return _measure(X, y, weights, bias, options, True)[1:]


def loss_and_gradient(
    X: Any, y: Any, weights: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]
) -> tuple[float, Floats, float]:
    """`loss` and `gradient`, from one pass over the rows."""
    return _measure(X, y, weights, bias, options, True)


def loss_curve(X: Any, y: Any, candidates: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]) -> Floats:
    """For one feature: the `loss` at each candidate weight."""
    objective, b = _objective(options), as_number(bias, "bias")
    clip, weights = Clip.of(objective.loss), as_weights(candidates, None, "candidates")
    require_finite(weights, "candidates")
    with open_data(X, y, options, complete=True) as data, np.errstate(all="ignore"):
        source = data.source
        if source.columns != 1:
            raise ValueError(f"a loss curve needs exactly one feature, and X has {source.columns}")

        def at(w: float, b: float = b, targets: bool = True) -> list[float]:
            value, dw, _ = _means(source, Slope(clip, np.array([w], FLOAT64), b, targets))
            return [value, dw[0]]

        if objective.squared:  # a parabola, drawn from its lowest point so that nothing cancels
            bend = at(1, 0, targets=False)[1]
            lowest = -at(0)[1] / bend if bend else 0
            value, rise = at(lowest)
            offset = weights - lowest
            curve = np.maximum(value + offset * (rise + bend / 2 * offset), 0)
        else:
            curve = np.array([at(w)[0] for w in weights])
        curve += objective.l1 * np.abs(weights) + objective.l2 * weights * weights
    if not np.isfinite(curve).all():
        raise ValueError(TOO_LARGE)
    return curve


def _line(weights: Any, bias: Any) -> tuple[Floats, float]:
    """Passes what needs no converting straight through: a small call has only microseconds to spare."""
    w = weights if type(weights) is np.ndarray and weights.dtype is FLOAT64 else as_weights(weights, None)
    return w, bias if type(bias) is float and math.isfinite(bias) else as_number(bias, "bias")


def _objective(options: ObjectiveOptions) -> Objective:
    if options.keys() <= {"sample_weight"}:
        return PLAIN
    check_names(options, ObjectiveOptions)
    return Objective.checked(**options)


def _require_width(columns: int, weights: int) -> None:
    if columns != weights:
        raise ValueError(f"X has {columns} feature(s), but there are {weights} weight(s)")


def _measure(
    X: Any, y: Any, weights: Any, bias: float, options: ObjectiveOptions, gradient: bool
) -> tuple[float, Floats, float]:
    objective, clip, s = PLAIN, SQUARED, None
    if options:
        objective, s = _objective(options), options.get("sample_weight")
        clip = Clip.of(objective.loss)
    w, b = _line(weights, bias)
    found = None
    if type(X) is type(y) is np.ndarray and X.size <= ONE_THREAD and (s is None or type(s) is np.ndarray):
        dw = np.empty(w.size + 3)
        found = native.quick_slope(X, y, s, w, b, clip, gradient, dw)
    if found:
        (value, db), dw = found, dw[:-3]
    else:
        w = as_weights(w, None)
        question = Slope(clip, w, b, gradient=gradient)
        if hasattr(type(X), "iat") and not (y is None or isinstance(y, str) or isinstance(s, str)):
            X = numbers if (numbers := np.asarray(X)).dtype.kind in "fiub" else X  # no column needs a recipe
        if is_table(X) or is_dask(X):
            with open_data(X, y, options, complete=True) as data:
                value, dw, db = _means(data.source, question)
        else:
            value, dw, db = _means(array_source(X, y, s), question)
    if objective.l1 or objective.l2:
        return value + objective.penalty(w), dw + objective.l1 * np.sign(w) + 2 * objective.l2 * w, db
    return value, dw, db


def _means(source: Source, question: Slope) -> tuple[float, Floats, float]:
    _require_width(source.columns, len(question.w))
    require_finite(question.w, "weights")
    sums = source.reduce(question)
    db, value, weight = sums[-3:].tolist()
    if not np.isfinite(sums).all():
        raise ValueError(TOO_LARGE)
    if not weight:
        raise ValueError(NO_WEIGHT)
    return value / weight, sums[:-3] / weight, db / weight

"""x·w + b, for rows of numbers."""

import math
from typing import Any

import numpy as np

from .._kernels import native
from .._rows.arrays import Matrix, as_array, as_matrix, as_weights, frame_numbers, is_csr, is_sparse
from .._rows.blocks import Block
from .._rows.questions import TOO_LARGE, Predictions
from .._rows.term_matrix import TermMatrix
from .._runtime.numbers import FLOAT64, Floats, as_number, require_finite
from .._runtime.threads import thread_count
from .data import is_dask
from .memory import InMemory


def predict(X: Any, weights: Any, bias: float = 0.0) -> Any:
    """x·w + b: an array with one prediction a row of X, or a float for one example.

    A 1-D X is n examples if there is one weight, and one example if there are several.
    """
    w, b = as_line(weights, bias)
    if type(X) is not np.ndarray and (numbers := frame_numbers(X)) is not None:
        X = numbers
    if (type(X) is np.ndarray and X.ndim) or is_csr(X):
        out = np.empty(X.shape[0])
        if native.quick_predict(X, w, b, thread_count, out):
            return out
    w = as_weights(w, None)
    require_finite(w, "weights")
    if is_dask(X):
        from .dask import lazily

        return lazily(X, lambda rows: predict(rows, w, b), len(w))
    rows, single = as_examples(X, len(w))
    out = np.empty(rows.shape[0])
    if not InMemory(Block.of(rows)).reduce(Predictions(w, b, out)):
        raise ValueError(TOO_LARGE)
    return float(out[0]) if single else out


def as_examples(X: Any, features: int) -> tuple[Matrix, bool]:
    """Rows to predict, and whether the user gave a single example."""
    X = X if is_sparse(X) or type(X) is TermMatrix else as_array(X, "X")
    single = X.ndim == 0 or (X.ndim == 1 and features > 1)
    rows = as_matrix(X.reshape(1, -1) if single else X)
    require_width(rows.shape[1], features)
    return rows, single


def as_line(weights: Any, bias: Any) -> tuple[Floats, float]:
    """The weights as an array and the bias as a float. Those that are so already cost nothing to check."""
    w = weights if type(weights) is np.ndarray and weights.dtype is FLOAT64 else as_weights(weights, None)
    return w, bias if type(bias) is float and math.isfinite(bias) else as_number(bias, "bias")


def require_width(columns: int, weights: int) -> None:
    if columns != weights:
        raise ValueError(f"X has {columns} feature(s), but there are {weights} weight(s)")

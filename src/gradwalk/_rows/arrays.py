"""Users' numbers and arrays, checked once at the boundary and left in place where kernels can read them.

Large arrays are not searched for NaN here: the first pass over them shows it, at no cost.
"""

import sys
from contextlib import suppress
from numbers import Number
from typing import Any, TypeAlias

import numpy as np

from .._kernels import native
from .._runtime.numbers import FLOAT64, Array, Floats, packed
from .._runtime.threads import thread_count
from .term_matrix import TermMatrix

Matrix: TypeAlias = Any  # a 2-D NumPy array of real numbers, a SciPy CSR matrix or a TermMatrix

FEW_CELLS = 2000  # in a frame: converting no more, even in vain, takes less time than asking for its dtypes


def as_array(values: Any, name: str) -> "np.ndarray[Any, Any]":
    """An array of floats, integers or booleans."""
    if type(values) is np.ndarray:
        array = values
    elif type(values) is list and values and (copied := _from_lists(values)) is not None:
        return copied
    elif (numbers := frame_numbers(values)) is not None:
        return numbers
    elif isinstance(values, np.ndarray) and isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has a masked value at {place(np.argwhere(values.mask)[0])}: fill or drop it")
    else:
        try:
            array = np.asarray(values)
        except ValueError as error:
            raise ValueError(_raggedness(values, name)) from error
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"{name} holds complex numbers; only real ones can be fitted")
    if array.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations: convert them to numbers, such as days")
    for index, cell in np.ndenumerate(np.asarray(values, dtype=object)):
        if isinstance(cell, complex) or not isinstance(cell, Number | np.bool_):
            what = f"the text {cell!r:.60}" if isinstance(cell, str | bytes) else f"{cell!r:.60}"
            where = f" at {place(index)}" if index else ""
            raise ValueError(f"{name} must hold numbers, but has {what}{where}")
    try:
        return array.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds a number too large for floating point") from None


def as_plain_matrix(X: Any) -> Array | None:
    """The numbers of an array, lists or a pandas frame, if they are some rows that need no interpreting."""
    if type(X) is list:
        X = _from_lists(X) if X else None
    elif type(X) is not np.ndarray:
        X = frame_numbers(X)
    return X if X is not None and X.ndim == 2 and X.size and X.dtype.kind in "fiub" else None


def frame_numbers(X: Any) -> Array | None:
    """A pandas frame of NumPy's numbers as one array. It is a view if pandas holds them as one."""
    if "pandas" not in sys.modules or not isinstance(X, sys.modules["pandas"].DataFrame):
        return None
    if X.size <= FEW_CELLS and (values := np.asarray(X.to_numpy())).dtype.kind in "fiub":
        return values
    kinds = set(X.dtypes.tolist())
    if not kinds or not all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in kinds):
        return None
    return np.asarray(X.to_numpy(kinds.pop() if len(kinds) == 1 else FLOAT64))


def _from_lists(values: list[Any]) -> Floats | None:
    nested = type(values[0]) is list
    rows = values if nested else [values]
    array = np.empty((len(rows), len(rows[0])))
    with suppress(OverflowError):
        if native.copy_lists(rows, array):
            return array if nested else array[0]
    return None


def _raggedness(rows: Any, name: str) -> str:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    for index, length in enumerate(lengths):
        if length != lengths[0]:
            return f"{name} is ragged: row {index} has length {length}, but row 0 has length {lengths[0]}"
    return f"{name} is ragged: its rows must all be flat lists of one length"


def place(index: Any) -> str:
    return ", ".join(f"{axis} {at}" for axis, at in zip(("row", "column"), index, strict=False))


def is_sparse(X: object) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def is_csr(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # `issparse` would take as long as a small product
    return bool(sparse and type(X) in (sparse.csr_array, sparse.csr_matrix) and len(X.shape) == 2)


def as_matrix(X: Any) -> Matrix:
    """Rows of features. A 1-D X is one feature."""
    if type(X) is TermMatrix:
        return X
    X = _as_csr(X) if type(X) is not np.ndarray and is_sparse(X) else as_array(X, "X")
    if X.ndim == 1:
        return X[:, None]
    if X.ndim != 2:
        raise ValueError(f"X must be rows of features, with 1 or 2 dimensions; it has {X.ndim}")
    if not X.shape[1]:
        raise ValueError("X has no columns")
    return X


def _as_csr(X: Any) -> Matrix:
    """Sound CSR with no repeated entries. SciPy trusts its indices as much as our kernels do."""
    if X.dtype.kind not in "fiub":
        raise ValueError(f"X must hold real numbers, not {X.dtype}")
    if X.format == "csr" and X.ndim == 2:
        rows = native.SparseRows(X, None, None)
        rows.threads = thread_count()
        if native.is_tidy(rows):
            return X

    from scipy import sparse

    try:  # SciPy checks a matrix that it builds, so build it again from the same arrays
        if X.format == "coo" and X.ndim == 2:
            X = sparse.coo_array((X.data, (X.row, X.col)), shape=X.shape)
        elif hasattr(X, "check_format"):
            X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
            X.check_format(full_check=True)
            if (np.diff(X.indptr) < 0).any():
                raise ValueError("its index pointers decrease")
        X = sparse.csr_array(X.reshape(-1, 1) if X.ndim == 1 else X, dtype=np.float64, copy=X.format == "csr")
        X.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}") from error
    X.sum_duplicates()
    X.indptr = packed(X.indptr, X.indices.dtype)
    return X


def as_column(values: Any, name: str, rows: int) -> Array:
    """An array of one number a row. Shape (n, 1) means (n,)."""
    array = as_array(values, name)
    if array.shape == (rows,):
        return array
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise ValueError(f"{name} must be a single column, one number a row; its shape is {array.shape}")
    if len(array) != rows:
        raise ValueError(f"lengths differ: X has {rows} rows, but {name} has {len(array)}")
    return array[:, 0]


def as_weights(values: Any, features: int | None, name: str = "weights") -> Floats:
    """A contiguous float64 for each feature. A number, a row and a column all serve."""
    array = as_array(values, name)
    if array.ndim != 1:
        if array.size != max(array.shape, default=1):
            raise ValueError(f"{name} must be a flat list; its shape is {array.shape}")
        array = array.reshape(-1)
    if features is not None and len(array) != features:
        raise ValueError(f"X has {features} feature(s), but there are {len(array)} {name}")
    return packed(array)

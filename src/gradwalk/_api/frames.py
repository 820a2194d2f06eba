"""Which of the estimator's inputs are tables, whose columns need the rules of docs/tables.md."""

from typing import Any

import numpy as np

from .._runtime.text import unnamed_features


def has_text(X: Any) -> bool:
    """Whether this is a pandas, Polars or Arrow frame with a column of text, categories or dates."""
    if not hasattr(type(X), "columns"):
        return False
    if hasattr(X, "iloc"):
        kinds = enumerate(X.dtypes.tolist())
        return any(kind.kind not in "fiubc" and not _are_numbers(X.iloc[:, at], kind) for at, kind in kinds)
    if hasattr(X, "dtypes"):
        return not all(kind.is_numeric() or str(kind) == "Boolean" for kind in X.dtypes)
    from .._io.arrow import is_numeric

    return not all(is_numeric(kind) or str(kind) == "bool" for kind in X.schema.types)


def _are_numbers(column: Any, kind: Any) -> bool:
    from pandas.api.types import infer_dtype

    return kind == np.dtype(object) and infer_dtype(column) in ("floating", "integer", "mixed-integer-float", "boolean")


def as_table(X: Any) -> Any:
    """A frame as it is, and an array as the columns x1, x2, …"""
    from sklearn.utils.validation import check_array

    if hasattr(type(X), "columns"):
        return X
    cells = check_array(np.array(X, object) if isinstance(X, list | tuple) else X, dtype=None, ensure_all_finite=False)
    for cell in cells.flat if cells.dtype == object else ():
        if isinstance(cell, dict | list | set | tuple):
            raise TypeError(f"each cell of the X argument must be a string, a number or a date, not {cell!r:.60}")
    return dict(zip(unnamed_features(cells.shape[1]), cells.T, strict=True))

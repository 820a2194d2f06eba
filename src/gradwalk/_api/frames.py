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
    if hasattr(type(X), "columns"):
        return X
    if hasattr(X, "tocsr") or np.ndim(X) != 2:
        raise ValueError("the options for columns need X to be a data frame or a dense 2-D array")
    columns = (X if isinstance(X, np.ndarray) else np.array(X, object)).T
    return dict(zip(unnamed_features(len(columns)), columns, strict=True))

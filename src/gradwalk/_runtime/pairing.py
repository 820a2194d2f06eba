"""Rows are paired by position. A pandas index can show that to be a mistake."""

import sys
from collections.abc import Mapping
from types import NoneType
from typing import Any

import numpy as np

WITHOUT_INDEX = {np.ndarray, list, str, NoneType}


class PandasRow(dict[str, Any]):
    """The cells of one row of a pandas frame, whose nulls mean what they do in the frame."""


def index_of(values: object) -> Any:
    """The index of a pandas frame or series, else None."""
    pandas = sys.modules.get("pandas")
    return values.index if pandas and isinstance(values, (pandas.DataFrame, pandas.Series)) else None


def check_row_order(X: object, **beside: object) -> None:
    """Refuse pandas objects that hold the same index labels in different orders. Anything else passes, at no cost.

    X may be a dict of columns. `beside` is what was given with it, by the option's name: y, sample_weight and so on.
    """
    if "pandas" not in sys.modules or {type(X), *map(type, beside.values())} <= WITHOUT_INDEX:
        return
    columns = {f"X[{name!r}]": values for name, values in X.items()} if isinstance(X, Mapping) else {"X": X}
    distinct: dict[str, Any] = {}  # each index that differs from those before it, by its first owner
    for name, values in (columns | beside).items():
        index = index_of(values)
        if index is None or any(index.equals(other) for other in distinct.values()):
            continue
        for owner, other in distinct.items():
            if _same_labels(index, other):
                raise ValueError(
                    f"{owner} and {name} have the same index labels in different orders. To pair their rows by label, "
                    f"pass {name}.loc[{owner}.index]; to pair them by position, pass {name}.to_numpy()"
                )
        distinct[name] = index


def _same_labels(one: Any, other: Any) -> bool:
    if len(one) != len(other) or one.nlevels != other.nlevels:
        return False
    return bool(one.isin(other).all() and other.isin(one).all())

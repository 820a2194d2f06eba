"""Data in memory as a table: a pandas, Polars or Arrow frame, a series, or a dict."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .chunks import Chunk, Table
from .names import numbered

HEADLESS = "gradwalk.headless"  # in the `attrs` of a frame that was read from a file with no header


def frame_table(data: Any) -> Table:
    frame = to_pandas(data)
    names = list(map(str, frame.columns.tolist()))
    headless = bool(frame.attrs.get(HEADLESS)) and names == numbered(len(names))
    return Table(names, [lambda _: Chunk(frame)], headless, in_memory=True, frame=frame)


def to_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        if data.name is not None:
            return data.to_frame()
        frame = data.to_frame("x1")
        frame.attrs[HEADLESS] = True
        return frame
    if isinstance(data, Mapping):
        return pd.DataFrame(dict(data) if any(map(np.ndim, data.values())) else [dict(data)])
    if type(data).__module__.startswith("polars"):  # its own `to_pandas` needs pyarrow
        if hasattr(data, "to_frame"):
            return to_pandas(pd.Series(_from_polars(data), name=data.name or None))
        columns = data.lazy().collect().get_columns()
        return pd.DataFrame({column.name: _from_polars(column) for column in columns}, copy=False)
    if hasattr(data, "to_pandas"):
        return to_pandas(data.to_pandas())
    raise ValueError(f"a table is a path, a data frame or a dict of columns, not a {type(data).__name__}")


def _from_polars(column: Any) -> Any:
    return pd.Series(column.to_list(), dtype=object) if column.dtype.is_nested() else column.to_numpy()

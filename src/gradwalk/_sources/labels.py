"""Labels on rows, for `groups`, `cluster`, `time` and `by`. A table's are coded with its columns, an array's here."""

from collections.abc import Hashable, Mapping
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._rows.timeline import TIME
from .._runtime.options import are_names, is_frame, is_label

DENSE_SPAN = 4  # whole numbers that span no more than this many for each row are coded by counting, not sorting


def label_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """For each role that is given, a column's name or one label a row. A second clustering is "cluster2"."""
    given = {role: options[role] for role in ("groups", "by", "cluster", TIME) if options.get(role) is not None}
    if "cluster" in given:
        ways = _clusterings(given["cluster"])
        if not 1 <= len(ways) <= 2:
            raise ValueError(f"cluster takes one column or two, not {len(ways)}")
        given.update(zip(("cluster", "cluster2"), ways, strict=False))
    return given


def _clusterings(cluster: Any) -> list[Any]:
    """Each way of clustering, as a column's name or one label a row."""
    if is_frame(cluster):
        return [cluster[name] for name in getattr(cluster, "column_names", cluster.columns)]
    if getattr(cluster, "ndim", 1) == 2:
        return [cluster[:, j] for j in range(cluster.shape[1])]
    if isinstance(cluster, list | tuple) and (len(cluster) <= 2 or are_names(cluster)):
        return list(cluster)
    if isinstance(cluster, list | tuple) and isinstance(cluster[0], list | tuple):
        return list(map(list, zip(*cluster, strict=True)))
    return [cluster]


def as_labels(values: Any, role: str, rows: int) -> NDArray[Any]:
    """One label a row, none of them missing, as an array of numbers, dates or text."""
    role = role.removesuffix("2")
    if is_label(values):
        raise ValueError(f"{role} names a column, but X is not a table: give one label a row")
    labels = np.asarray(values)
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.shape != (rows,):
        raise ValueError(f"{role} must have one label for each of the {rows:,} rows; its shape is {labels.shape}")
    if role == TIME and labels.dtype.kind in "OSU":
        from .._columns.times import read_times  # with Arrow

        labels = read_times(labels)
    if labels.dtype.kind == "O":
        cells = labels.tolist()
        if set(map(type, cells)) != {str}:
            cells = [
                "" if str(cell) in ("None", "nan", "<NA>", "NaT") and type(cell) is not str else cell for cell in cells
            ]
        labels = np.array(cells)
        if labels.dtype.kind == "O" and not all(isinstance(cell, date) for cell in cells):
            labels = labels.astype(str)
    missing = labels == "" if labels.dtype.kind == "U" else labels != labels
    if isinstance(values, np.ma.MaskedArray):
        missing |= np.ma.getmaskarray(values).ravel()
    if missing.any():
        raise ValueError(f"{role} has a missing value at row {missing.argmax()}; drop that row, or give X as a table")
    return labels


def as_python(labels: NDArray[Any]) -> list[Hashable]:
    """Labels as Python's own objects. NumPy would give a time in nanoseconds as a whole number."""
    objects: list[Hashable] = labels.tolist()
    if labels.dtype.kind in "mM" and objects and type(objects[0]) is int:
        import pandas as pd

        return list(pd.Index(labels))
    return objects


def coded(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The distinct labels in sorted order, and each row's position among them."""
    if (
        labels.dtype.kind == "i"
        and len(labels)
        and int(labels.max()) - (low := int(labels.min())) < DENSE_SPAN * len(labels)
    ):
        offsets = labels.astype(np.intp, copy=False) - low
        present = np.bincount(offsets) > 0
        return np.flatnonzero(present) + low, (np.cumsum(present, dtype=np.int32) - 1)[offsets]
    distinct, codes = np.unique(labels, return_inverse=True)
    return distinct, codes.astype(np.int32)

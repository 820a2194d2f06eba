"""From whatever the user passed to a source of rows. Heavy libraries load only if the input needs them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from .._columns.options import ColumnOptions
from .._rows.arrays import as_column, as_matrix
from .._rows.blocks import Block
from .._rows.question import Source
from .._runtime.pairing import check_row_order
from .memory import InMemory
from .table import InParts

if TYPE_CHECKING:
    from .._tables import Recipe

COLUMN_OPTIONS = ColumnOptions.__annotations__


def is_dask(X: object) -> bool:
    return hasattr(X.__class__, "__dask_graph__")


def is_file(X: object) -> bool:
    return isinstance(X, str | os.PathLike) or type(X).__module__.startswith("gradwalk._tables")


def is_table(X: object) -> bool:
    """A file, a dict of columns, or a pandas, Polars, Arrow or Dask frame."""
    if type(X) in (np.ndarray, list, float, int) or getattr(X, "ndim", 2) != 2 or hasattr(type(X), "tocsr"):
        return False
    return is_file(X) or isinstance(X, Mapping) or hasattr(type(X), "columns")


def array_source(X: Any, y: Any, sample_weight: Any) -> InMemory:
    check_row_order(X, y=y, sample_weight=sample_weight)
    X = as_matrix(X)
    if not (n := X.shape[0]):
        raise ValueError("X has no rows")
    if y is None or isinstance(y, str):
        raise ValueError("give y, one target a row: X is not a table, so it has no column to take it from")
    s = None if sample_weight is None else as_column(sample_weight, "sample_weight", n)
    return InMemory(Block.of(X, as_column(y, "y", n), s))


class Table(Protocol):
    """What reading a table's columns found out."""

    @property
    def recipe(self) -> "Recipe | None": ...
    @property
    def rows_dropped(self) -> int: ...
    @property
    def gaps(self) -> Mapping[str, int]: ...
    def close(self) -> None: ...


@dataclass
class Data:
    """Training rows. Leaving the `with` block frees any temporary file."""

    source: Source
    table: Table | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.table:
            self.table.close()


def open_data(X: Any, y: Any, options: Mapping[str, Any], *, complete: bool = False) -> Data:
    """A table's rows with gaps are left out with a warning, or are an error if it must be `complete`."""
    sample_weight = options.get("sample_weight")
    columns = {name: value for name, value in options.items() if name in COLUMN_OPTIONS and value is not None}
    if hasattr(type(X), "to_frame") and X.name not in (None, "") and y is not None:
        X = X.to_frame()  # a named column
    if columns and not is_table(X):
        raise ValueError(f"{min(columns)} applies to the columns of a table, and X is not one")
    if is_dask(X):
        from .dask import OnCluster

        cluster = OnCluster(X, y, sample_weight, columns, complete)
        return Data(cluster, cluster)
    if not is_table(X):
        return Data(array_source(X, y, sample_weight))

    from .._tables import prepare

    check_row_order(X, y=y, sample_weight=sample_weight)
    table = prepare(X, y, sample_weight, complete, **columns)
    parts = table.parts
    source: Source = InMemory(Block.of(*parts[0]())) if len(parts) == 1 else InParts(parts, table.rows)
    return Data(source, table)

"""From whatever the user passed to a source of rows. Heavy libraries load only if the input needs them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._arrays import as_column, as_matrix
from ._options import ColumnOptions
from ._rows.blocks import Block
from ._rows.sources import InMemory, InParts, Source

if TYPE_CHECKING:
    from ._tables import Recipe, Training


def is_dask(X: object) -> bool:
    return hasattr(type(X), "__dask_graph__")


def is_file(X: object) -> bool:
    return isinstance(X, str | os.PathLike) or type(X).__module__.startswith("gradwalk._tables")


def is_table(X: object) -> bool:
    """A file, a dict of columns, or a pandas, Polars or Arrow frame."""
    if type(X) is np.ndarray:
        return False
    return is_file(X) or isinstance(X, Mapping) or hasattr(type(X), "columns") or hasattr(type(X), "column_names")


def array_source(X: Any, y: Any, sample_weight: Any) -> InMemory:
    X = as_matrix(X)
    if not (n := X.shape[0]):
        raise ValueError("X has no rows")
    if y is None or isinstance(y, str):
        raise ValueError("give y, one target a row: X is not a table, so it has no column to take it from")
    s = None if sample_weight is None else as_column(sample_weight, "sample_weight", n)
    return InMemory(Block.of(X, as_column(y, "y", n), s))


@dataclass
class Data:
    """Training rows, and what was learnt about their columns. Closing it frees any temporary file."""

    source: Source
    recipe: "Recipe | None" = None
    training: "Training | None" = None
    path: str | None = None
    gaps: dict[str, int] = field(default_factory=dict)  # column → rows it cost
    rows_dropped: int = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.training:
            self.training.close()


def open_data(X: Any, y: Any, options: Mapping[str, Any], *, complete: bool = False) -> Data:
    sample_weight = options.get("sample_weight")
    columns = {name: options[name] for name in ColumnOptions.__annotations__ if options.get(name) is not None}
    if getattr(X, "name", None) is not None and hasattr(X, "to_frame") and y is not None:
        X = X.to_frame()  # a named column
    if not is_table(X):
        if columns:
            raise ValueError(f"{min(columns)} applies to the columns of a table, and X is not one")
        return Data(array_source(X, y, sample_weight))

    from ._tables import prepare

    training = prepare(X, y, sample_weight, **columns)
    parts, features = training.parts, len(training.recipe.features)
    source: Source = InMemory(Block.of(*parts[0]())) if len(parts) == 1 else InParts(parts, training.rows, features)
    path = os.path.abspath(getattr(X, "path", X)) if is_file(X) else None
    return Data(source, training.recipe, training, path, training.gaps, training.rows_dropped)

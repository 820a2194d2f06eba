"""The kinds of new rows that a type checker tells apart, so that it knows what a prediction is."""

from collections.abc import Mapping
from datetime import date
from typing import Any, Protocol, TypeAlias

OneExample: TypeAlias = float | Mapping[Any, float | str | date | None]


class DaskCollection(Protocol):
    def __dask_graph__(self) -> object: ...

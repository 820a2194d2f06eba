"""The options for a table's columns."""

from collections.abc import Hashable, Iterable
from typing import TypeAlias, TypedDict

Names: TypeAlias = str | Iterable[Hashable]


class ColumnOptions(TypedDict, total=False):
    """Which columns of a table are used, and how."""

    features: Names | None  # use only these
    drop: Names | None  # use all but these
    categorical: Names | None  # numbers that are codes for categories
    missing: float | Iterable[float] | None  # numbers that stand for a gap

"""The options for a table's columns."""

from collections.abc import Hashable, Iterable
from typing import Annotated, TypeAlias, TypedDict

from .._runtime.options import Flag, read_number

Names: TypeAlias = str | Iterable[Hashable]


def _columns_flag(meaning: str) -> Flag:
    return Flag(meaning, "COLUMNS", collect=list, commas=True)


class ColumnOptions(TypedDict, total=False):
    """Which columns of a table are used, and how."""

    features: Annotated[Names | None, _columns_flag("use only these")]
    drop: Annotated[Names | None, _columns_flag("use all but these")]
    categorical: Annotated[Names | None, _columns_flag("treat these number codes as categories")]
    missing: Annotated[
        float | Iterable[float] | None,
        Flag("a code that stands for a missing value", "NUMBER", read_number, collect=list),
    ]

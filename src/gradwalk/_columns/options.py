"""The options for a table's columns."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Annotated, TypeAlias, TypedDict

from .._runtime.options import Flag

ColumnNames: TypeAlias = str | Iterable[Hashable]


def _columns_flag(meaning: str) -> Flag:
    return Flag(meaning, "COLUMNS", collect=list, commas=True)


def _read_baseline(text: str) -> tuple[str, str]:
    column, sign, level = text.partition("=")
    if not sign:
        raise ValueError(f"{text!r} is not like region=north")
    return column, level


class ColumnOptions(TypedDict, total=False):
    """Which columns of a table are used, and how."""

    features: Annotated[ColumnNames | None, _columns_flag("use only these")]
    drop: Annotated[ColumnNames | None, _columns_flag("use all but these")]
    categorical: Annotated[ColumnNames | None, _columns_flag("treat these as categories, each code as it is written")]
    missing: Annotated[
        float | str | Iterable[float | str] | None,
        Flag("a number or a text that stands for a missing value", "CODE", collect=list),
    ]
    impute: Annotated[bool, Flag("keep rows with missing values: a number becomes the mean, and a blank is a level")]
    formula: Annotated[
        str | None, Flag('the model in R\'s notation, like "log(y) ~ a*b + smooth(c)"; or auto', "FORMULA")
    ]
    baseline: Annotated[
        Mapping[Hashable, object] | None,
        Flag("the level that a category's others are compared with", "COLUMN=LEVEL", _read_baseline, collect=dict),
    ]
    date_format: Annotated[str | None, Flag("how dates are written, in the codes of Python's strptime", "FORMAT")]

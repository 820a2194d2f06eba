"""The groups of keyword options, each declared once. The objective's is shared with the reference."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias, TypedDict

from .reference import ObjectiveOptions

Names: TypeAlias = str | Iterable[Hashable]


class ColumnOptions(TypedDict, total=False):
    """Which columns of a table are used, and how."""

    features: Names | None  # use only these
    drop: Names | None  # use all but these
    categorical: Names | None  # numbers that are codes for categories
    missing: float | Iterable[float] | None  # numbers that stand for a gap


class TrainingOptions(ObjectiveOptions, ColumnOptions, total=False):
    """Both groups."""


class ReadingOptions(TypedDict, total=False):
    """How a file is laid out. None means "work it out"."""

    encoding: str  # default "utf-8"
    sep: str | None
    decimal: str | None
    header: bool | None
    sheet: str | int | None


def is_label(value: object) -> bool:
    """Whether this names a column, as against holding its values."""
    return isinstance(value, str) or not (value is None or hasattr(value, "__len__"))


def check_names(options: Mapping[str, object], group: Any) -> None:
    """Refuse a misspelt option, as Python does for an ordinary signature."""
    if unknown := options.keys() - group.__annotations__.keys():
        raise TypeError(f"unexpected option {min(unknown)!r}; choose from {', '.join(group.__annotations__)}")

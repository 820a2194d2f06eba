"""The three groups of keyword options, each declared once for every function that takes it."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias, TypedDict

from .reference import Loss

Names: TypeAlias = str | Iterable[Hashable]


class ObjectiveOptions(TypedDict, total=False):
    """What is minimised: Σ s·ℓ(x·w + b − y) / Σ s + l1·‖w‖₁ + l2·‖w‖²."""

    loss: Loss  # ℓ; default "squared"
    sample_weight: Any  # s: one number a row, or a column's name
    l1: float
    l2: float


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


def check_names(options: Mapping[str, object], group: Any) -> None:
    """Refuse a misspelt option, as Python does for an ordinary signature."""
    if unknown := options.keys() - group.__annotations__.keys():
        raise TypeError(f"unexpected option {min(unknown)!r}; choose from {', '.join(group.__annotations__)}")

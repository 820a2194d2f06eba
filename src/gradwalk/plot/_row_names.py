"""How a plot names a row: by its label in a pandas index, or else by its place, as `Model.influence` does."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from .._sources.data import is_dask
from ._style import name

LONGEST_ROW_NAME = 20


class RowNames(NamedTuple):
    labels: Any = None  # a pandas index

    @classmethod
    def of_rows(cls, X: Any) -> "RowNames":
        return cls(X.index if hasattr(X, "iloc") and not is_dask(X) else None)

    def of(self, places: Iterable[int]) -> list[str]:
        return [_text(place if self.labels is None else self.labels[place]) for place in places]

    @property
    def note(self) -> str:
        return "rows are counted from 0" if self.labels is None else ""


def _text(label: Any) -> str:
    if isinstance(label, tuple):
        return name(", ".join(map(_text, label)), LONGEST_ROW_NAME)
    return name(str(label).removesuffix(" 00:00:00"), LONGEST_ROW_NAME)

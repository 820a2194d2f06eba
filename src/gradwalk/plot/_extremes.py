"""The extreme rows of all that were read, which a random sample would miss, and their names on a plot."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from pandas import DataFrame, concat

from .._runtime.numbers import Floats
from ._labels import place_labels
from ._style import SKY, ink, name

WORST = 3  # rows named on a plot: more labels would crowd it
ROOM_FOR_NAMES = 0.07  # around the points, as a share of their range
LONGEST_ROW_NAME = 20


class Shortlist(NamedTuple):
    """The rows that rank highest by some measures. It adds up over blocks, so memory is bounded."""

    rows: DataFrame  # indexed by their places in the input
    quotas: Mapping[str, int]  # for each column that ranks the rows, how many of the highest stay
    read: int  # rows, whether they were ranked or not

    def trimmed(self) -> Self:
        """The list without the rows that no quota has room for."""
        if len(self.rows) <= sum(self.quotas.values()):
            return self
        kept = [np.argpartition(self.rows[column].to_numpy(), -quota)[-quota:] for column, quota in self.quotas.items()]
        return self._replace(rows=self.rows.iloc[np.unique(np.concatenate(kept))])

    def merge(self, later: Self) -> Self:
        """The list for these rows and those that follow them."""
        rows = concat([self.rows, later.rows.set_axis(later.rows.index + self.read)])
        return self._replace(rows=rows, read=self.read + later.read).trimmed()


def single_out(ax: Axes, points: Floats, texts: Iterable[str], label: str, drawn: Floats) -> None:
    """Mark some rows' points, and write their texts clear of the points that are `drawn`."""
    ax.plot(*points.T, "o", markersize=6, color=SKY, markeredgecolor=ink(ax), label=label)
    ax.margins(ROOM_FOR_NAMES)
    place_labels(ax, texts, points, drawn)


def row_names(index: Any, places: Iterable[int]) -> list[str]:
    """Rows' labels in a pandas index, or without one their places, as `Model.influence` names them."""
    return [_row_name(place if index is None else index[place]) for place in places]


def _row_name(label: object) -> str:
    text = ", ".join(map(_row_name, label)) if isinstance(label, tuple) else str(label).removesuffix(" 00:00:00")
    return name(text, LONGEST_ROW_NAME)


def counting_note(index: Any) -> str:
    """A note on how rows are named, unless an index names them."""
    return "rows are counted from 0" if index is None else ""

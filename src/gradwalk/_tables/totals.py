"""A row of totals at the bottom of a sheet would pass for one more example, and a huge one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import isclose
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .blocks import column_arrays
from .chunks import Chunk, Result, Table, Wanted
from .names import key, show

_LABELS = {"total", "totals", "grandtotal", "sum", "average", "mean", "summe", "gesamt", "totale", "totaal"}
SUMMED = 8  # columns whose sums are kept from chunk to chunk: more could not make a match much surer


@dataclass
class Above:
    """What is kept of the chunks before the last."""

    rows: int = 0
    sums: dict[int, NDArray[np.float64]] = field(default_factory=dict)  # by position, as `_sum` gives them
    first: pd.DataFrame | None = None

    def add(self, frame: pd.DataFrame, sums: dict[int, NDArray[np.float64]]) -> None:
        if self.first is not None:
            sums = {i: self.sums[i] + sums[i] for i in self.sums if i in sums}
        self.rows, self.sums, self.first = self.rows + len(frame), sums, frame if self.first is None else self.first


def map_without_totals(table: Table, work: Callable[[Chunk], Result], wanted: Wanted) -> Iterator[Result]:
    """Like `table.map`, but it refuses such a row."""
    above = Above()
    for chunk, sums, result in table.map(lambda chunk: (chunk, _sums(chunk), work(chunk)), wanted):
        if chunk.ends_sheet:
            _refuse(chunk, above)
        elif len(chunk.frame):
            above.add(chunk.frame, sums)
        yield result


def _sums(chunk: Chunk) -> dict[int, NDArray[np.float64]]:
    if chunk.ends_sheet or chunk.unit != "line":
        return {}
    column = column_arrays(chunk.frame)
    numeric = [position for position in range(chunk.frame.shape[1]) if column(position).dtype.kind in "iuf"]
    return {position: _sum(column(position)) for position in numeric[:SUMMED]}


def _sum(values: Any) -> NDArray[np.float64]:
    """The sum, gaps aside, and how many terms are not zero."""
    with np.errstate(all="ignore"):
        if np.isnan(total := values.sum(dtype=np.float64)):
            values = values[~np.isnan(values)]
            total = values.sum(dtype=np.float64)
    return np.array([total, np.count_nonzero(values != 0)])


def _refuse(chunk: Chunk, above: Above) -> None:
    """Only notes can be below the totals."""
    frame = chunk.frame
    start = max(2 - above.rows, len(frame) - 10, 0)
    for row, cells in reversed([*enumerate(frame.iloc[start:].to_numpy(object).tolist(), start)]):
        place = f"{chunk.unit} {frame.index[row]}"
        for position, cell in enumerate(cells[:3]):
            if isinstance(cell, str) and key(cell).rstrip(":") in _LABELS:
                seen = [frame] if above.first is None else [frame, above.first]
                if sum((each.iloc[:, position] == cell).sum() for each in seen) == 1:  # else it is a category
                    raise ValueError(
                        f"{place}, column {position + 1}: {show(cell)} starts a row of totals, which is not data;"
                        " delete that row"
                    )
        numbers = {i: cell for i, cell in enumerate(cells) if isinstance(cell, int | float) and abs(cell) < 1e300}
        if above.rows + row > 3 and _are_sums(numbers, frame, row, above):
            raise ValueError(f"{place} holds the totals of the rows above, which are not data; delete that row")
        if numbers or sum(isinstance(cell, str) for cell in cells) > 1:
            return


def _are_sums(numbers: dict[int, float], frame: pd.DataFrame, row: int, above: Above) -> bool:
    """All must be, and two of them of several terms: in a column of flags, a second 1 equals the sum above it."""
    column, telling = column_arrays(frame), 0
    for position in above.sums.keys() & numbers.keys() if above.rows else numbers:
        if column(position).dtype.kind not in "iuf":
            return False
        total, terms = _sum(column(position)[:row]) + above.sums.get(position, 0)
        if not isclose(total, numbers[position]):
            return False
        telling += bool(terms > 2 and total)
    return telling > 1

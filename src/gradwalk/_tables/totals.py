"""A row of totals at the bottom of a sheet would pass for one more example, and a huge one."""

from collections.abc import Callable, Iterator
from math import isclose
from typing import Any

import numpy as np

from .blocks import column_arrays
from .chunks import Chunk, Result, Table, Wanted
from .names import key, show

_LABELS = {"total", "totals", "grandtotal", "sum", "average", "mean", "summe", "gesamt", "totale", "totaal"}
SUMMED = 8  # columns whose sums are kept from chunk to chunk: more could not make a match much surer


def map_without_totals(table: Table, work: Callable[[Chunk], Result], wanted: Wanted) -> Iterator[Result]:
    """Like `table.map`, but it refuses such a row."""
    rows, earlier = 0, dict[int, float]()
    for chunk, sums, result in table.map(lambda chunk: (chunk, _sums(chunk), work(chunk)), wanted):
        if chunk.ends_sheet:
            _refuse(chunk, rows, earlier)
        earlier = {i: value + earlier.get(i, 0) for i, value in sums.items() if i in earlier or not rows}
        rows += len(chunk.frame)
        yield result


def _sums(chunk: Chunk) -> dict[int, float]:
    if chunk.ends_sheet or chunk.unit != "line":
        return {}
    column, sums = column_arrays(chunk.frame), dict[int, float]()
    for position in range(chunk.frame.shape[1]):
        if len(sums) < SUMMED and column(position).dtype.kind in "iuf":
            sums[position] = _sum(column(position))
    return sums


def _sum(values: Any) -> float:
    with np.errstate(all="ignore"):
        total = float(values.sum(dtype=np.float64))
        return float(np.nansum(values)) if np.isnan(total) else total


def _refuse(chunk: Chunk, rows_before: int, sums_before: dict[int, float]) -> None:
    """Only notes can be below the totals."""
    frame, column = chunk.frame, column_arrays(chunk.frame)
    start = max(2 - rows_before, len(frame) - 10, 0)

    def is_sum(position: int, row: int, value: float) -> bool:
        """Of several numbers: in a column of flags, a second 1 equals the sum above it."""
        above = column(position)[:row]
        if above.dtype.kind not in "iuf" or not isclose(sums_before.get(position, 0) + _sum(above), value):
            return False
        return bool(value) if rows_before else int(np.count_nonzero(np.nan_to_num(above))) > 2

    for row, cells in reversed([*enumerate(frame.iloc[start:].to_numpy(object).tolist(), start)]):
        place = f"{chunk.unit} {frame.index[row]}"
        for position, cell in enumerate(cells[:3]):
            total = isinstance(cell, str) and key(cell).rstrip(":") in _LABELS
            if total and (frame.iloc[:, position] == cell).sum() == 1:
                raise ValueError(
                    f"{place}, column {position + 1}: {show(cell)} starts a row of totals, which is not data;"
                    " delete that row"
                )
        numbers = [i for i, cell in enumerate(cells) if isinstance(cell, int | float) and abs(cell) < 1e300]
        known = [i for i in numbers if i in sums_before or not rows_before]
        if len(known) > 1 and rows_before + row > 3 and all(is_sum(i, row, cells[i]) for i in known):
            raise ValueError(f"{place} holds the totals of the rows above, which are not data; delete that row")
        if numbers or sum(isinstance(cell, str) for cell in cells) > 1:
            return

"""What people put below a table, and would pass for more examples: a row of totals or of means, or a second table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import isclose, isfinite
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .arrow import RawColumn, from_texts, is_text, pc, to_numpy
from .cells import Kind, interpret, is_missing, is_number, understand
from .header import Heading
from .names import key, show, tidy
from .table import Chunk, Result, Table, Wanted

_TOTAL = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "totale", "totaal"}
_MEAN = {"average", "mean"}
SUMMED = 8  # columns whose sums are kept from chunk to chunk: more could not make a match much surer
JUDGED = 50  # columns, which are enough to judge a row by
LAST_ROWS = 10  # the totals, and the notes that may follow them
MEAN_ROUNDING = 0.005  # how far a mean that was typed or rounded may be off, as a share of it
FEW_BREAKS = 20  # a chunk with more runs of blank lines than this is spaced out, and not divided into tables


class Sum(NamedTuple):
    total: float = 0.0
    known: int = 0  # of values that are not missing
    terms: int = 0  # of values that are not zero either, up to a few

    @classmethod
    def of(cls, values: Any) -> "Sum":
        with np.errstate(all="ignore"):
            if np.isnan(total := values.sum(dtype=np.float64)):
                values = values[~np.isnan(values)]
                total = values.sum(dtype=np.float64)
        return cls(float(total), len(values), int(np.count_nonzero(values[:1000])))

    def merge(self, other: "Sum") -> "Sum":
        return Sum(self.total + other.total, self.known + other.known, self.terms + other.terms)


@dataclass
class Above:
    """What is kept of a file's chunks before the last."""

    rows: int = 0
    sums: dict[int, Sum] = field(default_factory=dict)  # by position
    first: Chunk | None = None

    def add(self, chunk: Chunk, sums: dict[int, Sum]) -> None:
        self.sums = {i: self.sums[i].merge(sums[i]) for i in self.sums if i in sums} if self.rows else sums
        self.first = self.first or chunk
        self.rows += len(chunk)


def map_without_totals(table: Table, work: Callable[[Chunk], Result], wanted: Wanted) -> Iterator[Result]:
    """Like `table.map`, but it refuses a row of totals or means at the bottom of a text file or a sheet."""
    above, latest = Above(), None
    for chunk, sums, result in table.map(lambda chunk: (chunk, _sums(chunk), work(chunk)), wanted):
        if len(chunk) and (chunk.ends_sheet or chunk.places.unit == "line"):
            if latest:
                above.add(*latest)
            latest = chunk, sums
        if chunk.ends_sheet and latest:
            _refuse_totals(latest[0], above, len(table.names))
            above, latest = Above(), None
        yield result


def _sums(chunk: Chunk) -> dict[int, Sum]:
    if chunk.ends_sheet or chunk.places.unit != "line":
        return {}
    return {position: Sum.of(to_numpy(chunk.column(position))) for position in chunk.numeric()[:SUMMED]}


def _row(chunk: Chunk, row: int, width: int) -> list[Any]:
    """Its first cells, with None for a missing number."""
    cells = [chunk.column(position)[row] for position in range(min(width, JUDGED))]
    return [cell.as_py() if isinstance(cell, pa.Scalar) else None if np.isnan(cell) else cell.item() for cell in cells]


def _holds_text(column: RawColumn) -> bool:
    return isinstance(column, pa.Array) and is_text(column.type)


def _rows_of(cell: str, column: RawColumn) -> list[int]:
    if not _holds_text(column):
        return []
    return [*np.flatnonzero(to_numpy(pc.is_in(column, from_texts([cell]).cast(column.type)))).tolist()]


def _refuse_totals(chunk: Chunk, above: Above, width: int) -> None:
    seen = [chunk] if above.first is None else [chunk, above.first]
    for row in reversed(range(max(2 - above.rows, len(chunk) - LAST_ROWS, 0), len(chunk))):
        cells, place, labelled = _row(chunk, row, width), chunk.places.row(row), False
        for position, cell in enumerate(cells[:3]):
            label = key(cell).rstrip(":") if isinstance(cell, str) else ""
            if label in _TOTAL | _MEAN and sum(len(_rows_of(cell, each.column(position))) for each in seen) == 1:
                labelled = True  # and not one of a category's many cells
                if label in _TOTAL or _are_means(_beside_sums(cells, chunk, row, above, text_too=True)):
                    raise ValueError(
                        f"{place}, column {position + 1}: {show(cell)} starts a row of totals, which is not data;"
                        " delete that row"
                    )
        if above.rows + row > 3 and _are_totals(_beside_sums(cells, chunk, row, above, text_too=False)):
            raise ValueError(f"{place} holds the totals of the rows above, which are not data; delete that row")
        filled = [cell for cell in cells if cell not in (None, "")]
        if not labelled and (len(filled) > 1 or not all(isinstance(cell, str) for cell in filled)):
            return  # only notes can be below the totals


def _beside_sums(cells: list[Any], chunk: Chunk, row: int, above: Above, text_too: bool) -> list[tuple[float, Sum]]:
    """Each number of a row, and the sum above it."""
    pairs = []
    for position, cell in enumerate(cells):
        if above.rows and position not in above.sums:
            continue
        column = chunk.column(position)[: row + 1]
        if type(cell) in (int, float):
            values = to_numpy(column)
        elif text_too and isinstance(cell, str) and understand(cell, chunk.decimal).kind == Kind.NUMBER:
            values = interpret(column, chunk.decimal).values
        else:
            continue
        if isfinite(values[row]):
            pairs.append((float(values[row]), Sum.of(values[:row]).merge(above.sums.get(position, Sum()))))
    return pairs


def _are_totals(pairs: list[tuple[float, Sum]]) -> bool:
    """All must be, and two of them of several terms: in a column of flags, a second 1 equals the sum above it."""
    telling = sum(bool(above.terms > 2 and above.total) for _, above in pairs)
    return telling > 1 and all(isclose(value, above.total) for value, above in pairs)


def _are_means(pairs: list[tuple[float, Sum]]) -> bool:
    """Most must be, to the decimals that they show."""
    matches = 0
    for value, above in pairs:
        decimals = 0 if value.is_integer() else len(repr(value).partition(".")[2])
        rounding = 0.51 * 10.0**-decimals if decimals else 0
        matches += isclose(value, above.total / max(above.known, 1), rel_tol=MEAN_ROUNDING, abs_tol=rounding)
    return 2 * matches > len(pairs)


def refuse_second_table(chunk: Chunk, heading: Heading) -> None:
    """Its sign is a row of names among numbers: the same names again, or any after a blank line."""
    numeric = [i for i, cell in enumerate(heading.positions[:JUDGED]) if cell in heading.numeric]
    if not (spoilt := [i for i in numeric if _holds_text(chunk.column(i))]):
        return
    repeats = _rows_of(heading.names[spoilt[0]], chunk.column(spoilt[0]))[:FEW_BREAKS]
    lines = chunk.places.labels
    breaks = [] if isinstance(lines, range) else (np.flatnonzero(np.diff(lines) > 1) + 1).tolist()
    near_breaks = [row + below for row in breaks for below in range(3)] if len(breaks) <= FEW_BREAKS else []
    for row in sorted({*repeats, *near_breaks}):
        if row + 1 < len(chunk):
            cells, following = (
                [tidy(str(cell or "")) for cell in _row(chunk, i, len(heading.names))] for i in (row, row + 1)
            )
            words = [cells[i] for i in numeric if not is_missing(cells[i])]
            names = len(set(words)) > 1 or (row in repeats and not is_number(cells[spoilt[0]]))
            if (
                names
                and not any(is_number(word[:1]) or is_number(word) for word in words)
                and any(map(is_number, following))
            ):
                raise ValueError(
                    f"{chunk.places.row(row)} holds the names of a second table; give each table a file of its own"
                )

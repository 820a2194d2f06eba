"""Rows that would pass for data, and show only in the parsed columns: unlabelled totals, and a second table."""

from collections.abc import Callable, Iterator
from math import isclose, isfinite
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from .._runtime.numbers import Floats
from .arrow import RawColumn, from_texts, is_text, pc, to_numpy
from .cells import interpret, is_missing, is_number
from .header import Heading
from .names import tidy
from .table import Chunk, Result, Table, Wanted

SUMMED = 8  # columns whose sums are kept from chunk to chunk: more could not make a match much surer
FEWEST_TERMS = 3  # of a sum that is no accident: in a column of flags, a second 1 equals the sum above it
SHORT = 1000  # rows in a chunk whose numbers are summed even if they are still text, as $1,200 is
JUDGED = 50  # columns, which are enough to judge a row by
FEW_BREAKS = 20  # a chunk with more runs of blank lines than this is spaced out, and not divided into tables

Sums: TypeAlias = dict[int, Floats]  # by position: the sum, and how many of its first terms are not zero


def map_without_totals(table: Table, work: Callable[[Chunk], Result], wanted: Wanted) -> Iterator[Result]:
    """Like `table.map`, but it refuses a text file or a sheet whose first or last row holds the sums of the others."""

    def summed(chunk: Chunk) -> tuple[Chunk, Sums, Result]:
        sums = {i: _sum_and_terms(values) for i, values in _amounts(chunk, len(table.names)).items()}
        return chunk, sums, work(chunk)

    ends: list[Chunk] = []
    totals: Sums = {}
    for chunk, sums, result in table.map(summed, wanted):
        if sums:
            ends = [ends[0] if ends else chunk, chunk]
            totals |= {i: totals.get(i, 0) + each for i, each in sums.items()}
        if chunk.ends_sheet:
            for end, row in zip(ends, (0, -1), strict=False):
                _refuse_sums(end, row, totals, len(table.names))
            ends, totals = [], {}
        yield result


def _sum_and_terms(values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        total = np.nansum(values) if np.isnan(total := values.sum()) else total
    return np.array([total, np.count_nonzero(np.abs(values[:SHORT]) > 0)])


def _amounts(chunk: Chunk, width: int) -> dict[int, Floats]:
    """By position, the first columns of numbers in rows of a text file or a sheet."""
    if not (len(chunk) and (chunk.ends_sheet or chunk.places.unit == "line")):
        return {}
    found = {i: np.asarray(to_numpy(chunk.column(i)), np.float64) for i in chunk.numeric()[:SUMMED]}
    for i in range(min(width, SUMMED) if len(chunk) < SHORT else 0):
        if i not in found and _holds_text(column := chunk.column(i)) and is_number(tidy(column[-1].as_py() or "")):
            found[i] = interpret(column, chunk.decimal).values
    return found


def _refuse_sums(chunk: Chunk, row: int, totals: Sums, width: int) -> None:
    """Refuse a row that is half of two columns' sums, or whose one number is. Whole numbers must also stand out."""
    matches, columns = 0, _amounts(chunk, width)
    for i, values in columns.items():
        value, (total, terms) = float(values[row]), totals[i]
        if value and terms > FEWEST_TERMS and isfinite(total) and isclose(value, total / 2):
            matches += not (value.is_integer() and (np.abs(np.delete(values, row)) >= abs(value)).any())
    filled = sum(not np.isnan(values[row]) for values in columns.values())
    if matches > 1 or matches == filled == 1 < len(columns):
        raise ValueError(
            f"{chunk.places.row(row)} holds the totals of the other rows, and is not data; delete that row"
        )


def refuse_second_table(chunk: Chunk, heading: Heading) -> None:
    """Refuse a row of names among numbers: the same names again, or any after a blank line."""
    numeric = [i for i, cell in enumerate(heading.positions[:JUDGED]) if cell in heading.numeric]
    if not (spoilt := [i for i in numeric if _holds_text(chunk.column(i))]):
        return
    column, name = chunk.column(spoilt[0]), from_texts([heading.names[spoilt[0]]])
    repeats = np.flatnonzero(to_numpy(pc.is_in(column, name.cast(column.type))))[:FEW_BREAKS].tolist()
    lines = chunk.places.labels
    breaks = [] if isinstance(lines, range) else (np.flatnonzero(np.diff(lines) > 1) + 1).tolist()
    near_breaks = [row + below for row in breaks for below in range(3)] if len(breaks) <= FEW_BREAKS else []
    for row in sorted(row for row in {*repeats, *near_breaks} if row + 1 < len(chunk)):
        cells, following = ([tidy(str(chunk.column(i)[at])) for i in numeric] for at in (row, row + 1))
        words = [cell for cell in cells if not is_missing(cell)]
        are_names = (len(set(words)) > 1 or row in repeats) and not any(is_number(w[:1]) or is_number(w) for w in words)
        if are_names and any(map(is_number, following)):
            raise ValueError(
                f"{chunk.places.row(row)} holds the names of a second table; give each table a file of its own"
            )


def _holds_text(column: RawColumn) -> bool:
    return isinstance(column, pa.Array) and is_text(column.type)

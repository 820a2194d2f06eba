"""A block of text as a chunk: the kernel reads plain numbers, and Arrow the few that are hard to round."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._kernels import native
from .arrow import Column, from_numpy, from_texts, to_numpy
from .cells import MISSING_WORDS
from .dialect import Dialect
from .lines import Block
from .table import Chunk, Places, Wanted, as_slice

NUMBER, TEXT, UNREAD, EMPTY = native.NUMBER, native.TEXT, native.UNREAD, native.EMPTY  # the roles of cells
_FLOAT = r"^[-+]?(\d{1,15}|(\d+\.\d*|\.\d+)(e[-+]?\d+)?|\d+e[-+]?\d+)$"  # a longer whole number may be an id
_MISSING = from_texts([word.lower() for word in MISSING_WORDS]).cast(pa.string())


class Arrays(NamedTuple):
    """What the kernel fills. Most of their memory is never touched, and so costs nothing."""

    values: NDArray[np.float64]  # (cells of a row, rows): NaN for a blank; for a TEXT cell, its index among the texts
    fractional: NDArray[np.uint8]  # for each cell of a row, whether any number had a point or an exponent
    lines: NDArray[np.int32]  # for each row, the lines above it
    text: NDArray[np.uint8]  # the cells that were not read as numbers, joined
    offsets: NDArray[np.int32]  # where each of these texts starts
    homes: NDArray[np.int32]  # for each text, its flat position in `values` if its role is NUMBER, and otherwise -1

    @classmethod
    def sized(cls, width: int, rows: int, size: int) -> "Arrays":
        lines, offsets, homes = (np.empty(count, np.int32) for count in (rows, rows * width + 1, rows * width))
        text = np.empty(size + 1, np.uint8)
        return cls(np.empty((width, rows)), np.zeros(width, np.uint8), lines, text, offsets, homes)


@dataclass(frozen=True, kw_only=True)
class TextChunk(Chunk):
    """Its cells are a matrix of floats, (columns, rows), as the kernel left it."""

    roles: NDArray[np.uint8]
    fractional: NDArray[np.uint8]
    texts: pa.Array
    worded: frozenset[int]  # the columns that were expected to be numbers

    def column(self, position: int) -> Column:
        values = self.cells[position]
        if self.roles[position] == TEXT:
            cells = self.texts.take(from_numpy(values.astype(np.int32)))
            if position in self.worded and pc.all(pc.match_substring_regex(cells, r"^-?\d+$")).as_py():
                with suppress(pa.ArrowInvalid):
                    return cells.cast(pa.int64())  # too long for floats
            return cells
        if self.roles[position] == UNREAD:
            return pa.nulls(len(self))
        return values if self.fractional[position] or np.isnan(values).any() else values.astype(np.int64)

    def numeric(self) -> list[int]:
        return [*np.flatnonzero(self.roles == NUMBER).tolist()]

    def matrix(self, positions: Sequence[int]) -> NDArray[Any]:
        return np.asarray(self.cells[as_slice(positions)].T)


def parse(block: Block, mark: str, dialect: Dialect, wanted: Wanted) -> Chunk | None:
    """The rows that are not blank, or None if some need mending."""
    heading = dialect.heading
    positions = np.array(heading.positions, np.intp)
    roles = np.full(heading.width, EMPTY, np.uint8)
    roles[positions] = NUMBER
    roles[[i for i in dialect.textual if i < heading.width and roles[i] == NUMBER]] = TEXT
    roles[positions[[*wanted.as_text]]] = TEXT
    roles[positions[[*wanted.unread]]] = UNREAD
    roles[: heading.row_names] = UNREAD
    # A row takes a byte for each cell unless it stops short. One more is room for a blank line.
    most_rows = min(len(block.lines), 2 * len(block.data) // heading.width) + 1
    expected = roles.copy()
    while True:
        arrays = Arrays.sized(heading.width, most_rows, len(block.data))
        parser = native.TextParser(ord(mark), ord(dialect.decimal or "."), wanted.empty_rows, roles, arrays)
        if block.data and not parser.parse(block.data):
            return None
        texts = pa.StringArray.from_buffers(parser.texts, pa.py_buffer(arrays.offsets), pa.py_buffer(arrays.text))
        if not len(worded := _settle(texts, arrays, dialect)):
            break
        roles[worded] = TEXT
    lines, chosen = arrays.lines[: parser.rows] + np.int64(block.lines.start), as_slice(heading.positions)
    return TextChunk(
        arrays.values[chosen, : parser.rows],
        Places(block.lines if parser.rows == len(block.lines) else lines, "line"),
        dialect.decimal,
        block.last,
        roles=roles[chosen],
        fractional=arrays.fractional[chosen],
        texts=texts,
        worded=frozenset(np.flatnonzero((roles != expected)[chosen]).tolist()),
    )


def _settle(texts: pa.Array, arrays: Arrays, dialect: Dialect) -> NDArray[np.int32]:
    """Fill in the numbers that the kernel left. Returns the cells of a row that turn out to hold words."""
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        raise UnicodeError from None
    left = np.flatnonzero(arrays.homes[: len(texts)] >= 0)
    homes = arrays.homes[left]
    if not len(left):
        return homes
    cells = pc.ascii_lower(pc.ascii_trim_whitespace(texts.take(from_numpy(left))))
    columns = homes // arrays.values.shape[1]
    # NA is missing only among numbers: among blanks it may be a level.
    missing = to_numpy(pc.is_in(cells, _MISSING)) & np.isin(columns, [*dialect.numeric])
    if dialect.decimal == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    floats = pc.match_substring_regex(cells, _FLOAT)
    values = to_numpy(pc.if_else(floats, cells, pa.nulls(len(cells), cells.type)).cast(pa.float64()))
    arrays.values.ravel()[homes] = values
    arrays.fractional[columns] = True
    return np.unique(columns[~(np.isfinite(values) | missing)])

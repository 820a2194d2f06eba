"""A block of a text file as a chunk. A kernel splits the cells and reads short numbers, and Arrow reads the others."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._kernels import native
from .._plain.spelling import option
from .._runtime.numbers import Floats, Mask
from .arrow import RawColumn, from_numpy, from_texts, pc, to_numpy
from .cells import MISSING_WORDS
from .dialect import Dialect
from .lines import TextBlock
from .names import show
from .separators import ONE_COLUMN, SPACES, TAB, WIDE_SPACES, Separator
from .table import Chunk, Places, Wanted

# The kernel's kinds of column. LONG is whole numbers that a float would round, which it reads as text.
BLANK, UNREAD, TEXT, LONG, WHOLE, FRACTION = range(6)
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
_SWAPPED_MARKS = bytes.maketrans(b".,", b",.")


@dataclass(frozen=True, kw_only=True)
class TextChunk(Chunk):
    """Rows of a text file. Its `cells` are floats, (columns, rows), which in a column of text index the `texts`."""

    kinds: NDArray[np.uint8]
    texts: pa.Array

    def column(self, position: int) -> RawColumn:
        kind, values = self.kinds[position], self.cells[position]
        if kind == UNREAD:
            return pa.nulls(len(self))
        if kind == FRACTION or (kind == WHOLE and (np.floor(values) < values).any()):
            return values.copy()  # a view would keep all the columns in memory
        if kind == WHOLE:
            return from_numpy(np.nan_to_num(values).astype(np.int64), np.isnan(values))
        cells = self.texts.take(from_numpy(values.astype(np.int64)))
        with suppress(pa.ArrowInvalid):
            return _without_missing(cells).cast(pa.int64()) if kind == LONG else cells
        return cells

    def numeric(self) -> list[int]:
        return list(np.flatnonzero(self.kinds >= WHOLE).tolist())

    def matrix(self, positions: Sequence[int]) -> Floats:
        return np.asarray(self.cells[positions].T)


def parse(dialect: Dialect, block: TextBlock, wanted: Wanted) -> TextChunk:
    """The block's rows. A column is numbers unless it is wanted as text, or some cell is no plain number."""
    heading = dialect.heading
    positions, kinds = np.array(heading.positions), np.full(heading.width, BLANK, np.uint8)
    kinds[positions] = np.where(np.isin(positions, [*dialect.textual]), TEXT, WHOLE)
    kinds[positions[[*wanted.as_text]]] = TEXT
    kinds[positions[[*wanted.unread]]] = UNREAD
    kinds[: heading.row_names] = UNREAD
    numbers, texts, lines = _read(dialect, block, kinds, wanted.empty_rows)
    cells = numbers if len(positions) == len(kinds) else numbers[positions]
    places = Places(block.lines if len(lines) == len(block.lines) else lines + block.lines.start, "line")
    return TextChunk(cells, places, dialect.decimal, block.last, typed=False, kinds=kinds[positions], texts=texts)


def _read(
    dialect: Dialect, block: TextBlock, kinds: NDArray[np.uint8], empty_rows: bool
) -> tuple[Floats, pa.Array, NDArray[np.int64]]:
    """The numbers and the texts of a `TextChunk`, and each row's line from 0. The `kinds` become those found."""
    point, height = dialect.decimal or ".", len(block.lines)
    numbers, lines = np.empty((len(kinds), height)), np.empty(height, np.int64)
    offsets, unusual = np.empty(numbers.size + 1, np.int32), np.empty(numbers.size, np.int64)
    padding = _padding(dialect.separator, empty_rows).encode()
    for data, mark in _forms(dialect, block):
        text = np.empty(len(data) + 1, np.uint8)
        rows, cells, count, ragged = native.read_cells(
            data, ord(mark), ord(point), padding, kinds, numbers, lines, text, offsets, unusual
        )
        if not ragged:
            break
    else:
        raise _wrong_cells(dialect, block, int(lines[rows]), "more")

    def as_arrow(joined: bytes) -> pa.Array:
        return pa.Array.from_buffers(pa.string(), cells, [None, pa.py_buffer(offsets), pa.py_buffer(joined)])

    joined, tried = text[: offsets[cells]].tobytes(), kinds.copy()
    if count:
        flat, unusual = numbers.reshape(-1), unusual[:count]
        spelt = as_arrow(joined.translate(_SWAPPED_MARKS) if point == "," else joined)
        values, are_words = _floats(spelt.take(from_numpy(flat[unusual].astype(np.int64))))
        flat[unusual], large = values, unusual[np.abs(values) >= 2**53] // height
        kinds[large[kinds[large] == WHOLE]] = LONG
        kinds[unusual[are_words] // height] = TEXT
    for i in set(np.flatnonzero(kinds >= WHOLE).tolist()) - dialect.numeric:
        if np.isnan(numbers[i, :rows]).all():  # NA is missing only among numbers: among blanks it may be a level
            kinds[i] = TEXT
    if (kinds != tried).any():
        return _read(dialect, block, kinds, empty_rows)
    return numbers[:, :rows], as_arrow(joined), lines[:rows]


def _padding(separator: Separator, empty_rows: bool) -> str:
    """The characters of a line that is no row. With `empty_rows`, bare separators are a row, as is a lone blank."""
    if separator.spaced or not empty_rows:
        return f' \t"{separator.mark}'
    return "" if separator == ONE_COLUMN else " \t".replace(separator.mark, "")


def _forms(dialect: Dialect, block: TextBlock) -> Iterator[tuple[bytes, str]]:
    """The lines and their separator for the kernel: as they are, and then with spaced ones split in Python."""
    separator, width = dialect.separator, dialect.heading.width
    if separator.mark != WIDE_SPACES.mark:
        yield block.data.replace(b"\t", b" ") if separator.spaced else block.data, separator.mark
    if not separator.spaced:
        return
    lines = []
    for line, cells, text in separator.rows(block.data.decode(), 0):
        if len(cells) != width:
            splits = (other.split(text) for other in (WIDE_SPACES, SPACES))
            cells = next((split for split in splits if len(split) == width), cells)
        if len(cells) < width and any(map(str.strip, cells)):
            raise _wrong_cells(dialect, block, line, "fewer")
        lines.append(TAB.mark.join('"' + cell.replace('"', '""') + '"' for cell in cells))
    yield "\n".join([*lines, ""]).encode() if block.data else b"", TAB.mark


def _wrong_cells(dialect: Dialect, block: TextBlock, line: int, comparison: str) -> ValueError:
    """The error for the block's line of this number from 0, which has "more" or "fewer" cells than it should."""
    *above, text = block.data.decode().split("\n", line + 1)[: line + 1]
    after_blank = any(not each.strip(_padding(dialect.separator, False)) for each in above[-3:])
    return ValueError(
        f"line {block.lines[line]}, {show(text)}, has {comparison} cells than the table's"
        f" {len(dialect.heading.names) + dialect.heading.row_names} columns; mend the line, or give the right separator"
        f" with {option('sep')}{'. If a second table starts here, give it a file of its own' * after_blank}"
    )


def _floats(cells: pa.Array) -> tuple[Floats, Mask]:
    """The cells' values, and which are neither plain numbers nor missing."""
    with suppress(pa.ArrowInvalid):
        return to_numpy(cells.cast(pa.float64())), np.zeros(len(cells), np.bool_)
    cells = _without_missing(cells)
    with suppress(pa.ArrowInvalid):
        return to_numpy(cells.cast(pa.float64())), np.zeros(len(cells), np.bool_)
    are_numbers = pc.match_substring_regex(cells, _NUMBER)
    values = pc.if_else(are_numbers, cells, pa.nulls(len(cells), cells.type)).cast(pa.float64())
    return to_numpy(values), to_numpy(are_numbers) == 0


def _without_missing(cells: pa.Array) -> pa.Array:
    """The cells trimmed, with a null for each that stands for a missing value."""
    cells, words = pc.ascii_trim_whitespace(cells), from_texts(["", *MISSING_WORDS, *map(str.lower, MISSING_WORDS)])
    return pc.if_else(pc.is_in(cells, words.cast(cells.type)), pa.nulls(len(cells), cells.type), cells)

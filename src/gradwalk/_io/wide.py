"""A block of a very wide text file, parsed as one long column. Arrow spends 30 µs on setting up each column."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .arrow import RawColumn, from_numpy, from_texts, pc, to_numpy
from .cells import MISSING_WORDS
from .lines import NEWLINE, QUOTE
from .table import Chunk, Places

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$"


@dataclass(frozen=True)
class MatrixChunk(Chunk):
    """Rows held as a matrix of floats, (rows, columns), but for the columns in `texts`."""

    texts: dict[int, pa.Array] = field(default_factory=dict)

    def column(self, position: int) -> RawColumn:
        return self.texts[position] if position in self.texts else self.cells[:, position]

    def numeric(self) -> list[int]:
        return [position for position in range(self.cells.shape[1]) if position not in self.texts]

    def matrix(self, positions: Sequence[int]) -> NDArray[Any]:
        return np.asarray(self.cells[:, positions])


def split_cells(data: bytes, mark: str, width: int) -> pa.Array | None:
    """Every cell in one array, row after row, or None if rows differ in width or a cell holds a quote."""
    data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
    text = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero((text == ord(mark)) | (text == NEWLINE))
    if len(ends) % width or not np.array_equal(
        np.flatnonzero(text[ends] == NEWLINE), range(width - 1, len(ends), width)
    ):
        return None
    offsets = np.append(0, ends - np.arange(len(ends))).astype(np.int32)
    joined = data.translate(None, f"{mark}\n".encode())
    data.decode()  # Arrow trusts that text is UTF-8
    cells = pa.Array.from_buffers(pa.string(), len(ends), [None, pa.py_buffer(offsets), pa.py_buffer(joined)])
    if QUOTE in data:
        if not pc.all(pc.match_substring_regex(cells, '^("[^"]*"|[^"]*)$')).as_py():
            return None
        cells = pc.ascii_trim(cells, '"')
    return cells


def matrix_chunk(cells: pa.Array, width: int, positions: list[int], as_text: set[int], decimal: str | None) -> Chunk:
    """The cells as a chunk. `positions` picks a row's columns, and `as_text` counts among those."""
    index = np.arange(len(cells)).reshape(-1, width)[:, positions]
    is_text = np.isin(np.arange(len(positions)), [*as_text])
    numbers = cells if len(positions) == width and not as_text else cells.take(from_numpy(index[:, ~is_text].ravel()))
    values = np.full(index.shape, np.nan)
    parsed, unreadable = _floats(numbers, decimal)
    values[:, ~is_text] = parsed.reshape(len(index), -1)
    is_text[~is_text] = unreadable.reshape(len(index), -1).any(axis=0)
    if (np.abs(values) >= 2**53).any():  # perhaps ids, which a float would round
        is_text |= to_numpy(pc.match_substring_regex(cells, r"^-?\d{16,}$"))[index].any(axis=0)
    texts = {i: cells.take(from_numpy(index[:, i])) for i in np.flatnonzero(is_text).tolist()}
    return MatrixChunk(values, Places(range(len(index))), texts=texts)


def _floats(cells: pa.Array, decimal: str | None) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The values, and which cells are neither plain numbers nor missing."""
    if decimal == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    try:
        return to_numpy(cells.cast(pa.float64())), np.zeros(len(cells), np.bool_)
    except pa.ArrowInvalid:
        cells = pc.ascii_trim_whitespace(cells)
    is_number = pc.match_substring_regex(cells, _NUMBER)
    is_missing = pc.is_in(cells, from_texts(["", "nan", *MISSING_WORDS]).cast(cells.type))
    values = pc.if_else(is_number, cells, pa.nulls(len(cells), cells.type)).cast(pa.float64())
    return to_numpy(values), ~(to_numpy(is_number) | to_numpy(is_missing))

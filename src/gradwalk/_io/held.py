"""A table that is read once and held, so that any of its rows can be opened as a table of their own."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._runtime.cached import cached_property
from .._runtime.numbers import Indices
from .arrow import from_numpy
from .frames import ListChunk
from .sources import File, is_files, open_table, scan
from .streams import is_stream
from .table import Chunk, Table, Wanted
from .totals import map_without_totals


class HeldTable:
    """All the chunks of an open table. Each column that was read can be had again and again."""

    def __init__(self, opened: Table, wanted: Wanted, *, check_totals: bool = True) -> None:
        self._opened, self._unread = opened, wanted.unread
        self.names = opened.names
        read = partial(map_without_totals, opened) if check_totals else opened.map
        self.chunks: list[Chunk] = list(read(lambda chunk: chunk, wanted))
        self._starts = np.cumsum([0, *map(len, self.chunks)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def whole(self) -> Table:
        return self._opened if self._opened.in_memory else self._table(self._listed)

    def rows(self, rows: Indices) -> Table:
        """The table of some rows, given in rising order."""
        pieces = np.split(rows, np.searchsorted(rows, self._starts[1:-1]))
        parts = zip(self._listed, self._starts, pieces, strict=False)
        return self._table([_take(chunk, piece - start) for chunk, start, piece in parts if len(piece)])

    @cached_property
    def _listed(self) -> list[Chunk]:
        def listed(chunk: Chunk) -> Chunk:
            unread = np.broadcast_to(np.int8(0), len(chunk))
            columns = [unread if at in self._unread else chunk.column(at) for at in range(len(self.names))]
            return ListChunk(columns, chunk.places, chunk.decimal, typed=chunk.typed, from_pandas=chunk.from_pandas)

        return list(map(listed, self.chunks))

    def _table(self, chunks: list[Chunk]) -> Table:
        opened = self._opened
        return Table.of(self.names, chunks, opened.headless, index=opened.index, findings=opened.findings)


def _take(chunk: Chunk, rows: Indices) -> Chunk:
    as_arrow = from_numpy(rows)
    cells = [each[rows] if isinstance(each, np.ndarray) else each.take(as_arrow) for each in chunk.cells]
    return replace(chunk, cells=cells, places=chunk.places[rows])


def readable_twice(data: Any) -> Any:
    """The data as they are; or, if they come from a stream or a pipe, their rows held in memory."""
    files = data if isinstance(data, File) else scan(data) if is_files(data) else None
    if not (is_stream(data) or (files and not all(map(os.path.isfile, files.paths())))):
        return data
    with open_table(data) as opened:
        return HeldTable(opened, Wanted()).whole()

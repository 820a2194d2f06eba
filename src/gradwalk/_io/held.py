"""A table that is read once and held, so that any of its rows can be opened as a table of their own."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._runtime.cached import cached_property
from .._runtime.numbers import Indices
from .arrow import RawColumn, from_numpy
from .frames import ListChunk
from .sources import File, is_files, open_table, scan
from .streams import is_stream
from .table import Chunk, Places, Table, Wanted
from .totals import map_without_totals


class HeldTable:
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
        """Some rows, given in rising order."""
        pieces = np.split(rows, np.searchsorted(rows, self._starts[1:-1]))
        return self._table(list(self._taken(pieces)))

    def _taken(self, pieces: list[Indices]) -> Iterator[Chunk]:
        for chunk, start, piece in zip(self._listed, self._starts, pieces, strict=False):
            if len(piece):
                rows = piece - start
                as_arrow = from_numpy(rows)
                cells = [each[rows] if isinstance(each, np.ndarray) else each.take(as_arrow) for each in chunk.cells]
                places = Places(_labels_at(chunk.places.labels, rows), chunk.places.unit, chunk.places.file)
                yield replace(chunk, cells=cells, places=places)

    @cached_property
    def _listed(self) -> list[Chunk]:
        def column(chunk: Chunk, position: int) -> RawColumn:
            return np.broadcast_to(np.int8(0), len(chunk)) if position in self._unread else chunk.column(position)

        positions = range(len(self.names))
        return [
            ListChunk(
                [column(each, at) for at in positions],
                each.places,
                each.decimal,
                typed=each.typed,
                from_pandas=each.from_pandas,
            )
            for each in self.chunks
        ]

    def _table(self, chunks: list[Chunk]) -> Table:
        pieces = [partial(chunks.__getitem__, at) for at in range(len(chunks))]
        return Table(
            self.names,
            lambda _: pieces,
            self._opened.headless,
            in_memory=True,
            index=self._opened.index,
            findings=self._opened.findings,
        )


def _labels_at(labels: Any, rows: Indices) -> Any:
    return labels.start + labels.step * rows if isinstance(labels, range) else labels[rows]


def readable_twice(data: Any) -> Any:
    """The data as they are; or, if they come from a stream or a pipe, their rows held in memory."""
    files = data if isinstance(data, File) else scan(data) if is_files(data) else None
    if not (is_stream(data) or (files and not all(map(os.path.isfile, files.paths())))):
        return data
    with open_table(data) as opened:
        return HeldTable(opened, Wanted()).whole()

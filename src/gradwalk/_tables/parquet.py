"""A Parquet file as a table."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

import pandas as pd

from .._runtime.errors import needs_extra
from .chunks import Chunk, Table, Wanted
from .text import CHUNK_CELLS, CHUNK_ROWS

with needs_extra("parquet"):
    import pyarrow.parquet


def parquet_table(file: BinaryIO, advance: Callable[[], None]) -> Table:
    parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
    empty = parquet.schema_arrow.empty_table()
    names = list(map(str, empty.to_pandas().columns))  # without a saved pandas index
    size = min(CHUNK_ROWS, CHUNK_CELLS // max(len(names), 1) + 1)

    def pieces() -> Iterator[Callable[[Wanted], Chunk]]:
        first = 1
        for batch in parquet.iter_batches(size) if parquet.metadata.num_rows else [empty]:
            yield partial(_chunk, batch, first)
            first += len(batch)
            advance()

    return Table(names, pieces())


def _chunk(batch: Any, first: int, _: Wanted) -> Chunk:
    frame = batch.to_pandas()
    frame.index = pd.RangeIndex(first, first + len(frame))
    return Chunk(frame)

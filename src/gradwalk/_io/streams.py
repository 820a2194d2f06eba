"""Arrow record batches as a table: those of a file, of a dataset or of any library's stream."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakSet

import pyarrow as pa

from .table import Chunk, Places, Table, Wanted

STREAM_CELLS = 500_000  # in a chunk of a stream: more spreads the cost of each chunk, and takes more memory
FEWEST_ROWS = 500  # in a chunk of a wide stream, where each column of each chunk has a cost

_SPENT = "the stream has no rows left, as it can be read only once; make it again, or pass its read_all()"
_opened: WeakSet[pa.RecordBatchReader] = WeakSet()  # closing one does not stop it giving the rest of its rows


def is_stream(data: object) -> bool:
    """Whether this gives its rows a batch at a time, as a frame in memory does not."""
    if hasattr(type(data), "scanner") or hasattr(type(data), "to_reader"):
        return True
    is_frame = isinstance(data, pa.Table | pa.RecordBatch) or type(data).__module__.startswith(("pandas", "polars"))
    return hasattr(type(data), "__arrow_c_stream__") and not (is_frame or hasattr(type(data), "iloc"))


@contextmanager
def open_stream(data: Any) -> Iterator[Table]:
    """The table of a `pyarrow.dataset` or of an Arrow stream, which is closed however the reading ends."""
    data = data.scanner() if hasattr(type(data), "scanner") else data
    is_reader = isinstance(data, pa.RecordBatchReader)
    if is_reader:
        if data in _opened:
            raise ValueError(_SPENT)
        _opened.add(data)

    def batches(_: Wanted) -> Iterator[pa.RecordBatch]:
        batch = None
        for batch in reader:
            yield batch
        if is_reader and batch is None:
            raise ValueError(_SPENT)

    stream = data.to_reader() if hasattr(type(data), "to_reader") else data
    with pa.RecordBatchReader.from_stream(stream) as reader:
        yield stream_table(reader.schema, batches, first_row=0)


def column_order(schema: pa.Schema) -> tuple[list[int], list[str]]:
    """The positions of the columns, and the names of a saved pandas index, which comes first if it has a name."""
    saved = (schema.pandas_metadata or {}).get("index_columns", ())
    names = schema.names
    index = [name for name in names if name in saved and not name.startswith("__index_level_")]
    return [*map(names.index, index), *(position for position, name in enumerate(names) if name not in saved)], index


def chunk_rows(columns: int) -> int:
    return max(STREAM_CELLS // max(columns, 1), FEWEST_ROWS)


def stream_table(schema: pa.Schema, batches: Callable[[Wanted], Iterable[pa.RecordBatch]], first_row: int = 1) -> Table:
    """A table from Arrow record batches of any size."""
    positions, index = column_order(schema)
    size = chunk_rows(len(positions))

    def pieces(wanted: Wanted) -> Iterator[Callable[[], Chunk]]:
        row = first_row
        for batch in batches(wanted):
            columns = batch.select(positions)
            for start in range(0, len(batch), size):
                part = columns.slice(start, size)
                yield partial(Chunk, part, Places(range(row, row + len(part))))
                row += len(part)
        if row == first_row:
            yield partial(Chunk, schema.empty_table().select(positions), Places(range(0)))

    names = schema.names
    return Table([names[position] for position in positions], pieces, index=index)

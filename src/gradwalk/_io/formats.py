"""The formats that know their columns' types: Parquet, Feather, JSON Lines and Stata."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa

from .frames import chunk_rows, data_positions, frame_table, stream_table
from .table import Table, Wanted

COLUMN_BUFFER = 1 << 18  # bytes for each column of a Parquet file; each refill has to wait for the GIL


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, ValueError, struct.error, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise ValueError(f"the file is not {kind} that can be read: {str(error).strip()}") from None


def parquet_table(file: BinaryIO, advance: Callable[[], None]) -> Table:
    from pyarrow.parquet import ParquetFile

    with _reading("a Parquet file"):
        parquet = ParquetFile(file, buffer_size=COLUMN_BUFFER, pre_buffer=False)
        schema = parquet.schema_arrow
    names, positions = schema.names, data_positions(schema)
    by_name = len(set(names)) == len(names) == parquet.metadata.num_columns

    def batches(wanted: Wanted) -> Iterator[pa.RecordBatch]:
        unread = {positions[i] for i in wanted.unread} if by_name else set()
        columns = [name for i, name in enumerate(names) if i not in unread] if unread else None
        with _reading("a Parquet file"):
            # Arrow's own threads would each keep tens of megabytes, and ours are busy with the batches before.
            for batch in parquet.iter_batches(chunk_rows(len(positions)), columns=columns, use_threads=False):
                if unread:
                    arrays, nulls = iter(batch.columns), pa.nulls(len(batch))
                    batch = pa.record_batch([nulls if i in unread else next(arrays) for i in range(len(names))], names)
                yield batch
                advance()

    return stream_table(schema, batches)


def feather_table(file: BinaryIO, advance: Callable[[], None]) -> Table:
    with _reading("a Feather file"):
        reader = pa.ipc.open_file(file)

    def batches(_: Wanted) -> Iterator[pa.RecordBatch]:
        with _reading("a Feather file"):
            for index in range(reader.num_record_batches):
                yield reader.get_batch(index)
                advance()

    return stream_table(reader.schema, batches)


def json_lines_table(file: BinaryIO, advance: Callable[[], None]) -> Table:
    from pyarrow.json import read_json

    with _reading("JSON Lines, with one object a line,"):
        table = read_json(file)
    return stream_table(table.schema, lambda _: table.to_batches())


def stata_table(file: BinaryIO, advance: Callable[[], None]) -> Table:
    import pandas as pd

    with _reading("a Stata file"):
        frame = pd.read_stata(file)
    for name, column in frame.select_dtypes("category").items():
        if column.cat.categories.inferred_type != "string":  # numbers, of which a few have a label like "refused"
            frame[name] = column.astype(object)
    frame.index += 1
    return frame_table(frame)

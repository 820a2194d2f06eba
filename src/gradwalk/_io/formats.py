"""The formats that know their columns' types: Parquet, Arrow IPC, JSON Lines and Stata."""

import io
import json
import struct
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import pyarrow as pa

from .arrow import to_numpy
from .frames import frame_table, records_table
from .streams import chunk_rows, column_order, stream_table
from .table import Table, Wanted

if TYPE_CHECKING:
    import pandas as pd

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
    """The table of a Parquet file, of which only the wanted columns are read."""
    from pyarrow.parquet import ParquetFile

    with _reading("a Parquet file"):
        parquet = ParquetFile(file, buffer_size=COLUMN_BUFFER, pre_buffer=False)
        schema = parquet.schema_arrow
    names, (positions, _) = schema.names, column_order(schema)
    by_name = len(set(names)) == len(names) == parquet.metadata.num_columns

    def batches(wanted: Wanted) -> Iterator[pa.RecordBatch]:
        unread = {positions[i] for i in wanted.unread} if by_name else set()
        columns = [name for i, name in enumerate(names) if i not in unread] if unread else None
        fields = pa.schema(pa.field(each.name, pa.null()) if i in unread else each for i, each in enumerate(schema))
        with _reading("a Parquet file"):
            # Arrow's own threads would each keep tens of megabytes, and ours are busy with the batches before.
            for batch in parquet.iter_batches(chunk_rows(len(positions)), columns=columns, use_threads=False):
                if unread:
                    arrays, nulls = iter(batch.columns), pa.nulls(len(batch))
                    batch = pa.record_batch([nulls if i in unread else next(arrays) for i in range(len(names))], fields)
                yield batch
                advance()

    return stream_table(schema, batches)


def ipc_table(file: BinaryIO, advance: Callable[[], None]) -> Table:
    """A table from either of Arrow's own formats: the file, which is Feather, or the stream."""
    kind = "a Feather file or Arrow stream"
    with _reading(kind):
        is_stream = not starts_with(file, b"ARROW1")
        reader = pa.ipc.open_stream(file) if is_stream else pa.ipc.open_file(file)

    def batches(_: Wanted) -> Iterator[pa.RecordBatch]:
        with _reading(kind):
            for batch in reader if is_stream else map(reader.get_batch, range(reader.num_record_batches)):
                yield batch
                advance()

    return stream_table(reader.schema, batches)


def starts_with(file: BinaryIO, signature: bytes) -> bool:
    """Whether the file starts with these bytes, which are left unread."""
    return hasattr(file, "peek") and file.peek(len(signature)).startswith(signature)


def json_lines_table(file: BinaryIO, advance: Callable[[], None]) -> Table:
    """The table that the lines would give as dicts. Arrow is many times faster, where it reads the same values."""
    from pyarrow.json import read_json

    data = file.read()
    with suppress(pa.ArrowException):
        table = read_json(pa.py_buffer(data))
        floats = (chunk for column in table.columns if column.type == pa.float64() for chunk in column.chunks)
        if not any((np.abs(to_numpy(chunk)) >= 2**53).any() for chunk in floats):  # perhaps long codes, rounded
            return stream_table(table.schema, lambda _: table.to_batches())
    with _reading("JSON Lines, with one object a line,"):
        records = [_json_object(line, number) for number, line in enumerate(data.splitlines(), 1) if line.strip()]
        if not records:
            raise ValueError("it is empty")
    return records_table(records, first_row=1)


def _json_object(line: bytes, number: int) -> dict[str, object]:
    with suppress(json.JSONDecodeError):
        if isinstance(record := json.loads(line), dict):
            return record
    raise ValueError(f"line {number} is not an object")


def stata_table(file: BinaryIO, advance: Callable[[], None]) -> Table:
    """A Stata file's table. Values keep their numbers, unless every value of the column has a label of its own."""
    import pandas as pd

    data = file.read()
    with _reading("a Stata file"):
        frame = pd.read_stata(io.BytesIO(data), convert_categoricals=False)
    for name, column in _stata_categories(data, [*frame.columns]).items():
        if column.cat.categories.inferred_type == "string":
            frame[name] = column
    frame.index += 1
    return frame_table(frame)


def _stata_categories(data: bytes, names: list[str]) -> "dict[Hashable, pd.Series]":
    """The columns that have labels. pandas refuses all if one repeats a label, so that one is found by halving."""
    import pandas as pd

    with suppress(ValueError):
        return dict(pd.read_stata(io.BytesIO(data), columns=names).select_dtypes("category").items())
    half = len(names) // 2
    return _stata_categories(data, names[:half]) | _stata_categories(data, names[half:]) if half else {}

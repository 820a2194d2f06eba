"""Data in memory as a table: a pandas frame, a dict of columns, a list of dicts, or any Arrow stream."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from functools import partial
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._runtime.cached import cached_property
from .arrow import RawColumn, from_texts, is_numeric, simplified, to_numpy
from .cells import decimal_mark, spell
from .names import numbered, show
from .table import Chunk, Places, Table, Wanted

HEADLESS = "gradwalk.headless"  # in the `attrs` of a frame that was read from a file with no header
STREAM_CELLS = 500_000  # in a chunk of a stream: more spreads the cost of each chunk, and takes more memory
FEWEST_ROWS = 500  # in a chunk of a wide stream, where each column of each chunk has a cost
SMALL_CELLS = 2000  # in a frame that pandas converts whole sooner than it picks columns from it


@dataclass(frozen=True)
class PandasChunk(Chunk):
    """A column is converted only when it is asked for, and NumPy's numbers never are."""

    def column(self, position: int) -> RawColumn:
        name = self._labels[position]
        return to_column(self.cells[name] if self._by_name else self.cells.iloc[:, position], name)

    @cached_property
    def _labels(self) -> list[Any]:
        return [*self.cells.columns.tolist()]

    @cached_property
    def _by_name(self) -> bool:
        """Whether a name picks one column, which takes half as long as a position."""
        return bool(self.cells.columns.is_unique and self.cells.columns.inferred_type == "string")

    def numeric(self) -> list[int]:
        kinds = enumerate(self.cells.dtypes.tolist())
        return [position for position, dtype in kinds if isinstance(dtype, np.dtype) and dtype.kind in "fiu"]

    def matrix(self, positions: Sequence[int]) -> NDArray[Any]:
        """No copy is made of neighbours that pandas keeps in one array."""
        if self.cells.size <= SMALL_CELLS and (whole := self.cells.to_numpy()).dtype == np.float64:
            return np.asarray(whole[:, _as_slice(positions) or positions])
        values: NDArray[Any] = _picked(self.cells, positions).to_numpy()
        return values if values.dtype in (np.float64, np.float32) else values.astype(np.float64)


def _as_slice(positions: Sequence[int]) -> slice | None:
    run = range(positions[0], positions[-1] + 1)
    return slice(run.start, run.stop) if list(positions) == list(run) else None


def _picked(frame: Any, positions: Sequence[int]) -> Any:
    return frame.iloc[:, run] if (run := _as_slice(positions)) else frame.take(positions, axis=1)


def in_one_array(frame: Any, positions: Sequence[int]) -> bool:
    """Whether pandas can give these columns as a matrix with no copy."""
    head = _picked(frame.iloc[:2], positions)
    return np.may_share_memory(head.to_numpy(), head.to_numpy())


@dataclass(frozen=True)
class ListChunk(Chunk):
    """Its cells are a list of columns."""

    def column(self, position: int) -> RawColumn:
        return self.cells[position]

    def numeric(self) -> list[int]:
        return [
            position
            for position, column in enumerate(self.cells)
            if (column.dtype.kind in "fiu" if isinstance(column, np.ndarray) else is_numeric(column.type))
        ]

    def matrix(self, positions: Sequence[int]) -> NDArray[Any]:
        return np.array([to_numpy(self.cells[position]) for position in positions], np.float64).T


def frame_table(data: Any) -> Table:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.Series | pandas.DataFrame):
        return _pandas_table(data)
    if isinstance(data, Mapping):
        return _dict_table(data)
    if is_records(data):
        names = dict.fromkeys(name for row in data for name in row)
        return _dict_table({name: [row.get(name) for row in data] for name in names})
    if type(data).__module__.startswith("polars"):
        if hasattr(data, "to_frame"):
            name = data.name or "x1"
            return _whole([name], ListChunk([to_column(data, name)], Places(range(len(data)))), not data.name)
        data = _from_polars(data.lazy().collect())
    if isinstance(data, pa.Table | pa.RecordBatch):
        data = data.select(data_positions(data.schema))
        return _whole(data.schema.names, Chunk(data, Places(range(len(data)))))
    if hasattr(data, "__arrow_c_stream__"):
        reader = pa.RecordBatchReader.from_stream(data)
        return stream_table(reader.schema, lambda _: reader, first_row=0)
    if hasattr(data, "to_pandas"):
        return frame_table(data.to_pandas())
    raise ValueError(f"a table is a path, a data frame or a dict of columns, not a {type(data).__name__}")


def _from_polars(frame: Any) -> pa.Table:
    """A Categorical, unlike an Enum, declares no order: its levels come as they first appeared. So they are sorted."""
    polars = sys.modules["polars"]
    unordered = [name for name, dtype in frame.schema.items() if dtype == polars.Categorical]
    levels = {name: frame[name].unique().drop_nulls().cast(polars.String).sort() for name in unordered}
    return frame.cast({name: polars.Enum(each) for name, each in levels.items()}).to_arrow()


def is_records(data: Any) -> bool:
    return isinstance(data, list | tuple) and bool(data) and all(isinstance(row, Mapping) for row in data)


def _whole(names: Sequence[str], chunk: Chunk, headless: bool = False) -> Table:
    return Table(names, lambda _: [lambda: chunk], headless, in_memory=True)


def _pandas_table(frame: Any) -> Table:
    unnamed = frame.ndim == 1 and frame.name is None
    if frame.ndim == 1:
        frame = frame.to_frame("x1") if unnamed else frame.to_frame()
        frame.attrs[HEADLESS] = unnamed
    names = list(map(str, frame.columns.tolist()))
    headless = bool(frame.attrs.get(HEADLESS)) and names == numbered(len(names))
    return _whole(names, PandasChunk(frame, Places(frame.index)), headless)


def _dict_table(data: Mapping[Any, Any]) -> Table:
    """A single value stands for every row."""
    if any(hasattr(values, "reindex") or isinstance(values, Mapping) for values in data.values()):
        import pandas as pd

        return _pandas_table(pd.DataFrame(dict(data)))  # it lines the columns up by their labels
    sizes = {name: len(values) for name, values in data.items() if _is_sequence(values)}
    rows = max(sizes.values(), default=1)
    for name, size in sizes.items():
        if size != rows:
            raise ValueError(f"column {show(name)} has {size:,} values, but another has {rows:,}")
    columns = [to_column(values if name in sizes else [values] * rows, name) for name, values in data.items()]
    return _whole(list(map(str, data)), ListChunk(columns, Places(range(rows))))


def _is_sequence(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes) and getattr(values, "ndim", 1) > 0


def data_positions(schema: pa.Schema) -> list[int]:
    """The columns that are not a saved pandas index."""
    saved = (schema.pandas_metadata or {}).get("index_columns", ())
    return [position for position, name in enumerate(schema.names) if name not in saved]


def chunk_rows(columns: int) -> int:
    return max(STREAM_CELLS // max(columns, 1), FEWEST_ROWS)


def stream_table(schema: pa.Schema, batches: Callable[[Wanted], Iterable[Any]], first_row: int = 1) -> Table:
    """A table from Arrow record batches of any size."""
    positions = data_positions(schema)
    size = chunk_rows(len(positions))

    def pieces(wanted: Wanted) -> Iterator[Callable[[], Chunk]]:
        row = first_row
        for batch in batches(wanted):
            columns = batch if len(positions) == len(schema) else batch.select(positions)
            for start in range(0, len(batch), size):
                part = columns if len(batch) <= size else columns.slice(start, size)
                yield partial(Chunk, part, Places(range(row, row + len(part))))
                row += len(part)
        if row == first_row:
            empty = [pa.nulls(0, schema.field(position).type) for position in positions]
            yield partial(Chunk, pa.RecordBatch.from_arrays(empty, names), Places(range(0)))

    every_name = schema.names
    names = [every_name[position] for position in positions]
    return Table(names, pieces)


def to_column(values: Any, name: object, decimal: str | None = None) -> RawColumn:
    """A column from a list, an array or a series of any library."""
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype):
        if dtype.kind == "c":
            raise ValueError(f"column {show(name)} holds complex numbers; leave it out with drop= / --drop")
        if values.ndim != 1:
            raise ValueError(f"column {show(name)} must have one value a row, not the shape {values.shape}")
        if dtype.kind in "biuf":
            if np.ma.isMaskedArray(values):
                return np.ma.filled(values.astype(np.float64), np.nan)
            return values if isinstance(values, np.ndarray) else values.to_numpy()
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return simplified(values)
    if hasattr(values, "to_arrow"):
        return simplified(values.to_arrow())
    if str(dtype) == "category":
        declared = getattr(values, "array", values)
        codes = pa.array(declared.codes, mask=declared.codes < 0)
        return pa.DictionaryArray.from_arrays(codes, _from_objects(declared.categories), ordered=declared.ordered)
    if dtype is None:
        values = list(values)
        kinds = set(map(type, values))
        if kinds <= {str, NoneType}:
            return from_texts(values)
        if kinds <= {float, NoneType}:
            return np.array(values, np.float64)
        if kinds <= {int, float} and (numbers := np.array(values)).dtype.kind in "if":
            return numbers
    return _from_objects(values, decimal)


def _from_objects(values: Any, decimal: str | None = None) -> RawColumn:
    import pandas as pd

    dtype = str(getattr(values, "dtype", "object"))
    if dtype.startswith("Sparse"):
        return to_column(np.asarray(values), "")
    if dtype == "object" and isinstance(next(iter(values), None), str):  # text is likely, and saves a pass to find out
        with suppress(pa.ArrowException, UnicodeError):
            return simplified(pa.array(values, pa.large_string(), from_pandas=True))
    # Left to itself, Arrow would take a number among dates for a date, and keep only the codes of periods.
    mixed = dtype == "object" and pd.api.types.infer_dtype(values).startswith(("mixed", "date"))
    if not (mixed or dtype.startswith(("period", "interval"))):
        with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
            return simplified(pa.array(values, from_pandas=True))
    cells = [None if pd.isna(cell) is True else cell for cell in values]
    kinds = set(map(type, cells)) - {NoneType}
    if len(kinds) == 1 and issubclass(kinds.pop(), date):
        with suppress(pa.ArrowException):
            return pa.array(cells)
    mark = decimal or decimal_mark(cell for cell in cells if isinstance(cell, str)) or "."
    return from_texts([None if cell is None else as_text(cell, mark) for cell in cells])


def as_text(cell: object, mark: str = ".") -> str:
    """A cell of a column of mixed types, written so that it reads back as itself."""
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)
    if isinstance(cell, date | time):
        return cell.isoformat().removesuffix("T00:00:00")
    if isinstance(cell, Real | Decimal) and not isinstance(cell, int | np.integer):
        return spell(float(cell)).replace(".", mark)
    return str(cell)

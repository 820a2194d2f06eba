"""Data in memory as a table: a pandas frame, a dict of columns, a list of dicts, or a Polars or Arrow frame."""

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._runtime.cached import cached_property
from .._runtime.pairing import PandasRow
from .arrow import RawColumn, from_numpy, from_texts, is_numeric, to_numpy
from .cells import decimal_mark, spell
from .names import numbered, show
from .streams import column_order
from .table import Chunk, Findings, Places, Table
from .types import simplified, unusable

HEADLESS = "gradwalk.headless"  # in the `attrs` of a frame that was read from a file with no header
NOTES = "gradwalk.notes"  # there too: which rows of the file were passed over
SMALL_CELLS = 2000  # in a frame that pandas converts whole sooner than it picks columns from it
_WHOLE_NUMBER = re.compile("0|[1-9][0-9]{0,17}").fullmatch


@dataclass(frozen=True)
class PandasChunk(Chunk):
    """The rows of a pandas frame. A column is converted only when it is asked for."""

    from_pandas: bool = True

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
        """Some columns as floats, with no copy of neighbours that pandas keeps in one array."""
        if self.cells.size <= SMALL_CELLS:
            values: NDArray[Any] = self.cells.to_numpy()[:, _as_slice(positions) or positions].real
        else:
            values = _picked(self.cells, positions).to_numpy()
        return values if values.dtype in (np.float64, np.float32) else values.astype(np.float64)


def _as_slice(positions: Sequence[int]) -> slice | None:
    """The positions as a slice, which copies nothing, if they are consecutive."""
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
    """Rows held as a list of columns. An unusable column is an error, raised only if it is asked for."""

    def column(self, position: int) -> RawColumn:
        if isinstance(column := self.cells[position], ValueError):
            raise column
        return column

    def numeric(self) -> list[int]:
        return [
            position
            for position, column in enumerate(self.cells)
            if not isinstance(column, ValueError)
            and (column.dtype.kind in "fiu" if isinstance(column, np.ndarray) else is_numeric(column.type))
        ]

    def matrix(self, positions: Sequence[int]) -> NDArray[Any]:
        return np.array([to_numpy(self.cells[position]) for position in positions], np.float64).T


def frame_table(data: Any) -> Table:
    """The table of anything that is in memory."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.Series | pandas.DataFrame):
        return _pandas_table(data)
    if isinstance(data, Mapping):
        return _dict_table(data)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        return records_table(data)
    if type(data).__module__.startswith("polars"):
        if hasattr(data, "to_frame"):
            name = data.name or "x1"
            return Table.of([name], [ListChunk([to_column(data, name)], Places(range(len(data))))], not data.name)
        data = _from_polars(data.lazy().collect())
    if isinstance(data, pa.Table | pa.RecordBatch):
        positions, index = column_order(data.schema)
        data = data.select(positions)
        return Table.of(data.schema.names, [Chunk(data, Places(range(len(data))))], index=index)
    if hasattr(data, "to_pandas"):
        return frame_table(data.to_pandas())
    if hasattr(data, "fetchall"):
        raise ValueError(
            "a database cursor is not a table; pass pandas.read_sql(query, connection), or the cursor's Arrow table"
            " if its driver gives one"
        )
    raise ValueError(f"a table is a path, a data frame or a dict of columns, not a {type(data).__name__}")


def _from_polars(frame: Any) -> pa.Table:
    """The frame in Arrow. Types that Arrow lacks become text, and a Categorical's levels are sorted."""
    polars = sys.modules["polars"]
    for name, dtype in frame.schema.items():
        if dtype == polars.Categorical:  # its levels may be shared with other frames
            frame = frame.cast({name: polars.Enum(frame[name].unique().drop_nulls().cast(polars.String).sort())})
        elif "Int128" in str(dtype) or dtype == polars.Object:
            cells = [None if cell is None else as_text(cell) for cell in frame[name].to_list()]
            frame = frame.with_columns(polars.Series(name, cells, polars.String))
    return frame.to_arrow()


def records_table(records: Sequence[Mapping[Any, Any]], first_row: int = 0) -> Table:
    """The table of a list of dicts. A name that a dict lacks is a missing value."""
    names = dict.fromkeys(name for row in records for name in row)
    return _dict_table({name: [row.get(name) for row in records] for name in names}, first_row)


def _pandas_table(frame: Any) -> Table:
    if frame.ndim == 1:
        unnamed = frame.name is None
        frame = frame.to_frame("x1") if unnamed else frame.to_frame()
        frame.attrs[HEADLESS] = unnamed
    names = list(map(str, frame.columns.tolist()))
    headless = bool(frame.attrs.get(HEADLESS)) and names == numbered(len(names))
    findings = Findings(notes=[*frame.attrs.get(NOTES, ())])
    return Table.of(names, [PandasChunk(frame, Places(frame.index))], headless, findings=findings)


def _dict_table(data: Mapping[Any, Any], first_row: int = 0) -> Table:
    """The table of a dict of columns. A single value stands for every row."""
    if any(hasattr(values, "reindex") or isinstance(values, Mapping) for values in data.values()):
        import pandas as pd

        return _pandas_table(pd.DataFrame(dict(data)))  # it lines the columns up by their labels
    sizes = {name: len(values) for name, values in data.items() if _is_sequence(values)}
    rows = max(sizes.values(), default=1)
    for name, size in sizes.items():
        if size != rows:
            raise ValueError(f"column {show(name)} has {size:,} values, but another has {rows:,}")
    columns = []
    for name, values in data.items():
        try:
            columns.append(to_column(values if name in sizes else [values] * rows, name))
        except ValueError as error:
            columns.append(error)
    chunk = ListChunk(columns, Places(range(first_row, first_row + rows)), from_pandas=isinstance(data, PandasRow))
    return Table.of(list(map(str, data)), [chunk])


def _is_sequence(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes) and getattr(values, "ndim", 1) > 0


def to_column(values: Any, name: object, decimal: str | None = None) -> RawColumn:
    """A column from a list, an array or a series of any library."""
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype):
        if dtype.kind == "c":
            raise unusable(name, "complex numbers")
        if values.ndim != 1:
            raise ValueError(f"column {show(name)} must have one value a row, not the shape {values.shape}")
        if dtype.kind in "biuf":
            return _numbers(values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return simplified(values, pa.field(str(name), values.type))
    if hasattr(values, "to_arrow"):
        return to_column(_from_polars(values.to_frame("values")).column(0), name)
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
        if kinds <= {int, float}:
            numbers = np.array(values)
            exact = numbers.dtype.kind == "f" and not (np.abs(numbers) >= 2**53).any()
            if exact or numbers.dtype.kind == "i":  # a float would round long codes
                return numbers
    return _from_objects(values, decimal)


def _numbers(values: Any) -> RawColumn:
    """A NumPy or pandas vector of numbers or truths, in a form that Arrow and the kernels take."""
    numbers = np.asarray(values)
    if not numbers.dtype.isnative or numbers.dtype in (np.float16, np.longdouble):
        numbers = numbers.astype(np.float64 if numbers.dtype.kind == "f" else numbers.dtype.newbyteorder("="))
    return from_numpy(numbers, np.ma.getmaskarray(values)) if np.ma.isMaskedArray(values) else numbers


def _from_objects(values: Any, decimal: str | None = None) -> RawColumn:
    """A column from Python objects or a pandas extension type. Mixed ones become text, with this `decimal` mark."""
    import pandas as pd

    dtype = str(getattr(values, "dtype", "object"))
    if dtype.startswith("Sparse"):
        return to_column(np.asarray(values), "")
    # Left to itself, Arrow would take a number among dates for a date, and keep only the codes of periods.
    mixed = dtype == "object" and pd.api.types.infer_dtype(values).startswith(("mixed", "date"))
    if not (mixed or dtype.startswith(("period", "interval"))):
        with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
            return to_column(pa.array(values, from_pandas=True), "")
    cells = [None if pd.isna(cell) is True else cell for cell in values]
    kinds = set(map(type, cells)) - {NoneType}
    if kinds == {int, str} and all(_WHOLE_NUMBER(str(cell)) for cell in cells if cell is not None):
        return pa.array([None if cell is None else int(cell) for cell in cells])  # some are text by accident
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
    if isinstance(cell, Decimal) and cell.is_finite() and cell == int(cell):
        cell = int(cell)
    if isinstance(cell, Real | Decimal) and not isinstance(cell, int | np.integer):
        return spell(float(cell)).replace(".", mark)
    return str(cell)

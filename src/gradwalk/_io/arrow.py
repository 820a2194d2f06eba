"""A column, and the ways between Arrow and NumPy.

`pa.array`, `pa.scalar`, `to_numpy` and any compute function given a Python value import pandas, which takes longer
than reading 100 MB. These functions do not.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# A NumPy vector of numbers, with NaN for a missing value, or an Arrow array of: integers, floats, booleans, text,
# dates, timestamps, durations, nulls, or a dictionary. A dictionary is always a declared category, in its order.
RawColumn: TypeAlias = Any


class _Compute:
    """`pyarrow.compute`, imported when it is first used. That takes longer than Arrow itself, and numbers need none."""

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(import_module("pyarrow.compute"), name))


pc = _Compute()
_FLOATS = (pa.float64(), pa.float32())


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or kind in _FLOATS)


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def to_numpy(column: RawColumn) -> NDArray[Any]:
    """Numbers or booleans, with no copy where possible. With any missing value they are floats, and it is NaN."""
    if isinstance(column, np.ndarray):
        return column
    if column.null_count or column.type == pa.null():
        batch = pa.RecordBatch.from_arrays([column.cast(pa.float64(), safe=False)], [""])
        return np.asarray(batch.to_tensor(null_to_nan=True).to_numpy()).reshape(-1) if len(column) else np.empty(0)
    if column.type == pa.bool_():
        return to_numpy(column.cast(pa.uint8())).view(np.bool_)
    if not len(column):
        return np.empty(0, _dtype(column.type))
    return np.frombuffer(column.buffers()[1], _dtype(column.type), len(column), column.offset * column.type.byte_width)


def _dtype(kind: pa.DataType) -> str:
    letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
    return f"{letter}{kind.byte_width}"


def from_numpy(values: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> pa.Array:
    """A vector of numbers or booleans as Arrow, with no copy where possible."""
    data = np.packbits(values, bitorder="little") if values.dtype == np.bool_ else np.ascontiguousarray(values)
    valid = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.py_buffer(data)])


def from_texts(cells: Sequence[str | None]) -> pa.Array:
    """Texts as an Arrow array of large strings, with a null for None."""
    encoded = [cell.encode(errors="replace") if cell else b"" for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    valid = from_numpy(np.array([cell is not None for cell in cells], np.bool_)).buffers()[1]
    buffers = [valid, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(cells), buffers)


def matches(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Which texts hold this pattern somewhere. A null does not."""
    return np.asarray(to_numpy(pc.match_substring_regex(cells, pattern)) == 1)


def factorize(column: RawColumn) -> tuple[NDArray[np.int32], pa.Array]:
    """A code for each row, -1 for a null, and the distinct values. A declared category keeps its own, in order."""
    if isinstance(column, np.ndarray):
        column = from_numpy(column, np.isnan(column) if column.dtype.kind == "f" else None)
    if column.type == pa.null():
        column = column.cast(pa.string())
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
    codes = encoded.indices.cast(pa.int32())
    if codes.null_count:
        codes = codes.fill_null(from_numpy(np.array([-1], np.int32))[0])
    return to_numpy(codes), encoded.dictionary

"""Every Arrow type as one of the few that a column may have: numbers, truths, text, dates or durations."""

import json
from contextlib import suppress

import numpy as np
import pyarrow as pa

from .._plain.spelling import option
from .arrow import from_numpy, from_texts, is_numeric, is_text, pc, to_numpy
from .names import show

DAYS_A_MONTH = 365.25 / 12
_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])


def simplified(array: pa.Array | pa.ChunkedArray, field: pa.Field) -> pa.Array:
    """The column in a type that a `RawColumn` may have. What is no number, date or duration becomes text."""
    try:
        return _simplified(_joined(array), field.metadata or {})
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise unusable(field.name, f"{array.type} values that cannot be read ({error})") from None


def unusable(name: object, contents: str) -> ValueError:
    """The error for a column that can be neither numbers nor text."""
    return ValueError(f"column {show(name)} holds {contents}; leave it out with {option('drop', [name])}")


def _joined(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(array, pa.Array):
        return array
    if array.num_chunks == 1:
        return array.chunk(0)
    if pa.types.is_dictionary(kind := array.type):  # together, the chunks may have more levels than their codes hold
        array = array.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    return array.combine_chunks()


def _simplified(array: pa.Array, metadata: dict[bytes, bytes]) -> pa.Array:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        settings = kind.__arrow_ext_serialize__() if isinstance(kind, pa.ExtensionType) else b""
        return _extension(array.storage, kind.extension_name, settings)
    if name := metadata.get(b"ARROW:extension:name"):  # one that no imported library has registered
        return _extension(array, name.decode(), metadata.get(b"ARROW:extension:metadata", b""))
    if is_numeric(kind) or is_text(kind) or kind in (pa.bool_(), pa.null()):
        return array
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind):
        return array
    if pa.types.is_dictionary(kind):
        return _category(array, sort=any(key.startswith(b"_PL_CATEGORICAL") for key in metadata))
    if pa.types.is_run_end_encoded(kind):
        return _simplified(pc.run_end_decode(array), {})
    if pa.types.is_floating(kind):
        return array.cast(pa.float32())
    if pa.types.is_decimal(kind):
        return _decimals(array)
    if pa.types.is_interval(kind):
        return _durations(array)
    with suppress(pa.ArrowException):
        return array.cast(pa.large_string())  # times of day, views, and bytes that are UTF-8
    return from_texts([None if cell is None else str(cell) for cell in array.to_pylist()])  # lists, say


def _extension(storage: pa.Array, name: str, settings: bytes) -> pa.Array:
    """An extension's values. Those of pandas are written as they are in a frame."""
    if name == "arrow.bool8":
        return storage.cast(pa.bool_())
    if name not in ("pandas.period", "pandas.interval"):
        return _simplified(storage, {})
    import pandas as pd

    given, cells = json.loads(settings), storage.to_pylist()
    if name == "pandas.period":
        return from_texts([None if at is None else str(pd.Period(ordinal=at, freq=given["freq"])) for at in cells])
    return from_texts([ends and str(pd.Interval(**ends, closed=given["closed"])) for ends in cells])


def _category(array: pa.DictionaryArray, sort: bool) -> pa.DictionaryArray:
    """The category with simple levels. Polars' Categorical lists them as they first appeared, so it needs `sort`."""
    codes, levels = array.indices, _simplified(array.dictionary, {})
    if sort:
        order = pc.array_sort_indices(levels)
        codes, levels = from_numpy(np.argsort(to_numpy(order))).take(codes), levels.take(order)
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=array.type.ordered)


def _decimals(array: pa.Array) -> pa.Array:
    """Floats, by way of text, which rounds correctly. Whole numbers too long for a float stay exact, as codes must."""
    digits = array.cast(pa.string())
    floats = digits.cast(pa.float64())
    if not (np.abs(to_numpy(floats)) >= 2**53).any():
        return floats
    digits = pc.replace_substring_regex(digits, r"\.0*$", "")
    with suppress(pa.ArrowInvalid):
        return digits.cast(pa.int64())
    return digits


def _durations(array: pa.Array) -> pa.Array:
    """Calendar intervals as durations, with every month of the mean length."""
    if not len(array):
        return pa.nulls(0, pa.duration("us"))
    parts = np.frombuffer(array.buffers()[1], _INTERVAL, len(array), array.offset * _INTERVAL.itemsize)
    seconds = ((parts["months"] * DAYS_A_MONTH + parts["days"]) * 86_400).astype(np.int64)
    microseconds = seconds * 1_000_000 + parts["nanoseconds"] // 1000
    return from_numpy(microseconds, to_numpy(array.is_null())).view(pa.duration("us"))

"""Columns as lines of CSV. Users' text stays text, in a spreadsheet and in a terminal."""

import re
from collections.abc import Sequence
from math import isnan

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from .._runtime.text import printable
from .arrow import RawColumn, from_numpy, from_texts, is_text, pc

# What a spreadsheet would run as a formula. A signed number is only a number.
_FORMULA = re.compile(r"\s*(?![+-]?[\d.,]*(?:[eE][+-]?\d+)?\s*$)[=+\-@]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # what a terminal would obey
_NEEDS_CARE = r'^[\pZ=+\-@]|[,"\p{Cc}]'  # every text that `csv_cell` may change


def csv_cell(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):  # a workbook holds the id 1001 as 1001.0
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    text = _CONTROL.sub(lambda match: printable(match[0]), str(cell))
    text = f"'{text}" if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if re.search('[,"\n]', text) else text


def csv_lines(copied: Sequence[RawColumn], numbers: Sequence[NDArray[np.float64]]) -> str:
    """Each number has the fewest digits that read back exactly, and NaN is an empty cell."""
    values = np.column_stack(numbers).ravel()
    if not len(values):
        return ""
    lone = len(copied) + len(numbers) == 1  # a blank line would be no row to whoever reads this
    text = np.frombuffer(bytearray(_spelt(values, b'""' if lone else b"")), np.uint8)[1:]
    commas = np.flatnonzero(text == ord(","))
    line_ends = np.append(commas[len(numbers) - 1 :: len(numbers)], len(text) - 1)
    text[line_ends] = ord("\n")
    if not copied:
        return str(text.data, "ascii")
    offsets = np.append(0, line_ends + 1)
    tails = pa.LargeStringArray.from_buffers(len(line_ends), pa.py_buffer(offsets), pa.py_buffer(text))
    lines = pc.binary_join_element_wise(*map(_cells, copied), tails, from_texts([","])[0], null_handling="replace")
    _, offsets, data = lines.buffers()
    return str(data[: np.frombuffer(offsets, np.int64)[len(lines)]], "utf-8")


def _spelt(values: NDArray[np.float64], blank: bytes) -> bytes:
    """Like [1.5,inf,2.0]. orjson spells numbers ten times as fast as Arrow, but any that is not finite as null."""
    listed = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)
    nulls = values[~np.isfinite(values)].tolist()
    if not nulls:
        return listed
    return listed.replace(b"null", b"%b") % tuple(blank if isnan(value) else b"%f" % value for value in nulls)


def _cells(column: RawColumn) -> pa.Array:
    column = from_numpy(column) if isinstance(column, np.ndarray) else column
    if pa.types.is_integer(column.type):
        return column.cast(pa.large_string())
    if not is_text(column.type):
        return from_texts([csv_cell(cell) for cell in column.to_pylist()])
    column = column.cast(pa.large_string())
    changed = pc.match_substring_regex(column, _NEEDS_CARE)
    return pc.replace_with_mask(column, changed, from_texts([csv_cell(c) for c in column.filter(changed).to_pylist()]))

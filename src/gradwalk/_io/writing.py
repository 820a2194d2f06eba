"""Columns as lines of CSV. Users' text stays text, in a spreadsheet and in a terminal."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._runtime.text import printable
from .arrow import Column, from_numpy, from_texts, is_text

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


def csv_lines(copied: Sequence[Column], numbers: Sequence[NDArray[np.float64]]) -> str:
    """Each number has the fewest digits that read back exactly, and NaN is an empty cell."""
    spelt = [from_numpy(values, np.isnan(values)).cast(pa.large_string()) for values in numbers]
    *columns, last = *map(_cells, copied), *spelt
    comma, end, empty, quotes = from_texts([",", "\n", "", '""'])
    if columns:
        last = pc.binary_join_element_wise(*columns, last, comma, null_handling="replace")
    # A blank line would be no row to whoever reads this.
    lines = pc.binary_join_element_wise(last.fill_null(quotes) if last.null_count else last, empty, end)
    size = np.frombuffer(lines.buffers()[1], np.int64)[len(lines)] if len(lines) else 0
    return str(lines.buffers()[2][:size], "utf-8") if size else ""


def _cells(column: Column) -> pa.Array:
    column = from_numpy(column) if isinstance(column, np.ndarray) else column
    if pa.types.is_integer(column.type):
        return column.cast(pa.large_string())
    if not is_text(column.type):
        return from_texts([csv_cell(cell) for cell in column.to_pylist()])
    column = column.cast(pa.large_string())
    changed = pc.match_substring_regex(column, _NEEDS_CARE)
    return pc.replace_with_mask(column, changed, from_texts([csv_cell(c) for c in column.filter(changed).to_pylist()]))

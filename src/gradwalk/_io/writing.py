"""Columns as lines of CSV. Users' text stays text, in a spreadsheet and in a terminal."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._runtime.text import printable
from .arrow import RawColumn, from_numpy, from_texts, is_text, pc

# What a spreadsheet would run as a formula. A signed number is only a number.
_FORMULA = re.compile(r"\s*(?![+-]?[\d.,]*(?:[eE][+-]?\d+)?\s*$)[=+\-@]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # what a terminal would obey
_NEEDS_CARE = r'^[\pZ=+\-@]|[,"\p{Cc}]'  # every text that `csv_cell` may change


def csv_cell(cell: object) -> str:
    """The cell as CSV text that no spreadsheet or terminal would obey."""
    if cell is None:
        return ""
    if isinstance(cell, float):  # a workbook holds the id 1001 as 1001.0
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    text = _CONTROL.sub(lambda match: printable(match[0]), str(cell))
    text = f"'{text}" if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if re.search('[,"\n]', text) else text


def csv_lines(copied: Sequence[RawColumn], numbers: Sequence[NDArray[np.float64]]) -> str:
    """The rows as lines of CSV. A number has the fewest digits that read back exactly, and NaN is blank."""
    if not len(numbers[0]):
        return ""
    blank = '""' if len(copied) + len(numbers) == 1 else ""  # a blank line would be no row to whoever reads this
    cells = [*map(_cells, copied), *(_spelt(each, blank) for each in numbers)]
    comma, newline = from_texts([",", "\n"])
    lines = pc.binary_join_element_wise(*cells, comma, null_handling="replace") if len(cells) > 1 else cells[0]
    whole = pa.LargeListArray.from_arrays(from_numpy(np.array([0, len(lines)], np.int64)), lines)
    return f"{pc.binary_join(whole, newline)[0].as_py()}\n"


def _spelt(values: NDArray[np.float64], blank: str) -> pa.Array:
    """Numbers as text, or the `blank` for NaN. A whole one ends in .0, so that the column reads back as floats."""
    cells = from_numpy(values).cast(pa.large_string())
    if (values == np.rint(values)).any():
        cells = pc.replace_substring_regex(cells, r"^(-?\d+)$", r"\1.0")
    missing = np.isnan(values)
    return pc.if_else(from_numpy(missing), from_texts([blank])[0], cells) if missing.any() else cells


def _cells(column: RawColumn) -> pa.Array:
    column = from_numpy(column) if isinstance(column, np.ndarray) else column
    if pa.types.is_integer(column.type):
        return column.cast(pa.large_string())
    if not is_text(column.type):
        return from_texts([csv_cell(cell) for cell in column.to_pylist()])
    column = column.cast(pa.large_string())
    changed = pc.match_substring_regex(column, _NEEDS_CARE)
    return pc.replace_with_mask(column, changed, from_texts([csv_cell(c) for c in column.filter(changed).to_pylist()]))

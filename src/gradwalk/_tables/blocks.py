"""A block: some rows of a table with every cell understood, held compactly as numbers and codes."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from decimal import Decimal
from math import isfinite, isnan, nan
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from .cells import SYMBOLS, Kind, decimal_mark, spell, understand
from .chunks import Chunk
from .dates import to_days
from .names import show, tidy

# A block's columns go by role: a feature's own name, or one of these, which no name can be.
TARGET, WEIGHT = "\0target", "\0weight"


@dataclass(frozen=True)
class Numbers:
    name: str
    values: NDArray[Any]  # in the table's own dtype and memory; NaN for a gap
    gaps: bool  # whether there may be any
    dated: bool = False  # days that were dates

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Text:
    """Each distinct cell is understood once. The last is always a blank, which code -1 picks."""

    name: str
    codes: NDArray[np.int32]
    cells: list[str]
    kinds: NDArray[np.uint8]
    values: NDArray[np.float64]
    declared: bool = False  # the frame's dtype says that these are categories

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, codes=self.codes[rows])


Column: TypeAlias = Numbers | Text


@dataclass(frozen=True)
class Block:
    columns: dict[str, Column]
    index: "pd.Index[Any]"
    unit: str

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: slice) -> "Block":
        return Block({role: column[rows] for role, column in self.columns.items()}, self.index[rows], self.unit)

    def place(self, row: int, name: str) -> str:
        return f"{self.unit} {show(self.index[row : row + 1].tolist()[0])}, column {show(name)}"

    def first(self, column: Text, among: NDArray[np.bool_]) -> str | None:
        """The place and text of the first cell that is among these distinct ones."""
        if not (among.any() and (rows := among[column.codes]).any()):
            return None
        row = int(rows.argmax())
        return f"{self.place(row, column.name)}: {show(column.cells[column.codes[row]])}"


def load(
    chunk: Chunk,
    names: Sequence[str],
    roles: Mapping[str, int],
    missing: Sequence[float] = (),
    categorical: Collection[str] = (),
) -> Block:
    """Understand the columns at these positions."""
    frame = chunk.frame
    array_at = column_arrays(frame)
    arrays = {role: array_at(position) for role, position in roles.items()}
    block = Block({}, frame.index, chunk.unit)
    with np.errstate(all="ignore"):
        # Columns that lie side by side are searched for gaps together, in the order of memory.
        joined = side_by_side(list(arrays.values())) if len(frame) > 1000 else None
        finite = joined is not None and not joined.flags.f_contiguous and isfinite(joined.sum())
        for role, array in arrays.items():
            name = names[roles[role]]
            column = None if role in categorical else _numbers(name, array, missing, finite, block)
            block.columns[role] = column or to_text(name, array, chunk.decimal, missing)
    return block


def column_arrays(frame: pd.DataFrame) -> Callable[[int], Any]:
    """A column's values by position. pandas' public way to them costs 30 µs, which would be most of a small fit."""
    return getattr(frame, "_get_column_array", lambda i: frame.iloc[:, i].array)


def side_by_side(arrays: Sequence[Any]) -> NDArray[Any] | None:
    """The columns as one matrix with no copy, if they are floats evenly spaced in one array."""
    first = arrays[0] if arrays else None
    if not isinstance(first, np.ndarray) or first.dtype not in (np.float64, np.float32):
        return None
    if len(arrays) == 1:
        return first[:, None]
    alike = (
        isinstance(each, np.ndarray)
        and each.base is first.base
        and (each.dtype, each.strides) == (first.dtype, first.strides)
        for each in arrays
    )
    if first.base is None or not all(alike):
        return None
    steps = set(np.diff([each.ctypes.data for each in arrays]).tolist())
    if len(steps) > 1:
        return None
    return as_strided(first, (len(first), len(arrays)), (first.strides[0], steps.pop()), writeable=False)


def _numbers(name: str, array: Any, missing: Sequence[float], finite: bool, block: Block) -> Numbers | None:
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError(f"column {show(name)} holds complex numbers; leave it out with drop= / --drop")
    if kind in "mM":
        days = to_days(array)
        return Numbers(name, days, bool(np.isnan(days).any()), dated=True)
    if kind not in "biuf":
        return None
    values = array if isinstance(array, np.ndarray) else array.to_numpy(np.float64, na_value=nan)
    gaps = values.dtype.kind == "f" and not finite and not isfinite(values.sum())
    if gaps and np.isinf(values).any():
        raise ValueError(f"{block.place(int(np.isinf(values).argmax()), name)}: infinity is not allowed")
    for code in missing:
        if (coded := values == code).any():
            values, gaps = np.where(coded, nan, values), True
    return Numbers(name, values, gaps)


def to_text(name: str, array: Any, decimal: str | None = None, missing: Sequence[float] = ()) -> Text:
    try:
        codes, distinct = pd.factorize(array)
    except (TypeError, NotImplementedError):  # cells that are lists, say
        codes, distinct = pd.factorize(np.array(list(map(str, array)), object))
    found = [tidy(cell) if isinstance(cell, str) else _plain(cell) for cell in [*distinct.tolist(), ""]]
    texts = [cell for cell in found if isinstance(cell, str)]
    mark = decimal or decimal_mark(texts)
    meanings = [understand(cell, mark) if isinstance(cell, str) else (Kind.NUMBER, cell) for cell in found]
    kinds = np.array([kind for kind, _ in meanings], np.uint8)
    values = np.array([value for _, value in meanings], np.float64)
    numbers = np.flatnonzero(kinds == Kind.NUMBER).tolist()
    if numbers and not set(SYMBOLS).isdisjoint("".join(texts)):
        kinds[_odd_symbols({i: str(found[i]) for i in numbers})] = Kind.QUANTITY
    cells = list(map(str, found))
    for i in numbers:
        if kinds[i] == Kind.NUMBER:
            long_code = len(cells[i]) > 15 and cells[i].removeprefix("-").isdecimal() and abs(values[i]) >= 2**53
            cells[i] = cells[i].lstrip("0") if long_code else spell(meanings[i][1])  # a float would merge them
            if values[i] in missing:
                cells[i], kinds[i], values[i] = "", Kind.BLANK, nan
    declared = array.dtype.type is pd.CategoricalDtype.type  # as it is for Arrow's dictionaries too
    return Text(name, codes.astype(np.int32), cells, kinds, values, declared)


def _plain(cell: object) -> str | float:
    """Any other object in a column, as a finite number or as text."""
    if isinstance(cell, int) and abs(cell) >= 2**53:
        return str(cell)
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        value = float(cell)
        return value if isfinite(value) else "" if isnan(value) else str(value)
    if isinstance(cell, date | time):
        return cell.isoformat().removesuffix("T00:00:00")
    if isinstance(cell, timedelta):
        return cell / timedelta(days=1)
    return tidy(str(cell))


def _odd_symbols(numbers: dict[int, str]) -> list[int]:
    """Numbers in another unit than most: € among $, or 5% among 0.05. A price may go without its sign."""
    symbols = {i: next((symbol for symbol in SYMBOLS if symbol in cell), "") for i, cell in numbers.items()}
    if "%" not in symbols.values():
        symbols = {i: symbol for i, symbol in symbols.items() if symbol}
    usual = [symbol for symbol, _ in Counter(symbols.values()).most_common(1)]
    return [i for i, symbol in symbols.items() if symbol not in usual]

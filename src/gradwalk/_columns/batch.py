"""A batch: some rows of a table, with each column as numbers or as coded text."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import compress, count
from math import inf, isfinite, nan
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._io import arrow
from .._io.arrow import pc
from .._io.cells import Kind, interpret
from .._io.dates import to_days
from .._io.frames import ListChunk, PandasChunk, in_one_array
from .._io.names import show
from .._io.table import Chunk, Places
from .._runtime.numbers import Floats, Mask
from .._runtime.parallel import tree_reduce
from .texts import BLANK, Codes, TextIndex, Texts, as_texts, pick

Item = TypeVar("Item")
Result = TypeVar("Result")

PART_CELLS = 1 << 19  # 4 MB of numbers at a time: they stay in the cache between being made and being used
MOST_CODED = 1 << 17  # distinct cells: coding more would leave the cache, and they are likely to be ids
SHORT_SIDE = 100  # NumPy reduces a matrix with a shorter side sooner if it is first copied along the long one
TALL = 1 << 14  # rows: from here, a column's numbers take longer than the Python around them
EXACT = 2**53  # floats hold every whole number below this
MOST_STRAYS = 10  # different unreadable cells in a column: more are no codes for a missing value
DAYS = "days"  # the unit of a duration

Origin: TypeAlias = Literal["number", "truth", "date", "duration"]


class NumberColumn(NamedTuple):
    """A column that came as numbers, or as values of a type that numbers stand for."""

    values: NDArray[Any]  # in the table's own memory where possible; NaN for a missing value
    missing: int = 0  # how many
    origin: Origin = "number"  # dates and durations are in days
    infinite: bool = False  # whether any value is
    zone: str = ""  # of dates, which are held in UTC

    @property
    def dated(self) -> bool:
        return self.origin in ("date", "duration")


class TextColumn(NamedTuple):
    """A column as text, with each distinct cell held once where that pays."""

    cells: Texts  # a blank stands for a missing value
    codes: Codes | None = None  # each row's cell; None if there is one cell a row
    declared: bool = False  # a category by its type, with the cells in their declared order
    spelt: bool = False  # we wrote the cells, from numbers, dates or truths
    nulls: Mask | None = None  # the rows that pandas holds as null, which may have been NA in its file

    def by_row(self, by_cell: NDArray[Any]) -> NDArray[Any]:
        """A value for each row, from one for each cell."""
        return by_cell if self.codes is None else by_cell.take(self.codes)

    def totals(self, weights: Floats | Mask | None = None) -> NDArray[Any]:
        """Each cell's count of rows, or the sum of their weights."""
        if self.codes is None:
            return np.ones(len(self.cells), np.int64) if weights is None else weights.astype(np.float64)
        return np.bincount(self.codes, weights, len(self.cells))

    def distinct(self) -> "TextColumn":
        if self.codes is not None:
            return self
        index = TextIndex(self.cells)
        return self._replace(cells=index.distinct(), codes=index.codes)


ParsedColumn: TypeAlias = NumberColumn | TextColumn


class ColumnError(ValueError):
    """A column that cannot be read as it was taken to be. Its message names no option that chooses columns."""

    def __init__(self, message: str, strays: Sequence[str] = (), as_category: bool = False) -> None:
        super().__init__(message)
        self.strays = tuple(strays)  # the cells at fault, if it would be read once they count as missing
        self.as_category = as_category  # whether it would be read as a category

    def merge(self, later: "ColumnError") -> "ColumnError":
        """The first error of a column, with the strays of two batches."""
        strays = [*dict.fromkeys(self.strays + later.strays)] if self.strays and later.strays else []
        return ColumnError(str(self), strays[: MOST_STRAYS + 1], self.as_category)


@dataclass(frozen=True)
class Rules:
    """How cells are read. A model keeps those it was trained with."""

    missing_numbers: tuple[float, ...] = ()
    missing_texts: tuple[str, ...] = ()
    whole_percent: bool = False  # 30% is 30
    blank_matches_na: bool = False  # in new rows, any missing cell matches a level such as NA
    null_matches_na: bool = True  # a null in a pandas frame does, as pandas reads that level as one
    codes_by_meaning: bool = True  # a new cell 1 matches the level True, and CO does not match Co
    # The training table's mark, for new rows that show none. A file and its frame still have equal recipes.
    decimal: str | None = field(default=None, compare=False)


@dataclass
class Batch:
    """Some rows of a table. A column's key is its name, or `beside(role, name)` for values given beside the table.

    Columns of nothing but finite numbers may stand in one matrix, so that a wide table needs no work for each.
    """

    places: Places
    decimal: str | None = None
    columns: dict[str, ParsedColumn] = field(default_factory=dict)
    matrix: Any = None  # (rows, columns)
    slots: dict[str, int] = field(default_factory=dict)  # key → position in the matrix
    typed: bool = False  # the table has types of its own, and holds some column as numbers
    ranges: Any = None  # of the matrix's columns, as `column_ranges` gives them
    days: dict[object, NumberColumn] = field(default_factory=dict)  # of dates in text, kept as parsing them is slow

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, key: str) -> ParsedColumn:
        return self.columns.get(key) or NumberColumn(self.matrix[:, self.slots[key]])

    def text(self, key: str) -> TextColumn:
        """The column as text, however it came."""
        column = self[key]
        if isinstance(column, TextColumn):
            return column
        values = column.values
        return to_text(arrow.from_numpy(values == 1, values != values) if column.origin == "truth" else values)

    def place(self, key: str, row: int) -> str:
        return self.places.cell(row, name_of(key))

    def first(self, key: str, text: TextColumn, among: Mask) -> tuple[str, int] | None:
        """The place and text of the first row that holds one of these cells, and that cell's position."""
        if not (among.any() and (rows := text.by_row(among)).any()):
            return None
        row = int(rows.argmax())
        cell = row if text.codes is None else int(text.codes[row])
        return f"{self.place(key, row)}: {show(text.cells[cell].as_py().strip())}", cell

    def plus(self, columns: Mapping[str, ParsedColumn]) -> "Batch":
        return replace(self, columns={**self.columns, **columns})


class Sweep(Protocol):
    """A pass over a table, which merges the results of some work on each batch."""

    def __call__(self, work: Callable[[Batch], Result], merge: Callable[[Result, Result], Result], /) -> Result: ...


def beside(role: str, name: str) -> str:
    """The key of values that were given beside the table. No column has it."""
    return f"{role}\0{name}"


def name_of(key: str) -> str:
    """The name under which a key is shown."""
    return key.rpartition("\0")[2]


def mapped(work: Callable[[Item], Result], items: Sequence[Item], threaded: bool) -> list[Result]:
    """The result for each item, in order."""
    if threaded and items:
        return tree_reduce(lambda item: [work(item)], items, list.__add__)
    return list(map(work, items))


def load(
    chunk: Chunk,
    positions: Mapping[str, int],
    rules: Rules,
    as_text: Collection[str] = (),
    apart: Iterable[str] = (),
    threaded: bool = False,
) -> Batch:
    """The columns at these positions. Those `apart`, like those wanted `as_text`, stay out of the matrix."""
    every_numeric = chunk.numeric()
    numeric = set(every_numeric).difference(positions[key] for key in (*as_text, *apart) if key in positions)
    plain = [key for key, position in positions.items() if position in numeric]
    plain.sort(key=positions.__getitem__)
    matrix, ranges, slots = None, None, {}
    if plain and _is_worth_a_matrix(chunk, chosen := [positions[key] for key in plain]):
        matrix = chunk.matrix(chosen)
        ranges = column_ranges(matrix, threaded)
        slots = dict(compress(zip(plain, count()), _are_sound(matrix, ranges, rules).tolist()))
    keys = sorted(positions.keys() - slots.keys(), key=positions.__getitem__)
    in_pandas = isinstance(chunk, PandasChunk)  # which does not promise that threads can share a frame
    fetched = {key: chunk.column(positions[key]) for key in keys} if in_pandas else {}

    def work(key: str) -> ParsedColumn:
        raw = fetched[key] if in_pandas else chunk.column(positions[key])
        column = to_column(raw, chunk.decimal, rules, key in as_text)
        if chunk.from_pandas and isinstance(column, TextColumn) and (nulls := _nulls(raw)) is not None:
            return column._replace(nulls=nulls)
        return column

    columns = dict(zip(keys, mapped(work, keys, threaded), strict=True))
    has_numbers = every_numeric or any(isinstance(each, NumberColumn) for each in columns.values())  # nullable, perhaps
    return Batch(chunk.places, chunk.decimal, columns, matrix, slots, chunk.typed and bool(has_numbers), ranges)


def _nulls(raw: arrow.RawColumn) -> Mask | None:
    """The rows that have no value, or None if there can be none."""
    if isinstance(raw, np.ndarray):
        return np.isnan(raw) if raw.dtype.kind == "f" else None
    return arrow.to_numpy(raw.is_null()) if raw.null_count else None


def _is_worth_a_matrix(chunk: Chunk, positions: list[int]) -> bool:
    """Whether to hold these columns as one matrix: not if that would copy a tall table in the user's memory."""
    if len(chunk) < TALL or len(chunk) * len(positions) <= PART_CELLS or not isinstance(chunk, PandasChunk | ListChunk):
        return True
    return isinstance(chunk, PandasChunk) and in_one_array(chunk.cells, positions)


def column_ranges(matrix: Floats, threaded: bool = False) -> Floats:
    """Each column's least and greatest value, shape (2, columns). They are NaN if it holds a NaN."""

    def of_part(start: int) -> Floats:
        part = np.asarray(matrix[start : start + height], np.float64, order)
        return np.array([part.min(axis=0, initial=inf), part.max(axis=0, initial=-inf)])

    rows, width = matrix.shape
    order: Literal["K", "F", "C"] = "K" if min(rows, width) >= SHORT_SIDE else "F" if rows > width else "C"
    height = max(PART_CELLS // 4 // width, TALL)
    return reduce(spanning, mapped(of_part, range(0, max(rows, 1), height), threaded))


def spanning(left: Floats, right: Floats) -> Floats:
    """The ranges that span both of these."""
    return np.array([np.minimum(left[0], right[0]), np.maximum(left[1], right[1])])


def _are_sound(matrix: Floats, ranges: Floats, rules: Rules) -> Mask:
    """Which columns hold only finite numbers: no code for a missing value, nor any that floats may have rounded."""
    sound: Mask = (ranges[0] > -EXACT) & (ranges[1] < EXACT)
    for code in rules.missing_numbers:
        sound &= (matrix != code).all(axis=0)
    return sound


def to_column(raw: arrow.RawColumn, decimal: str | None, rules: Rules, as_text: bool = False) -> ParsedColumn:
    """A column as numbers if its type is not text, and if floats would not round it."""
    kind = None if isinstance(raw, np.ndarray) else raw.type
    if as_text or (kind and (arrow.is_text(kind) or pa.types.is_dictionary(kind))):
        return _blank_missing(to_text(raw), decimal, rules)
    if kind and pa.types.is_temporal(kind):
        dated: Origin = "duration" if pa.types.is_duration(kind) else "date"
        return NumberColumn(to_days(raw), raw.null_count, dated, zone=getattr(kind, "tz", None) or "")
    values = arrow.to_numpy(raw)
    is_whole = pa.types.is_integer(kind) if kind else values.dtype.kind in "iu"
    origin: Origin = "truth" if values.dtype == np.bool_ or kind == pa.bool_() else "number"
    for code in rules.missing_numbers:
        if (coded := values == code).any():
            values = np.where(coded, nan, values)
    with np.errstate(all="ignore"):
        if values.dtype.kind != "f" or isfinite(values.sum()):
            return NumberColumn(values, 0, origin)
    if is_whole and (np.abs(values) >= EXACT).any():
        return to_column(raw, decimal, rules, as_text=True)
    return NumberColumn(values, int(np.count_nonzero(np.isnan(values))), origin, bool(np.isinf(values).any()))


def to_text(raw: arrow.RawColumn) -> TextColumn:
    """Any column as text."""
    if not isinstance(raw, np.ndarray) and arrow.is_text(raw.type):
        cells = as_texts(raw)
        index = TextIndex(cells, min(MOST_CODED, max(len(cells), TALL) // 2))  # nor do codes pay if few cells repeat
        return TextColumn(cells) if index.overflowed else TextColumn(index.distinct(), index.codes)
    codes, distinct = arrow.factorize(raw)
    cells = _spelt(distinct)
    if len(codes) and codes.min() < 0:
        codes, cells = np.where(codes < 0, np.int32(len(cells)), codes), pa.concat_arrays([cells, BLANK])
    declared = not isinstance(raw, np.ndarray) and pa.types.is_dictionary(raw.type)
    return TextColumn(cells, codes, declared, spelt=not arrow.is_text(distinct.type))


def _spelt(values: pa.Array) -> Texts:
    """Values as text, in one spelling for each."""
    cells = as_texts(values)
    if values.type == pa.bool_():
        return pc.ascii_capitalize(cells)
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(cells, r"( 00:00:00(\.0+)?|\.0+)$", "")
    if pa.types.is_floating(values.type):  # Arrow would write a long code like 1.2e+10, and has a -0 and a nan
        numbers = arrow.to_numpy(values)
        whole = (np.abs(numbers) < 2**63) & (numbers == np.floor(numbers))
        digits = as_texts(arrow.from_numpy(np.where(whole, numbers, 0).astype(np.int64), np.isnan(numbers)))
        return pc.if_else(arrow.from_numpy(whole | np.isnan(numbers)), digits, cells)
    return cells


def _blank_missing(text: TextColumn, decimal: str | None, rules: Rules) -> TextColumn:
    """The column, with the cells that the user calls missing made blank."""
    if not (rules.missing_numbers or rules.missing_texts):
        return text
    folded = pc.utf8_lower(pc.utf8_trim_whitespace(text.cells))
    named = TextIndex(pc.utf8_lower(arrow.from_texts(rules.missing_texts))).find(folded) >= 0
    if rules.missing_numbers:
        meanings = interpret(text.cells, decimal, rules.whole_percent)
        named |= (meanings.kinds == Kind.NUMBER) & np.isin(meanings.values, rules.missing_numbers)
    kept = np.where(named, len(named), np.arange(len(named)))
    return text._replace(cells=pick(pa.concat_arrays([text.cells, BLANK]), kept))

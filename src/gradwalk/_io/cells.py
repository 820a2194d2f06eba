"""What a cell of text says: a number however it is written, a missing value, a date or a word."""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from math import isfinite, nan
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .arrow import from_numpy, from_texts, matches, pc, to_numpy
from .dates import DATE_OR_TIME
from .names import tidy

FEW_CELLS = 50  # up to here, Python reads cells sooner than Arrow compiles a pattern
BULK_FORMS = 8  # ways of writing a number, such as $1 and ($1), that are each worth a pass over a column
MARK_VOTES = 200  # a lead that settles the decimal mark


class Kind(IntEnum):
    """What a cell is. Those up to MISSING hold no value, and those up to TRUTH can be read as numbers."""

    BLANK = 0
    MISSING = 1  # NA, ?, #DIV/0!: a missing value among numbers, but a level among words
    NUMBER = 2
    TRUTH = 3  # true or false
    DATE = 4
    MISMARKED = 5  # a number only under another decimal mark, or under both with different values
    QUANTITY = 6  # 12 kg
    WORD = 7


class Meaning(NamedTuple):
    kind: Kind
    value: float = nan
    unit: str = ""  # "kg", "$" or "%"


class Meanings(NamedTuple):
    """The fields of `Meaning`, for many cells."""

    kinds: NDArray[np.uint8]
    values: NDArray[np.float64]
    units: NDArray[np.object_]


MISSING_WORDS = (
    *("NA", "N/A", "NaN", "-NaN", "<NA>", "NaT", "NULL", "None", "?", "\\N", ".", "..", "...", ":", "***"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
)
_PANDAS_MISSING = {
    *("#n/a", "#n/a n/a", "#na", "-1.#ind", "-1.#qnan", "1.#ind", "1.#qnan", "-nan", "<na>"),
    *("n/a", "na", "null", "nan", "none"),
}
_WORD = Meaning(Kind.WORD)
_FIXED = {word.lower(): Meaning(Kind.MISSING) for word in MISSING_WORDS} | {
    "": Meaning(Kind.BLANK),
    "true": Meaning(Kind.TRUTH, 1.0),
    "false": Meaning(Kind.TRUTH, 0.0),
}

CURRENCIES = "$€£¥₹"
_SYMBOLS = frozenset([*CURRENCIES, "%"])
_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|INR|CNY|HKD|SGD|KRW|SEK|NOK|DKK|PLN|CZK|RUB|TRY|BRL|MXN|ZAR|AED"
_UNIT_BEFORE = rf"[{CURRENCIES}%₩₽₺]|[A-Z]{{1,2}}\$|{_CODES}|Rs\.?|kr\.?"
# Only these make a unit of two words. Most pairs of words after a number are addresses.
_FIRST_WORD, _LAST_WORD = r"(?:(?:sq|cu|fl)\.? ?|(?:square|cubic|deg|degrees|per) )?", r"(?: old| per [a-z]+)?"
_UNIT_NAME = rf"(?i:{_FIRST_WORD})°?[^\W\d]{{1,10}}(?:/\w{{1,5}}|[23.])?{_LAST_WORD}"
# With no space before it, a letter is more often part of a code, like 12A or 3rd, than a unit.
_UNIT_AFTER = rf' ?[{CURRENCIES}%₩₽₺°‰"]| {_UNIT_NAME}|(?!(?i:st|nd|rd|th)\b)(?=\D\D|[ghklmsKLMVW]){_UNIT_NAME}'
_BEFORE = re.compile(rf"([-+(]?) ?({_UNIT_BEFORE})? ?([-+(]?)")
_AFTER = re.compile(rf"(\)?)({_UNIT_AFTER})? ?([-)]?)")
_SIGNS = {("", ""): 1, ("+", ""): 1, ("-", ""): -1, ("", "-"): -1, ("(", ")"): -1}
_DASHES = str.maketrans(dict.fromkeys("−–—‐‑‒", "-"))


def _digits(mark: str, group: str) -> str:
    whole = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}|\d+"
    return rf"(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"


_AMOUNT = {
    ".": re.compile(rf"(\D*?)({_digits('.．', ',')})(\D.*|)"),
    ",": re.compile(rf"(\D*?)({_digits(',', '.')})(\D.*|)"),
}
_PLAIN = {".": str.maketrans("．", ".", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_USUAL = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d\d?)?").fullmatch  # a quick yes for most numbers
_DIGIT = re.compile(r"\d").search  # and a quick no for most words


@lru_cache(maxsize=256)
def _sign_and_unit(before: str, after: str) -> tuple[int, str] | None:
    """What the text around some digits says, or None if it makes them no amount."""
    left, right = _BEFORE.fullmatch(before.translate(_DASHES)), _AFTER.fullmatch(after.translate(_DASHES))
    if not (left and right) or (left[2] and right[2]):
        return None
    sign = _SIGNS.get((left[1] + left[3], right[1] + right[3]))
    return (sign, (left[2] or right[2] or "").strip()) if sign else None


def amount(cell: str, mark: str, whole_percent: bool = False) -> Meaning | None:
    """The meaning of a cell such as 1,234.5, $(12) or 3 kg under a decimal mark, or None."""
    found = _AMOUNT[mark].fullmatch(cell)
    if not (found and (around := _sign_and_unit(found[1], found[3]))):
        return None
    sign, unit = around
    digits = found[2].translate(_PLAIN[mark])
    if unit == "%" and not whole_percent:  # moving the point rounds once, and dividing would round twice
        mantissa, _, exponent = digits.lower().partition("e")
        digits = f"{mantissa}e{int(exponent[:6] or 0) - 2}"
    return Meaning(Kind.QUANTITY if unit and unit not in _SYMBOLS else Kind.NUMBER, sign * float(digits), unit)


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark, with no unit but a symbol."""
    if _USUAL(cell):
        return True
    return bool(_DIGIT(cell)) and (amount(cell, ".") or amount(cell, ",") or _WORD).kind == Kind.NUMBER


def is_missing(cell: str) -> bool:
    return _FIXED.get(cell.lower(), _WORD).kind <= Kind.MISSING


def pandas_reads_as_missing(cell: str) -> bool:
    return cell.lower() in _PANDAS_MISSING


def understand(cell: str, decimal: str | None = None, whole_percent: bool = False) -> Meaning:
    """The meaning of one cell. With no known decimal mark, 1.234 has a point and 1,234 is in doubt.

    With `whole_percent`, 30% is 30 and not 0.3.
    """
    cell = tidy(cell)
    if fixed := _FIXED.get(cell.lower()):
        return fixed
    meaning = amount(cell, decimal or ".", whole_percent) if decimal or "," not in cell else None
    if not (meaning and meaning.kind == Kind.NUMBER) and DATE_OR_TIME.fullmatch(cell):
        return Meaning(Kind.DATE)
    if meaning:
        return meaning if isfinite(meaning.value) else _WORD
    return Meaning(Kind.MISMARKED) if amount(cell, ".") or amount(cell, ",") else _WORD


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that makes numbers of more of these cells, or None if they read as well either way."""
    lead = 0
    for cell in cells:
        if "," in cell or "." in cell:
            point, comma = (bool(amount(tidy(cell), mark)) for mark in ".,")
            lead += point - (comma and not re.search(r"(?<!R)\$|£", cell))
            if abs(lead) > MARK_VOTES:
                break
    return "." if lead > 0 else "," if lead < 0 else None


def interpret(
    distinct: Sequence[str | None] | pa.Array,
    decimal: str | None = None,
    whole_percent: bool = False,
    usual: str | None = None,
) -> Meanings:
    """The meanings of a column's distinct cells. With no `decimal`, the mark is the one they show, or the `usual`."""
    count = len(distinct)
    found = Meanings(np.full(count, Kind.WORD, np.uint8), np.full(count, nan), np.full(count, "", object))
    rows = np.arange(count)
    if count > FEW_CELLS:
        cells = distinct if isinstance(distinct, pa.Array) else from_texts(distinct)
        rows = np.flatnonzero(matches(cells, f"(?i)^(?:{_NO_PLAIN_WORD})$") | to_numpy(cells.is_null()))
        if len(rows) > FEW_CELLS:
            dates = matches(_take(cells, rows), f"(?i)^(?:{DATE_OR_TIME.pattern})$")
            found.kinds[rows[dates]] = Kind.DATE
            rows = rows[~dates]
            decimal = decimal or shown_mark(_take(cells, rows)) or usual
            rows = _read_in_bulk(cells, rows, found, decimal, whole_percent)
        distinct = _take(cells, rows)
    texts: Sequence[str | None] = distinct.to_pylist() if isinstance(distinct, pa.Array) else distinct
    decimal = decimal or decimal_mark(filter(None, texts)) or usual
    if meanings := [understand(cell or "", decimal, whole_percent) for cell in texts]:
        found.kinds[rows], found.values[rows], found.units[rows] = zip(*meanings, strict=True)
    return found


# Every cell that is more than a word matches this, and most names, addresses and ids do not. It keeps to ASCII
# classes: with those of Unicode, Arrow's matcher is fifty times as slow.
_SIGNS_AROUND = "[^a-z0-9]*"
_NO_PLAIN_WORD = "|".join(
    [
        rf"{_SIGNS_AROUND}(?:{'|'.join(map(re.escape, _FIXED))}|{DATE_OR_TIME.pattern}){_SIGNS_AROUND}",
        rf"{_SIGNS_AROUND}(?:(?:{_UNIT_BEFORE}){_SIGNS_AROUND})?[0-9][0-9.,' ]*(?:e[-+]?\d+)?"  # an amount
        rf"{_SIGNS_AROUND}{_FIRST_WORD}[a-z]*(?:/\w+|[23])?{_LAST_WORD}{_SIGNS_AROUND}",
        r"(?s:.*(?:\s\s|[^ -~]).*[0-9].*|.*[0-9].*(?:\s\s|[^ -~]).*)",  # perhaps either, once it is tidied
    ]
)


def _take(cells: pa.Array, rows: NDArray[np.intp]) -> pa.Array:
    return cells if len(rows) == len(cells) else cells.take(from_numpy(rows))


def shown_mark(cells: pa.Array) -> str | None:
    """The `decimal_mark` of Arrow text, whose cells become Python's strings only as they are needed."""
    if len(cells) <= FEW_CELLS:
        return decimal_mark(filter(None, cells.to_pylist()))
    return decimal_mark(cell.as_py() for cell in cells.filter(pc.match_substring_regex(cells, "[.,]")))


def _read_in_bulk(
    cells: pa.Array, rows: NDArray[np.intp], found: Meanings, decimal: str | None, whole_percent: bool
) -> NDArray[np.intp]:
    """The rows left unread, once a few cells have each been the model by which all amounts of its form are read."""
    mark = decimal or "."
    group = "[ '’\xa0\u202f" + {".": ",", ",": ".", None: ""}[decimal] + "]"
    grouped = rf"|[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    digits = rf"(?:\d{{1,99}}{grouped})(?:[{mark}]\d+)?"
    for attempt in range(BULK_FORMS):
        if len(rows) <= FEW_CELLS:
            break
        model = cells[rows[attempt * len(rows) // BULK_FORMS]].as_py() or ""
        meaning = understand(model, decimal, whole_percent)
        parts = re.fullmatch(rf"(\D*)(?<![.,]){digits}(\D*[23]?)", model)
        if meaning.kind not in (Kind.NUMBER, Kind.QUANTITY) or not (parts and meaning.value):
            continue
        before, after = parts.groups()
        if after.startswith(("e", "E")) and after[-1].isdecimal():  # 1e3 has no unit
            continue
        alike = matches(_take(cells, rows), rf"^\Q{before}\E{digits}\Q{after}\E$")
        bare = pc.utf8_slice_codeunits(_take(cells, rows[alike]), len(before), -len(after) or None)
        bare = pc.replace_substring(pc.replace_substring_regex(bare, group, ""), mark, ".")
        if meaning.unit == "%" and not whole_percent:
            bare = pc.binary_replace_slice(bare, 1 << 30, 1 << 30, "e-2")
        read, rows = rows[alike], rows[~alike]
        found.kinds[read], found.units[read] = meaning.kind, meaning.unit
        found.values[read] = np.copysign(to_numpy(bare.cast(pa.float64())), meaning.value)
    return rows


def clashing_units(written: Collection[str]) -> list[str]:
    """The first two of these units that differ in more than spelling, or none. A price may go without its sign."""
    units = {_unit_key(unit): unit for unit in reversed(list(written))}
    if not units.keys().isdisjoint(CURRENCIES):
        units.pop("", None)
    return [unit for unit in written if unit in units.values()][:2] if len(units) > 1 else []


def _unit_key(unit: str) -> str:
    """A key that is equal for kg and Kg, or year and years, but not for mW and MW, or m and ms."""
    bare = unit.replace(".", "").replace(" ", "")
    if len(bare) > 2:
        bare = bare.removesuffix("s")
    return bare if re.fullmatch(r"[mM](?:[A-Z].*)?", bare) and not re.fullmatch("M[A-Z]{2,}", bare) else bare.lower()


def spell(value: float) -> str:
    """The one spelling of a number that names a level, so that 7, 7.0 and 007 are the same."""
    return repr(value + 0.0).removesuffix(".0")

"""What one cell of text says: a number however it is written, a gap, a date or a word."""

import re
from collections.abc import Iterable
from enum import IntEnum
from math import isfinite, nan

from .dates import DATE_OR_TIME, DATE_WORD


class Kind(IntEnum):
    BLANK = 0
    GAP = 1  # NA, ?, #DIV/0!: a gap among numbers, but a level among words
    NUMBER = 2
    TRUTH = 3  # true or false
    DATE = 4
    MISMARKED = 5  # a number only under another decimal mark, or under both with different values
    QUANTITY = 6  # 12 kg
    WORD = 7


GAPS = (
    *("NA", "N/A", "NaN", "-NaN", "<NA>", "NaT", "NULL", "None", "?", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
)
_FIXED = {gap.lower(): (Kind.GAP, nan) for gap in GAPS} | {
    "": (Kind.BLANK, nan),
    "true": (Kind.TRUTH, 1.0),
    "false": (Kind.TRUTH, 0.0),
}
SYMBOLS = "$€£¥₹%"


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    digits = rf"(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    return re.compile(
        rf"(?P<bracket>\()?(?P<before>[-+−]?(?:[{SYMBOLS}] ?)?|[{SYMBOLS}] ?[-−])(?P<digits>{digits})"
        rf"(?: ?[{SYMBOLS}])?(?P<after>-)?(?(bracket)\))"
    )


_NUMBER = {".": _number_pattern(".．", ","), ",": _number_pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("．", ".", ", '’"),
    ",": str.maketrans(",", ".", ". '’"),
}
_USUAL = re.compile(r"-?\d+(?:\.\d+)?").fullmatch  # a quick yes for most numbers
_STARTS_NUMBER = re.compile(rf"[-+−(.,\d{SYMBOLS}]").match
# Most names and ids show in their first letters that they are neither dates nor amounts.
_PLAIN_WORD = re.compile(rf"(?!{DATE_WORD}|[a-z]{{3}} \d|[a-z]{{1,2}}\$)[^\W\d]", re.I).match
_WORD = (Kind.WORD, nan)
_QUANTITY = re.compile(
    r"(?:[<>~≤≥] ?|[A-Z]{3} |[A-Z]{1,2}\$ ?)-?\d[\d.,]*"
    r"|-?\d[\d.,]*(?: |(?<=[.,]\d)|(?<=[.,]\d\d)|(?!st|nd|rd|th)(?=\D\D))°?[^\W\d]{1,6}(?:/\w{1,3}|[23.])?"
)


def number(cell: str, mark: str) -> float | None:
    """The value of a cell such as 1,234.5 or ($12) under a decimal mark, or None."""
    found = _NUMBER[mark].fullmatch(cell)
    if not found:
        return None
    value = float(found["digits"].translate(_PLAIN[mark]))
    negative = found["bracket"] or found["after"] or "-" in found["before"] or "−" in found["before"]
    return -value if negative else value


def is_number(cell: str) -> bool:
    """Under either decimal mark."""
    return bool(_USUAL(cell) or _NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def is_gap(cell: str) -> bool:
    return _FIXED.get(cell.lower(), _WORD)[0] <= Kind.GAP


def understand(cell: str, mark: str | None) -> tuple[Kind, float]:
    """The kind and value of a tidy cell. With no known mark, 1.234 has a point and 1,234 is in doubt."""
    if fixed := _FIXED.get(cell.lower()):
        return fixed
    if _PLAIN_WORD(cell):
        return _WORD
    if _STARTS_NUMBER(cell):
        value = number(cell, mark or ".")
        if value is not None and (mark or "," not in cell):
            return (Kind.NUMBER, value) if isfinite(value) else _WORD
        if is_number(cell):
            return Kind.MISMARKED, nan
    if DATE_OR_TIME.fullmatch(cell):
        return Kind.DATE, nan
    return Kind.QUANTITY if _QUANTITY.fullmatch(cell) else Kind.WORD, nan


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that makes numbers of more of these cells, or None if they read as well either way."""
    lead = 0
    for cell in cells:
        if "," in cell or "." in cell:
            point, comma = (bool(_NUMBER[mark].fullmatch(cell)) for mark in ".,")
            lead += point - (comma and "$" not in cell and "£" not in cell)
            if abs(lead) > 200:
                break
    return "." if lead > 0 else "," if lead < 0 else None


def spell(value: float) -> str:
    """The one spelling of a number that names a level, so that 7, 7.0 and 007 are the same."""
    return repr(value + 0.0).removesuffix(".0")


def not_a_number(place_and_cell: str | None, mismarked: bool, other_remedies: str = "") -> ValueError:
    if mismarked:
        remedy = 'give the decimal mark of the file with decimal="." or decimal="," / --decimal'
        return ValueError(f"{place_and_cell} is not clearly a number; {remedy}{other_remedies}")
    return ValueError(f"{place_and_cell} is not a finite number; mend or delete it{other_remedies}")

"""Dates written as text or as numbers, and dates as days since 1970-01-01.

A column's *style* says how to read it: None, "day-first", "month-first", "serial", "yyyymmdd" (perhaps with
the time), or a `strptime` format. A format may end like " since 1918", the first of the hundred years that two digits
stand for.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._plain.spelling import option
from .._runtime.numbers import Floats
from .arrow import RawColumn, from_numpy, from_texts, is_text, matches, pc, to_numpy
from .names import show, tidy

READINGS = ("day-first", "month-first", "year-first")
PIVOT = 69  # as in strptime, 69 is 1969 and 68 is 2068
DOUBTFUL_YEARS = range(40, PIVOT)  # as likely to be past as to come
SERIAL_EPOCH = 25_569  # a spreadsheet's number for 1970-01-01
SERIALS = (7_306, 73_051)  # 1920 to 2100: a wider range would take counts and amounts for dates
RECENT_SERIALS = (32_874, 51_136)  # 1990 to 2040, under a name such as dt that may as well be a measurement's
NO_DATES = (0, 9999_12_31, 9999_99_99)  # what databases write for "none" or "not yet"

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
ZONE = r"z|utc|(?-i:[A-Z]{1,3}T)|(?:utc|gmt)?[-+]\d\d:?(?:\d\d)?|gmt"
_CLOCK = rf"\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d)(?: ?[ap]m)?(?: ?(?:{ZONE}))?"
_CALENDAR = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    r"|\d{4}[-/](?:0[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])/\d{4}|\d{4}[- ]?q[1-4]|q[1-4][- ]\d{4}"
    r"|\d{4}-?w[0-5]\d|\d{4}年\d\d?月(?:\d\d?日)?"
    rf"|(?:{_DAY}[- /]?)?{_MONTH}[- /,]*(?:{_DAY},? )?(?:\d{{4}}|\d\d)|{_DAY}[- ]{_MONTH}|{_MONTH} {_DAY}"
)
_COMPACT = r"(?:19|20)\d\d[01]\d[0-3]\dt\d{6}z?"  # 20141013T000000
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
DATE_OR_TIME = re.compile(rf"(?:{_WEEKDAY})?(?:{_CALENDAR})(?:(?:t|,? ){_CLOCK})?|{_CLOCK}|{_COMPACT}", re.I)

_THREE_NUMBERS = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b(.*)")
_NAMED_MONTH = re.compile(rf"(\d\d?[- /]?{_MONTH}[- /]?)(\d\d)\b(?!:)(.*)", re.I)  # 15-Jan-24
_MONTH_AND_NUMBER = re.compile(rf"{_MONTH}[- /,]*\d\d|\d\d[- ]{_MONTH}", re.I)  # a day, or a year?
_PLAIN_DATE_NAME = r"(?<!\bto )\b(?:\w*(?<!up|di|li|an|to)date|datetime|dob|birth dt|\w*datum|fecha)\b"
_DATE_NAME = rf"{_PLAIN_DATE_NAME}|(?<!\bto )\b(?:timestamp|dt)\b"
_FIELDS = re.compile(rf"(?P<clock>\d\d?(?::\d\d){{1,2}})(?P<noon> ?[ap]m)?|(?P<month>{_MONTH})|\d+", re.I)
_LAST_CLOCK = re.compile(rf"(?:^|[t ])(?:{_CLOCK})$", re.I)
_ISO = r"^\d{4}-\d\d-\d\d"

Cells: TypeAlias = Sequence[str] | pa.Array


def as_cells(cells: Cells) -> pa.Array:
    """Texts as an Arrow array, with no spaces around them."""
    return pc.utf8_trim_whitespace(cells if isinstance(cells, pa.Array) else from_texts(cells))


def _listed(cells: pa.Array) -> list[str]:
    return [tidy(cell or "") for cell in cells.to_pylist()]


class DateClues(NamedTuple):
    """What some cells show of a column's style."""

    orders: frozenset[str] | None = None  # those that suit every cell, or None if no cell depends on it
    years: frozenset[int] = frozenset()  # those written with two digits
    differ: bool = False  # whether the day and the month ever do
    cells: pa.Array | None = None  # for advice

    @classmethod
    def of(cls, cells: Cells, date_format: str | None = None) -> "DateClues":
        texts = as_cells(cells)
        if date_format:
            days = _by_format(_listed(texts), date_format) if "%y" in date_format else np.empty(0)
            return cls(years=frozenset((_years(days[~np.isnan(days)]) % 100).tolist()))
        others = texts.filter(from_numpy(~matches(texts, r"^\d{4}-")))
        return cls.merged({_clues(cell or "") for cell in others.to_pylist()})._replace(cells=texts)

    @classmethod
    def of_column(cls, column: RawColumn) -> "DateClues":
        """What a column of any type shows of the order of day and month."""
        cells = column.dictionary if isinstance(column, pa.DictionaryArray) else column
        if not (isinstance(cells, pa.Array) and is_text(cells.type)):
            return cls()
        return cls.of(cells.filter(pc.match_substring_regex(cells, r"^\s*\d\d?[-/.]")).unique().to_pylist())

    @classmethod
    def merged(cls, clues: Collection["DateClues"]) -> "DateClues":
        """What these clues show together."""
        orders = [each.orders for each in clues if each.orders is not None]
        years = frozenset().union(*(each.years for each in clues))
        differ = any(each.differ for each in clues)
        return cls(frozenset.intersection(*orders) if orders else None, years, differ)

    @property
    def suit_both_orders(self) -> bool:
        """Whether the cells read with the day first and with the month first, as different dates."""
        return self.differ and {"day-first", "month-first"} <= (self.orders or set())

    def order(self, column: str) -> str | None:
        """The order of day and month, for a column whose training dates did not depend on it."""
        orders = (self.orders or frozenset()) - {"year-first"}
        if len(orders) != 1 and self.differ:
            raise ValueError(
                f"the dates in column {show(column)} do not settle whether the day or the month comes first;"
                " write them like 2024-01-31"
            )
        return min(orders) if len(orders) == 1 else None

    def style(self, column: str, date_format: str | None = None) -> str | None:
        """The one way to read the column of this name."""
        if date_format:
            first = _first_year(self.years)
            return date_format if first == 1900 + PIVOT else f"{date_format} since {first}"
        orders = self.orders if self.differ else self.orders and (self.orders - {"month-first"} or self.orders)
        if orders is not None and len(orders) != 1:
            doubt = "whether the day or the month comes first"
            if "year-first" in orders or not orders:
                doubt = "which number is the year, which the day or the month"
        elif "year-first" in (orders or ()) or not self.years.isdisjoint(DOUBTFUL_YEARS):
            doubt = "the century"
        else:
            return min(orders) if orders and (self.differ or self.years) else None
        forms = " or ".join(option("date_format", form) for form in _formats(_listed(self.cells or from_texts([]))))
        remedy = f"give {forms}, or " if forms else f"no one {option('date_format')} fits them, so "
        raise ValueError(
            f"the dates in column {show(column)} do not settle {doubt} ({remedy}write them like 2024-01-31)"
        )


def _formats(cells: Sequence[str]) -> list[str]:
    """The formats that read every cell which is a date."""
    dates = [cell for cell in cells if DATE_OR_TIME.fullmatch(cell)]

    def code(numbers: Iterator[str], field: re.Match[str]) -> str:
        if field["clock"]:
            clock = "%H:%M:%S"[: 3 * field["clock"].count(":") + 2]
            return clock.replace("H", "I") + field["noon"][:-2] + "%p" if field["noon"] else clock
        if field["month"]:
            return "%b" if len(field["month"]) == 3 else "%B"
        letter = next(numbers, "S")
        return "%Y" if letter == "y" and len(field[0]) == 4 else f"%{letter}"

    orders = ("dmy", "mdy", "ymd") if dates and _THREE_NUMBERS.match(dates[0]) else ("dy", "y")
    forms = dict.fromkeys(_FIELDS.sub(partial(code, iter(order)), cell) for order in orders for cell in dates[:1])
    complete = [form for form in forms if "%y" in form.lower() and form.count("%S") <= form.count(":%S")]
    return [form for form in complete if not np.isnan(_by_format(dates, form)).any()]


def _clues(cell: str) -> DateClues:
    if found := _THREE_NUMBERS.match(cell):
        first, second, third = map(int, found.groups()[:3])
        short = len(found[3]) == 2
        suits = (
            1 <= first <= 31 and second <= 12,
            1 <= first <= 12,
            short and len(found[1]) == 2 and second <= 12 and 1 <= third <= 31,
        )
        orders = frozenset(order for order, suited in zip(READINGS, suits, strict=True) if suited)
        return DateClues(orders, frozenset([third] if short else []), first != second)
    if found := _NAMED_MONTH.match(cell):
        return DateClues(years=frozenset([int(found[2])]))
    return DateClues(frozenset()) if _MONTH_AND_NUMBER.fullmatch(cell) else DateClues()


def _first_year(years: frozenset[int]) -> int:
    """Where the hundred years start: as in strptime, unless that parts these years by more than need be."""
    if years.isdisjoint(DOUBTFUL_YEARS) or max(years) < PIVOT:
        return 1900 + PIVOT
    ordered = sorted(years)
    before, after = max(pairwise([*ordered, ordered[0] + 100]), key=lambda pair: pair[1] - pair[0])
    middle = (before + after + 1) // 2
    return 1900 + (PIVOT if before < PIVOT <= after else middle if middle < 100 else min(middle - 100, ordered[0]))


def parse_days(cells: Cells, style: str | None) -> Floats:
    """Days for each cell, and NaN for any that is not a date with a year in this style."""
    texts = as_cells(cells)
    if style and "%" in style:
        return _by_format(_listed(texts), style)
    if style in ("serial", "yyyymmdd"):
        numbers = np.array([float(cell) if re.fullmatch(r"\d+\.?\d*", cell) else np.nan for cell in _listed(texts)])
        return np.where(np.isnan(numbers), parse_days(texts, None), number_days(numbers, style))
    days, is_iso = np.full(len(texts), np.nan), matches(texts, _ISO)
    for zone in (None, "UTC"):  # Arrow reads them if all name a zone, or none does
        with suppress(pa.ArrowInvalid):
            days[is_iso] = to_days(texts.filter(from_numpy(is_iso)).cast(pa.timestamp("us", zone)))
            break
    if (rest := np.isnan(days) & (to_numpy(pc.binary_length(texts)) > 0)).any():
        days[rest] = _by_pandas(_listed(texts.filter(from_numpy(rest))), style)
    return days


def _by_pandas(cells: list[str], order: str | None) -> Floats:
    """Days for dates that are written in any way, given the order of day and month."""
    import pandas as pd

    spelt = pd.Series([year_first(cell, order) if _has_year(cell) else "" for cell in cells], dtype=object)
    days = _parse(spelt, "ISO8601")
    # The general parser is slow, and would swap an impossible month with the day.
    rest = np.isnan(days) & spelt.str.match(r"(?!\d{4}\D(?:1[3-9]|[2-9]\d)).").to_numpy(bool)
    days[rest] = _parse(spelt[rest], "mixed")
    return days


def _parse(cells: Any, form: str) -> Floats:
    import pandas as pd

    return to_days(pa.array(pd.to_datetime(cells, format=form, errors="coerce", utc=True)))


def _by_format(cells: Sequence[str], style: str) -> Floats:
    form, _, first_year = style.partition(" since ")
    try:
        days = _parse(["" if cell in ("now", "today") else cell for cell in cells], form)  # pandas knows those
    except (ValueError, re.error) as error:
        raise ValueError(f"{option('date_format', form)} is not a format like '%d/%m/%Y': {error}") from None
    if first_year:
        known = np.flatnonzero(~np.isnan(days))
        dates = np.floor(days[known]).astype("datetime64[D]")
        months, years = dates.astype("datetime64[M]"), _years(days[known])
        shift = int(first_year) + (years - int(first_year)) % 100 - years
        days[known] += ((months + (12 * shift).astype("timedelta64[M]")).astype(dates.dtype) - months).astype(
            np.float64
        )
    return days


def _years(days: Floats) -> NDArray[np.int64]:
    return np.floor(days).astype("datetime64[D]").astype("datetime64[Y]").astype(np.int64) + 1970


def _has_year(cell: str) -> bool:
    """Whether the cell is a date that names its year."""
    year = re.search(r"\d{4}", _LAST_CLOCK.sub("", cell)) or _THREE_NUMBERS.match(cell) or _NAMED_MONTH.search(cell)
    return bool(year and DATE_OR_TIME.fullmatch(cell))


def year_first(cell: str, order: str | None) -> str:
    """A cell like 31/01/24 as 2024-01-31, and any other as it is."""
    if not (found := _THREE_NUMBERS.match(cell)):
        return cell
    day, month, year, clock = found.groups()
    if order == "month-first":
        day, month = month, day
    century = "" if len(year) == 4 else "19" if int(year) >= PIVOT else "20"
    return f"{century}{year}-{month:0>2}-{day:0>2}{clock}"


def to_days(moments: pa.Array) -> Floats:
    """Days for Arrow's dates, timestamps or durations."""
    if moments.type == pa.date32():
        return to_numpy(moments.view(pa.int32())).astype(np.float64)
    ticks_a_day = np.timedelta64(1, "D") / np.timedelta64(1, getattr(moments.type, "unit", "ms"))
    return np.asarray(to_numpy(moments.view(pa.int64())) / ticks_a_day)


def says_date(name: str, pattern: str = _DATE_NAME) -> bool:
    """Whether a name may stand for a date, as order_date and OrderDate do, and update and sales_to_date do not."""
    if not re.search("dat|dt|dob|stamp|fecha", name, re.I):
        return False
    return bool(re.search(pattern, re.sub(r"[\W_\d]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def number_style(name: str, values: Floats) -> str | None:
    """The style of numbers that are dates by their name and their range. Some may be placeholders."""
    values = values[~(np.isnan(values) | np.isin(values, NO_DATES))]
    if not (says_date(name) and len(values)):
        return None
    first, last = SERIALS if says_date(name, _PLAIN_DATE_NAME) else RECENT_SERIALS
    if first <= values.min() and values.max() < last:
        return "serial"
    return None if np.isnan(number_days(values, "yyyymmdd")).any() else "yyyymmdd"


def number_days(values: Floats, style: str) -> Floats:
    """Days for each number, and NaN for any that is no date in this style."""
    values = np.asarray(values, np.float64)
    if style == "serial":
        return np.where((values > 0) & (values < 1e6), values - SERIAL_EPOCH, np.nan)
    if style != "yyyymmdd":
        distinct, codes = np.unique(values, return_inverse=True)
        width = len(re.sub("%[dmyHMS]", "00", style.partition(" since ")[0].replace("%Y", "0000")))
        cells = [repr(value).removesuffix(".0").zfill(width) for value in distinct.tolist()]  # a lost leading zero
        return parse_days(cells, style)[codes]
    whole = (values > 1e7) & (values < 1e14) & (values == np.floor(values))
    stamps = np.where(whole, values, 0).astype(np.int64)
    for _ in ("hour", "minute", "second"):  # each may follow the day, in two more digits
        stamps = np.where(stamps < 10**12, 100 * stamps, stamps)
    digits, hour, minute, second = stamps // 10**6, stamps // 10**4 % 100, stamps // 100 % 100, stamps % 100
    plausible = (digits > 1600_00_00) & (digits < 2300_00_00) & (hour <= 24) & (minute < 60) & (second < 60)
    year, month, day = digits // 10_000, digits // 100 % 100, digits % 100
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = plausible & (month >= 1) & (month <= 12) & (dates.astype(months.dtype) == months)
    return np.where(valid, dates.astype(np.float64) + (3600 * hour + 60 * minute + second) / 86_400, np.nan)

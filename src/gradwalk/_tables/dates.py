"""Dates and times written as text, and dates as days since 1970-01-01."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ORDERS = ("day-first", "month-first")

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_ZONE = r"z|utc|(?-i:[A-Z]{1,3}T)|(?:utc|gmt)?[-+]\d\d:?(?:\d\d)?|gmt"
_CLOCK = rf"\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d)(?: ?[ap]m)?(?: ?(?:{_ZONE}))?"
_CALENDAR = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    r"|\d{4}[-/](?:0[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])/\d{4}|\d{4}[- ]?q[1-4]|q[1-4][- ]\d{4}"
    r"|\d{4}-?w[0-5]\d|\d{4}年\d\d?月(?:\d\d?日)?"
    rf"|(?:{_DAY}[- /]?)?{_MONTH}[- /,]*(?:{_DAY},? )?(?:\d{{4}}|\d\d)|{_DAY}[- ]{_MONTH}|{_MONTH} {_DAY}"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
DATE_WORD = f"{_MONTH}|{_WEEKDAY}|q[1-4]"
DATE_OR_TIME = re.compile(rf"(?:{_WEEKDAY})?(?:{_CALENDAR})(?:(?:t|,? ){_CLOCK})?|{_CLOCK}", re.I)

_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b(.*)")
_HAS_YEAR = re.compile(rf"\d{{4}}|\d[- /]?{_MONTH}[- /]?\d\d", re.I)


def possible_orders(cells: Iterable[str]) -> frozenset[str] | None:
    """The orders of day and month that suit every cell like 01/02/2024, or None if none depends on it."""
    pairs = [(int(found[1]), int(found[2])) for found in map(_YEAR_LAST.match, cells) if found]
    if all(first == second for first, second in pairs):
        return None
    months = max(second for _, second in pairs), max(first for first, _ in pairs)
    return frozenset(order for order, month in zip(ORDERS, months, strict=True) if month <= 12)


def only_order(orders: frozenset[str] | None, column: str) -> str | None:
    if orders is not None and len(orders) != 1:
        raise ValueError(
            f"the dates in column {column} do not settle whether the day or the month comes first;"
            " write them with the year first, like 2024-01-31"
        )
    return min(orders) if orders else None


def parse_days(cells: Sequence[str], order: str | None) -> NDArray[np.float64]:
    """Days for each cell, and NaN for any that is not a date with a year."""
    spelt = pd.Series([_year_first(cell, order) for cell in cells], dtype=object)
    days = to_days(pd.to_datetime(spelt, format="ISO8601", errors="coerce", utc=True))
    # The general parser is slow, and would swap an impossible month with the day.
    rest = np.isnan(days) & spelt.str.match(r"(?!\d{4}\D(?:1[3-9]|[2-9]\d)).").to_numpy(bool)
    if rest.any():
        days[rest] = to_days(pd.to_datetime(spelt[rest], format="mixed", errors="coerce", utc=True))
    return days


def to_days(moments: Any) -> NDArray[np.float64]:
    """Days for a pandas or NumPy array of instants or durations."""
    index = pd.Index(moments)
    index = pd.DatetimeIndex(index) if index.dtype.kind == "M" else pd.TimedeltaIndex(index)
    if isinstance(index, pd.DatetimeIndex):
        index = (index.tz_convert(None) if index.tz else index) - np.datetime64(0, "s")
    return np.array(index.to_numpy() / np.timedelta64(1, "D"), np.float64)


def _year_first(cell: str, order: str | None) -> str:
    if not DATE_OR_TIME.fullmatch(cell):
        return ""
    if found := _YEAR_LAST.match(cell):
        day, month, year, clock = found.groups()
        if order == "month-first":
            day, month = month, day
        century = "" if len(year) == 4 else "19" if int(year) >= 69 else "20"  # as in strptime
        return f"{century}{year}-{month:0>2}-{day:0>2}{clock}"
    return cell if _HAS_YEAR.search(cell) else ""

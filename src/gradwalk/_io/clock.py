"""Dates by the clock on the wall, and their parts. A date is days since 1970-01-01, and NaN has no parts."""

import re

import numpy as np
import pyarrow as pa

from .._runtime.numbers import Floats
from .arrow import from_numpy, matches, pc
from .dates import ZONE, Cells, as_cells, parse_days, to_days
from .names import show

SECONDS_A_DAY = 86_400
SLACK = 1e-5  # seconds: days as floats are off by up to a microsecond, which would put 8:00 in the hour before
_ZONE_AFTER_TIME = rf"(?i)((?::\d\d|\.\d\d\.\d\d|t\d{{6}})(?:[.,]\d+)?(?: ?[ap]m)?) ?(?:{ZONE})$"


def in_zone(days: Floats, zone: str) -> Floats:
    """What the clocks of a time zone show at these moments in UTC."""
    ticks = np.rint(np.nan_to_num(days) * (SECONDS_A_DAY * 1e6)).astype(np.int64)
    try:
        moments = from_numpy(ticks, np.isnan(days)).view(pa.timestamp("us", zone)).to_pandas()
    except (KeyError, ValueError):
        raise ValueError(f"the time zone {show(zone)} is not known here") from None
    return to_days(pa.array(moments.dt.tz_localize(None)))


def parse_clock(cells: Cells, style: str | None, zone: str) -> Floats:
    """Days for each cell as it is written, whatever its zone. Given a `zone`, cells that name one are moved to it."""
    texts = as_cells(cells)
    zoned = matches(texts, _ZONE_AFTER_TIME)
    bare = pc.replace_substring_regex(texts, _ZONE_AFTER_TIME, r"\1") if zoned.any() else texts
    days = parse_days(bare, style and re.sub(" ?%[zZ]", "", style))
    if zone and zoned.any():
        days[zoned] = in_zone(parse_days(texts.filter(from_numpy(zoned)), style), zone)
    return days


def hour(days: Floats) -> Floats:
    return np.floor(days * 24 + SLACK / 3600) % 24


def weekday(days: Floats) -> Floats:
    """The day of the week, from 1 for Monday to 7 for Sunday."""
    return (_whole(days) + 3) % 7 + 1


def week(days: Floats) -> Floats:
    """The week of ISO 8601, from 1 to 53. It belongs to the year of its Thursday."""
    thursday = _whole(days) - weekday(days) + 4
    new_year = _dates(thursday, "Y").astype("datetime64[D]").astype(np.float64)
    return (thursday - new_year) // 7 + 1


def month(days: Floats) -> Floats:
    return np.where(np.isnan(days), np.nan, _dates(days, "M").astype(np.int64) % 12 + 1)


def year(days: Floats) -> Floats:
    return np.where(np.isnan(days), np.nan, _dates(days, "Y").astype(np.int64) + 1970)


def _whole(days: Floats) -> Floats:
    return np.floor(days + SLACK / SECONDS_A_DAY)


def _dates(days: Floats, unit: str) -> np.ndarray[tuple[int, ...], np.dtype[np.datetime64]]:
    return np.asarray(_whole(days)).astype("datetime64[D]").astype(f"datetime64[{unit}]")

"""Reading the column that orders the rows in time."""

from collections.abc import Mapping
from typing import Any

from .._io import frames
from .._io.names import show
from .._io.table import Places
from .._plain.spelling import option
from .._rows.timeline import TIME
from .._runtime.numbers import Floats
from .batch import Batch, Rules, name_of, to_column
from .encoder import Encoding
from .profile import Contents, Profile
from .recipe import Input


def time_input(key: str, contents: Mapping[str, Contents], date_format: str | None = None) -> Input:
    """How a column of times is read: as dates if it holds them, and otherwise as numbers."""
    if not (found := contents.get(key)):
        return Input(key)
    if isinstance(dates := found.as_dates(True, date_format), Input):
        return dates
    if not found.amounts:
        advice = f"if they are dates, write them like 2024-01-31 or give {option('date_format')}"
        raise ValueError(f"{option(TIME)} needs dates or numbers, and {show(name_of(key))} holds neither; {advice}")
    return found.as_number()


def read_times(values: Any) -> Floats:
    """Times that come without a table, read as a table's column would be. A missing one is NaN."""
    rules = Rules()
    batch = Batch(Places(range(len(values))), None, {TIME: to_column(frames.to_column(values, TIME), None, rules)})
    profile = Profile.of(batch, frozenset())
    source = time_input(TIME, {TIME: Contents(TIME, profile.columns[TIME], profile, rules)})
    return Encoding.of(batch, [source], rules, predicting=False)[source]

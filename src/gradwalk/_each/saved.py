"""What a file of several models holds beside each model's own parts."""

from collections.abc import Hashable
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple, Self

import numpy as np


class SavedKey(NamedTuple):
    """A group's label or a target's name. Text, numbers and truths are saved as they are, and times in ISO 8601."""

    key: Hashable

    def to_saved(self) -> object:
        key = self.key.item() if isinstance(self.key, np.number | np.bool_) else self.key
        if isinstance(key, str | int) or (isinstance(key, float) and np.isfinite(key)):
            return key
        if isinstance(key, tuple):
            return list(map(SavedKey, key))
        if isinstance(key, datetime):
            return {"datetime": key.isoformat(), "zone": getattr(key.tzinfo, "key", None)}
        if isinstance(key, date):
            return {"date": key.isoformat()}
        if isinstance(key, timedelta):
            from pandas import Timedelta

            return {"duration": Timedelta(key).isoformat()}
        raise ValueError(f"the key {key!r:.60} cannot be saved: use text, finite numbers, dates or durations")

    @classmethod
    def from_saved(cls, saved: object) -> Self:
        if isinstance(saved, str | int | float):
            return cls(saved)
        from pandas import Timedelta, Timestamp

        match saved:
            case list():
                return cls(tuple(cls.from_saved(part).key for part in saved))
            case {"date": str(text)}:
                return cls(date.fromisoformat(text))
            case {"datetime": str(text), "zone": str() | None as zone}:
                with suppress(LookupError):  # an unknown zone
                    return cls(Timestamp(text, tz=zone))
            case {"duration": str(text)}:
                return cls(span if (span := Timedelta(text)).nanoseconds else span.to_pytimedelta())
        raise ValueError("a model's key is missing, or is malformed")


class SavedGrouping(NamedTuple):
    """What the groups are, and which of them have no model."""

    name: str
    column: SavedKey | None
    failed: tuple[tuple[SavedKey, str], ...]


class SavedGroup(NamedTuple):
    """One group's part of a `ByGroup`."""

    label: str  # as a table's cell spells its key
    shares_recipe: bool  # whether it is one of the lines, whose recipe the file holds once
    incomparable: tuple[str, ...]

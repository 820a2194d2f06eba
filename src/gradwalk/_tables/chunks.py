"""What every kind of table looks like once it is open: names, and chunks of rows to be had on any thread."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import pandas as pd

from .._runtime.parallel import ordered_map

Result = TypeVar("Result")


class Expected(NamedTuple):
    """What a model knows of the file it is to predict from. It settles what a tiny file leaves open."""

    names: frozenset[str] = frozenset()  # by their keys
    widths: tuple[int, ...] = ()


@dataclass
class Wanted:
    """What to do with the columns at these positions, where a format leaves a choice."""

    as_text: set[int] = field(default_factory=set)
    unread: set[int] = field(default_factory=set)  # may grow while a file is being read
    empty_rows: bool = False  # keep rows of bare separators, so that predictions line up with them


class Chunk(NamedTuple):
    frame: pd.DataFrame
    unit: str = "row"  # what the frame's index counts, for messages
    decimal: str | None = None
    ends_sheet: bool = False  # the bottom of a file that a person may have added totals to


@dataclass(frozen=True)
class Table:
    names: Sequence[str]
    pieces: Iterable[Callable[[Wanted], Chunk]]  # at least one; can be gone through only once
    headless: bool = False
    in_memory: bool = False
    frame: pd.DataFrame | None = None  # the user's own, if they gave one
    brief: bool = False  # one small piece, which a hand-off to another thread would only slow

    def map(self, work: Callable[[Chunk], Result], wanted: Wanted) -> Iterator[Result]:
        """Parse and work on every chunk, on all threads, and yield the results in order."""
        each = map if self.in_memory or self.brief else ordered_map
        return each(lambda piece: work(piece(wanted)), self.pieces)

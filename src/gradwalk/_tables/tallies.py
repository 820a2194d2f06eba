"""What one column holds, counted so that blocks add up, and what the column therefore is."""

from collections import Counter
from operator import add
from typing import NamedTuple

import numpy as np

from .blocks import Block, Numbers
from .cells import Kind, is_gap, is_number, not_a_number
from .dates import only_order, possible_orders
from .limits import MAX_LEVELS
from .names import key, show
from .recipe import Input

_NO_LEVELS: Counter[str] = Counter()  # shared, and never changed


class Tally(NamedTuple):
    name: str
    counts: tuple[int, ...]  # cells of each Kind
    levels: Counter[str] | None = _NO_LEVELS  # cells by spelling; None past the limit
    spellings: int = 0  # how many; past the limit, an upper bound
    stray: str | None = None  # the first cell that is not a number, with its place
    orders: frozenset[str] | None = None  # of day and month
    declared: bool = False

    @classmethod
    def of(cls, block: Block, role: str) -> "Tally":
        column = block.columns[role]
        counts = [0] * len(Kind)
        if isinstance(column, Numbers):
            counts[Kind.BLANK] = int(np.count_nonzero(np.isnan(column.values))) if column.gaps else 0
            counts[Kind.DATE if column.dated else Kind.NUMBER] = len(block) - counts[Kind.BLANK]
            return cls(column.name, tuple(counts))
        uses = np.roll(np.bincount(column.codes + 1, minlength=len(column.cells)), -1)
        counts = np.bincount(column.kinds, uses, len(Kind)).astype(int).tolist()
        levels: Counter[str] = Counter()
        for cell, count in zip(column.cells, uses.tolist(), strict=True):
            levels[cell] = levels.get(cell, 0) + count
        del levels[""]
        return cls(
            column.name,
            tuple(counts),
            levels if len(levels) <= MAX_LEVELS else None,
            len(levels),
            block.first(column, column.kinds > Kind.NUMBER),
            possible_orders(column.cells) if counts[Kind.DATE] else None,
            column.declared,
        )

    def merge(self, other: "Tally") -> "Tally":
        levels, spellings = None, self.spellings + other.spellings
        if self.levels is not None and other.levels is not None:
            levels = self.levels + other.levels if other.levels else self.levels
            spellings = len(levels)
        orders = [each for each in (self.orders, other.orders) if each is not None]
        return Tally(
            self.name,
            tuple(map(add, self.counts, other.counts)),
            levels if spellings <= MAX_LEVELS else None,
            spellings,
            self.stray or other.stray,
            frozenset.intersection(*orders) if orders else None,
            self.declared or other.declared,
        )

    @property
    def filled(self) -> int:
        return sum(self.counts[Kind.NUMBER :])

    @property
    def has_gaps(self) -> bool:
        return bool(self.counts[Kind.BLANK] or self.counts[Kind.GAP])

    @property
    def all_numbers(self) -> bool:
        return self.counts[Kind.NUMBER] == self.filled

    @property
    def numeric(self) -> bool:
        return self.all_numbers or self.counts[Kind.TRUTH] == self.filled

    @property
    def crowded(self) -> bool:
        """Too many different words or dates for categories, whatever the rest of the column holds."""
        return self.levels is None and 2 * (self.counts[Kind.WORD] + self.counts[Kind.DATE]) > self.filled

    @property
    def spoilt(self) -> bool:
        """Whether this is a column of numbers, some or all of which cannot be read."""
        numbers = self.counts[Kind.NUMBER] + self.counts[Kind.MISMARKED]
        quantities, words = self.counts[Kind.QUANTITY], self.counts[Kind.WORD]
        if self.numeric or self.declared or not numbers + quantities:
            return False
        numerals = numbers if self.levels is None else sum(map(is_number, self.levels))
        others = words if self.levels is None else self.spellings - numerals
        if self._mostly_distinct() and others >= 20 and 10 * words >= self.filled:
            return False  # ids, of which some happen to be all digits
        if not numbers and self.spellings <= 10 and not self._mostly_distinct():
            return False  # "36 months" and "60 months"
        return 2 * (numbers + quantities) >= self.filled or numerals > (3 * others if others > 1 else 1)

    def stray_error(self, usable_otherwise: bool = True) -> ValueError:
        others = ", leave the column out with drop= / --drop, or declare it categorical= / --categorical"
        return not_a_number(self.stray, bool(self.counts[Kind.MISMARKED]), others if usable_otherwise else "")

    def refuse_slips(self) -> None:
        """Raise for rare words among numbers. Many may be meant, and matter only if the column is used."""
        if self.spoilt and self.counts[Kind.WORD] + self.counts[Kind.QUANTITY] <= max(1, self.filled / 20):
            raise self.stray_error()

    def decide(self, asked_for: bool, categorical: bool) -> Input | str:
        """What the column becomes, or the reason to leave it out."""
        if self.has_gaps and not self.filled:
            return "empty"
        if not (categorical or self.declared):
            if self.numeric:
                return Input(self.name)
            if 2 * self.counts[Kind.DATE] > self.filled:
                if not asked_for:
                    return "dates or times"
                return Input(self.name, "date", order=only_order(self.orders, show(self.name)))
            if self.spoilt:
                raise self.stray_error()
        if not (categorical or asked_for or (self.declared and self.numeric)) and self._mostly_distinct():
            return "text that is mostly distinct, like names or ids"
        if self.levels is None:
            raise ValueError(
                f"column {show(self.name)} has more than {MAX_LEVELS:,} categories, which is the limit;"
                " leave it out with drop= / --drop"
            )
        if self.levels.total() < self.filled:  # some block held nothing but numbers, and listed no levels
            raise self.stray_error()
        levels = self._named_levels(self.levels)
        return Input(self.name, "category", levels) if len(levels) > 1 else "the same in every row"

    def _mostly_distinct(self) -> bool:
        distinct = self.spellings if self.levels is None else len(set(map(key, self.levels)))
        return distinct > 1 and 2 * distinct > self.filled + self.counts[Kind.GAP]

    def _named_levels(self, levels: Counter[str]) -> tuple[str, ...]:
        """Each level under its commonest spelling: numbers in order of size, then words in order of key."""
        spellings = sorted(levels, key=lambda cell: (levels[cell], cell))
        by_key = {key(cell): cell for cell in spellings if not (self.numeric and is_gap(cell))}
        return tuple(by_key[each] for each in sorted(by_key, key=_rank))


def _rank(level: str) -> tuple[float, str]:
    try:
        return (float(level) if level[-1:].isdecimal() else np.inf), level
    except ValueError:
        return np.inf, level

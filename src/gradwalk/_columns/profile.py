"""What a table's columns hold, counted so that batches add up, and what each column therefore is."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._io.arrow import pc, to_numpy
from .._io.cells import Kind, interpret
from .._io.dates import DateClues, number_days, number_style, parse_days, says_date
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats
from .batch import Batch, NumberColumn, Rules, each
from .levels import Naming, level_keys
from .recipe import Input
from .sketch import Sketch
from .texts import TextIndex, Texts, are_blank, pick

JUDGED = 500  # cells of a column with too many to list: enough to tell words from numbers and dates
FEW_SPELLINGS = 10  # no more than this, each repeated, look more like labels than like amounts
MOST_UNITS = 8  # more different words after numbers are no units gone wrong, but streets or models
_ID_HINT = re.compile("id|row|no|#", re.I).search
_OWNERS = "customer|cust|client|user|member|order|product|item|patient|person|student|subject|employee|record|object"
_ID_NAME = re.compile(
    rf"(?:.* )?(?:{_OWNERS}|u|uu)?id|id .*|row(?: ?(?:id|no|num|number|names?))?|(?:s|sl|sr|serial)? ?no|#"
)


def says_id(name: str) -> bool:
    """True of Id, customer_id and PassengerId, but not of paid."""
    words = _ID_HINT(name) and re.sub(r"[^\w#]+|_+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()
    return bool(words and _ID_NAME.fullmatch(words))


class Counts(NamedTuple):
    """Of one column. Rows that are not counted here hold plain numbers."""

    missing: int = 0  # among numbers and dates
    dates: int = 0
    texts: int = 0
    text: Sketch | None = None
    numbers: Sketch | None = None  # only under a name that says id or date
    typed: bool = True
    declared: bool = False
    order: Texts | None = None  # the declared one, if all batches agree on it

    @property
    def is_plain(self) -> bool:
        return not (self.missing or self.dates or self.texts or self.numbers)

    def merge(self, other: "Counts") -> "Counts":
        orders = [each.order for each in (self, other) if each.declared]
        agreed = bool(orders) and all(order is not None and order.equals(orders[0]) for order in orders)
        return Counts(
            self.missing + other.missing,
            self.dates + other.dates,
            self.texts + other.texts,
            _merge(self.text, other.text),
            _merge(self.numbers, other.numbers),
            self.typed and other.typed,
            self.declared or other.declared,
            orders[0] if agreed else None,
        )


def _merge(left: Sketch | None, right: Sketch | None) -> Sketch | None:
    return left.merge(right) if left and right else left or right


@dataclass(frozen=True)
class Profile:
    rows: int = 0
    columns: dict[str, Counts] = field(default_factory=dict)  # a column of plain numbers has no entry
    decimal: str | None = None

    @classmethod
    def of(cls, batch: Batch, sketched: frozenset[str], threaded: bool = False) -> "Profile":
        def count(key: str) -> Counts:
            column = batch.columns[key]
            if not isinstance(column, NumberColumn):
                order = column.cells if column.declared else None
                order = order if order is None else pick(order, ~are_blank(order))
                return Counts(0, 0, len(batch), Sketch.of_text(column), None, column.typed, column.declared, order)
            if column.dated or key not in sketched:
                return Counts(column.missing, len(batch) - column.missing if column.dated else 0)
            values = column.values[~np.isnan(column.values)] if column.missing else column.values
            return Counts(column.missing, numbers=Sketch.of_numbers(values))

        keys = list(batch.columns) if len(batch) else []
        return cls(len(batch), dict(zip(keys, each(count, keys, threaded), strict=True)), batch.decimal)

    def merge(self, other: "Profile") -> "Profile":
        columns = self.columns | other.columns
        for key in self.columns.keys() & other.columns.keys():
            columns[key] = self.columns[key].merge(other.columns[key])
        return Profile(self.rows + other.rows, columns, self.decimal or other.decimal)


class Contents:
    """One column's counts, understood. Shares of its cells are those in its sample."""

    def __init__(self, name: str, counts: Counts, profile: Profile, rules: Rules) -> None:
        self.name, self.counts, self.rules = name, counts, rules
        self.rows, self.decimal = profile.rows, profile.decimal
        self.plain = profile.rows - counts.missing - counts.dates - counts.texts  # rows that came as numbers
        self.by_kind = np.zeros(len(Kind))  # rows of each kind
        if sketch := counts.text:
            judged = slice(None if sketch.whole else JUDGED)
            self.meanings = interpret(sketch.values[judged], self.decimal, rules.whole_percent)
            self.uses = sketch.counts[judged]
            self.by_kind += np.bincount(self.meanings.kinds, self.uses, len(Kind))
        self.by_kind[[Kind.BLANK, Kind.NUMBER, Kind.DATE]] += counts.missing, self.plain, counts.dates
        self.filled = self.by_kind[Kind.NUMBER :].sum()

    @property
    def numeric(self) -> bool:
        return self.filled in (self.by_kind[Kind.NUMBER], self.by_kind[Kind.TRUTH])

    @property
    def mixed(self) -> bool:
        """Whether some batches came as numbers and others as text, so that it must be counted again as text."""
        return bool(self.plain and self.counts.texts and (self.counts.numbers or not self.numeric))

    @property
    def unit(self) -> str:
        """That of most cells, if they have one. The encoder refuses any other."""
        if not self.counts.text:
            return ""
        units = self.meanings.units
        return str(max(sorted(set(units) - {""}), key=lambda unit: self.uses[units == unit].sum(), default=""))

    @cached_property
    def level_counts(self) -> Floats:
        """The rows of each sampled level, where spellings merge."""
        sketch = self.counts.text
        assert sketch
        filled = ~are_blank(pc.utf8_trim_whitespace(sketch.values))
        if not sketch.whole:
            return sketch.counts[filled].astype(np.float64)
        keys = TextIndex(level_keys(pick(sketch.values, filled), self.decimal, self.rules))
        return np.bincount(keys.codes, sketch.counts[filled]).astype(np.float64)

    @cached_property
    def mostly_once(self) -> bool:
        """Whether most rows hold a value that no other row does."""
        if self.counts.text:
            sketch, counts = self.counts.text, self.level_counts
            rows = self.rows - self.by_kind[Kind.BLANK] - (self.by_kind[Kind.MISSING] if self.numeric else 0)
        else:
            assert self.counts.numbers
            sketch, counts, rows = self.counts.numbers, self.counts.numbers.counts.astype(np.float64), self.plain
        return bool(len(counts) > 1 and 2 * np.count_nonzero(counts == 1) / sketch.share > rows)

    @property
    def amounts(self) -> bool:
        """Whether it is meant as numbers, though some may have a unit, or be unreadable."""
        if self.numeric:
            return True
        if not self.counts.text or self.counts.declared:
            return False
        numbers = self.by_kind[Kind.NUMBER] + self.by_kind[Kind.MISMARKED]
        quantities, words = self.by_kind[Kind.QUANTITY], self.by_kind[Kind.WORD]
        kinds = self.meanings.kinds
        numerals = np.count_nonzero((kinds == Kind.NUMBER) | (kinds == Kind.MISMARKED))
        others = np.count_nonzero(kinds != Kind.BLANK) - numerals
        units = set(self.meanings.units) - {""}
        if not numbers + quantities or (len(units) > MOST_UNITS and quantities > numbers):
            return False
        if quantities == self.filled:
            spaced = pc.match_substring(pc.utf8_trim_whitespace(self.counts.text.values), " ").true_count
            if spaced or len(units) == 1:  # unlike the labels 1Fam and 2Story
                return True
        if self.mostly_once and others >= 20 and 10 * words >= self.filled:
            return False  # ids, of which some happen to be all digits
        if not numbers and others <= FEW_SPELLINGS and not self.mostly_once:
            return False
        return bool(2 * (numbers + quantities) >= self.filled or numerals > (3 * others if others > 1 else 1))

    def naming(self, declared: bool) -> Naming:
        counts = self.counts
        numeric = self.numeric and bool(self.filled) and not counts.declared
        return Naming(declared or counts.declared, counts.typed, numeric, counts.order, self.decimal)

    def decide(self, named: bool, categorical: bool, impute: bool, date_format: str | None) -> Input | str:
        """What the column becomes, or the reason to leave it out. A `named` one is neither an id nor unwanted."""
        if self.rows and not self.filled and not (self.counts.declared and self.by_kind[Kind.MISSING]):
            return "empty"
        if not (categorical or self.counts.declared):
            if dates := self._dates(named, date_format):
                return dates if isinstance(dates, Input) else "dates or times"
            if self.amounts:
                if not named and self._is_numbered():
                    return "distinct whole numbers, like ids"
                return Input(self.name, unit=self.unit)
            if not named and self.mostly_once:
                return "text that is mostly distinct, like names or ids"
        if not self.counts.text:
            return "empty"
        if not (named or categorical or self.numeric) and self.mostly_once and self.level_counts.max() == 1:
            return "text that is all distinct, like names or ids"
        cells = self.counts.text.values
        missing = self.naming(categorical).missing(cells)
        spellings = TextIndex(pc.utf8_trim_whitespace(pick(cells, ~missing))).count
        if spellings + (impute and bool(missing.any() or self.counts.missing)) < 2:
            return "the same in every row"
        return Input(self.name, "category")

    def _sampled_numbers(self) -> Floats:
        if self.counts.text:
            kinds, values, units = self.meanings
            return np.asarray(values[(kinds == Kind.NUMBER) & (units == "")])
        return to_numpy(self.counts.numbers.values) if self.counts.numbers else np.empty(0)

    def _is_numbered(self) -> bool:
        if not (self.numeric and says_id(self.name) and len(values := self._sampled_numbers())):
            return False
        return bool((values == np.floor(values)).all()) and self.mostly_once

    def _dates(self, named: bool, date_format: str | None) -> Input | bool:
        """Whether it holds dates. If they are wanted, the input that reads them."""
        if self.numeric:
            if not (says_date(self.name) and len(values := self._sampled_numbers())):
                return False
            style = number_style(self.name, values)
            if date_format and not np.isnan(number_days(values, date_format)).any():
                style = date_format
            return bool(style) and (not named or Input(self.name, "date", style=style))
        cells = self.counts.text.values.to_pylist() if self.counts.text and (named or date_format) else []
        formatted = bool(date_format) and np.isnan(parse_days(cells[:JUDGED] or [""], date_format)).mean() <= 0.5
        if not (formatted or 2 * self.by_kind[Kind.DATE] > self.filled):
            return False
        if not named:
            return True
        if date_format and not formatted and not DateClues.of(cells).orders:
            date_format = None  # it is for another column
        return Input(self.name, "date", style=DateClues.of(cells, date_format).style(self.name, date_format))

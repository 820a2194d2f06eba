"""What a table's columns hold, counted so that batches add up, and what each column therefore is."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._io.arrow import pc, to_numpy
from .._io.cells import Kind, interpret, shown_mark
from .._io.dates import DateClues, number_days, number_style, parse_days, says_date
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats
from .batch import DAYS, Batch, ColumnError, Origin, Rules, TextColumn, mapped, name_of
from .levels import Naming, level_keys
from .recipe import Input
from .roles import Roles, may_say_id, says_id
from .row_counts import merged
from .sketch import Sketch
from .texts import TextIndex, Texts, are_blank, pick

JUDGED = 500  # cells of a column with too many to list: enough to tell words from numbers and dates
FEW_SPELLINGS = 10  # no more than this, each repeated, look more like levels than like amounts
MOST_UNITS = 8  # more different words after numbers are no units gone wrong, but streets or models
COUNTER_SPAN = 1.5  # times the rows: a column that counts them spans no more, though some were taken out
_NUMBERED = r"^\s*\d+\. +[A-Za-z]{2}"  # levels such as 1. Yes and 2. No
_PHRASE = r"^\s*[<>~]? ?\d[\d.,]*\+? [A-Za-z]"  # 2 shared baths, or 10+ years


class Counts(NamedTuple):
    """What one column holds. Rows that are not counted here hold plain numbers."""

    missing: int = 0  # among numbers and dates
    dates: int = 0  # or durations
    texts: int = 0
    origins: frozenset[Origin] = frozenset()  # of the rows that are neither text nor missing
    text: Sketch | None = None
    numbers: Sketch | None = None  # only under a name that says id or date
    spelt: bool = True
    declared: bool = False
    order: Texts | None = None  # the declared one, if all batches agree on it
    zone: str = ""  # of its dates

    @classmethod
    def of(cls, batch: Batch, key: str, sketched: bool) -> "Counts":
        column = batch.columns[key]
        if isinstance(column, TextColumn):
            order = pick(column.cells, ~are_blank(column.cells)) if column.declared else None
            text = Sketch.of_text(column)
            return cls(texts=len(batch), text=text, spelt=column.spelt, declared=column.declared, order=order)
        filled = len(batch) - column.missing
        origins = frozenset([column.origin] if filled else [])
        if column.dated or not sketched:
            return cls(column.missing, filled if column.dated else 0, origins=origins, zone=column.zone)
        values = column.values[np.isfinite(column.values)] if column.missing or column.infinite else column.values
        return cls(column.missing, origins=origins, numbers=Sketch.of_numbers(values))

    @property
    def may_cost_rows(self) -> bool:
        """Whether some row may have a missing value."""
        return bool(self.missing or self.texts)

    @property
    def is_plain(self) -> bool:
        return not (self.may_cost_rows or self.numbers or self.origins - {"number"})

    def merge(self, other: "Counts") -> "Counts":
        orders = [each.order for each in (self, other) if each.declared]
        agreed = bool(orders) and all(order is not None and order.equals(orders[0]) for order in orders)
        return Counts(
            self.missing + other.missing,
            self.dates + other.dates,
            self.texts + other.texts,
            self.origins | other.origins,
            _merge(self.text, other.text),
            _merge(self.numbers, other.numbers),
            self.spelt and other.spelt,
            self.declared or other.declared,
            orders[0] if agreed else None,
            self.zone or other.zone,
        )


def _merge(left: Sketch | None, right: Sketch | None) -> Sketch | None:
    return left.merge(right) if left and right else left or right


@dataclass
class Profile:
    """What some batches of a table hold."""

    rows: int = 0
    columns: dict[str, Counts] = field(default_factory=dict)  # a column in the batches' matrices has no entry
    decimal: str | None = None
    typed: bool = True  # every batch was, so a column is text by its maker's choice
    notes: tuple[str, ...] = ()  # on the rows that reading passed over

    @classmethod
    def of(cls, batch: Batch, sketched: frozenset[str], threaded: bool = False) -> "Profile":
        keys = list(batch.columns) if len(batch) else []
        counts = mapped(lambda key: Counts.of(batch, key, key in sketched), keys, threaded)
        return cls(len(batch), dict(zip(keys, counts, strict=True)), batch.decimal, batch.typed or not len(batch))

    def merge(self, other: "Profile") -> "Profile":
        columns = merged(self.columns, other.columns)
        return Profile(self.rows + other.rows, columns, self.decimal or other.decimal, self.typed and other.typed)


class LeftOut(NamedTuple):
    """Why a column is not a feature."""

    reason: str
    usable: bool = False  # naming it would make it one
    surprising: bool = False  # it holds numbers, so the user is warned


class Contents:
    """One column's counts, understood. Shares of its cells are those in its sample."""

    def __init__(self, key: str, counts: Counts, profile: Profile, rules: Rules) -> None:
        self.key, self.name, self.counts, self.rules = key, name_of(key), counts, rules
        self.rows, self.decimal, self.typed = profile.rows, profile.decimal, profile.typed
        self.plain = profile.rows - counts.missing - counts.dates - counts.texts  # rows that came as numbers
        self.by_kind = np.zeros(len(Kind))  # rows of each kind
        if sketch := counts.text:
            judged = slice(None if sketch.whole else JUDGED)
            self.cells, self.uses = sketch.values[judged], sketch.counts[judged]
            self.meanings = interpret(self.cells, self.decimal, rules.whole_percent)
            self.by_kind += np.bincount(self.meanings.kinds, self.uses, len(Kind))
        self.by_kind[[Kind.BLANK, Kind.NUMBER, Kind.DATE]] += counts.missing, self.plain, counts.dates
        self.filled = self.by_kind[Kind.NUMBER :].sum()

    def decide(self, roles: Roles, categorical: bool, uncontrasted: bool) -> Input | LeftOut:
        """What the column becomes, or why it is left out. If it is `uncontrasted`, a term needs its every level."""
        named = self.name in roles.named
        if self.rows and not self.filled and not (self.counts.declared and self.by_kind[Kind.MISSING]):
            return LeftOut("empty")
        if uncontrasted and self._is_truths:
            return Input(self.key, "category")
        if not (categorical or self.counts.declared):
            zone = self.counts.zone if self.key in roles.clocks else None
            searched = self.name in roles.searched and not self._lacks_days(roles.date_format)
            if verdict := self.as_dates(named or searched, roles.date_format, zone):
                return verdict
            if self.amounts and (not self._is_digit_codes or self.name in roles.in_functions):
                return (None if named else self._as_ids()) or self.as_number()
            if not named and self.mostly_once and self.numeric:
                reason = "distinct digits held as text, like ids; convert amounts to numbers"
                return LeftOut(reason, usable=True, surprising=not self._counts_rows)
            if not named and self.mostly_once:
                return LeftOut("text that is mostly distinct, like names or ids", usable=True)
        if not self.counts.text:
            return LeftOut("empty")
        if not (named or categorical or self.numeric) and self.mostly_once and self.level_counts.max() == 1:
            return LeftOut("text that is all distinct, like names or ids", usable=True)
        cells = self.counts.text.values
        missing = self.naming(categorical).missing(cells)
        spellings = TextIndex(pc.utf8_trim_whitespace(pick(cells, ~missing))).count
        if spellings + (roles.impute and bool(missing.any() or self.counts.missing)) < (1 if uncontrasted else 2):
            return LeftOut("the same in every row")
        return Input(self.key, "category")

    def as_number(self) -> Input:
        """The input that reads the column as numbers, with one decimal mark however its rows are cut."""
        decimal = None
        if (sketch := self.counts.text) and not self.decimal:
            decimal = shown_mark(sketch.values)
            if not (decimal or sketch.whole or pc.match_substring(sketch.values, ",").true_count):
                decimal = "."  # a rare cell that the sample missed must not give its batch another
        return Input(self.key, unit=self.unit, decimal=decimal)

    def naming(self, declared: bool) -> Naming:
        """How the column's spellings become levels."""
        counts = self.counts
        numeric = self.numeric and bool(self.filled) and not counts.declared
        exact = declared or counts.declared or self._is_digit_codes or self._is_truths
        return Naming(exact, counts.spelt, numeric, counts.order, self.decimal)

    @property
    def numeric(self) -> bool:
        """Whether every cell that is filled is a number, or else true or false."""
        return self.filled == self.by_kind[Kind.NUMBER] or self._is_truths

    @property
    def mixed(self) -> bool:
        """Whether some batches came as numbers and others as text, so that it must be counted again as text."""
        return bool(self.plain and self.counts.texts and (self.counts.numbers or not self.numeric))

    @property
    def unit(self) -> str:
        """The unit of most cells, if they have one. The encoder refuses any other."""
        if not self.counts.text:
            return DAYS if self._is_durations else ""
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
        sketch = self.counts.text or self.counts.numbers
        if not sketch or sketch.counts.min(initial=2) > 1:
            return False
        if self.counts.text:
            counts = self.level_counts
            rows = self.rows - self.by_kind[Kind.BLANK] - (self.by_kind[Kind.MISSING] if self.numeric else 0)
        else:
            counts, rows = sketch.counts.astype(np.float64), self.plain
        return bool(len(counts) > 1 and 2 * np.count_nonzero(counts == 1) / sketch.share > rows)

    @property
    def amounts(self) -> bool:
        """Whether it is meant as numbers, though some may have a unit, or be unreadable."""
        if self.numeric or self._is_durations:
            return True
        if not self.counts.text or self.counts.declared:
            return False
        if pc.match_substring_regex(self.cells, _NUMBERED).true_count > 1 and not self.by_kind[Kind.NUMBER]:
            return False
        numbers = self.by_kind[Kind.NUMBER] + self.by_kind[Kind.MISMARKED]
        quantities, words = self.by_kind[Kind.QUANTITY], self.by_kind[Kind.WORD]
        kinds = self.meanings.kinds
        numerals = np.count_nonzero((kinds == Kind.NUMBER) | (kinds == Kind.MISMARKED))
        others = np.count_nonzero(kinds != Kind.BLANK) - numerals
        units = set(self.meanings.units) - {""}
        if not numbers + quantities or (quantities > numbers and (len(units) > MOST_UNITS or self._is_phrases)):
            return False
        if quantities == self.filled:
            spaced = pc.match_substring(pc.utf8_trim_whitespace(self.counts.text.values), " ").true_count
            if spaced or len(units) == 1:  # unlike the levels 1Fam and 2Story
                return True
        if self.mostly_once and others >= 20 and 10 * words >= self.filled:
            return False  # ids, of which some happen to be all digits
        if not numbers and others <= FEW_SPELLINGS and not self.mostly_once:
            return False
        return bool(2 * (numbers + quantities) >= self.filled or numerals > (3 * others if others > 1 else 1))

    @property
    def _is_durations(self) -> bool:
        return self.counts.origins == {"duration"} and self.counts.dates == self.filled

    @cached_property
    def _is_truths(self) -> bool:
        """Whether it holds true and false, of which some may be written 1 and 0."""
        if not self.counts.text:
            return "truth" in self.counts.origins
        kinds, values, _ = self.meanings
        filled = kinds > Kind.MISSING
        return bool(self.by_kind[Kind.TRUTH] and not self.plain and np.isin(values[filled], (0, 1)).all())

    @cached_property
    def _is_digit_codes(self) -> bool:
        """Whether it is digits that were made text on purpose, and not by a word for a missing value among them."""
        counts, named_missing = self.counts, self.rules.missing_texts or self.rules.missing_numbers
        if not (self.typed and self.numeric and counts.texts == self.rows) or counts.spelt:
            return False
        pattern = r"^[0-9]+$" if named_missing else r"^[0-9]*$"
        return not pc.match_substring_regex(self.cells, pattern).false_count

    @property
    def _is_phrases(self) -> bool:
        """Whether its words, which repeat, include several phrases that start with a number and are no amounts."""
        phrases = (self.meanings.kinds == Kind.WORD) & to_numpy(pc.match_substring_regex(self.cells, _PHRASE))
        return self.uses[phrases].sum() > 1 and not self.mostly_once

    @cached_property
    def _sampled_numbers(self) -> Floats:
        if self.counts.text:
            kinds, values, units = self.meanings
            return np.asarray(values[(kinds == Kind.NUMBER) & (units == "")])
        return to_numpy(self.counts.numbers.values) if self.counts.numbers else np.empty(0)

    @property
    def _counts_rows(self) -> bool:
        """Whether its numbers are distinct, and leave few gaps."""
        sketch, values = self.counts.text or self.counts.numbers, self._sampled_numbers
        return bool(sketch and len(values) and sketch.counts.max() == 1 and np.ptp(values) < COUNTER_SPAN * self.rows)

    def _as_ids(self) -> LeftOut | None:
        """The verdict on a column of numbers, if they are ids by their name and by being distinct."""
        if not (self.numeric and may_say_id(self.name) and len(values := self._sampled_numbers)):
            return None
        if (values == np.floor(values)).all() and self.mostly_once and (says_id(self.name) or self._counts_rows):
            return LeftOut("distinct whole numbers, like ids", usable=True, surprising=not self._counts_rows)
        return None

    def _lacks_days(self, date_format: str | None) -> bool:
        """Whether it holds times of day, or dates with no year, which no style reads as days."""
        if not (self.counts.text and self.by_kind[Kind.DATE]):
            return False
        cells, styles = self.cells.to_pylist(), filter(None, (date_format, "day-first", "month-first"))
        return all(np.isnan(parse_days(cells, style)).mean() > 0.5 for style in styles)

    def as_dates(self, named: bool, date_format: str | None, zone: str | None = None) -> Input | LeftOut | None:
        """The verdict on the column, if it holds dates, times or durations."""
        left_out = LeftOut("dates or times", usable=True, surprising=self.numeric)
        if self._is_durations:
            return self.as_number() if named else left_out
        if self.numeric:
            if not (says_date(self.name) and len(values := self._sampled_numbers)):
                return None
            style = number_style(self.name, values)
            if date_format and not np.isnan(number_days(values, date_format)).any():
                style = date_format
            return None if not style else Input(self.key, "date", style=style, zone=zone) if named else left_out
        cells = self.counts.text.values.to_pylist() if self.counts.text and (named or date_format) else []
        formatted = bool(date_format) and np.isnan(parse_days(cells[:JUDGED] or [""], date_format)).mean() <= 0.5
        if not (formatted or 2 * self.by_kind[Kind.DATE] > self.filled):
            return None
        if not named:
            return left_out
        if date_format and not formatted and not DateClues.of(cells).orders:
            date_format = None  # it is for another column
        try:
            style = DateClues.of(cells, date_format).style(self.name, date_format)
        except ValueError as error:
            raise ColumnError(str(error)) from None
        return Input(self.key, "date", style=style, zone=zone)

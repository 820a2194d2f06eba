"""The rows around a table's data, in a text file or a sheet: notes, further header rows and labelled totals.

Each is judged against the data next to it. A row that is not plainly one of these stays, and is read as data: a word
among its numbers is then an error that names its line.
"""

import re
from collections import Counter
from collections.abc import Sequence, Set
from math import fsum, isclose

from .._runtime.cached import cached_property
from .._runtime.text import listed
from .cells import amount, decimal_mark, is_missing, is_number
from .dates import DATE_OR_TIME
from .names import show
from .separators import TextRow
from .table import Expected

LABEL_CELLS = 3  # the first of a row, where a label of totals may be
MANY_ROWS = 10  # no one row of data exceeds the sum of so many others, and is called Total too
SAMPLED_ROWS = 250  # with so many rows in sight there may be more, so that their mean is not known
ROUNDING = 0.005  # how far a sum or a mean that was typed or rounded may be off, as a share of it

_SUM = r"(?:grand |sub-? ?)?(?:total(?:s|e|aal)?|totaal|sum(?:me)?|(?:ins)?gesamt)\b"
_TOTAL = re.compile(rf"{_SUM}.*", re.I).fullmatch
_PLAIN_TOTAL = re.compile(rf"{_SUM} ?:.+|grand total:?", re.I).fullmatch  # such as "Total: account"
_MEAN = re.compile(r"(?:average|mean):?", re.I).fullmatch
_DASH = re.compile(r"[-−–—]{1,2}").fullmatch
_PROSE = re.compile(r"[*©#_={(\[]|---|\w+\) |[^:]+:(?: |$)|.*\?$|(?:\S+ ){5}").match
_UNIT = re.compile(
    r"[(\[].*|deg\w*|°.?|[-%$€£]|[kcmµ]?(?:m|g|s|l|n|v|a|w|pa|hz)|\w+/\w+|(?:day|hour|year|min|sec)s?"
    r"|usd|eur|gbp|pp[mb]",
    re.I,
).fullmatch


def are_units(cells: Sequence[str]) -> bool:
    """Whether every cell that is filled is a unit. Single letters alone are more likely names."""
    filled = [cell for cell in cells if cell]
    return all(map(_UNIT, filled)) and not all(len(cell) == 1 and cell.isalpha() for cell in filled)


def describe(passed: Sequence[TextRow], unit: str) -> list[str]:
    """The note for the summary on rows that were passed over, if there are any."""
    rows = [f"{unit} {row.line} ({show(next(filter(None, row.cells))[:30])})" for row in sorted(passed)]
    return [f"Passed over as notes or totals: {listed(rows)}."] if rows else []


class Margin:
    """The filled rows at one end of a table, with tidy cells, in order from the inside to the edge."""

    def __init__(self, rows: Sequence[TextRow], numeric: Set[int], expected: Expected, unit: str = "line") -> None:
        self._rows, self._numeric, self._expected, self._unit = rows, numeric, expected, unit

    def is_data(self, row: TextRow) -> bool:
        """Whether the row is plainly data: it has most of the numbers, and no label of totals."""
        return 2 * len(self._numbers(row)) > len(self._numeric) and self._label(row) is None

    def passed_over(self) -> list[TextRow]:
        """The outermost rows that are no data."""
        rows = self._rows
        last = next((at for at in reversed(range(len(rows))) if self.is_data(rows[at])), 0)
        passed: list[TextRow] = []
        for at in range(last + 1, len(rows)) if self._numeric and rows and not self.is_data(rows[-1]) else ():
            apart = at > 1 and _gap(rows[at - 1], rows[at]) > _gap(rows[at - 2], rows[at - 1])
            if self.data and self._is_no_data(rows[at], apart, beyond_note=bool(passed)):
                passed.append(rows[at])
            else:
                passed.clear()
        return passed

    @cached_property
    def data(self) -> list[TextRow]:
        """The rows that others are judged against: those with a number and no label of totals."""
        return [row for row in self._rows if self._numbers(row) and self._label(row) is None]

    @cached_property
    def _uses(self) -> Counter[tuple[int, str]]:
        return Counter(cell for row in self._rows for cell in enumerate(row.cells[:LABEL_CELLS]))

    def _label(self, row: TextRow) -> int | None:
        """Which cell calls the row totals or means. One that recurs is a level of a category."""
        labels = (i for i, cell in enumerate(row.cells[:LABEL_CELLS]) if _TOTAL(cell) or _MEAN(cell))
        return next((i for i in labels if self._uses[i, row.cells[i]] == 1 or _PLAIN_TOTAL(row.cells[i])), None)

    def _numbers(self, row: TextRow) -> list[int]:
        return [i for i, cell in enumerate(row.cells) if i in self._numeric and is_number(cell)]

    def _column(self, position: int) -> list[str]:
        return [row.cells[position] if position < len(row.cells) else "" for row in self.data]

    def _is_no_data(self, row: TextRow, apart: bool, beyond_note: bool) -> bool:
        numbers = self._numbers(row)
        if numbers and (label := self._label(row)) is not None:
            return beyond_note or self._is_total(row, label)
        among_numbers = [cell for i, cell in enumerate(row.cells) if cell and i in self._numeric and i not in numbers]
        words = [cell for cell in among_numbers if not self._may_be_missing(cell)]
        filled = [cell for cell in row.cells if cell]
        if beyond_note:  # such as a numbered footnote
            return not numbers or bool(words) or any(map(_PROSE, filled))
        if numbers or (among_numbers and not words):
            return False
        likenesses = [self._likeness(row, i) for i in range(max(len(row.cells), len(self.data[0].cells)))]
        if any(likeness > 0 for likeness in likenesses) and not any(map(_PROSE, words)):
            return False
        if apart or len(row.cells) < min(len(each.cells) for each in self.data):
            return True
        if not words:
            return len(filled) == 1 and (bool(_PROSE(filled[0])) or likenesses[row.cells.index(filled[0])] < 0)
        above = row.line < self.data[0].line  # where "Persons" may stand over every column
        several = len(words if above else set(words)) > 1
        return several or min(likenesses) < 0 or are_units(words) or any(map(_PROSE, [*words, row.cells[0]]))

    def _may_be_missing(self, cell: str) -> bool:
        return is_missing(cell) or bool(_DASH(cell)) or cell in self._expected.missing

    def _likeness(self, row: TextRow, position: int) -> int:
        """How like the data the row's cell is: 1 if it is like those of its column, -1 if unlike, and else 0."""
        cell, column = row.cells[position] if position < len(row.cells) else "", self._column(position)
        if not cell:
            return -all(column)
        if DATE_OR_TIME.fullmatch(column[0]):
            return 1 if DATE_OR_TIME.fullmatch(cell) else -1
        return int(cell in column and not self._may_be_missing(cell))

    def _is_total(self, row: TextRow, label: int) -> bool:
        """Whether a row that is labelled as totals or means holds them. A company may be called Total."""
        text = row.cells[label]
        if _PLAIN_TOTAL(text) or label in self._numeric:
            return True
        columns = self._beside_data(row)
        if _MEAN(text):
            found = 2 * sum(_is_near(value, fsum(rest) / len(rest)) for value, rest in columns) > len(columns)
            doubtful = len(self.data) >= SAMPLED_ROWS
        else:
            found = any(_is_sum(value, rest) for value, rest in columns)
            doubtful = bool(columns) and all(abs(value) > max(map(abs, rest)) for value, rest in columns)
            doubtful = doubtful and text.lower().rstrip(":s") in ("total", "sum")
        if doubtful and not (found or self._expected.names):  # a new row in doubt just gets a prediction
            raise ValueError(
                f"{self._unit} {row.line}: {show(text)} may start a row of totals, which is not data;"
                " delete the row, or give it another label"
            )
        return found

    def _beside_data(self, row: TextRow) -> list[tuple[float, list[float]]]:
        """Each number of the row, with the numbers of the data in its column."""
        columns = [[row.cells[i], *filter(is_number, self._column(i))] for i in self._numbers(row)]
        mark = decimal_mark(cell for column in columns for cell in column) or "."
        values = [[found.value for cell in column if (found := amount(cell, mark))] for column in columns]
        return [(column[0], column[1:]) for column in values if len(column) > 2]


def _gap(one: TextRow, other: TextRow) -> int:
    upper, lower = sorted((one, other))
    return lower.line - upper.end


def _is_sum(value: float, rest: list[float]) -> bool:
    """Whether the value is the sum of these numbers, or of more like them."""
    terms = sum(map(bool, rest))
    return (terms > 1 and _is_near(value, fsum(rest))) or (terms >= MANY_ROWS and abs(value) > fsum(map(abs, rest)))


def _is_near(value: float, exact: float) -> bool:
    """Whether the value is the exact one, to the decimals that it shows."""
    decimals = 0 if value.is_integer() else len(repr(value).partition(".")[2])
    return isclose(value, exact, rel_tol=ROUNDING, abs_tol=0.51 * 10.0**-decimals if decimals else 0)

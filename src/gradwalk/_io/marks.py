"""The decimal mark of a file, settled once. Most numbers show it, but 1.200 and 1,200 read under either mark."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from .._plain.spelling import option
from .arrow import matches
from .cells import MARK_VOTES, amount, decimal_mark
from .names import key, show
from .separators import COMMA, SEMICOLON, Separator
from .table import Cell, Expected, Findings, Places

# In both Python's and Arrow's dialect. A number may have a sign or a unit around it.
IN_DOUBT = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"
SHORT_WHOLE = r"^[^0-9.,]*[1-9][0-9]{0,2}[^0-9.,]*$"


def telling_cells(column: pa.Array, name: str, places: Places) -> list[Cell]:
    """Some cells of a column of text that may show the decimal mark, and the first like 1.200 and like 950."""
    marked, doubtful, whole = (matches(column, pattern) for pattern in ("[.,][0-9]", IN_DOUBT, SHORT_WHOLE))
    rows = [*np.flatnonzero(marked & ~doubtful)[:MARK_VOTES], *np.flatnonzero(doubtful)[:1], *np.flatnonzero(whole)[:1]]
    return [Cell(name, places.cell(row, name), column[row].as_py().strip()) for row in rows]


class DecimalMark:
    """What a file's numbers have shown of their mark so far."""

    def __init__(self, shown: str | None, expected: Expected, separator: Separator | None, findings: Findings) -> None:
        self.shown, self._separator, self._findings = shown, separator, findings
        self._usual = expected.decimal  # that of the table's other files, or of a model
        self._doubts_points = expected.doubts_points
        self.doubts: dict[str, Cell] = {}  # by column, the first number that was read under an assumed mark
        findings.marks.update(shown or ())

    @property
    def current(self) -> str | None:
        """The mark to read the next rows with."""
        return self.shown or self._usual or ("." if self._separator == COMMA else None)

    def observe(self, cells: Sequence[Cell]) -> None:
        """Take in cells that are about to be read. Rows that were read before must keep their meaning."""
        assumed = self.current or "."
        self.shown = decimal_mark(cell.text for cell in cells)
        if self.shown:
            self._findings.marks.add(self.shown)
            _refuse(self.doubts.values() if self.shown != assumed else ())
            return
        for cell in cells:
            if re.match(IN_DOUBT, cell.text) and amount(cell.text, ".") and amount(cell.text, ","):
                self.doubts.setdefault(cell.column, cell)
            elif re.match(SHORT_WHOLE, cell.text):
                self._findings.wholes.add(key(cell.column))

    def finish(self) -> None:
        """Refuse points that were never shown to mark decimals, where they may well group thousands."""
        if self.shown:
            return
        points = [cell for cell in self.doubts.values() if "." in cell.text]
        if (self._separator, self._usual) in ((SEMICOLON, None), (COMMA, ",")):  # the separator suggests the other mark
            _refuse(points)
        if self._doubts_points and not self._usual:
            self._findings.points += points
            refuse_doubtful_points(self._findings)


def refuse_doubtful_points(findings: Findings) -> None:
    """Refuse 1.200 in a table that has no clear point, if it is beside 950 or another file has decimal commas."""
    if findings.marks != {"."}:
        _refuse(cell for cell in findings.points if findings.marks or key(cell.column) in findings.wholes)


def _refuse(cells: Iterable[Cell]) -> None:
    for cell in cells:
        raise ValueError(
            f"{cell.place}: the mark in {show(cell.text)} could set off decimals or thousands;"
            f" give the decimal mark with {option('decimal', '.')} or {option('decimal', ',')}"
        )

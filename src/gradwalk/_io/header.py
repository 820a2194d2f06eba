"""Where a table starts in a sample of rows, and what its columns are called.

The evidence is the columns of numbers: a header has words above them, and a title does not span them.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from .._plain.spelling import option
from .._runtime.cached import cached_property
from .cells import is_missing, is_number
from .margins import Margin, are_units
from .names import key, show, tidy
from .separators import COMMA, SEMICOLON, SPACES, TAB, WIDE_SPACES, TextRow, tidied
from .table import Expected

_RULE = re.compile(r"[-=+|:_ \t]*[-=_]{3}[-=+|:_ \t]*")
_COMMENT_MARK = re.compile(r"^# *(?! *of )(?=\w)")  # NumPy writes "# x,y", but "# of rooms" is a name
_TAG = re.compile(r"#\w")
_NOTE = re.compile(r"\W*\w+: ")
_YEAR = re.compile(r"(?:19|20)\d\d")
_THOUSANDS = re.compile(r"\W*[1-9]\d{0,2},\d{3}(?!\d)")
_SKIPPED_LABELS = "The first column has no name, and was passed over as row labels. If it is data, give it a name."

SAMPLE_LINES = 300  # enough to get past long notes, and few enough to cost only milliseconds


@dataclass(frozen=True)
class Heading:
    """A table's names, and where its columns and its data are in the rows of text."""

    names: list[str]
    positions: list[int]  # of the named columns among a row's cells
    width: int  # cells in a row
    row_names: bool  # the first cell labels the row
    headless: bool
    first_line: int  # of the data
    numeric: frozenset[int]  # the cells of a row that hold mostly numbers
    passed: Sequence[TextRow] = ()  # the notes and totals between the names and the data
    notes: Sequence[str] = ()  # for the summary


class FirstLines:
    """The first rows of a file, divided into cells in one of the possible ways."""

    def __init__(self, rows: Iterable[TextRow], header: bool | None, expected: Expected, spaced: bool = False):
        self.rows = tidied(rows)
        self.header, self.expected, self.spaced = header, expected, spaced
        self.numbers = {row.line: {i for i, c in enumerate(row.cells) if is_number(c)} for row in self.rows}

        data = [row for row in self.rows if self.numbers[row.line] and not self._is_comment(row)] or self.rows
        widths = Counter(len(row.cells) for row in reversed(data))  # a tie goes to the later rows
        self.width = widths.most_common(1)[0][0] if data else 0
        self._typical = [row for row in data if self._fits(row)]
        self._filled = {i for row in self._typical for i in _filled(row)}
        numbers = Counter(i for row in self._typical for i in self.numbers[row.line])
        words = Counter(i for row in self._typical for i in self._words(row, numbers))
        self.numeric = {i for i in numbers if numbers[i] >= words[i]}

    @cached_property
    def merit(self) -> tuple[int, bool, float]:
        """A score for this way of dividing the rows: known names, a known width, then characters in numbers."""
        header = self._header
        body = [row for row in self.body if self._fits(row)]
        numbers = [row.cells[i] for row in body for i in self.numbers[row.line]]
        strays = sum(len(self._words(row, self.numeric)) for row in body)
        explained = sum(len(cell) + 1 - 0.1 * cell.count(" ") for cell in numbers) - 0.01 * strays
        if header and (known := self._known(header)):
            return known, True, explained + 0.001 * (len(header.cells) == self.width)  # breaks a tie
        if header and not self._is_doubtful(header):  # a header that lines up is strong support
            named = header in self.rows and self._filled - {0} <= _filled(header)
            explained *= 4 if named and 2 * strays < len(numbers) else 1.5
        return 0, self.width in self.expected.widths, explained

    @cached_property
    def body(self) -> list[TextRow]:
        """The rows below the header, or below the title if there is no header."""
        if self._header:
            rows = [row for row in self.rows if row.line > self._header.line]
            return rows[1:] if rows and _RULE.fullmatch(rows[0].text) else rows
        start = self._first_data
        while start and self._may_be_data(self.rows[start - 1]):
            start -= 1
        return self.rows[start:]

    @cached_property
    def _passed(self) -> list[TextRow]:
        """The rows between the header and the data. Notes in paragraphs show that the header is no header."""
        unit = "line" if self.rows[0].text else "row"
        passed = Margin(self.body[::-1], self.numeric, self.expected, unit).passed_over() if self._header else []
        if len({lower.line - upper.end for lower, upper in pairwise(passed)}) > 1:
            raise ValueError(
                f"{unit}s {passed[-1].line} to {passed[0].end} are neither names nor data;"
                f" start below them with {option('skip', passed[0].end)}"
            )
        return passed

    @cached_property
    def data(self) -> list[TextRow]:
        """The body, from its first row of data to its last that holds a number."""
        rows = self.body[len(self._passed) :]
        last = max((at for at, row in enumerate(rows) if self._holds_numbers(row)), default=len(rows))
        return rows[: last + 1]

    def _holds_numbers(self, row: TextRow) -> bool:
        return len(self.numbers[row.line] & self.numeric) >= max(len(self._words(row, self.numeric)), 1)

    def heading(self) -> Heading:
        """The table's names, and where they and its data are."""
        if not self.rows:
            raise ValueError("the file is empty")
        header, body = self._header, self.data
        filled = {i for row in body for i in _filled(row) if i < self.width}
        if not header:
            self._refuse_numbered_header()
            used = max(filled, default=0) + 1
            count = min((w for w in self.expected.widths if used <= w <= self.width), default=used)
            names = [f"x{i + 1}" for i in range(count)]
            return Heading(names, list(range(count)), self.width, False, True, body[0].line, frozenset(self.numeric))

        cells = [_COMMENT_MARK.sub("", header.cells[0]), *header.cells[1:]]
        short = max(filled, default=0) + 1 - len(cells)
        if short > 0:
            if short > 1 or not self._counts_rows(header):
                raise ValueError(
                    f"line {header.line} has {len(cells)} names, but the rows below have {len(cells) + short} cells;"
                    f" mend it, give the right {option('sep')}, or pass over it with {option('skip', header.end)}"
                    f" or {option('header', False)}"
                    + (". Between commas, a number such as 1,200 needs quotes" if "," in header.text else "")
                )
            cells.insert(0, "")
        row_names = not cells[0] and 0 in filled and (short > 0 or self._labels_rows(cells))
        positions = [i for i, name in enumerate(cells) if (name or i in filled) and (i or not row_names)]
        names = [cells[i] or f"x{n}" for n, i in enumerate(positions, 1)]
        skipped = [row for row in self.rows if not body or row.line < body[0].line]
        first_line = max(row.end for row in [header, *skipped]) + 1
        width = max(self.width, len(cells))
        notes = [_SKIPPED_LABELS] if row_names and short <= 0 and not _count_up(_labels(body)) else []
        numeric = frozenset(self.numeric)
        return Heading(names, positions, width, row_names, False, first_line, numeric, self._passed, notes)

    @cached_property
    def _first_data(self) -> int:
        """The first row with numbers in most of the columns of numbers."""
        enough = len(self.numeric) // 2 + 1 if self.numeric else 0
        counts = {
            index: min(enough, len(self.numbers[row.line] & self.numeric))
            for index, row in enumerate(self.rows)
            if self._fits(row) and not self._is_comment(row)
        }
        return max(counts, key=counts.__getitem__, default=0)

    @cached_property
    def _header(self) -> TextRow | None:
        found = self._likeliest_header() if self.rows and self.header is not False else None
        return None if found and not self.header and self._is_scrap(found) else found

    def _is_doubtful(self, header: TextRow) -> bool:
        """Whether the header may be numbers cut in the wrong places, or a title divided at its spaces."""
        if not any(map(str.isalpha, "".join(header.cells))):
            return True
        if self.spaced:
            return not any(row.line == header.line + 1 for row in self.rows)
        return self.width == 1 and "," in header.text

    def _is_scrap(self, row: TextRow) -> bool:
        """Whether the row is a comment whose names do not fit. A lone # is a name only outside a block of comments."""
        if not self._is_comment(row) or self._known(row):
            return False
        if self.spaced and row.cells[0] == "#":
            in_block = any(other.line + 1 == row.line and self._is_comment(other) for other in self.rows)
            return in_block or _filled(row) != self._filled
        return not (self._filled <= _filled(row) and len(row.cells) <= self.width + 1)

    def _likeliest_header(self) -> TextRow | None:
        first = self.rows[self._first_data]
        above = [row for row in self.rows[: self._first_data] if not _RULE.fullmatch(row.text)]
        if self.expected.names:
            best = max([*above, first] if self.numeric else self.rows, key=self._known)
            if self._known(best) > len(self.numbers[best.line]) and self._spans(best):
                return best
        if not self.numeric:
            return first if self.header or not self.expected.names else None
        found = None
        for row in reversed(above):
            if not found:
                found = row if self._is_heading(row) and (self.header or not self._is_scrap(row)) else None
            elif row.end + 1 == found.line and self._is_heading(row) and self._outranks(row, found):
                found = row  # what follows is a row of units or a further header row
            else:
                break
        candidates = filter(self._fits, [*above[-1:], first])
        if not found and (labels := next(filter(self._has_numbers_for_names, candidates), None)):
            return labels
        if above and (not found or self.spaced or len(found.cells) < self.width):
            found = self._respaced(found or above[-1]) or found
        if found or not above:
            return found or (first if self.header else None)
        last = above[-1]
        if self.header:
            return last if self._fits(last) else first
        # Several names right above the data are a header, even if too few: `heading` will say so.
        names = not (self.spaced or self.numbers[last.line] or self._is_comment(last)) and all(last.cells)
        return last if names and 1 < len(last.cells) < self.width and last.line + 1 == first.line else None

    def _fits(self, row: TextRow) -> bool:
        return len(row.cells) >= self.width and not any(row.cells[self.width :])

    def _is_comment(self, row: TextRow) -> bool:
        """Whether the row starts with a # that is no missing value, nor an id like #A7 that the last row has too."""
        first = row.cells[0]
        tagged = _TAG.match(first) and _TAG.match(self.rows[-1].cells[0]) and self.numbers[self.rows[-1].line]
        return first.startswith("#") and not (is_missing(first) or first[1:2].isdecimal() or tagged)

    def _words(self, row: TextRow, columns: Iterable[int]) -> list[int]:
        cells, numbers = row.cells, self.numbers[row.line]
        return [i for i in columns if i < len(cells) and i not in numbers and not is_missing(cells[i])]

    def _known(self, row: TextRow) -> int:
        return len(self.expected.names.intersection(map(key, row.cells))) if self.expected.names else 0

    def _spans(self, row: TextRow) -> bool:
        """Whether the row has a cell for most columns, as a title does not."""
        if self.spaced and not self.width - 1 <= len(row.cells) <= self.width:
            return False
        named = _filled(row)
        if self.spaced and len(named - self._filled) > 1:  # a title, cut up where it overhangs the table
            return False
        return 2 * len(named) > len(self._filled) or named == self._filled - {0}

    def _is_heading(self, row: TextRow) -> bool:
        columns = self.numeric if len(row.cells) >= self.width else {max(i - 1, 0) for i in self.numeric}
        return not _is_note(row) and self._spans(row) and len(self._words(row, columns)) > len(self.numbers[row.line])

    def _outranks(self, upper: TextRow, lower: TextRow) -> bool:
        if self._is_comment(upper) and self._is_comment(lower):  # names above units, which may repeat as names do not
            return len(upper.cells) == len(lower.cells) and (are_units(lower.cells[1:]) or not _distinct(lower.cells))
        if self._fits(upper) and not self._is_comment(upper) and are_units(lower.cells):
            return len(_filled(upper) | {0}) >= len(_filled(lower))
        as_full = len({*upper.cells} - {""}) >= len({*lower.cells} - {""})
        return as_full and len(upper.cells) == len(lower.cells) and not self._is_comment(upper)

    def _respaced(self, row: TextRow) -> TextRow | None:
        """The row as a header that is divided differently from the data, or None if it is not one."""
        if (self._fits(row) and not self.spaced) or _NOTE.match(row.text):
            return None
        for separator in (TAB, SEMICOLON, COMMA, WIDE_SPACES, SPACES):
            split = separator.split(_COMMENT_MARK.sub("", row.text))
            if any("\t" in cell.strip() for cell in split):  # a tab ends a cell, and is no part of a name
                continue
            cells = list(map(tidy, split))
            if len(cells) == self.width and all(cells) and not any(is_number(c) or c.endswith(",") for c in cells):
                return TextRow(row.line, cells, row.text)
        return None

    def _may_be_data(self, row: TextRow) -> bool:
        numbers = self.numbers[row.line]
        if self._fits(row):
            padded_title = _filled(row) == {0} and bool(self._words(row, self.numeric & {0}))
            return not (
                padded_title or (_is_note(row) and not numbers) or self._is_comment(row) or self._is_heading(row)
            )
        return bool(numbers) and (2 * len(numbers) > len(row.cells) or bool(numbers & self.numeric))

    def _has_numbers_for_names(self, row: TextRow) -> bool:
        """Whether the row is years above other numbers, or pandas' default labels beside a blank or a name."""
        columns = sorted(self.numbers[row.line])
        corner = not row.cells[0] and len(columns) == len(row.cells) - 1
        named = self._words(row, self.numeric) and not any(self._words(r, self.numeric) for r in self.rows[1:])
        if self._counts_from(row, 0) and (corner or named):
            return row is self.rows[0]
        if not columns or not all(_YEAR.fullmatch(row.cells[i]) for i in columns):
            return False
        steps = {int(row.cells[b]) - int(row.cells[a]) for a, b in pairwise(columns)}
        below = [other.cells[i] for other in self._typical if other.line > row.line for i in columns]
        if steps and steps <= {1, -1, 5, 10}:
            return 2 * sum(bool(_YEAR.fullmatch(cell)) for cell in below) < len(below)
        # One year, or a few at odd steps, could well be data: the rest of the row must look like names.
        words = self._words(row, _filled(row))
        recur = any(other.cells[i : i + 1] == [row.cells[i]] for other in self.rows if other != row for i in words)
        alike = sum(len(cell) == 4 and cell.isdecimal() for cell in below)
        unlike = bool(self._words(row, self.numeric)) or 2 * alike < len(below)
        rising = all(step > 0 for step in steps)
        return bool(words) and self._spans(row) and unlike and rising and not (recur or self.expected.names)

    def _counts_from(self, row: TextRow, start: int) -> bool:
        labels = [row.cells[i] for i in sorted(self.numbers[row.line])]
        return len(labels) > 1 + start and _count_up(labels, [start])

    def _refuse_numbered_header(self) -> None:
        """Refuse a first row that counts, like 0,1 or 1,2,3, above columns that hold no whole numbers."""
        first, *rest = self.body
        if self.header is not None or not rest or not (self._counts_from(first, 0) or self._counts_from(first, 1)):
            return
        columns = sorted(self.numbers[first.line])
        fractions = [not any(row.cells[i].isdecimal() for row in rest if i < len(row.cells)) for i in columns]
        if fractions[-1] or sum(fractions) > 1:
            raise ValueError(
                f"line {first.line}, {show(first.text)}, could be column labels or data;"
                f" say which with {option('header', True)} or {option('header', False)}"
            )

    def _labels_rows(self, names: list[str]) -> bool:
        """Whether an unnamed first column is an index: distinct texts, or whole numbers that are not like data."""
        labels = _labels(self.data)
        if 0 not in self.numeric:
            return _distinct(labels)
        if not all(map(str.isdecimal, labels)):
            return False
        if self._known(TextRow(0, names)):
            return "x1" not in self.expected.names.difference(names)  # as it was when the model was trained
        if not _distinct(labels):  # only frames that pandas joined repeat their labels
            return labels[0] == "0" and 2 * sum(int(a) < int(b) for a, b in pairwise(labels)) > len(labels)
        return not all(map(_YEAR.fullmatch, labels))

    def _counts_rows(self, header: TextRow) -> bool:
        """Whether the first column is R's row names, for which its header has no cell."""
        labels = [row.cells[0] for row in self.data]
        quoted = all(row.text.lstrip().startswith('"') for row in self.data)
        counting = labels[0] in ("0", "1") and all(map(str.isdecimal, labels))
        rising = counting and all((len(a), a) < (len(b), b) for a, b in pairwise(labels))
        words = 0 not in self.numeric and (not self.spaced or header.text.startswith(" "))  # not "New York"
        return _distinct(labels) and (quoted or rising or words) and not self._may_be_cut(header)

    def _may_be_cut(self, header: TextRow) -> bool:
        """Whether the rows' extra cell may come of a separator inside a value, as in 1,200."""
        if "\t" in header.text:  # nobody types a tab in a cell
            return False
        if any(len(row.cells) == len(header.cells) for row in self.data):
            return True
        if "," not in header.text or header.text.startswith('"'):  # R quotes its names
            return False
        pairs = range(1, len(header.cells))
        return any(all(_THOUSANDS.match(",".join(row.cells[i : i + 2])) for row in self.data) for i in pairs)


def _filled(row: TextRow) -> set[int]:
    return {i for i, cell in enumerate(row.cells) if cell}


def _labels(rows: Sequence[TextRow]) -> list[str]:
    """The first cells, with 1.0 written as 1."""
    return [row.cells[0].removesuffix(".0") for row in rows]


def _count_up(labels: list[str], starts: Iterable[int] = (0, 1)) -> bool:
    """Whether the labels count in ones from one of the `starts`."""
    return any(labels == [str(start + i) for i in range(len(labels))] for start in starts)


def _is_note(row: TextRow) -> bool:
    """Whether the row is like "Source:" and its value."""
    return row.cells[0].endswith(":") and not row.cells[-1].endswith(":")


def _distinct(labels: Sequence[str]) -> bool:
    return len(set(labels)) == len(labels)

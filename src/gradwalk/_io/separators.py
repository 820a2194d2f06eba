"""The ways a line divides into cells. These serve the sample and aligned text; a kernel splits the rest alike."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._plain.spelling import option
from .names import tidy

_QUOTED = r'"((?:[^"]++|"")*+)"'


class TextRow(NamedTuple):
    """A row of a text file or a sheet, as cells of text."""

    line: int
    cells: list[str]
    text: str = ""

    @property
    def end(self) -> int:
        """The number of the row's last line."""
        return self.line + self.text.count("\n")


def tidied(rows: Iterable[TextRow]) -> list[TextRow]:
    """The rows that are not blank, with no stray spaces in their cells."""
    cleaned = (row._replace(cells=[*map(tidy, row.cells)]) for row in rows)
    return [row for row in cleaned if any(row.cells)]


@dataclass(frozen=True)
class Separator:
    """What divides cells: a character, one space for any run of blanks, or two for runs of several."""

    mark: str
    cuts: tuple[int, ...] = ()  # in aligned text, the positions where cells end

    @property
    def spaced(self) -> bool:
        return self.mark in (" ", "  ")

    def rows(self, text: str, line: int = 1) -> Iterator[TextRow]:
        """Every row of the text, blank ones too, with the line it starts on."""
        if not self.spaced and '"' in text:
            yield from self._quoted_rows(text, line)
            return
        for number, each in enumerate(text.removesuffix("\n").split("\n"), line):
            yield TextRow(number, self.split(each), each)

    def split(self, line: str) -> list[str]:
        """The cells of one line, without their quotes."""
        if self.cuts:
            if any(line[cut : cut + 1].strip() for cut in self.cuts):
                return SPACES.split(line)
            return [line[start:end].strip().strip('"') for start, end in pairwise((0, *self.cuts, None))]
        if self.spaced:
            bare = r"[^ \t]+" if self == SPACES else r"[^ \t]+(?: [^ \t]+)*"
            found = re.findall(rf"{_QUOTED}(?![^ \t])|({bare})", line)
            return [quoted.replace('""', '"') or plain for quoted, plain in found]
        return next(self._quoted_rows(line, 1)).cells if '"' in line else line.split(self.mark)

    def last_row_end(self, text: str) -> int:
        """Where the last whole row ends: after a line break that is not inside quotes."""
        if self.spaced:
            return text.rfind("\n") + 1
        still_open = r'"(?:[^"]++|"")*+\Z'
        cell = rf"(?! *+{still_open}){self._cell}"
        whole_rows = re.match(rf"(?:{cell}(?:{re.escape(self.mark)}{cell})*+\n)*+", text)
        return whole_rows.end() if whole_rows else 0

    @property
    def _cell(self) -> str:
        """The pattern of a cell, with a group for its quoted part and one for the rest."""
        mark = re.escape(self.mark)
        # Quotes span lines only if they close at the end of a cell. A stray one must not swallow rows.
        closes = rf'(?="(?:[^"\n]++|"")*+"|"(?:[^"]++|"")*+" *[{mark}\n])'
        return rf"(?: *+{closes}{_QUOTED})?+([^{mark}\n]*+)"

    def _quoted_rows(self, text: str, line: int) -> Iterator[TextRow]:
        cells, start = [], 0
        for found in re.finditer(rf"{self._cell}({re.escape(self.mark)}|\n)", text.removesuffix("\n") + "\n"):
            quoted, plain, end = found.groups("")
            cells.append(quoted.replace('""', '"') + plain)
            if end == "\n":
                whole = text[start : found.end() - 1]
                yield TextRow(line, cells, whole)
                cells, start, line = [], found.end(), line + 1 + whole.count("\n")


TAB, SEMICOLON, COMMA = map(Separator, "\t;,")
DELIMITERS = (TAB, SEMICOLON, Separator("|"), COMMA)  # in order of preference
SPACES = Separator(" ")
WIDE_SPACES = Separator("  ")
ONE_COLUMN = Separator("\x1f")  # a character that text does not hold


def aligned(lines: Sequence[str]) -> Separator:
    """The separator that cuts wherever every one of these lines has a space."""
    filled = np.zeros(max(map(len, lines), default=0), bool)
    for line in lines:
        filled[: len(line)] |= np.frombuffer(line.encode("utf-32-le", "replace"), np.uint32) != ord(" ")
    return Separator("  ", tuple((np.flatnonzero(filled[:-1] & ~filled[1:]) + 1).tolist()))


def named(sep: str) -> Separator:
    """The separator that a user asked for."""
    mark = {"\\t": "\t", "tab": "\t", "space": " ", "\\s+": " "}.get(sep, sep) if isinstance(sep, str) else ""
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
        raise ValueError(f'{option("sep")} must be one character such as ";", or "tab" or "space", not {sep!r:.40}')
    return Separator(mark)

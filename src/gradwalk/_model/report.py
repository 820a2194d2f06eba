"""Results laid out for people, as text or HTML. Users' names stay plain text in both."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

from .._runtime.text import printable

DIGITS = {"estimate": 8, "t": 4, "importance": 4, "weights": 9}  # other columns have 6
MOST_PLACES = 16  # that a float just under 1 has
LEAST_P = 1e-300  # a little below this, a float is 0


class PrintedText(str):
    """A string that a REPL shows as it would print."""

    def __repr__(self) -> str:
        return str(self)


def p_value(p: float) -> str:
    return f"<{LEAST_P:g}" if p < LEAST_P else f"{p:.3g}"


def f_test_text(F: float, df: int, denominator_df: int, p: float) -> str:
    return f"{F:.6g} on {df:,} and {denominator_df:,} degrees of freedom, p {p_value(p)}"


def r2_text(r2: float) -> str:
    """R² to six places, or to as many more as show three digits of its distance from 1."""
    places = 2 - math.floor(math.log10(1 - r2)) if 0 < r2 < 1 else 0
    return f"{r2:.{min(max(places, 6), MOST_PLACES)}f}"


def _cell(column: str, value: float) -> str:
    if math.isnan(value):
        return "-"
    return p_value(value) if column == "p" else f"{value:.{DIGITS.get(column, 6)}g}"


class NumberTable(NamedTuple):
    """Numbers in named rows and columns."""

    names: Sequence[str]
    columns: Mapping[str, Any]  # each an array, with a number for each name
    unlisted: Sequence[str] = ()  # a line under the table for each thing that it leaves out

    def grid(self) -> list[list[str]]:
        grid = [["", *self.columns]] if self.names else []
        for i, name in enumerate(self.names):
            grid.append([printable(name), *(_cell(column, values[i]) for column, values in self.columns.items())])
        return grid

    def lines(self) -> list[str]:
        grid = self.grid()
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in grid]


class Report(NamedTuple):
    """Some facts, then notes that qualify them, then perhaps tables."""

    facts: Mapping[str, str]
    notes: Sequence[str] = ()
    tables: Sequence[NumberTable] = ()

    def text(self) -> str:
        width = max(map(len, self.facts))
        paragraphs = (
            [f"{name:<{width}}  {printable(value)}" for name, value in self.facts.items()],
            list(map(printable, self.notes)),
            *(lines for table in self.tables for lines in (table.lines(), list(map(printable, table.unlisted)))),
        )
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def html(self) -> str:
        def table(rows: list[list[str]], align: str, headed: bool) -> str:
            lines = (
                f'<tr><th style="text-align:left">{escape(name)}</th>'
                + "".join(f'<{tag} style="text-align:{align}">{escape(cell)}</{tag}>' for cell in cells)
                + "</tr>"
                for index, (name, *cells) in enumerate(rows)
                for tag in ["th" if headed and not index else "td"]
            )
            return f"<table>{''.join(lines)}</table>" if rows else ""

        def paragraphs(lines: Sequence[str]) -> str:
            return "".join(f"<p>{escape(printable(line))}</p>" for line in lines)

        facts = table([[name, printable(value)] for name, value in self.facts.items()], "left", False)
        grids = "".join(table(each.grid(), "right", True) + paragraphs(each.unlisted) for each in self.tables)
        return without_mathematics(f"{facts}{paragraphs(self.notes)}{grids}")


def without_mathematics(html: str) -> str:
    """The HTML, marked so that MathJax does not read $ in a name as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'

"""How SQL tells a category's levels apart. Which cell is which level is asked of the reader of new rows."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np

from .._columns.batch import EXACT, Rules, to_text
from .._columns.levels import UNSEEN
from .._columns.new_rows import read_cells
from .._columns.recipe import Input
from .._io.cells import MISSING_WORDS, spell
from .sql_syntax import Sql, Syntax, case, number

OUTER_SPACES = " \t\n\r\xa0"
_NO_KEY = " "  # folding leaves no space, so this matches no level


class LevelMatcher(NamedTuple):
    """A column in a form that is equal to one of the `keys`. Each key has a level's code, or MISSING."""

    subject: Sql
    keys: list[tuple[Sql, int]]

    @classmethod
    def of(cls, source: Input, rules: Rules, syntax: Syntax) -> Self:
        levels, text = source.levels, syntax.text
        blank, names = int(read_cells(source, rules, [""])[0]), [name for name in levels if name]
        if not levels.exact and _are_numbers(names):  # they came as numbers, which databases spell variously
            values = {float(name): code for code, name in enumerate(levels) if name}
            singles = {float(np.float32(value)): code for value, code in values.items() if _is_short_fraction(value)}
            values = singles | values  # a database widens a 32-bit 0.1 to 0.10000000149
            values |= dict.fromkeys([*rules.missing_numbers, -float(EXACT)], blank)
            subject = syntax.filled(
                "COALESCE(:a, :b)", syntax.numbers(source.name, {*names} <= {"0", "1"}), number(-EXACT)
            )
            return cls(subject, [(number(value), code) for value, code in values.items()])

        subject = syntax.filled("COALESCE(CAST(:a AS TEXT), '')", syntax.column(source.name))
        trimmed = syntax.filled("TRIM(:a, :b)", subject, text(OUTER_SPACES))
        cells = [cell for cell in _spellings(source, rules) if syntax.name != "postgres" or "\0" not in cell]
        codes = dict(zip(cells, read_cells(source, rules, cells).tolist(), strict=True))
        known = {cell: code for cell, code in codes.items() if code != UNSEEN}
        if levels.exact or (folded := _by_folded(known)) is None:
            is_padded = any(name != name.strip() for name in names)
            return cls(subject if is_padded else trimmed, [(text(cell), code) for cell, code in known.items()])
        subject = syntax.filled("LOWER(TRIM(TRAILING '.' FROM REPLACE(:a, ' ', '')))", trimmed)
        if others := [text(cell) for cell in codes if cell not in known and _folded(cell) in folded]:  # as Co for CO
            subject = case("", [(f"{trimmed} IN ({', '.join(others)})", text(_NO_KEY))], subject)
        keys = [(text(key) if key.isascii() else f"LOWER({text(key)})", code) for key, code in folded.items()]
        return cls(subject, keys)


def _are_numbers(names: list[str]) -> bool:
    """Whether each name is spelt as the level of a number is, and is not too long a code for a float."""
    if not all(re.fullmatch(r"-?\d+\.?\d*(e-?\d+)?", name) and abs(float(name)) < EXACT for name in names):
        return False
    usual = set(to_text(np.array(names, np.float64)).cells.to_pylist())
    return all(name in usual or name == spell(float(name)) for name in names)


def _is_short_fraction(value: float) -> bool:
    """Whether a number is not whole, and has no more digits than a 32-bit float is spelt with."""
    return not value.is_integer() and float(str(np.float32(value))) == value


def _spellings(source: Input, rules: Rules) -> list[str]:
    """Cells that may be a level or a missing value: training's own, and the ways in which databases write values."""
    cells = [*source.levels, *source.levels.spellings, "", *MISSING_WORDS, *rules.missing_texts]
    cells += map(spell, rules.missing_numbers)
    if {"True", "False", "0", "1"} & set(cells):
        cells += ["true", "false", "0", "1"]
    return list(dict.fromkeys(variant for cell in cells for variant in _variants(cell, source.levels.exact)))


def _variants(cell: str, exact: bool) -> Iterable[str]:
    yield cell
    if re.fullmatch(r"-?\d+", cell):
        yield f"{cell}.0"
    if not exact and re.fullmatch(r"\d{4}-\d\d-\d\d", cell):
        yield f"{cell} 00:00:00"
    if not exact or cell in MISSING_WORDS:
        yield from (cell.lower(), cell.upper(), cell.title(), normalize("NFD", cell))


def _folded(cell: str) -> str:
    """A cell with no spaces or final stops, and its ASCII in lower case. Other letters are left to the database."""
    return cell.strip(OUTER_SPACES).replace(" ", "").rstrip(".").encode().lower().decode()


def _by_folded(codes: dict[str, int]) -> dict[str, int] | None:
    """The code of each folded cell, or None if cells of different levels share one."""
    keyed: dict[str, int] = {}
    for cell, code in codes.items():
        if keyed.setdefault(_folded(cell), code) != code:
            return None
    return keyed

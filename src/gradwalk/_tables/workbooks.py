"""A sheet of a workbook as a table."""

from typing import Any, BinaryIO

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from .._io.options import ReadingOptions
from .cells import spell
from .chunks import Chunk, Expected, Table
from .heading import Sample
from .layout import SAMPLE_LINES
from .names import show, show_all
from .separators import Row


def workbook_table(file: BinaryIO, options: ReadingOptions, expected: Expected) -> Table:
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in _chosen(book, options.get("sheet"))
        }
    except CalamineError as error:
        raise ValueError(f"the file is not a workbook that can be read: {error}") from None
    samples = {name: _sample(rows, options.get("header"), expected) for name, rows in sheets.items()}
    tables = [name for name in samples if samples[name].numeric] or [n for n in samples if samples[n].rows]
    if len(tables) > 1:
        raise ValueError(f"several sheets hold a table: {show_all(tables)}; choose one with sheet= / --sheet")
    if not tables:
        raise ValueError("the sheet is empty")
    heading, rows = samples[tables[0]].heading(), sheets[tables[0]]
    margin = _margin(rows)
    body = {
        line: [None if row[margin + i] == "" else row[margin + i] for i in heading.positions]
        for line, row in enumerate(rows, 1)
        if line >= heading.first_line and any(map(_text, row))
    }
    frame = pd.DataFrame(list(body.values()), list(body), range(len(heading.names)), object).infer_objects()
    chunk = Chunk(frame, "row", options.get("decimal"), ends_sheet=True)
    return Table(heading.names, [lambda _: chunk], heading.headless, in_memory=True)


def _chosen(book: CalamineWorkbook, sheet: str | int | None) -> list[str]:
    if sheet is None:
        return [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    names = book.sheet_names
    if found := [name for name in names if name.casefold() == str(sheet).casefold() and isinstance(sheet, str)]:
        return found
    if str(sheet).isdecimal() and int(sheet) < len(names):
        return [names[int(sheet)]]
    raise ValueError(f"there is no sheet {show(sheet)}; the sheets are {show_all(names)}")


def _sample(rows: list[list[Any]], header: bool | None, expected: Expected) -> Sample:
    margin = _margin(rows)
    first = enumerate(rows[:SAMPLE_LINES], 1)
    return Sample((Row(line, list(map(_text, row[margin:]))) for line, row in first), header, expected)


def _margin(rows: list[list[Any]]) -> int:
    """How many empty columns lie left of the table."""
    return next((i for i in range(len(rows[0])) if any(row[i] != "" for row in rows)), 0) if rows else 0


def _text(value: object) -> str:
    return spell(value) if isinstance(value, float) else str(value).strip()

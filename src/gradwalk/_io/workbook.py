"""A sheet of a workbook as a table."""

import re
import zipfile
from contextlib import suppress
from itertools import takewhile
from typing import Any, BinaryIO, TypeAlias
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from .._plain.spelling import option
from .arrow import from_texts
from .cells import decimal_mark
from .frames import ListChunk, as_text, to_column
from .header import SAMPLE_LINES, FirstLines, Heading
from .margins import Margin, describe
from .marks import DecimalMark, telling_cells
from .names import show, show_all
from .options import ReadingOptions
from .separators import TextRow, tidied
from .table import Expected, Findings, Places, Table
from .totals import refuse_second_table

MAX_EMPTY_CELLS = 4_000_000  # in the rectangle around a nearly empty sheet's cells, all of which calamine stores
BOTTOM_CELLS, FEWEST_BOTTOM_ROWS = 30_000, 60  # to look through for notes and totals, in a few milliseconds

Rows: TypeAlias = dict[int, list[Any]]  # the rows that hold anything, by their numbers; "" is an empty cell
Merged: TypeAlias = list[tuple[range, range]]  # the rows and the columns of each range of merged cells
Corners: TypeAlias = list[tuple[tuple[int, int], tuple[int, int]]]  # each range's first and last (row, column), from 0
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def workbook_table(file: BinaryIO, options: ReadingOptions, expected: Expected) -> Table:
    """The table on the chosen sheet, or on the only visible sheet that holds one."""
    try:
        book = CalamineWorkbook.from_filelike(file)
        names = _chosen(book, options.get("sheet"))
        _refuse_stray_cells(file, names)
        sheets = {name: _load(file, book, name, options.get("skip") or 0) for name in names}
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise ValueError(f"the file is not a workbook that can be read: {error}") from None
    samples = {name: _sample(rows, options.get("header"), expected) for name, (rows, _) in sheets.items()}
    tables = [name for name in samples if samples[name].numeric] or [n for n in samples if samples[n].rows]
    if len(tables) > 1:
        raise ValueError(
            f"several sheets hold a table: {show_all(tables)}; choose one, as with {option('sheet', tables[0])}"
        )
    if not tables:
        raise ValueError("the sheet is empty")
    heading, (rows, merged) = samples[tables[0]].heading(), sheets[tables[0]]
    indent = _indent(rows)
    positions = [indent + i for i in heading.positions]
    body = {
        line: row
        for line, row in rows.items()
        if line >= heading.first_line and any(row[i] != "" and str(row[i]).strip() for i in positions)
    }
    count = max(min(2 * SAMPLE_LINES, BOTTOM_CELLS // heading.width), FEWEST_BOTTOM_ROWS)
    last = tidied(_text_rows({line: body[line] for line in [*body][-count:]}, indent))
    below = Margin(last, heading.numeric, expected, "row").passed_over()
    body = {line: row for line, row in body.items() if not below or line < below[0].line}
    _fill_across(body, merged, indent)
    findings = Findings(notes=[*heading.notes, *describe([*heading.passed, *below], "row")])
    mark = DecimalMark(options.get("decimal"), expected, None, findings)
    decimal = mark.shown if mark.shown or expected.marks_by_column else _shared_mark(body, heading, indent, mark)
    columns = [to_column([None if row[i] == "" else row[i] for row in body.values()], "", decimal) for i in positions]
    chunk = ListChunk(columns, Places(np.array([*body])), decimal, ends_sheet=True, typed=False)
    refuse_second_table(chunk, heading)
    return Table.of(heading.names, [chunk], heading.headless, findings=findings)


def _shared_mark(body: Rows, heading: Heading, indent: int, mark: DecimalMark) -> str | None:
    """The decimal mark of numbers stored as text, unless their columns disagree. Beside 1.234,5, 1.234 is whole."""
    columns, places = [], Places(np.array([*body]))
    for name, i in zip(heading.names, heading.positions, strict=True):
        cells = [row[indent + i] for row in body.values()]
        if i in heading.numeric and any(isinstance(cell, str) and cell for cell in cells):
            texts = ["" if isinstance(cell, float) and not cell.is_integer() else as_text(cell) for cell in cells]
            columns.append(telling_cells(from_texts(texts), name, places))
    if {decimal_mark(cell.text for cell in column) for column in columns} >= {".", ","}:
        return None
    mark.observe([cell for column in columns for cell in column])
    mark.finish()
    return mark.current


def _chosen(book: CalamineWorkbook, sheet: str | int | None) -> list[str]:
    if sheet is None:
        return [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    names = book.sheet_names
    if found := [name for name in names if name.casefold() == str(sheet).casefold() and isinstance(sheet, str)]:
        return found
    if str(sheet).isdecimal() and int(sheet) < len(names):
        return [names[int(sheet)]]
    raise ValueError(f"there is no sheet {show(sheet)}; the sheets are {show_all(names)}")


def _load(file: BinaryIO, book: CalamineWorkbook, name: str, skip: int) -> tuple[Rows, Merged]:
    """A sheet, with merged cells filled downwards. Filled across, a title would look like a header."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        corners = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, corners = book.get_sheet_by_name(name, load_merged_cells=False), _merged_in_ods(file, name)
    (_, left), (lowest, _) = sheet.start or (0, 0), sheet.end or (0, 0)
    merged = [
        (range(top + 1, min(bottom, lowest) + 2), range(first - left, last - left + 1))
        for (top, first), (bottom, last) in corners
    ]
    numbered = enumerate(sheet.iter_rows(), 1) if sheet.start else ()
    rows = {line: row for line, row in numbered if row.count("") < len(row) and line > skip}
    for lines, columns in merged:
        if lines.start in rows and 0 <= columns.start < sheet.width:
            for line in rows.keys() & lines:
                rows[line][columns.start] = rows[lines.start][columns.start]
    return rows, merged


def _merged_in_ods(file: BinaryIO, name: str) -> Corners:
    """The ranges of merged cells on a sheet of an OpenDocument file, which calamine does not give."""

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    corners: Corners = []
    top = 0
    with zipfile.ZipFile(file) as archive, archive.open("content.xml") as xml:
        for _, element in ElementTree.iterparse(xml):
            if element.tag == f"{_ODS}table-row":
                left, repeats = 0, count(element, "rows-repeated")
                for cell in element:
                    height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                    if height * width > 1:
                        corners.append(((top, left), (top + height * repeats - 1, left + width - 1)))
                    left += count(cell, "columns-repeated")
                top += repeats
                element.clear()
            elif element.tag == f"{_ODS}table":
                if element.get(f"{_ODS}name") == name:
                    break
                corners, top = [], 0
    return corners


def _fill_across(body: Rows, merged: Merged, indent: int) -> None:
    for lines, columns in merged:
        for row in (body[line] for line in lines if line in body and 0 <= columns.start < len(body[line])):
            cell = row[columns.start]
            if columns.start > indent or not isinstance(cell, str):  # else it is a note, as wide as it needs
                row[columns.start : columns.stop] = [cell] * len(row[columns.start : columns.stop])


def _sample(rows: Rows, header: bool | None, expected: Expected) -> FirstLines:
    return FirstLines(_text_rows(_top(rows), _indent(rows)), header, expected)


def _text_rows(rows: Rows, indent: int) -> list[TextRow]:
    return [TextRow(line, [as_text(cell) for cell in row[indent:]]) for line, row in rows.items()]


def _top(rows: Rows) -> Rows:
    end = next(iter(rows), 0) + SAMPLE_LINES
    return dict(takewhile(lambda item: item[0] < end, rows.items()))


def _indent(rows: Rows) -> int:
    """How many empty columns lie left of the table."""
    return min((next(i for i, cell in enumerate(row) if cell != "") for row in _top(rows).values()), default=0)


def _refuse_stray_cells(file: BinaryIO, names: list[str]) -> None:
    """Refuse a vast and nearly empty sheet, for which calamine would run out of memory and end the process."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive, suppress(KeyError):  # only .xlsx has these parts
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/xl/") for link in links}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            if sheet.get("name") in names:
                link = next(value for name, value in sheet.items() if name.endswith("}id"))
                _refuse_sparse(archive, parts[link], sheet.get("name", ""))


def _refuse_sparse(archive: zipfile.ZipFile, part: str, name: str) -> None:
    bottom, right, count = 0, 0, 0
    with archive.open(part) as xml:
        text = xml.read(1 << 20)
        declared = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', text)
        if declared and _column_number(declared[1]) * int(declared[2]) <= MAX_EMPTY_CELLS:
            return
        while text:
            if filled := re.findall(rb'c r="([A-Z]+)(\d+)"[^>/]*>', text):
                bottom, count = max(bottom, int(filled[-1][1])), count + len(filled)
                right = max(right, *map(_column_number, {letters for letters, _ in filled}))
            text = xml.read(1 << 20)
    if bottom * right - 10 * count > MAX_EMPTY_CELLS:
        raise ValueError(
            f"sheet {show(name)} reaches to row {bottom:,} and column {right:,}, but holds only {count:,} cells;"
            " delete the stray cells far below or beside the table"
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))

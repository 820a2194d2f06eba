"""A text file as a table: cut at the ends of rows into blocks, which Arrow parses without the GIL."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Set
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from .._plain.spelling import option
from .arrow import RawColumn, pc, to_numpy
from .cells import MISSING_WORDS
from .dialect import FEWEST_LINES, Dialect, find_dialect
from .header import SAMPLE_LINES
from .limits import MAX_LINE
from .lines import (
    Filled,
    ReadLines,
    TextBlock,
    blocks,
    count_bytes,
    last_block,
    last_rows,
    normalized,
    padded,
    pass_over,
    without_blank_lines,
)
from .margins import Margin, describe
from .marks import DecimalMark, telling_cells
from .names import show
from .options import ReadingOptions
from .plain_csv import plain_columns_of
from .separators import COMMA, ONE_COLUMN, SPACES, WIDE_SPACES, TextRow
from .table import Cell, Chunk, Expected, Findings, Places, Table, Wanted
from .totals import refuse_second_table
from .wide import matrix_chunk, split_cells

FIRST_READ = 1 << 18
# A larger block spreads the cost of each column's setting up, and takes memory on each thread: ten times its size.
BLOCK_BYTES = 3 << 20
WIDE = 200  # columns; past this, setting up each takes Arrow longer than parsing it
WIDE_BLOCKS = 4  # times as large, for thousands of columns, so that a block still has some rows

# Arrow reads -NaN as a number anyway, and would look up every negative one in a list that held it.
_MISSING = [word for word in ("", *MISSING_WORDS, "na", "n/a", "nan", "null") if word != "-NaN"]
# A mark between digits, but not in a date or a time. The pattern starts with the mark, which is quickly found.
_IN_NUMBER = rb"%b(?<=\d.)(?<![.:]\d\d.)(?<!\.\d.)\d++(?!\.\d)"
_PARSED_TYPES = {pa.float64(), pa.int64(), pa.string(), pa.null()}


def csv_table(read: ReadLines, options: ReadingOptions, expected: Expected, advance: Callable[[], None]) -> Table:
    """The table of a text file, whose layout is worked out from its first lines."""
    start, line = pass_over(partial(read, FIRST_READ), options.get("skip") or 0)
    while start.count(b"\n") < FEWEST_LINES and len(start) <= MAX_LINE and (more := read(FIRST_READ)):
        start += more
    if len(start) > MAX_LINE and max(map(len, start.split(b"\n"))) > MAX_LINE:
        raise ValueError(f"the file has a line of more than {MAX_LINE:,} characters, which is the limit")
    dialect = find_dialect(start.decode().replace("\r\n", "\n"), line, options, expected)
    heading = dialect.heading
    above = heading.first_line - line
    body = b"".join(start.split(b"\n", above)[above:])
    size = BLOCK_BYTES * (WIDE_BLOCKS if heading.width > 10 * WIDE else 1)

    findings = Findings()
    mark = DecimalMark(dialect.decimal, expected, dialect.separator, findings)

    def pieces(wanted: Wanted) -> Iterator[Callable[[], Chunk]]:
        for block in blocks(read, size, body, heading.first_line, dialect.separator):
            if block.last:
                below = _rows_below(dialect, block, expected)
                findings.notes += describe([*heading.passed, *below], "line")
                if below:
                    kept, *_ = block.data.rsplit(b"\n", block.lines.stop - below[0].line + 1)
                    block = last_block(kept, block.lines.start, dialect.separator)
            if not mark.shown:
                mark.observe(_telling_cells(dialect, block, mark))
            if block.last:
                mark.finish()
            yield partial(_chunk, replace(dialect, decimal=mark.current), block, wanted)
            advance()

    return Table(heading.names, pieces, heading.headless, brief=len(start) < FIRST_READ // 2, findings=findings)


def _rows_below(dialect: Dialect, block: TextBlock, expected: Expected) -> list[TextRow]:
    """The notes and totals at the end of the last block. Most files end in data, which their last row shows."""
    size = 1
    while True:
        rows = last_rows(block, dialect.separator, size)
        margin = Margin(rows, dialect.heading.numeric, expected)
        if not dialect.heading.numeric or (rows and margin.is_data(rows[-1])):
            return []
        if size >= min(len(block.data), FIRST_READ) or len(margin.data) >= SAMPLE_LINES:
            return margin.passed_over()
        size = max(4 * size, 1 << 12)


def _telling_cells(dialect: Dialect, block: TextBlock, mark: DecimalMark) -> list[Cell]:
    """Some cells of each column that show the decimal mark, and the first like 1.200 and like 950."""
    heading, data = dialect.heading, block.data
    signs = [b"."] if dialect.separator == COMMA else [b".", b","]
    if mark.doubts:
        if signs == [b"."] and count_bytes(data, ord(".")) == len(mark.doubts) * len(block.lines):
            return []  # the same columns have a point in every row, and the others have none
    elif not any(sign in data and re.search(_IN_NUMBER % re.escape(sign), data) for sign in signs):
        first = next(dialect.separator.rows(data[: data.find(b"\n") + 1].decode())).cells
        named = dict(zip(heading.positions, heading.names, strict=True))
        return [Cell(named[i], "", cell) for i, cell in enumerate(first) if i in named and cell.isdecimal()]
    columns = [i for i, position in enumerate(heading.positions) if position in dialect.amounts]
    chunk, lines = _rows(dialect, block, Wanted({*columns}, {*range(len(heading.names))}.difference(columns)))
    return [cell for i in columns for cell in telling_cells(chunk.column(i), heading.names[i], Places(lines, "line"))]


def _chunk(dialect: Dialect, block: TextBlock, wanted: Wanted) -> Chunk:
    chunk, lines = _rows(dialect, block, wanted)
    chunk = replace(chunk, places=Places(lines, "line"), decimal=dialect.decimal, ends_sheet=block.last, typed=False)
    refuse_second_table(chunk, dialect.heading)
    return chunk


def _rows(dialect: Dialect, block: TextBlock, wanted: Wanted) -> tuple[Chunk, range | NDArray[np.intp]]:
    """The rows that are not blank, and their lines. Each attempt is slower than the last, and allows more."""
    separator = dialect.separator
    parse = partial(_parse, dialect, wanted, separator.mark, dialect.usual_width)
    blanks_are_rows = wanted.empty_rows and separator == ONE_COLUMN
    if separator.mark != WIDE_SPACES.mark and not blanks_are_rows:
        data = normalized(block.data, separator)
        chunk = parse(data)
        if chunk is not None and len(chunk) == len(block.lines) and _has_no_blank_row(chunk, dialect):
            return chunk, block.lines
        filled = without_blank_lines(data, block.lines.start, separator, wanted.empty_rows)
        if len(filled.data) < len(data):
            chunk = parse(filled.data)
        if chunk is None and not separator.spaced:
            width = dialect.heading.width
            chunk = _parse(dialect, wanted, separator.mark, width, padded(filled.data, separator, width))
        if chunk is not None and filled.rows is not None and len(chunk) == len(filled.rows):
            return chunk, filled.rows
    data = block.data.replace(b"\0", b" ").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if blanks_are_rows:
        filled = Filled(data, block.lines.start + np.arange(data.count(b"\n")), None)
    else:
        filled = without_blank_lines(data, block.lines.start, separator, wanted.empty_rows)
    rows = list(_mended_rows(dialect, filled, wanted.empty_rows))
    mended = io.StringIO()
    csv.writer(mended, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(row.cells for row in rows)
    chunk = _parse(dialect, wanted, ",", dialect.heading.width, mended.getvalue().encode())
    assert chunk is not None  # each row has the right cells
    return chunk, np.array([row.line for row in rows], np.intp)


def _parse(dialect: Dialect, wanted: Wanted, mark: str, width: int, data: bytes) -> Chunk | None:
    """The rows as a chunk, or None unless every row has `width` cells and nothing under no name."""
    heading, positions = dialect.heading, dialect.heading.positions
    as_text = dialect.textual | {positions[i] for i in wanted.as_text}
    if WIDE < width == len(positions) + heading.row_names and data and (flat := split_cells(data, mark, width)):
        return matrix_chunk(flat, width, positions, {i - heading.row_names for i in as_text}, dialect.decimal)
    unread = {positions[i] for i in wanted.unread} | ({0} if heading.row_names else set())
    try:
        cells = _read_csv(dialect, data, mark, width, as_text, unread)
        # Only numbers are taken from the parser. NA is missing only among them: among blanks it may be a level.
        nulls = {i for i, kind in enumerate(cells.schema.types[:width]) if kind == pa.null()}
        doubtful = {i for i, kind in enumerate(cells.schema.types) if kind not in _PARSED_TYPES}
        if doubtful := doubtful | (nulls - dialect.numeric - unread):
            cells = _read_csv(dialect, data, mark, width, as_text | doubtful, unread)
    except pa.ArrowInvalid:
        return None
    if not all(_is_blank(cells.column(i)).all() for i in heading.unnamed):
        return None
    return Chunk(cells.select(positions), Places(range(len(cells))))


def _read_csv(
    dialect: Dialect, data: bytes, mark: str, width: int, as_text: Set[int], unread: Set[int]
) -> pa.RecordBatch:
    names = list(map(str, range(dialect.heading.width)))
    types = {str(i): pa.string() for i in as_text}
    if not data.lstrip(b"\r\n"):
        return pa.RecordBatch.from_arrays([pa.nulls(0, types.get(name)) for name in names], names)
    marks = mark, dialect.decimal or "."
    if width == len(names) and (plain := plain_columns_of(data, marks, width, as_text, unread)):
        return pa.RecordBatch.from_arrays(plain, names)
    table = arrow_csv.read_csv(
        pa.py_buffer(data),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names[:width]),
        arrow_csv.ParseOptions(delimiter=mark, quote_char=b'"' in data and '"'),
        arrow_csv.ConvertOptions(
            column_types=types,
            null_values=_MISSING,
            true_values=[],
            false_values=[],
            decimal_point=dialect.decimal or ".",
            # An unread column is asked for under a name that no cell has, and Arrow gives nulls for it.
            include_columns=[f"-{name}" if i in unread else name for i, name in enumerate(names)],
            include_missing_columns=True,
        ),
    )
    return pa.RecordBatch.from_arrays([column.chunk(0) for column in table.combine_chunks().columns], names)


def _is_blank(column: RawColumn) -> NDArray[np.bool_]:
    if isinstance(column, np.ndarray):
        return np.isnan(column)
    if column.type == pa.string():
        return ~(to_numpy(pc.binary_length(pc.utf8_trim_whitespace(column))) > 0)
    return to_numpy(column.is_null()) if column.null_count else np.zeros(len(column), np.bool_)


def _has_no_blank_row(chunk: Chunk, dialect: Dialect) -> bool:
    blank = np.ones(len(chunk), np.bool_)
    for position in chain(chunk.numeric(), range(len(dialect.heading.names))):  # numbers cost least
        blank &= _is_blank(chunk.column(position))
        if not blank.any():
            return True
    return False


def _mended_rows(dialect: Dialect, filled: Filled, empty_rows: bool) -> Iterator[TextRow]:
    """The rows that are not blank, each with exactly one cell a column."""
    separator, heading = dialect.separator, dialect.heading
    width, unnamed, lines = heading.width, heading.unnamed, filled.lines.tolist()
    for index, cells, text in separator.rows(filled.data.decode(), 0) if filled.data else ():
        if not any(map(str.strip, cells)):
            if empty_rows and (text.strip(" ") or separator == ONE_COLUMN):
                yield TextRow(lines[index], [""] * width)
            continue
        if separator.spaced and len(cells) != width:
            splits = (other.split(text) for other in (WIDE_SPACES, SPACES))
            cells = next((split for split in splits if len(split) == width), cells)
        extra = [cell for cell in (*cells[width:], *(cells[i] for i in unnamed if i < len(cells))) if cell.strip()]
        if extra or (separator.spaced and len(cells) < width):
            after_blank = lines[index] - lines[max(index - 3, 0)] > min(index, 3)
            raise ValueError(
                f"line {lines[index]}, {show(text)}, has {'more' if extra else 'fewer'} cells than the table's"
                f" {len(heading.names) + heading.row_names} columns; mend the line, or give the right separator with"
                f" {option('sep')}{'. If a second table starts here, give it a file of its own' * after_blank}"
            )
        yield TextRow(lines[index], (cells + [""] * width)[:width])

"""A text file as a table: cut at the ends of rows into blocks, which are parsed without the GIL."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from .dialect import FEWEST_LINES, Dialect, find_dialect
from .header import SAMPLE_LINES
from .lines import MAX_LINE, ReadLines, TextBlock, blocks, count_bytes, last_block, last_rows, pass_over
from .margins import Margin, describe
from .marks import DecimalMark, telling_cells
from .options import ReadingOptions
from .parsing import parse
from .separators import COMMA, TextRow
from .table import Cell, Chunk, Expected, Findings, Table, Wanted
from .totals import refuse_second_table

FIRST_READ = 1 << 18
# A larger block spreads the cost of each column's setting up, and takes memory on each thread: ten times its size.
BLOCK_BYTES = 3 << 20
WIDE, WIDE_BLOCKS = 2000, 4  # past so many columns a block is so many times as large, to have some rows

# A mark between digits, but not in a date or a time. The pattern starts with the mark, which is quickly found.
_IN_NUMBER = rb"%b(?<=\d.)(?<![.:]\d\d.)(?<!\.\d.)\d++(?!\.\d)"


def csv_table(read: ReadLines, options: ReadingOptions, expected: Expected, advance: Callable[[], None]) -> Table:
    """The table of a text file, whose layout is worked out from its first lines."""
    start, line = pass_over(partial(read, FIRST_READ), options.get("skip") or 0)
    while start.count(b"\n") < FEWEST_LINES and len(start) <= MAX_LINE and (more := read(FIRST_READ)):
        start += more
    if len(start) > MAX_LINE and max(map(len, start.split(b"\n"))) > MAX_LINE:
        raise ValueError(f"the file has a line of more than {MAX_LINE:,} characters, which is the limit")
    dialect = find_dialect(start.decode(), line, options, expected)
    heading = dialect.heading
    above = heading.first_line - line
    body = b"".join(start.split(b"\n", above)[above:])
    size = BLOCK_BYTES * (WIDE_BLOCKS if heading.width > WIDE else 1)

    findings = Findings(notes=[*heading.notes])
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
    chunk = parse(dialect, block, Wanted({*columns}, {*range(len(heading.names))}.difference(columns)))
    return [cell for i in columns for cell in telling_cells(chunk.column(i), heading.names[i], chunk.places)]


def _chunk(dialect: Dialect, block: TextBlock, wanted: Wanted) -> Chunk:
    chunk = parse(dialect, block, wanted)
    refuse_second_table(chunk, dialect.heading)
    return chunk

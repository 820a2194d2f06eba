"""A text file as a table: cut at the ends of rows into blocks, which are parsed without the GIL."""

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .dialect import FEWEST_LINES, Dialect, find_dialect, with_decimal
from .limits import MAX_LINE
from .lines import Block, ReadLines, blocks, pass_over
from .names import show
from .options import ReadingOptions
from .parsing import parse
from .separators import ONE_COLUMN, SPACES, WIDE_SPACES, Row
from .table import Chunk, Expected, Places, Table, Wanted
from .totals import refuse_second_table

FIRST_READ = 1 << 18
# A larger block spreads the cost of each chunk's columns, and takes memory on each thread: several times its size.
BLOCK_BYTES = 3 << 20
WIDE, WIDE_BLOCKS = 2000, 4  # past so many columns, blocks are so many times as large, and still hold some rows


def csv_table(read: ReadLines, options: ReadingOptions, expected: Expected, advance: Callable[[], None]) -> Table:
    start, line = pass_over(partial(read, FIRST_READ), options.get("skip") or 0)
    while start.count(b"\n") < FEWEST_LINES and len(start) <= MAX_LINE and (more := read(FIRST_READ)):
        start += more
    if len(start) > MAX_LINE and max(map(len, start.split(b"\n"))) > MAX_LINE:
        raise ValueError(f"the file has a line of more than {MAX_LINE:,} characters, which is the limit")
    dialect = find_dialect(start.decode().replace("\r\n", "\n"), line, options, expected)
    heading = dialect.heading
    above = heading.first_line - line
    body = b"".join(start.split(b"\n", above)[above:])
    size = BLOCK_BYTES * (WIDE_BLOCKS if heading.width > WIDE else 1)

    def pieces(wanted: Wanted) -> Iterator[Callable[[], Chunk]]:
        for block in blocks(partial(read, size), body, heading.first_line, dialect.separator):
            yield partial(_chunk, dialect, block, wanted)
            advance()

    return Table(heading.names, pieces, heading.headless, brief=len(start) < FIRST_READ // 2)


def _chunk(dialect: Dialect, block: Block, wanted: Wanted) -> Chunk:
    block = block._replace(data=block.data.replace(b"\0", b" "))
    dialect = with_decimal(dialect, block.data, block.lines.start)
    separator = dialect.separator
    wanted = replace(
        wanted,
        unread=wanted.unread - ({0} if block.last else set()),  # the first column may label a row of totals
        empty_rows=wanted.empty_rows and (dialect.heading.width > 1 or separator == ONE_COLUMN),
    )
    chunk = None if separator.mark == WIDE_SPACES.mark else parse(block, separator.mark, dialect, wanted)
    if chunk is None:
        rows = list(_mended_rows(dialect, block, wanted.empty_rows))
        mended = io.StringIO()
        csv.writer(mended, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(row.cells for row in rows)
        regular = Block(mended.getvalue().encode(), range(len(rows)), block.last)
        chunk = parse(regular, ",", dialect, replace(wanted, empty_rows=True))
        assert chunk is not None
        chunk = replace(chunk, places=Places(np.array([row.line for row in rows]), "line"))
    refuse_second_table(chunk, dialect.heading)
    return chunk


def _mended_rows(dialect: Dialect, block: Block, empty_rows: bool) -> Iterator[Row]:
    """The rows that are not blank, each with exactly one cell a column."""
    separator, heading = dialect.separator, dialect.heading
    width = heading.width
    unnamed = set(range(heading.row_names, width)).difference(heading.positions)
    lines: list[int] = []
    for line, cells, text in separator.rows(io.StringIO(block.data.decode(), None).read(), block.lines.start):
        if not any(map(str.strip, cells)):
            if empty_rows and (text.strip(" ") or separator == ONE_COLUMN):
                yield Row(line, [""] * width)
            continue
        if separator.spaced and len(cells) != width:
            splits = (other.split(text) for other in (WIDE_SPACES, SPACES))
            cells = next((split for split in splits if len(split) == width), cells)
        extra = [cell for cell in (*cells[width:], *(cells[i] for i in unnamed if i < len(cells))) if cell.strip()]
        if extra or (separator.spaced and len(cells) < width):
            after_blank = bool(lines) and line - lines[-3:][0] > len(lines[-3:])
            raise ValueError(
                f"line {line}, {show(text)}, has {'more' if extra else 'fewer'} cells than the table's"
                f" {len(heading.names) + heading.row_names} columns; mend the line, or give the right separator with"
                f" sep= / --sep{'. If a second table starts here, give it a file of its own' * after_blank}"
            )
        lines.append(line)
        yield Row(line, (cells + [""] * width)[:width])

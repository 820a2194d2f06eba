"""A text file as a table: cut at the ends of rows into chunks, which pandas parses without the GIL."""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._io.options import ReadingOptions
from .cells import GAPS
from .chunks import Chunk, Expected, Table, Wanted
from .layout import Layout, find_layout, with_decimal
from .limits import MAX_LINE
from .names import show
from .separators import ONE_COLUMN, SPACES, WIDE_SPACES, Row

# A larger chunk spreads pandas' cost per call, and takes more memory on each thread: about 50 bytes a cell.
CHUNK_CELLS, CHUNK_ROWS, CHUNK_CHARACTERS = 200_000, 25_000, 2_000_000
FEWEST_ROWS = 100
FIRST_READ = 1 << 18
WIDE = 300  # columns; past this, pandas spends longer on making a frame than on parsing

_GAPS = ["", *GAPS, "na", "n/a", "nan", "null"]
# Before 3.1, pandas' default conversion could lose digits.
_EXACT: dict[str, Any] = (
    {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
)


def text_table(file: TextIO, options: ReadingOptions, expected: Expected, advance: Callable[[], None]) -> Table:
    start = file.read(FIRST_READ).removeprefix("\ufeff")
    while start.count("\n") < 12 and len(start) <= MAX_LINE and (more := file.read(FIRST_READ)):
        start += more
    start += file.readline(MAX_LINE)
    if len(start) > MAX_LINE and max(map(len, start.split("\n"))) > MAX_LINE:
        raise ValueError(f"the file has a line of more than {MAX_LINE:,} characters, which is the limit")
    layout = find_layout(start, options, expected)
    heading = layout.heading
    rows = max(min(CHUNK_CELLS / heading.width, CHUNK_ROWS if layout.textual else np.inf), FEWEST_ROWS)
    size = min(CHUNK_CHARACTERS, int(rows * len(start) / (start.count("\n") + 1)) + 1)
    body = "".join(start.split("\n", heading.first_line - 1)[heading.first_line - 1 :])

    def pieces(text: str, line: int) -> Iterator[Callable[[Wanted], Chunk]]:
        # Having freed one block this large, glibc reuses the parser's buffers, which saves 15% of the time.
        np.empty(16 << 20, np.uint8)
        while more := file.read(size):
            more += file.readline(MAX_LINE)
            if end := layout.separator.last_row_end(text):
                data = text[:end].encode()
                count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
                yield partial(_parse, layout, data, range(line, line + count), False)
                line += count
            if len(text) - end >= MAX_LINE:
                raise ValueError(
                    f"line {line} starts a row of more than {MAX_LINE:,} characters, which is the limit;"
                    " is a quote left open?"
                )
            text = text[end:] + more
            advance()
        # Bare separators at the bottom are padding, and so are DOS's end mark and a Markdown fence.
        end = len(text.rstrip(f" \t\n\0\x1a`{layout.separator.mark}"))
        text = text[:end] + text[end:].partition("\n")[0].rstrip("\x1a") + "\n" if end else ""
        yield partial(_parse, layout, text.encode(), range(line, line + text.count("\n")), True)

    return Table(heading.names, pieces(body, heading.first_line), heading.headless, brief=len(start) < FIRST_READ)


def _parse(layout: Layout, data: bytes, lines: range, last: bool, wanted: Wanted) -> Chunk:
    data = data.replace(b"\0", b" ")
    layout = with_decimal(layout, data, lines.start)
    frame = _read_wide(layout, data) if data and layout.heading.width > WIDE and not wanted.as_text else None
    if frame is None and layout.separator.mark != WIDE_SPACES.mark:
        with suppress(pd.errors.ParserError):
            frame = _read_csv(layout, data, layout.separator.mark, wanted)
    if frame is not None and len(frame) == len(lines) and _is_regular(layout, frame):
        frame.index = pd.RangeIndex(lines.start, lines.stop)
    else:
        rows = list(_mended_rows(layout, data.decode(), lines.start, wanted.empty_rows)) if data else []
        mended = io.StringIO()
        csv.writer(mended, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(row.cells for row in rows)
        frame = _read_csv(layout, mended.getvalue().encode(), ",", wanted)
        frame.index = pd.Index([row.line for row in rows], dtype=np.int64)
    if len(layout.heading.positions) < layout.heading.width:
        frame = frame[layout.heading.positions]
    return Chunk(frame, "line", layout.decimal, last)


def _read_wide(layout: Layout, data: bytes) -> pd.DataFrame | None:
    """Many columns of plain numbers as one array, or None if they are anything else."""
    if not (layout.textual or layout.decimal == "," or data.isspace()):
        mark = None if layout.separator.spaced else layout.separator.mark
        with suppress(ValueError):
            values = np.loadtxt(io.BytesIO(data), delimiter=mark, comments=None, ndmin=2)
            if values.shape[1] == layout.heading.width:
                return pd.DataFrame(np.asfortranarray(values), copy=False)
    return None


def _read_csv(layout: Layout, data: bytes, mark: str, wanted: Wanted) -> pd.DataFrame:
    heading = layout.heading
    as_text = layout.textual | {heading.positions[i] for i in wanted.as_text}
    unread = {heading.positions[i] for i in wanted.unread.copy()} | ({0} if heading.row_names else set())
    # One byte of an unread column shows if it is blank; `usecols` would stop pandas counting a row's cells.
    types = {i: "S1" if i in unread else object for i in as_text | unread if i < heading.width}
    # pandas takes the width from the first row, and would cut a long one short. So a row of zeros goes first.
    zeros = mark.join("0" * heading.width).encode() + b"\n"
    parse: Callable[..., pd.DataFrame] = partial[Any](
        pd.read_csv,
        sep=r"\s+" if mark == " " else mark,
        header=None,
        dtype=types or None,
        decimal=layout.decimal or ".",
        keep_default_na=False,
        skipinitialspace=b" " in data,
        skip_blank_lines=False,
        low_memory=False,
        **_EXACT,
    )
    # NA is a gap only among numbers. Telling pandas so, column by column, is slow, and mostly not needed.
    if not layout.gap_words:
        frame = parse(io.BytesIO(zeros + data), na_values=[""])
        if all(dtype.kind in "iuf" for i, dtype in enumerate(frame.dtypes) if i not in types):
            return frame.iloc[1:]
    gaps: dict[Any, list[str]] = {
        i: _GAPS if i in layout.numeric and i not in types else [""] for i in range(heading.width)
    }
    frame = parse(io.BytesIO(zeros + data), na_values=gaps)
    return frame.iloc[1:]


def _is_regular(layout: Layout, frame: pd.DataFrame) -> bool:
    """False if a row may be blank, may be short of a cell between spaces, or has a cell under no name."""
    heading = layout.heading
    unnamed = set(range(heading.row_names, heading.width)).difference(heading.positions)
    if not all(_blanks(frame[i]).all() for i in unnamed):
        return False
    if layout.separator.spaced:
        return not _blanks(frame[heading.width - 1]).any()
    blank = np.ones(len(frame), bool)
    for i in range(heading.width):
        blank &= _blanks(frame[i])
        if not blank.any():
            return True
    return False


def _blanks(column: "pd.Series[Any]") -> NDArray[np.bool_]:
    values = column.to_numpy()
    if values.dtype.kind in "iuf":
        return np.asarray(np.isnan(values))
    return np.asarray(column.isna() | column.isin(["", b""]))


def _mended_rows(layout: Layout, text: str, line: int, empty_rows: bool) -> Iterator[Row]:
    """The rows that are not blank, each with exactly one cell a column."""
    separator, heading = layout.separator, layout.heading
    width = heading.width
    unnamed = set(range(heading.row_names, width)).difference(heading.positions)
    for row in separator.rows(text, line):
        cells = row.cells
        if not any(map(str.strip, cells)):
            if empty_rows and (row.text.strip(" ") or separator == ONE_COLUMN):
                yield Row(row.line, [""] * width)
            continue
        if separator.spaced and len(cells) != width:
            splits = (other.split(row.text) for other in (WIDE_SPACES, SPACES))
            cells = next((split for split in splits if len(split) == width), cells)
        extra = [cell for cell in (*cells[width:], *(cells[i] for i in unnamed if i < len(cells))) if cell.strip()]
        if extra or (separator.spaced and len(cells) < width):
            count = len(heading.names) + heading.row_names
            raise ValueError(
                f"line {row.line}, {show(row.text)}, has {'more' if extra else 'fewer'} cells than the"
                f" table's {count} columns; mend the line, or give the right separator with sep= / --sep"
            )
        yield Row(row.line, (cells + [""] * width)[:width])

"""The lines of a text file as bytes: cut into blocks of whole rows, and cleaned for Arrow's parser without a loop."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._plain.spelling import option
from .limits import MAX_LINE
from .names import show
from .separators import Separator, TextRow, tidied

NEWLINE, QUOTE, SPACE = b'\n" '
_CONTROLS = bytes([*range(1, 9), *range(14, 26)])
_CACHED = 1 << 18  # bytes to compare at a time, so that the result is still in the cache to be counted
SCRAP = 1 << 18  # bytes
_PADDING = b" \t\r\n,;"

ReadLines: TypeAlias = Callable[[int], bytes]  # about so many bytes of UTF-8, up to the end of a line


class TextBlock(NamedTuple):
    """A run of whole rows of a text file, as bytes."""

    data: bytes  # whole lines
    lines: range  # their numbers
    last: bool


class Filled(NamedTuple):
    """A block without its blank lines."""

    data: bytes
    lines: NDArray[np.intp]  # the number of each line
    rows: NDArray[np.intp] | None  # the line that each row starts on, or None if stray quotes leave that in doubt


def line_reader(file: BinaryIO, encoding: str, stack: ExitStack) -> ReadLines:
    """A function that reads whole lines as UTF-8. Passing on UTF-8 undecoded saves a fifth of the time."""
    try:
        text = io.TextIOWrapper(file, encoding)
    except LookupError:
        raise ValueError(f"{show(encoding)} is not an encoding that {option('encoding')} knows") from None
    stack.callback(text.detach)  # or it would close standard input
    start, encoding = file.peek(1) if hasattr(file, "peek") else b"", codecs.lookup(encoding).name
    if not encoding.startswith(("utf-16", "utf-32")):
        _refuse_binary(start[:4096])
    if encoding == "utf-8" and NEWLINE in start and b"\r" not in start.replace(b"\r\n", b"")[:-1]:
        return lambda size: file.read(size) + file.readline(MAX_LINE)
    return lambda size: (text.read(size) + text.readline(MAX_LINE)).encode()


def _refuse_binary(start: bytes) -> None:
    nulls, controls = start.count(0), len(start) - len(start.translate(None, _CONTROLS))
    if 10 * nulls > len(start) or (nulls and 100 * controls > len(start)):
        raise ValueError(
            "the file is in a binary format, not plain text; save it as CSV or Parquet, or give it its format's usual"
            f" ending. If it is UTF-16, say so with {option('encoding', 'utf-16')}"
        )


def pass_over(read: Callable[[], bytes], skip: int) -> tuple[bytes, int]:
    """The first lines after the skipped ones and any blank ones, and the number of the first."""
    passed, start = 0, read().removeprefix(codecs.BOM_UTF8)
    while start:
        if passed < skip:
            *skipped, start = (start.removesuffix(b"\n") + b"\n").split(b"\n", skip - passed)
            passed += len(skipped)
        if filled := len(start.lstrip(_PADDING)):
            top = start.rfind(b"\n", 0, len(start) - filled) + 1
            return start[top:], 1 + passed + start.count(b"\n", 0, top)
        passed += start.count(b"\n")
        start = read()
    skipped_all = f" after the {skip:,} lines that {option('skip')} passes over" if skip else ""
    raise ValueError(f"the file is empty{skipped_all}")


def blocks(read: ReadLines, size: int, data: bytes, line: int, separator: Separator) -> Iterator[TextBlock]:
    """The rows in blocks of about `size` bytes. `data` has been read already, and starts at `line`.

    The last block is never a scrap, so that it holds all the notes below the data, and some data to judge them by.
    """
    while more := read(size):
        if (len(more) < min(size, SCRAP) or not more.lstrip(_PADDING)) and len(data) < MAX_LINE:
            data += more
            continue
        # Latin-1 gives each byte a character, so that positions agree.
        end = separator.last_row_end(data.decode("latin-1")) if _has_open_quote(data) else data.rfind(b"\n") + 1
        if len(data) - end >= MAX_LINE:
            raise ValueError(
                f"line {line + data.count(NEWLINE, 0, end)} starts a row of more than {MAX_LINE:,} characters, which"
                " is the limit; is a quote left open?"
            )
        if end:
            count = count_bytes(data[:end], NEWLINE)
            yield TextBlock(data[:end], range(line, line + count), False)
            line += count
        data = data[end:] + more
    yield last_block(data, line, separator)


def last_block(data: bytes, line: int, separator: Separator) -> TextBlock:
    """The block without its padding at the bottom: bare separators, DOS's end mark or a Markdown fence."""
    end = len(data.rstrip(f" \t\r\n\0\x1a`{separator.mark}".encode()))
    data = data[:end] + data[end:].partition(b"\n")[0].rstrip(b"\x1a") + b"\n" if end else b""
    return TextBlock(data, range(line, line + count_bytes(data, NEWLINE)), True)


def last_rows(block: TextBlock, separator: Separator, size: int) -> list[TextRow]:
    """The filled rows in about the last `size` bytes of the block, with tidy cells."""
    data = block.data
    start = data.rfind(b"\n", 0, max(len(data) - size, 0)) + 1
    if data.count(QUOTE, start) % 2:  # it is inside a quoted cell, which opens at an earlier quote
        start = data.rfind(b"\n", 0, max(data.rfind(QUOTE, 0, start), 0)) + 1
    text = data[start:].decode().replace("\0", " ").replace("\r\n", "\n")
    return tidied(separator.rows(text, block.lines.stop - text.count("\n")))


def count_bytes(data: bytes, byte: int) -> int:
    """How often the byte occurs, counted many times faster than by `bytes.count`."""
    text = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(text[at : at + _CACHED] == byte)) for at in range(0, len(text), _CACHED))


def _has_open_quote(data: bytes) -> bool:
    return QUOTE in data and count_bytes(data, QUOTE) % 2 == 1


def normalized(data: bytes, separator: Separator) -> bytes:
    """The same cells with one character between them, and no space before an opening quote."""
    data = data.replace(b"\0", b" ")
    if separator.spaced:
        return _single_spaced(data)
    mark = separator.mark.encode()
    if QUOTE in data and b' "' in data:
        opening = rb' +(?="(?!")|""[%b\r\n])' % re.escape(mark)  # inside a quoted cell, a quote is doubled
        data = re.sub(re.escape(mark) + opening, lambda _: mark, data)
        data = re.sub(rb"\n" + opening, b"\n", b"\n" + data)[1:]
    return data


def _single_spaced(data: bytes) -> bytes:
    text = np.frombuffer(data, np.uint8)
    blank = (text == SPACE) | (text == ord("\t")) | (text == ord("\r"))
    if QUOTE in data:
        blank &= ~np.logical_xor.accumulate(text == QUOTE)
    text = np.where(blank, np.uint8(SPACE), text)
    # Of each run keep the first, unless it starts a line; then drop any that ends a line.
    blank[1:] &= blank[:-1] | (text[:-1] == NEWLINE)
    return bytes(text[~blank]).replace(b" \n", b"\n")


def without_blank_lines(data: bytes, line: int, separator: Separator, empty_rows: bool) -> Filled:
    """The lines that are not blank. With `empty_rows`, a line of bare separators is not blank."""
    text = np.frombuffer(data, np.uint8)
    mark = separator.mark.encode()
    blanks = b" \t\r\n".replace(mark, b"") if empty_rows and not separator.spaced else b' \t\r\n"' + mark
    if not data.translate(None, blanks):
        return Filled(b"", np.empty(0, np.intp), np.empty(0, np.intp))
    starts = np.flatnonzero(np.append(True, text[:-1] == NEWLINE))
    is_filling = bytes(byte not in blanks for byte in range(256))
    kept = np.logical_or.reduceat(np.frombuffer(data.translate(is_filling), np.bool_), starts)
    continued, sound = np.zeros(len(starts), np.bool_), True
    if QUOTE in data:
        quotes = np.flatnonzero(text == QUOTE)
        continued = np.searchsorted(quotes, starts) % 2 == 1
        closing_ends_cell = np.isin(text[quotes[1::2] + 1], [*b'"\r\n', *mark]).all()
        sound = len(quotes) % 2 == 0 and bool(closing_ends_cell or not continued.any())
    kept |= continued | np.append(continued[1:], False)
    if not kept.all():
        data = text[np.repeat(kept, np.diff(starts, append=len(text)))].tobytes()
    lines = line + np.flatnonzero(kept)
    return Filled(data, lines, lines[~continued[kept]] if sound else None)


def padded(data: bytes, separator: Separator, width: int) -> bytes:
    """Rows that stop short, with empty cells added to make `width`."""
    text, mark = np.frombuffer(data, np.uint8), ord(separator.mark)
    outside = ~np.logical_xor.accumulate(text == QUOTE) if QUOTE in data else np.True_
    ends, marks = (np.flatnonzero((text == byte) & outside) for byte in (NEWLINE, mark))
    cells = 1 + np.diff(np.searchsorted(marks, ends), prepend=0)
    ends -= text[ends - 1] == ord("\r")
    return bytes(np.insert(text, np.repeat(ends, np.maximum(width - cells, 0)), mark))

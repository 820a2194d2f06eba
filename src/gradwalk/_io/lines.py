"""The lines of a text file as bytes: cut into blocks of whole rows, and cleaned for Arrow's parser without a loop."""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .limits import MAX_LINE
from .separators import Separator

NEWLINE, QUOTE, SPACE = b'\n" '


class Block(NamedTuple):
    data: bytes  # whole lines
    lines: range  # their numbers
    last: bool


class Filled(NamedTuple):
    """A block without its blank lines."""

    data: bytes
    lines: NDArray[np.intp]  # the number of each line
    rows: NDArray[np.intp] | None  # the line that each row starts on, or None if stray quotes leave that in doubt


def blocks(file: BinaryIO, data: bytes, line: int, separator: Separator, size: int) -> Iterator[Block]:
    """`data` has been read already, and starts at `line`. The last block holds the last `size` bytes or more."""
    while more := file.read(size):
        # Latin-1 gives each byte a character, so that positions agree.
        end = separator.last_row_end(data.decode("latin-1")) if _has_open_quote(data) else data.rfind(b"\n") + 1
        if len(data) - end >= MAX_LINE:
            raise ValueError(
                f"line {line + data.count(NEWLINE, 0, end)} starts a row of more than {MAX_LINE:,} characters, which"
                " is the limit; is a quote left open?"
            )
        if end:
            count = _count(data[:end], NEWLINE)
            yield Block(data[:end], range(line, line + count), False)
            line += count
        data = b"".join([data[end:], more, file.readline(MAX_LINE)])
    # Bare separators at the bottom are padding, and so are DOS's end mark and a Markdown fence.
    end = len(data.rstrip(f" \t\r\n\0\x1a`{separator.mark}".encode()))
    data = data[:end] + data[end:].partition(b"\n")[0].rstrip(b"\x1a") + b"\n" if end else b""
    yield Block(data, range(line, line + _count(data, NEWLINE)), True)


def _count(data: bytes, byte: int) -> int:
    """Many times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == byte))


def _has_open_quote(data: bytes) -> bool:
    return QUOTE in data and _count(data, QUOTE) % 2 == 1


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
    """With `empty_rows`, a line of bare separators is not blank."""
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

"""The lines of a text file as bytes, cut into blocks of whole rows."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np

from .._plain.spelling import option
from .names import show
from .separators import Separator, TextRow, tidied

MAX_LINE = 4_000_000  # characters in a row: far above real tables, and too few for a wrong file to fill memory
NEWLINE, QUOTE = b'\n"'
_CONTROLS = bytes([*range(1, 9), *range(14, 26)])
_CACHED = 1 << 18  # bytes to compare at a time, so that the result is still in the cache to be counted
_DECODED = 1 << 16  # characters at a time: the copies of more would each need fresh pages of memory
SCRAP = 1 << 18  # bytes: a shorter end of a file joins the block before it
_PADDING = b" \t\n,;"

ReadLines: TypeAlias = Callable[[int], bytes]  # about so many bytes of UTF-8, up to the end of a line


class TextBlock(NamedTuple):
    """A run of whole rows of a text file, as bytes."""

    data: bytes  # whole lines
    lines: range  # their numbers
    last: bool


def line_reader(file: BinaryIO, encoding: str, stack: ExitStack) -> ReadLines:
    """A function that reads whole lines as UTF-8, with one kind of line end and a space for each NUL."""
    try:
        text = io.TextIOWrapper(file, encoding)
    except LookupError:
        raise ValueError(f"{show(encoding)} is not an encoding that {option('encoding')} knows") from None
    stack.callback(text.detach)  # or it would close standard input
    if hasattr(file, "peek") and not codecs.lookup(encoding).name.startswith(("utf-16", "utf-32")):
        _refuse_binary(file.peek(1)[:4096])

    def read(size: int) -> bytes:
        pieces = [text.read(min(_DECODED, size - done)).encode() for done in range(0, size, _DECODED)]
        return b"".join([*pieces, text.readline(MAX_LINE).encode()]).replace(b"\0", b" ")

    return read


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
        open_quote = _may_end_in_quotes(data, separator)
        # Latin-1 gives each byte a character, so that positions agree.
        end = separator.last_row_end(data.decode("latin-1")) if open_quote else data.rfind(b"\n") + 1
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


def _may_end_in_quotes(data: bytes, separator: Separator) -> bool:
    """Whether the last quote that is not doubled starts a cell. A count of the quotes would be misled by 5" pipe."""
    if data.endswith(b'""', 0, data.rfind(QUOTE) + 1):
        data = data.replace(b'""', b"")
    last = data.rfind(QUOTE)
    return last >= 0 and data[data.rfind(NEWLINE, 0, last) + 1 : last].rstrip(b" ")[-1:] in separator.mark.encode()


def last_block(data: bytes, line: int, separator: Separator) -> TextBlock:
    """The block without its padding at the bottom: bare separators, DOS's end mark or a Markdown fence."""
    end = len(data.rstrip(f" \t\n\x1a`{separator.mark}".encode()))
    data = data[:end] + data[end:].partition(b"\n")[0].rstrip(b"\x1a") + b"\n" if end else b""
    return TextBlock(data, range(line, line + count_bytes(data, NEWLINE)), True)


def last_rows(block: TextBlock, separator: Separator, size: int) -> list[TextRow]:
    """The filled rows in about the last `size` bytes of the block, with tidy cells."""
    data = block.data
    start = data.rfind(b"\n", 0, max(len(data) - size, 0)) + 1
    if data.count(QUOTE, start) % 2:  # it is inside a quoted cell, which opens at an earlier quote
        start = data.rfind(b"\n", 0, max(data.rfind(QUOTE, 0, start), 0)) + 1
    text = data[start:].decode()
    return tidied(separator.rows(text, block.lines.stop - text.count("\n")))


def count_bytes(data: bytes, byte: int) -> int:
    """How often the byte occurs, counted many times faster than by `bytes.count`."""
    text = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(text[at : at + _CACHED] == byte)) for at in range(0, len(text), _CACHED))

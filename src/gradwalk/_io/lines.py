"""The lines of a text file as bytes: cut into blocks of whole rows."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np

from .limits import MAX_LINE
from .names import show
from .separators import Separator

NEWLINE, QUOTE = b'\n"'
_CONTROLS = bytes([*range(1, 9), *range(14, 26)])
_PADDING = b" \t\r\n,;"

ReadLines: TypeAlias = Callable[[int], bytes]  # about so many bytes of UTF-8, up to the end of a line


class Block(NamedTuple):
    data: bytes  # whole lines
    lines: range  # their numbers
    last: bool


def line_reader(file: BinaryIO, encoding: str, stack: ExitStack) -> ReadLines:
    """UTF-8 whose lines end in a line feed is passed on as it is, which saves a fifth of the time."""
    try:
        text = io.TextIOWrapper(file, encoding)
    except LookupError:
        raise ValueError(f"{show(encoding)} is not an encoding that encoding= / --encoding knows") from None
    stack.callback(text.detach)  # or it would close standard input
    start, encoding = file.peek(1) if hasattr(file, "peek") else b"", codecs.lookup(encoding).name
    if not encoding.startswith(("utf-16", "utf-32")):
        _refuse_binary(start[:4096])
    if encoding == "utf-8" and NEWLINE in start and b"\r" not in start.replace(b"\r\n", b"")[:-1]:
        return partial(_whole_lines, file)
    return lambda size: (text.read(size) + text.readline(MAX_LINE)).encode()


def _whole_lines(file: BinaryIO, size: int) -> bytes:
    if not (isinstance(file, io.BufferedReader) and file.seekable()):
        return file.read(size) + file.readline(MAX_LINE)
    start = file.tell()  # looking ahead for the line's end saves copying the block
    file.seek(start + size)
    size += len(file.readline(MAX_LINE))
    file.seek(start)
    return file.read(size)


def _refuse_binary(start: bytes) -> None:
    nulls, controls = start.count(0), len(start) - len(start.translate(None, _CONTROLS))
    if 10 * nulls > len(start) or (nulls and 100 * controls > len(start)):
        raise ValueError(
            "the file is in a binary format, not plain text; save it as CSV or Parquet, or give it its format's usual"
            ' ending. If it is UTF-16, say so with encoding="utf-16" / --encoding'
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
    raise ValueError("the file is empty" + f" after the {skip:,} lines that skip= / --skip passes over" * bool(skip))


def blocks(read: Callable[[], bytes], data: bytes, line: int, separator: Separator) -> Iterator[Block]:
    """`data` has been read already, and starts at `line`."""
    while more := read():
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
        data = data[end:] + more
    # Bare separators at the bottom are padding, and so are DOS's end mark and a Markdown fence.
    end = len(data.rstrip(f" \t\r\n\0\x1a`{separator.mark}".encode()))
    data = data[:end] + data[end:].partition(b"\n")[0].rstrip(b"\x1a") + b"\n" if end else b""
    yield Block(data, range(line, line + _count(data, NEWLINE)), True)


def _count(data: bytes, byte: int) -> int:
    """Many times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == byte))


def _has_open_quote(data: bytes) -> bool:
    return QUOTE in data and _count(data, QUOTE) % 2 == 1

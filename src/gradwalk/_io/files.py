"""One file as a table, whatever its format."""

import bz2
import codecs
import gzip
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

from .._plain.spelling import option
from .._runtime.progress import Progress
from .csv import csv_table
from .formats import ipc_table, json_lines_table, parquet_table, starts_with, stata_table
from .lines import line_reader
from .names import show
from .options import ReadingOptions
from .table import Expected, Table

PEEKED = 1 << 16  # bytes that show whether a file is text, and how its lines end
_DECOMPRESS: dict[str, Callable[[BinaryIO], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SIGNATURES = {b"PAR1\x15": ".parquet", b"ARROW1\0": ".arrow", b"\xff\xff\xff\xff": ".arrows"}
_TYPED = {
    **dict.fromkeys((".parquet", ".pq"), parquet_table),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), ipc_table),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), json_lines_table),
    ".dta": stata_table,
}


def endings(path: str) -> tuple[str, str]:
    """The ending that names a file's format, and any that names its compression."""
    stem, ending = os.path.splitext(path.lower())
    return (os.path.splitext(stem)[1], ending) if ending in _DECOMPRESS else (ending, "")


@contextmanager
def open_file(path: str, options: ReadingOptions, expected: Expected, progress: bool = True) -> Iterator[Table]:
    """The table of one file, open for the length of a `with` block."""
    with naming_faults(path, options), ExitStack() as stack:
        raw: BinaryIO = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb", PEEKED))
        advance = _progress(raw, stack) if progress else lambda: None
        ending, compression = endings(path)
        file = stack.enter_context(_DECOMPRESS[compression](raw)) if compression else raw
        ending = next((known for start, known in _SIGNATURES.items() if starts_with(file, start)), ending)
        if ending == ".zip":
            raise ValueError(f"{show(os.path.basename(path))} is a zip archive; unpack the table in it first")
        if ending in _WORKBOOKS:
            from .workbook import workbook_table

            yield workbook_table(file, options, expected)
        elif options.get("sheet") is not None:
            raise ValueError(f"{option('sheet')} is for workbooks, and this file is not one")
        elif ending not in _TYPED:
            yield csv_table(line_reader(file, options.get("encoding") or "utf-8", stack), options, expected, advance)
        elif options.get("skip"):
            raise ValueError(f"{option('skip')} is for text files and workbooks, and this file is neither")
        else:
            yield _TYPED[ending](file, advance)


@contextmanager
def naming_faults(path: str, options: ReadingOptions) -> Iterator[None]:
    """Say which file cannot be decoded or decompressed."""
    try:
        yield
    except UnicodeError as error:
        is_wide = getattr(error, "object", b"")[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        likely = option("encoding", "utf-16") if is_wide else f"{option('encoding', 'cp1252')} for Excel on Windows"
        raise ValueError(
            f"{show(os.path.basename(path))} is not {options.get('encoding') or 'utf-8'} text;"
            f" give its encoding, such as {likely}"
        ) from None
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise ValueError(f"{show(os.path.basename(path))} cannot be decompressed: {error}") from None


def _progress(raw: BinaryIO, stack: ExitStack) -> Callable[[], None]:
    """A function that moves a progress bar to the file's position."""
    if not raw.seekable():
        return stack.enter_context(Progress("reading", None, " chunks")).advance
    done = raw.tell()
    bar = stack.enter_context(Progress("reading", raw.seek(0, os.SEEK_END) - done, "B"))
    raw.seek(done)

    def advance() -> None:
        nonlocal done
        before, done = done, raw.tell()
        bar.advance(done - before)

    return advance

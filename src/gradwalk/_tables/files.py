"""Files: opening one as a table, whatever its format, and reading one whole."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, BinaryIO, Unpack

import numpy as np
import pandas as pd

from .._io.options import ReadingOptions
from .._runtime.options import check_names
from .._runtime.progress import Progress
from .blocks import Block, Column, Numbers, Text, load
from .chunks import Chunk, Expected, Table, Wanted
from .frames import HEADLESS, frame_table
from .names import show
from .tallies import Tally
from .text import text_table
from .totals import map_without_totals

_DECOMPRESS: dict[str, Callable[[BinaryIO], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class File:
    """A file that has not been read yet, and how to read it."""

    path: str
    options: ReadingOptions = field(default_factory=ReadingOptions, hash=False)


def scan(path: str | os.PathLike[str], **reading: Unpack[ReadingOptions]) -> File:
    """Name a file to train on or predict from. It is read later, in chunks. "-" is standard input."""
    check_names(reading, ReadingOptions)
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"expected the path of a file, not a {type(path).__name__}")
    if reading.get("decimal") not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {show(reading["decimal"])}')
    header = reading.get("header")
    if header is not None and not isinstance(header, bool):
        raise ValueError(f"header must be True, False or None, not {show(header)}")
    return File(os.path.expanduser(os.fsdecode(path)), reading)


def read(path: str | os.PathLike[str], **reading: Unpack[ReadingOptions]) -> pd.DataFrame:
    """Read a whole file, working out its layout. Numbers become numbers, however they are written."""
    with open_table(scan(path, **reading)) as table:
        everything = {str(position): position for position in range(len(table.names))}

        def understand(chunk: Chunk) -> tuple[pd.DataFrame, Block]:
            return chunk.frame, load(chunk, table.names, everything)

        frames, blocks = zip(*map_without_totals(table, understand, Wanted()), strict=True)
    tallies = [reduce(Tally.merge, (Tally.of(block, role) for block in blocks)) for role in everything]
    for tally in tallies:
        tally.refuse_slips()
    if all(isinstance(column, Numbers) for block in blocks for column in block.columns.values()):
        whole: pd.DataFrame = _joined(frames)
    else:
        columns = {}
        for (role, position), tally in zip(everything.items(), tallies, strict=True):
            pieces = [
                _as_read(frame.iloc[:, position], block.columns[role], tally.all_numbers)
                for frame, block in zip(frames, blocks, strict=True)
            ]
            columns[position] = _joined(pieces).infer_objects()
        whole = pd.DataFrame(columns, copy=False)
    whole.columns = pd.Index(table.names)
    if table.headless:
        whole.attrs[HEADLESS] = True
    return whole


def _joined(pieces: Sequence[Any]) -> Any:
    filled = [piece for piece in pieces if len(piece)] or pieces
    return pd.concat(filled, ignore_index=True) if len(filled) > 1 else filled[0].reset_index(drop=True)


def _as_read(raw: "pd.Series[Any]", column: Column, all_numbers: bool) -> "pd.Series[Any]":
    if not isinstance(column, Text) or column.declared:
        return raw
    if all_numbers:
        return pd.Series(column.values[column.codes])
    stripped = [(cell.strip() or np.nan) if isinstance(cell, str) else cell for cell in raw.tolist()]
    return pd.Series(stripped, dtype=object)


@contextmanager
def open_table(data: Any, expected: Expected | None = None) -> Iterator[Table]:
    """Open a path, a `File` or a frame."""
    if isinstance(data, str | os.PathLike):
        data = scan(data)
    if not isinstance(data, File):
        yield frame_table(data)
        return
    encoding = data.options.get("encoding") or "utf-8"
    try:
        with ExitStack() as stack:
            yield _open_file(data, encoding, expected or Expected(), stack)
    except UnicodeError:
        raise ValueError(
            f"{show(os.path.basename(data.path))} is not {encoding} text; give its encoding with encoding= /"
            ' --encoding, such as "cp1252" (Excel on Windows) or "utf-16"'
        ) from None
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise ValueError(f"{show(os.path.basename(data.path))} cannot be decompressed: {error}") from None


def _open_file(file: File, encoding: str, expected: Expected, stack: ExitStack) -> Table:
    raw: BinaryIO = sys.stdin.buffer if file.path == "-" else stack.enter_context(open(file.path, "rb"))  # noqa: SIM115
    advance = _progress(raw, stack)
    stem, suffix = os.path.splitext(file.path.lower())
    source = raw
    if suffix in _DECOMPRESS:
        source, suffix = stack.enter_context(_DECOMPRESS[suffix](raw)), os.path.splitext(stem)[1]
    if suffix in _WORKBOOKS:
        from .workbooks import workbook_table

        return workbook_table(source, file.options, expected)
    if suffix == ".zip":
        raise ValueError(f"{show(os.path.basename(file.path))} is a zip archive; unpack the table in it first")
    if file.options.get("sheet") is not None:
        raise ValueError("sheet= / --sheet is for workbooks, and this file is not one")
    if suffix in (".parquet", ".pq"):
        from .parquet import parquet_table

        return parquet_table(source, advance)
    try:
        text = io.TextIOWrapper(source, encoding)
    except LookupError:
        raise ValueError(f"{show(encoding)} is not an encoding that encoding= / --encoding knows") from None
    stack.callback(text.detach)  # or it would close standard input
    return text_table(text, file.options, expected, advance)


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

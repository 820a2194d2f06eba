"""Opening anything that holds a table."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeAlias, Unpack

from .._plain.spelling import option
from .._runtime.options import check_names
from .files import open_file
from .folders import base, expand
from .frames import frame_table
from .names import show
from .options import ReadingOptions
from .several import open_several
from .streams import is_stream, open_stream
from .table import Expected, Table

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class File:
    """A file, or several, that have not been read yet, and how to read them."""

    path: str | tuple[str, ...]  # each a file, a folder or a pattern
    options: ReadingOptions = field(default_factory=ReadingOptions, hash=False)

    @property
    def given(self) -> tuple[str, ...]:
        return (self.path,) if isinstance(self.path, str) else self.path

    def paths(self) -> list[str]:
        """Every file that will be read."""
        return [found for path in self.given for found in expand(path)]


def is_files(data: Any) -> bool:
    """Whether this is a path, a list of paths, or what `scan` returns."""
    if isinstance(data, list | tuple):
        return bool(data) and all(isinstance(path, str | os.PathLike) for path in data)
    return isinstance(data, str | os.PathLike | File)


def scan(path: Paths, **reading: Unpack[ReadingOptions]) -> File:
    """Name a file to train on or predict from. It is read later, in chunks. "-" is standard input.

    A folder, a pattern such as "2024-*.csv", or a list is one table, whose columns are matched by name.
    """
    check_names(reading, ReadingOptions)
    if isinstance(path, File) or not is_files(path):
        raise ValueError(f"expected the path of a file, not a {type(path).__name__}")
    if reading.get("decimal") not in (None, ".", ","):
        raise ValueError(f'{option("decimal")} must be "." or ",", not {show(reading["decimal"])}')
    header, skip = reading.get("header"), reading.get("skip", 0)
    if header is not None and not isinstance(header, bool):
        raise ValueError(f"{option('header')} must be True, False or None, not {show(header)}")
    if isinstance(skip, bool) or not hasattr(skip, "__index__") or skip < 0:
        raise ValueError(f"{option('skip')} must be a number of lines, 0 or more, not {show(skip)}")
    if isinstance(path, str | os.PathLike):
        return File(os.path.expanduser(os.fsdecode(path)), reading)
    return File(tuple(os.path.expanduser(os.fsdecode(each)) for each in path), reading)


def open_table(data: Any, expected: Expected | None = None) -> AbstractContextManager[Table]:
    """The table of files, of a stream or of data in memory, open for the length of a `with` block."""
    if not is_files(data):
        if is_stream(data):
            return open_stream(data)
        return nullcontext(data if isinstance(data, Table) else frame_table(data))
    file = data if isinstance(data, File) else scan(data)
    paths, expected = file.paths(), expected or Expected()
    if paths == [file.given[0]]:
        return open_file(paths[0], file.options, expected)
    if "-" in paths:
        raise ValueError("standard input cannot be one of several files")
    return open_several(paths, os.path.commonpath([*map(base, file.given)]), file.options, expected)

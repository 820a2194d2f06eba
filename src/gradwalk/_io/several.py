"""Several files as one table, with their columns matched by name."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import TypeAlias
from urllib.parse import unquote

import pyarrow as pa

from .._plain.spelling import option
from .._runtime.progress import Progress
from .arrow import RawColumn, from_texts
from .files import naming_faults, open_file
from .frames import ListChunk
from .marks import refuse_doubtful_points
from .names import Names, key, show
from .options import ReadingOptions
from .table import Chunk, Expected, Findings, Table, Wanted

Identity: TypeAlias = tuple[str, int]  # matches a column between files: its name's key, and its rank among namesakes
Reader: TypeAlias = Callable[[Chunk], RawColumn]


@contextmanager
def open_several(paths: list[str], root: str, options: ReadingOptions, expected: Expected) -> Iterator[Table]:
    """The table of several files. Below `root`, a folder named like year=2024 gives its files that column."""
    while key(os.path.basename(root).rpartition("=")[0]) in expected.names:  # a model needs that partition's column
        root = os.path.dirname(root)
    labels = {path: os.path.relpath(path, root) for path in paths}
    spellings: dict[Identity, str] = {}
    index: list[str] = []
    headless, findings = [], Findings()
    for path in paths:
        with _naming(labels[path]), open_file(path, options, expected, progress=False) as table:
            own = [*_partitions(labels[path], table), *table.names]  # in this order, so that the target is still last
            headless.append(table.headless)
            index += table.index
            findings.marks |= table.findings.marks
        for identity, name in zip(_identities(own), own, strict=True):
            spellings.setdefault(identity, name)
    names = list(spellings.values())
    expected = expected._replace(decimal=findings.decimal or (None if findings.marks else expected.decimal))

    def pieces(wanted: Wanted) -> Iterator[Callable[[], Chunk]]:
        for path in paths:
            with _naming(labels[path]), open_file(path, options, expected, progress=False) as table:
                readers, of_file = _matched(spellings, _partitions(labels[path], table), table, wanted)
                for piece in table.pieces(of_file):
                    yield partial(arranged, piece, path, readers)
            findings.add(table.findings, labels[path])
            bar.advance()
        refuse_doubtful_points(findings)

    def arranged(piece: Callable[[], Chunk], path: str, readers: list[Reader]) -> Chunk:
        with _naming(labels[path]), naming_faults(path, options):
            chunk = piece()
            columns = [read(chunk) for read in readers]
        return ListChunk(
            columns, replace(chunk.places, file=labels[path]), chunk.decimal, chunk.ends_sheet, chunk.typed
        )

    with Progress("reading", len(paths), " files") as bar:
        yield Table(names, pieces, all(headless), index=index, findings=findings)


def _matched(
    spellings: dict[Identity, str], constants: dict[str, str], table: Table, wanted: Wanted
) -> tuple[list[Reader], Wanted]:
    """How each column of the whole table is had from one file, and what is then wanted of that file's own columns."""
    identities = _identities([*constants, *table.names])
    cells = dict(zip(identities, constants.values(), strict=False))
    positions = {identity: at for at, identity in enumerate(identities[len(constants) :])}
    readers: list[Reader] = []
    own = Wanted(set(), set(positions.values()), wanted.empty_rows)
    for at, (identity, name) in enumerate(spellings.items()):
        if at in wanted.unread:
            readers.append(lambda chunk: pa.nulls(len(chunk)))
        elif identity in cells:
            readers.append(partial(_repeated, cells[identity], at in wanted.as_text))
        elif identity in positions:
            readers.append(methodcaller("column", positions[identity]))
            own.unread.remove(positions[identity])
            own.as_text.update([positions[identity]] if at in wanted.as_text else [])
        else:
            raise ValueError(
                f"there is no column {show(name)}, as there is in other files;"
                f" add it, or leave it out with {option('drop', [name])}"
            )
    return readers, own


def _repeated(cell: str, as_text: bool, chunk: Chunk) -> RawColumn:
    """A partition's value in every row. A folder's name has no type, so digits are a number, as in a text file."""
    text = from_texts([cell or None])
    for kind in () if as_text else (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            return pa.repeat(text.cast(kind)[0], len(chunk))
    return pa.repeat(text[0], len(chunk))


def _identities(names: list[str]) -> list[Identity]:
    known = Names([key(name) for name in names])
    return [(name, sorted(known.matches(name), key=names.__getitem__).index(i)) for i, name in enumerate(known.all)]


def _partitions(label: str, table: Table) -> dict[str, str]:
    """The columns that a file's folders give it, each with its one value."""
    pairs = [unquote(folder).partition("=") for folder in label.split(os.sep)[:-1] if "=" in folder]
    return {
        name: value.replace("__HIVE_DEFAULT_PARTITION__", "") for name, _, value in pairs if name not in table.names
    }


@contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{show(label)}: {error}") from None

"""Several files as one table, with their columns matched by name."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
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


@contextmanager
def open_several(paths: list[str], root: str, options: ReadingOptions, expected: Expected) -> Iterator[Table]:
    """The table of several files. Below `root`, a folder named like year=2024 gives its files that column."""
    while key(os.path.basename(root).rpartition("=")[0]) in expected.names:  # a model needs that partition's column
        root = os.path.dirname(root)
    labels = {path: os.path.relpath(path, root) for path in paths}
    spellings: dict[tuple[str, int], str] = {}
    index: list[str] = []
    headless, findings = [], Findings()
    for path in paths:
        with _naming(labels[path]), open_file(path, options, expected, progress=False) as table:
            own = [*_partitions(labels[path], table), *table.names]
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
                constants = _partitions(labels[path], table)
                # The folders' columns come first, so that the target is still last, and have positions below 0.
                own = {
                    identity: i for i, identity in enumerate(_identities([*constants, *table.names]), -len(constants))
                }
                sources = [own.get(identity) for identity in spellings]
                for position, source in enumerate(sources):
                    if source is None and position not in wanted.unread:
                        raise ValueError(
                            f"there is no column {show(names[position])}, as there is in other files;"
                            f" add it, or leave it out with {option('drop', [names[position]])}"
                        )
                as_text, unread = (
                    {source for i in positions if (source := sources[i]) is not None and source >= 0}
                    for positions in (wanted.as_text, wanted.unread)
                )
                read = [None if position in wanted.unread else source for position, source in enumerate(sources)]
                values = [
                    _constant(cell, sources.index(i) in wanted.as_text)
                    for i, cell in enumerate(constants.values(), -len(constants))
                ]
                for piece in table.pieces(Wanted(as_text, unread, wanted.empty_rows)):
                    yield partial(arranged, piece, path, read, values)
            findings.add(table.findings, labels[path])
            bar.advance()
        refuse_doubtful_points(findings)

    def arranged(piece: Callable[[], Chunk], path: str, sources: list[int | None], constants: list[pa.Scalar]) -> Chunk:
        with _naming(labels[path]), naming_faults(path, options):
            chunk = piece()
            columns = [_column(chunk, source, constants) for source in sources]
        return ListChunk(
            columns, replace(chunk.places, file=labels[path]), chunk.decimal, chunk.ends_sheet, chunk.typed
        )

    with Progress("reading", len(paths), " files") as bar:
        yield Table(names, pieces, all(headless), index=index, findings=findings)


def _constant(cell: str, as_text: bool) -> pa.Scalar:
    """A partition's value. A folder's name has no type, so digits are a number, as they are in a text file."""
    text = from_texts([cell or None])
    for kind in () if as_text else (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            return text.cast(kind)[0]
    return text[0]


def _column(chunk: Chunk, position: int | None, constants: list[pa.Scalar]) -> RawColumn:
    """A column of the file, or below 0 one of its folders', or nulls for one that is not read."""
    if position is None:
        return pa.nulls(len(chunk))
    return chunk.column(position) if position >= 0 else pa.repeat(constants[position], len(chunk))


def _identities(names: list[str]) -> list[tuple[str, int]]:
    """What matches a column between files: its name's key, and which of the names with that key it is."""
    known = Names([key(name) for name in names])
    return [(name, sorted(known.matches(name), key=names.__getitem__).index(i)) for i, name in enumerate(known.all)]


def _partitions(label: str, table: Table) -> dict[str, str]:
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

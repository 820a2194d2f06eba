"""Several files as one table, with their columns matched by name."""

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

import pyarrow as pa

from .._runtime.progress import Progress
from .arrow import from_texts
from .files import endings, naming_faults, open_file
from .frames import ListChunk
from .names import Names, key, show
from .options import ReadingOptions
from .table import Chunk, Expected, Table, Wanted

_TABLE_ENDINGS = (".csv", ".tsv", ".parquet", ".pq", ".feather", ".arrow", ".jsonl", ".ndjson")


def expand(path: str) -> list[str]:
    """The files that a path, a folder or a pattern stands for, in order of name."""
    if os.path.isdir(path):
        inside = glob.glob("**", root_dir=path, recursive=True)
        # Spark and its kin keep their own files under names like _SUCCESS and _temporary.
        tables = [name for name in inside if endings(name)[0] in _TABLE_ENDINGS and f"{os.sep}_" not in os.sep + name]
        if found := sorted(filter(os.path.isfile, (os.path.join(path, name) for name in tables))):
            return found
        raise ValueError(f"the folder {show(path)} holds no CSV or Parquet file; name the files, as in 'folder/*.txt'")
    if glob.escape(path) == path or os.path.exists(path):
        return [path]
    return sorted(filter(os.path.isfile, glob.glob(path, recursive=True))) or [path]


@contextmanager
def open_several(paths: list[str], root: str, options: ReadingOptions, expected: Expected) -> Iterator[Table]:
    """Below `root`, a folder named like year=2024 gives its files that column."""
    root = root or os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])
    labels = {path: os.path.relpath(path, root) for path in paths}
    spellings: dict[tuple[str, int], str] = {}
    headless = []
    for path in paths:
        with _naming(labels[path]), open_file(path, options, expected, progress=False) as table:
            own = [*_partitions(labels[path], table), *table.names]
            headless.append(table.headless)
        for identity, name in zip(_identities(own), own, strict=True):
            spellings.setdefault(identity, name)
    names = list(spellings.values())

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
                            " add it, or leave it out with drop= / --drop"
                        )
                as_text, unread = (
                    {source for i in positions if (source := sources[i]) is not None and source >= 0}
                    for positions in (wanted.as_text, wanted.unread)
                )
                for piece in table.pieces(Wanted(as_text, unread, wanted.empty_rows)):
                    yield partial(arranged, piece, path, len(table.names), sources, [*constants.values()])
            bar.advance()

    def arranged(
        piece: Callable[[], Chunk], path: str, width: int, sources: list[int | None], constants: list[str]
    ) -> Chunk:
        with _naming(labels[path]), naming_faults(path, options):
            chunk = piece()
        own = [*map(chunk.column, range(width)), *(pa.repeat(from_texts([cell])[0], len(chunk)) for cell in constants)]
        columns = [pa.nulls(len(chunk)) if source is None else own[source] for source in sources]
        return ListChunk(
            columns, replace(chunk.places, file=labels[path]), chunk.decimal, chunk.ends_sheet, chunk.typed
        )

    with Progress("reading", len(paths), " files") as bar:
        yield Table(names, pieces, all(headless))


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

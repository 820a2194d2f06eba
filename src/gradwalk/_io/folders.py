"""The files that a folder or a pattern stands for: every table once, in natural order."""

import glob
import os
import re
from collections.abc import Iterator

from .files import endings
from .names import show

# Any other file is read, so that one in a format which is not known is named in an error.
_NO_TABLE = re.compile(r"\.(md|rst|pdf|docx?|pptx?|html?|png|jpe?g|svg|py[ci]?|ipynb|r|sh|sql|ya?ml|toml|ini|log|crc)")
_ABOUT_TABLES = re.compile(
    r"(.*[-_ .])?(readme|licen[cs]e|notes|citation|manifest|schema|metadata|codebook|datapackage|model|thumbs)"
    r"(\.(txt|json|xml|db))?",
    re.I,
)


def expand(path: str) -> list[str]:
    """The files of a path, a folder or a pattern. A link gives no second copy of a file."""
    if os.path.isdir(path):
        found = list(_tables_in(path))
        if not found:
            raise ValueError(f"the folder {show(path)} holds no CSV, Parquet or other table file")
    elif is_pattern(path):
        root = base(path)
        matches = [each for each in glob.glob(path, recursive=True) if not _is_bookkeeping(os.path.relpath(each, root))]
        found = [file for each in matches for file in (_tables_in(each) if os.path.isdir(each) else [each])]
    else:
        return [path]
    distinct: dict[tuple[int, int], str] = {}
    for file in sorted(found, key=lambda file: (os.path.realpath(file) != os.path.abspath(file), file)):
        status = os.stat(file)
        if status.st_size or not os.path.basename(file).startswith("part-"):  # Spark writes a part for no rows too
            distinct.setdefault((status.st_dev, status.st_ino), file)
    return sorted(distinct.values(), key=_natural) or [path]


def is_pattern(path: str) -> bool:
    return glob.escape(path) != path and not os.path.exists(path)


def base(path: str) -> str:
    """The deepest folder that holds everything the path stands for."""
    while is_pattern(path):
        path = os.path.dirname(path)
    return os.path.abspath(path if os.path.isdir(path) else os.path.dirname(path))


def _tables_in(folder: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """The table files at any depth. `above` has the folders that led here, to which a link may lead back."""
    if (real := os.path.realpath(folder)) in above:
        return
    for name in os.listdir(folder):
        path = os.path.join(folder, name)
        if name == "_delta_log":
            raise ValueError(f"{show(folder)} is a Delta table, whose files hold old rows too; read it with deltalake")
        if name.startswith((".", "_", "~$")) and "=" not in name:
            continue
        if os.path.isdir(path):
            yield from _tables_in(path, (*above, real))
        elif not (_NO_TABLE.fullmatch(endings(name)[0]) or _ABOUT_TABLES.fullmatch(name)):
            yield path


def _is_bookkeeping(path: str) -> bool:
    """Whether this is, or is in, something like Spark's _SUCCESS and _temporary."""
    return any(re.fullmatch(r"_[^.=]*", name) for name in path.split(os.sep))


def _natural(path: str) -> list[str | int]:
    """A key that puts part.2 before part.10."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"([0-9]+)", path))]

"""Writing files so that nothing is lost: never over an input, and never by halves."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

Path: TypeAlias = str | os.PathLike[str]


def refuse_to_overwrite(output: Path | int, source: Path | int | None, what: str = "an input file") -> None:
    """Either may be a path, or the descriptor of a redirected standard stream."""
    if source is None:
        return
    try:
        same = os.path.isfile(source) and os.path.samestat(os.stat(output), os.stat(source))
    except OSError:
        same = False
    if not (isinstance(output, int) or isinstance(source, int)):
        same = same or os.path.realpath(output) == os.path.realpath(source)
    if same:
        name = "the output" if isinstance(output, int) else repr(os.fspath(output))
        raise ValueError(f"{name} is also {what}, which would be lost: choose another name")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on the disk."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
        with open(path, "wb") as stream:
            yield stream
        return
    final = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(final), f".gradwalk-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            with suppress(OSError):
                os.chmod(draft, os.stat(final).st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, final)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error  # the user's name, not the draft's
    finally:
        with suppress(OSError):
            os.unlink(draft)

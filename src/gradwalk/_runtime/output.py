"""Writing files so that nothing is lost: never over an input or a file of another kind, and never by halves."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple, TypeAlias

Path: TypeAlias = str | os.PathLike[str]

STDOUT = 1
DESCRIPTOR_FOLDERS = ("/dev/fd", "/proc/self/fd", "/proc/thread-self/fd")
MOST_LINKS = 40  # followed in a row, as in Linux
TELLING_BYTES = 1024  # at the start of a file, which show its kind
ANY_WRITER = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class FileKind(NamedTuple):
    """What an output is. It may take the place only of another of its kind."""

    name: str  # such as "a gradwalk model"
    recognises: Callable[[BinaryIO], bool]


def _is_image(stream: BinaryIO) -> bool:
    start = stream.read(TELLING_BYTES)
    return start.startswith((b"\x89PNG", b"%PDF")) or (start.startswith(b"<") and b"<svg" in start)


IMAGE_FILE = FileKind("an image", _is_image)


def refuse_to_overwrite(output: Path | int, source: Path | int, what: str = "an input file") -> None:
    """Refuse an output that is also an input. Either may be a path, or the descriptor of a redirected stream."""
    try:
        same = os.path.isfile(source) and os.path.samestat(os.stat(output), os.stat(source))
    except OSError:
        same = False
    if not (isinstance(output, int) or isinstance(source, int)):
        same = same or os.path.realpath(output) == os.path.realpath(source)
    if same:
        name = "the output" if isinstance(output, int) else repr(os.fspath(output))
        raise ValueError(f"{name} is also {what}, which would be lost: choose another name")


def descriptor_named(path: Path) -> int | None:
    """The open file of this process that `-`, `/dev/stdout`, `/dev/fd/3` or a link to one stands for."""
    if path == "-":
        return STDOUT
    for _ in range(MOST_LINKS):
        folder, name = os.path.split(path)
        folder = os.path.realpath(folder)
        if name.isdecimal() and folder in map(os.path.realpath, DESCRIPTOR_FOLDERS):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def check_destination(path: Path, kind: FileKind) -> None:
    """Raise now whatever would stop `writing`, as far as it can be foreseen."""
    if descriptor_named(path) is not None:
        return
    if os.path.isdir(path):
        raise _error(errno.EISDIR, path)
    if not os.path.exists(path):
        if not (os.path.basename(path) and os.path.isdir(os.path.dirname(os.path.realpath(path)))):
            raise _error(errno.ENOENT, path)
        return
    if not os.path.isfile(path):
        return
    # A rename needs no right to the file that it replaces, and the superuser has every right.
    if not (os.access(path, os.W_OK) and os.stat(path).st_mode & ANY_WRITER):
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))
    with open(path, "rb") as existing:
        if os.path.getsize(path) and not kind.recognises(existing):
            raise ValueError(
                f"will not overwrite {os.fspath(path)!r}, which is not {kind.name} and may be an input file: "
                "choose another name, or delete it"
            )


@contextmanager
def writing(path: Path, kind: FileKind) -> Iterator[BinaryIO]:
    """A stream to `path`. A file is replaced once all is on the disk; a pipe or a device is written through."""
    check_destination(path, kind)
    descriptor = descriptor_named(path)
    if descriptor is not None:  # opening it again by name would empty the file behind it
        for printed in filter(None, (sys.stdout, sys.stderr)):
            printed.flush()
        with open(descriptor, "wb", closefd=False) as stream:
            yield stream
    elif os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as stream:
            yield stream
    else:
        with _atomically(path) as draft:
            yield draft


@contextmanager
def _atomically(path: Path) -> Iterator[BinaryIO]:
    final = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(final), f".gradwalk-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            with suppress(OSError):  # keep the rights and the owner of the file that it replaces
                earlier = os.stat(final)
                os.chmod(draft, earlier.st_mode)
                if hasattr(os, "chown"):
                    os.chown(draft, earlier.st_uid, earlier.st_gid)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, final)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error  # the user's name, not the draft's
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _error(code: int, path: Path) -> OSError:
    return OSError(code, os.strerror(code), os.fspath(path))

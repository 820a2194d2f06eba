"""The `gradwalk` command. Results go to stdout; remarks, and any error as one line, go to stderr."""

import errno
import gc
import os
import sys
import warnings
from collections.abc import Sequence

from .._plain.spelling import as_flag, speller
from .._runtime.text import printable
from ..reference import DivergenceError

INTERRUPTED, PIPE_CLOSED = 130, 141  # as the shell reports SIGINT and SIGPIPE
COLLECT_AFTER = 200_000  # new objects: about as many as the imports make, none of which is garbage


def main(argv: Sequence[str] | None = None) -> int:
    """With no `argv`, the process is the command's own."""
    if argv is None:
        _prepare_process()
    _prepare_streams()
    try:
        _run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        _abandon_stdout()
        if is_closed_pipe(error):
            return PIPE_CLOSED
        if error.errno == errno.EBADF and not error.filename:
            return _fail("the output is closed")
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except MemoryError:
        return _fail("out of memory")
    except ImportError as error:
        return _fail(str(error))
    except (ValueError, DivergenceError) as error:
        from .spelling import with_flags

        return _fail(with_flags(str(error)))
    if argv is None:
        gc.freeze()  # the process is about to end: spare it a tenth of a second of collecting pandas
    return 0


def _prepare_process() -> None:
    """Before NumPy is loaded. OpenBLAS's threads would get no work, and spin for a tenth of a second waiting for it."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(COLLECT_AFTER)


def _run(argv: Sequence[str]) -> None:
    from . import commands
    from .arguments import parse
    from .spelling import with_flags

    python_spelling = speller.set(as_flag)
    try:
        arguments = parse(argv)
        with warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: commands.remark(f"warning: {with_flags(str(message))}")
            getattr(commands, arguments.command)(arguments)
    finally:
        speller.reset(python_spelling)
        sys.stdout.flush()  # here, where a failure can be reported


def _prepare_streams() -> None:
    """Python makes a stream that the shell closed None, and `print` then loses it, or sends remarks among results."""
    for name, mode, access in (("stdin", "r", os.O_RDONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)):
        if getattr(sys, name) is None:  # stdin is then empty, stdout fails, and stderr discards
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))
    if reconfigure := getattr(sys.stdout, "reconfigure", None):  # a name may not fit a terminal's encoding
        reconfigure(errors="backslashreplace")


def is_closed_pipe(error: OSError, platform: str = sys.platform) -> bool:
    """Windows reports EINVAL where others report EPIPE. It does for a bad file name too, which it then gives."""
    on_windows = platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return on_windows or isinstance(error, BrokenPipeError)


def _fail(message: str) -> int:
    print(f"gradwalk: error: {printable(message)}", file=sys.stderr)
    return 1


def _abandon_stdout() -> None:
    """If it cannot be written, Python would complain again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

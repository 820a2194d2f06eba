"""The `gradwalk` command. Results go to stdout; remarks, and any error as one line, go to stderr."""

import errno
import gc
import os
import sys
import warnings
from collections.abc import Sequence

from .._plain.spelling import as_flag, speller
from .._runtime.errors import diverting_warnings
from .._runtime.text import printable
from ..reference import DivergenceError

INTERRUPTED, PIPE_CLOSED = 130, 141  # as the shell reports SIGINT and SIGPIPE
COLLECT_AFTER = 200_000  # new objects: about as many as the imports make, none of which is garbage


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. With no `argv`, the process is the command's own."""
    if argv is None:
        _prepare_process()
    _prepare_streams()
    python_spelling = speller.set(as_flag)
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
    except (ValueError, DivergenceError, ImportError) as error:
        return _fail(str(error))
    finally:
        speller.reset(python_spelling)
    if argv is None:
        gc.freeze()  # the process is about to end: spare it a tenth of a second of collecting pandas
    return 0


def _prepare_process() -> None:
    """Make the settings that only the owner of a process may, before NumPy is loaded."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would spin for a tenth of a second, with no work
    gc.set_threshold(COLLECT_AFTER)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {printable(str(message))}\n"  # other libraries'


def _run(argv: Sequence[str]) -> None:
    from . import commands
    from .arguments import parse

    try:
        arguments = parse(argv)
        with diverting_warnings(lambda held: commands.remark(f"warning: {held.message}")):
            getattr(commands, arguments.command)(arguments)
    finally:
        sys.stdout.flush()  # here, where a failure can be reported


def _prepare_streams() -> None:
    """Replace the streams that the shell closed. Python makes them None, and `print` then fails in silence."""
    for name, mode, access in (("stdin", "r", os.O_RDONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)):
        if getattr(sys, name) is None:  # stdin is then empty, stdout fails, and stderr discards
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))
    if reconfigure := getattr(sys.stdout, "reconfigure", None):  # a name may not fit a terminal's encoding
        reconfigure(errors="backslashreplace")


def is_closed_pipe(error: OSError, platform: str = sys.platform) -> bool:
    """Whether the output's reader has gone. Windows then reports EINVAL, as it does beside a bad file's name."""
    on_windows = platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return on_windows or isinstance(error, BrokenPipeError)


def _fail(message: str) -> int:
    print(f"gradwalk: error: {printable(message)}", file=sys.stderr)
    return 1


def _abandon_stdout() -> None:
    """Discard the output if it cannot be written, or Python would complain again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

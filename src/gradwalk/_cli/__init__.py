"""The `gradwalk` command. Results go to stdout; remarks, and any error as one line, go to stderr."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence

from .._runtime.text import printable
from ..reference import DivergenceError
from . import commands
from .arguments import parse

INTERRUPTED, PIPE_CLOSED = 130, 141  # as the shell reports SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(sys.argv[1:] if argv is None else argv)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):  # a name may not fit a terminal's encoding
        reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: commands.remark(f"warning: {message}")
            getattr(commands, arguments.command)(arguments)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_stdout()
        return PIPE_CLOSED
    except OSError as error:
        _abandon_stdout()
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
    except MemoryError:
        return _fail("out of memory")
    except (ValueError, DivergenceError, ImportError) as error:
        return _fail(str(error))
    if argv is None:
        gc.freeze()  # the process is about to end: spare it a tenth of a second of collecting pandas
    return 0


def _fail(message: str) -> int:
    print(f"gradwalk: error: {printable(message)}", file=sys.stderr)
    return 1


def _abandon_stdout() -> None:
    """If it cannot be written, Python would complain again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

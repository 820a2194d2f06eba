"""The compiled kernels: the fastest build that this CPU runs, or the one named by GRADWALK_ISA."""

import os
import sys
import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING


def _started_as_command() -> bool:
    """Whether the process is `gradwalk` or `python -m gradwalk`, which import the package before they can catch."""
    if sys.argv[:1] == ["-m"]:  # as it is while Python looks for the module
        return sys.orig_argv[-len(sys.argv)].removeprefix("-m") == "gradwalk"
    return any(os.path.basename(program) in ("gradwalk", "gradwalk.exe") for program in sys.argv[:1])


# The kernels' thread pool starts under the GIL, so free-threaded Python turns it on. That costs a command nothing.
if _started_as_command():
    warnings.filterwarnings("ignore", "The global interpreter lock", RuntimeWarning)

from .cpu import builds  # noqa: E402

BUILDS = [name for name in builds() if find_spec(f"{__name__}.{name}")]
ISA = os.environ.get("GRADWALK_ISA") or BUILDS[-1]
if ISA not in BUILDS:
    _problem = f"GRADWALK_ISA is {ISA!r}, but this machine runs only {', '.join(BUILDS)}"
    raise SystemExit(f"gradwalk: error: {_problem}") if _started_as_command() else ImportError(_problem)

if TYPE_CHECKING:
    import gradwalk._kernels.baseline as native
else:
    native = import_module(f"{__name__}.{ISA}")

__all__ = ["BUILDS", "ISA", "native"]

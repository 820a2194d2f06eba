"""The compiled kernels: the fastest build that this CPU runs, or the one named by GRADWALK_ISA."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from .cpu import builds

BUILDS = [name for name in builds() if find_spec(f"{__name__}.{name}")]
ISA = os.environ.get("GRADWALK_ISA") or BUILDS[-1]
if ISA not in BUILDS:
    raise ImportError(f"GRADWALK_ISA is {ISA!r}, but this machine runs only {', '.join(BUILDS)}")

if TYPE_CHECKING:
    import gradwalk._kernels.baseline as native
else:
    native = import_module(f"{__name__}.{ISA}")

__all__ = ["BUILDS", "ISA", "native"]

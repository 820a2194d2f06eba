"""How gradwalk complains: its warnings, and the error for a missing extra."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class DataWarning(UserWarning):
    """Some rows could not be used."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, however deep in the package the cause was found."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "gradwalk":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional feature, so that a failure says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'this needs {error.name}: in your clone of gradwalk, run pip install ".[{extra}]"',
            name=error.name,
        ) from error

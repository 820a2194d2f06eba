"""How gradwalk complains: its warnings, and the error for a missing extra."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import NamedTuple


class DataWarning(UserWarning):
    """Some rows could not be used."""


class Remark(NamedTuple):
    """A warning that was held back."""

    message: str
    category: type[Warning]


_held: ContextVar[list[Remark] | None] = ContextVar("held warnings", default=None)


@contextmanager
def holding_warnings() -> Iterator[list[Remark]]:
    """A list that receives the package's warnings in place of the user. Other threads' calls are not affected."""
    remarks: list[Remark] = []
    token = _held.set(remarks)
    try:
        yield remarks
    finally:
        _held.reset(token)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, however deep in the package the cause was found."""
    if (remarks := _held.get()) is not None:
        remarks.append(Remark(message, category))
        return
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

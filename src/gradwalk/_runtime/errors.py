"""How gradwalk complains: its warnings, and the error for a missing extra."""

import sys
import warnings
from collections.abc import Callable, Iterator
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


_receiver: ContextVar[Callable[[Remark], None] | None] = ContextVar("receiver of warnings", default=None)


@contextmanager
def diverting_warnings(receive: Callable[[Remark], None]) -> Iterator[None]:
    """Give the package's warnings to a function in place of the user. Other threads' calls are not affected."""
    token = _receiver.set(receive)
    try:
        yield
    finally:
        _receiver.reset(token)


@contextmanager
def holding_warnings() -> Iterator[list[Remark]]:
    """A list to which the package's warnings are diverted."""
    remarks: list[Remark] = []
    with diverting_warnings(remarks.append):
        yield remarks


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, however deep in the package the cause was found."""
    if receive := _receiver.get():
        receive(Remark(message, category))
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

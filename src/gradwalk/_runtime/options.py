"""What every group of keyword options shares.

A group is a TypedDict. Each option is `Annotated` with a `Flag`, from which the shell builds its flag of that name.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .._plain.spelling import option

READING = ("sep", "decimal", "header", "skip", "encoding", "sheet")  # the options that belong to `read` and `scan`
MOST_NAMES = 10  # a longer list is surely labels


class Flag(NamedTuple):
    """How an option is written in the shell: `batch_size` is `--batch-size`, and a bool is `--name` or `--no-name`."""

    help: str
    metavar: str | None = None
    read: Callable[[str], Any] = str  # makes a value of what was typed, or raises a ValueError that says why not
    collect: Callable[[list[Any]], Any] | None = None  # such as list or dict: the flag may be repeated
    commas: bool = False  # with `collect`: one flag may hold several values


def read_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


def read_count(text: str) -> int:
    """A whole number, written as 20000, 20_000 or 2e4."""
    if text.isdecimal():  # a seed may have more digits than a float holds
        return int(text)
    number = read_number(text)
    if not number.is_integer():
        raise ValueError(f"{text!r} is not a whole number")
    return int(number)


def is_label(value: object) -> bool:
    """Whether this names a column, as against holding its values."""
    return isinstance(value, str) or not (value is None or hasattr(value, "__len__"))


def are_names(values: object) -> bool:
    """Whether this lists columns' names. As labels, a few texts that all differ would leave one row in each group."""
    if not (isinstance(values, list | tuple) and 0 < len(values) <= MOST_NAMES):
        return False
    return all(isinstance(name, str) for name in values) and len(set(values)) == len(values)


def is_frame(value: object) -> bool:
    """Whether this has named columns. A Dask series has that attribute too."""
    return hasattr(type(value), "columns") and getattr(value, "ndim", 2) == 2


def check_names(options: Mapping[str, object], group: type) -> None:
    """Refuse a misspelt option, as Python does for an ordinary signature."""
    if options and (unknown := options.keys() - group.__annotations__.keys()):
        if (name := min(unknown)) in READING:
            raise TypeError(f"{name} is for reading: give gw.scan(path, {option(name, options[name])}) for the path")
        raise TypeError(f"unexpected option {name!r}; choose from {', '.join(group.__annotations__)}")

"""The flags that follow from a group of options, and the options that follow from the flags given."""

import argparse
import csv
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, get_args

from .._runtime.options import Flag

YES, NO = ("yes", "true"), ("no", "false")
TWO_DASHES = "\0--"  # stands for the value --, which argparse would discard. No argument can hold a null


class Option(NamedTuple):
    """A keyword option of the library, with the flag that stands for it."""

    name: str
    flag: Flag
    is_switch: bool  # a bool: its flag needs no value

    @property
    def spelling(self) -> str:
        return self.name.replace("_", "-")


def options_of(group: type) -> list[Option]:
    """The options that a TypedDict declares."""
    options = []
    for name, annotation in group.__annotations__.items():
        kind, flag = get_args(annotation) if hasattr(annotation, "__metadata__") else (annotation, Flag(""))
        options.append(Option(name, flag, is_switch=kind in (bool, bool | None)))
    return options


def add_flag(add_argument: Callable[..., object], option: Option) -> None:
    """Add an option's flag to a parser, and for a switch its opposite."""
    flag = option.flag
    meaning = flag.help.replace("%", "%%")
    if option.is_switch:
        add_argument(f"--{option.spelling}", nargs="?", const=True, type=_yes_or_no, metavar="yes|no", help=meaning)
        opposite = f"the same as --{option.spelling} no"
        add_argument(f"--no-{option.spelling}", dest=option.name, action="store_false", help=opposite)
        return

    def read_several(text: str) -> list[Any]:
        return [flag.read(piece) for piece in (split_at_commas([text]) if flag.commas else [text])]

    action, read = ("extend", read_several) if flag.collect else ("store", flag.read)
    add_argument(f"--{option.spelling}", action=action, type=explained(read), metavar=flag.metavar, help=meaning)


def given_options(arguments: argparse.Namespace, group: type) -> dict[str, Any]:
    """The group's options whose flags were given, as keyword arguments."""
    given = {}
    for name, flag, _ in options_of(group):
        if name in arguments:
            value = getattr(arguments, name)
            given[name] = flag.collect(value) if flag.collect else value
    return given


def explained(read: Callable[[str], Any]) -> Callable[[str], Any]:
    """A reader of a flag's value whose errors argparse shows, where it would say only "invalid value"."""

    def read_or_explain(text: str) -> Any:
        try:
            return read("--" if text == TWO_DASHES else text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return read_or_explain


def split_at_commas(texts: Iterable[str]) -> list[str]:
    """The values in these texts. One that holds a comma goes in double quotes."""
    try:
        return [value for row in csv.reader(texts, skipinitialspace=True) for value in row]
    except csv.Error:
        raise ValueError("a value that holds a line break goes in double quotes") from None


def _yes_or_no(text: str) -> bool:
    if text.lower() not in YES + NO:
        raise argparse.ArgumentTypeError(f"{text!r} is not yes or no")
    return text.lower() in YES

"""Options as a message names them: `date_format="%d/%m/%y"` in Python, and `--date-format %d/%m/%y` in the shell."""

import json
import re
import shlex
from ast import literal_eval
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import is_dataclass

ANY_VALUE = object()  # the message leaves the value to the user
FLAGS = {"y": "target", "fit_bias": "bias"}  # those that are not the option's own name
COMMA_SEPARATED = {"features", "drop", "categorical", "cluster", "keep"}  # the shell splits their values as CSV
# The options that a model's saved texts name. Those are spelt for Python whoever made the model, and `respelt` later.
IN_SAVED_TEXTS = re.compile(
    r'\b(?:max_iterations|(standardize|errors|lr|iterations|epochs|decay)=(True|None|"\w+"|\d+(?:\.\d+)?(?:e[-+]\d+)?))'
)


def option(name: str, value: object = ANY_VALUE) -> str:
    """The option, with this value, as the user would type it. A value is never cut short."""
    return speller.get()(name, value)


def respelt(saved: str) -> str:
    """A model's saved reason, such as why it stopped, with its options as the user would type them."""
    return IN_SAVED_TEXTS.sub(lambda m: option(m[1], literal_eval(m[2])) if m[1] else option(m[0]), saved)


def in_shell() -> bool:
    """Whether messages are for the shell, for one whose values are written differently there."""
    return speller.get() is as_flag


def as_keyword(name: str, value: object) -> str:
    """The option as Python spells it."""
    if value is ANY_VALUE:
        return name
    if is_dataclass(value):  # an optimizer with its usual settings
        return f"{name}=gw.{type(value).__name__}()"
    return f"{name}={json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)}"


def as_flag(name: str, value: object) -> str:
    """The option as the shell spells it."""
    flag = FLAGS.get(name, name).replace("_", "-")
    if value is ANY_VALUE or value is True:
        return f"--{flag}"
    if value is None:
        return f"no --{flag}"
    if value is False:
        return f"--no-{flag}"
    if isinstance(value, list | tuple):
        return " ".join(as_flag(name, each) for each in value)
    if isinstance(value, dict):
        return " ".join(as_flag(name, f"{column}={setting}") for column, setting in value.items())
    text = type(value).__name__.lower() if is_dataclass(value) else str(value)
    if name in COMMA_SEPARATED and re.search(r'^\s|[,"\n]', text):
        text = '"' + text.replace('"', '""') + '"'
    return f"--{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


speller: ContextVar[Callable[[str, object], str]] = ContextVar("speller", default=as_keyword)

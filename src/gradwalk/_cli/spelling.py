"""The library's messages name an option as Python does, as in `standardize=True`. The shell shows `--standardize`.

Users' text is left alone. A message quotes it, except for features such as `seed=3`, whose forms match no rule here.
"""

import re

from .._api.options import FitOptions, TrainOptions
from .._io.options import ReadingOptions
from .flags import options_of

_OPTIONS = [option for group in (ReadingOptions, TrainOptions, FitOptions) for option in options_of(group)]
FLAGS = {option.name: f"--{option.spelling}" for option in _OPTIONS} | {
    "y": "--target",
    "lr": "--lr",
    "iterations": "--iterations",
    "tol": "--tol",
    "max_iterations": "--max-iterations",
}

_NAME = rf"(?<!-)\b(?:{'|'.join(FLAGS)})\b"
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_NUMBER = r"(?:(?<=tol=)|(?<=validation=))[\d.e-]*\d"
_VALUE = rf"True or False|True|False|gw\.\w+\(\)|{_NUMBER}|{_QUOTED}|(?![^\s,;])"
_PARTS = re.compile(
    rf"(?P<option>{_NAME})=(?P<value>{_VALUE})(?: / --[\w-]+(?: yes or no)?)?"  # such as sep=";" / --sep
    rf"|(?P<bare>^{_NAME}(?= must | is | keeps )|\b(?i:give|lower|raise) {_NAME}(?: or {_NAME})?(?!=))"
    r"|\b(?P<loss>Huber|Quantile)\((?P<setting>[\w.]+)\)"
    rf"|{_QUOTED}"
)


def with_flags(message: str) -> str:
    return _PARTS.sub(_respell, message)


def _respell(part: re.Match[str]) -> str:
    if part["option"]:
        return _flag_with_value(FLAGS[part["option"]], part["value"])
    if part["bare"]:
        return " ".join(FLAGS.get(word, word) for word in part["bare"].split())
    if part["loss"]:
        return f"{part['loss'].lower()}:{part['setting'].upper()}"
    return part[0]


def _flag_with_value(flag: str, value: str) -> str:
    if value in ("", "True"):
        return flag
    if value == "False":
        return flag.replace("--", "--no-")
    if value == "True or False":
        return f"{flag} yes or no"
    if value.startswith("gw."):
        return f"{flag} {value.removeprefix('gw.').removesuffix('()').lower()}"
    unquoted = value.strip("'\"")
    return f"{flag} {unquoted if unquoted.isalnum() else value}"

"""The command line's grammar. A flag that is not given is absent, so the library's defaults apply."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__
from .._kernels import ISA
from .._runtime.text import printable
from ..reference import Huber, Loss, Quantile


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, argument_default=argparse.SUPPRESS, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)} (see --help)\n")


def _loss(text: str) -> Loss:
    name, _, number = text.lower().replace("half-squared", "half_squared").partition(":")
    try:
        if name in ("squared", "half_squared", "huber") and not number:
            return name
        if name in ("huber", "quantile") and number:
            return Huber(float(number)) if name == "huber" else Quantile(float(number))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    raise argparse.ArgumentTypeError(f"{text!r} is not squared, half_squared, huber, huber:DELTA or quantile:Q")


def _yes_or_no(text: str) -> bool:
    if text.lower() not in ("yes", "true", "no", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is not yes or no")
    return text.lower() in ("yes", "true")


def count(text: str) -> int:
    """Named for argparse's "invalid count value". It takes 20000, 20_000 and 2e4."""
    if not float(text).is_integer():
        raise ValueError(text)
    return int(float(text))


def _reading(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="a table: text, .gz, .xlsx or .parquet; - is standard input")
    add = parser.add_argument_group("reading (worked out unless given)").add_argument
    add("--encoding", help="default: utf-8")
    add("--sep", help="such as ; or tab")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or ,")
    add(
        "--header",
        nargs="?",
        const=True,
        type=_yes_or_no,
        metavar="yes|no",
        help="whether a row names the columns",
    )
    add("--no-header", dest="header", action="store_false", help="the same as --header no")
    add("--sheet", help="a workbook's sheet, by name or by number from 0")


def _training(parser: Parser) -> None:
    _reading(parser)
    add = parser.add_argument_group("columns (repeat a flag, or separate names with commas)").add_argument
    add("--target", metavar="COLUMN", help="what to predict (default: the last column)")
    for name, meaning in (
        ("features", "use only these"),
        ("drop", "use all but these"),
        ("categorical", "treat these number codes as categories"),
    ):
        add(f"--{name}", action="append", metavar="COLUMNS", help=meaning)
    add("--missing", action="append", type=float, metavar="NUMBER", help="a code that stands for a gap")
    add = parser.add_argument_group("objective").add_argument
    add("--loss", type=_loss, help="squared (default), half_squared, huber, huber:DELTA or quantile:Q")
    add("--sample-weight", metavar="COLUMN", help="how much each row counts")
    add("--l1", type=float, help="penalty on the weights' absolute values")
    add("--l2", type=float, help="penalty on the weights' squares")
    add("--no-bias", dest="fit_bias", action="store_false", help="hold the bias at zero")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def _walking(parser: Parser) -> None:
    parser.add_argument("--iterations", type=count, metavar="N", help="updates to make (default: 1000)")
    parser.add_argument("--lr", type=float, metavar="R", help="learning rate (default: a stable one)")


def _results(parser: Parser) -> None:
    add = parser.add_argument_group("results").add_argument
    add("--predict", action="append", metavar="VALUES", help="predict one example, such as 1650,3")
    add("--save", metavar="MODEL", help="write the model as JSON")
    add("--plot", metavar="IMAGE", help="draw the fit as PNG, SVG or PDF")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = Parser(prog="gradwalk", description="Linear regression by gradient descent.")
    parser.add_argument("--version", action="version", version=f"gradwalk {__version__} ({ISA} kernels)")
    commands = parser.add_subparsers(dest="command", required=True)
    train, fit, compare, predict = (
        commands.add_parser(name, help=meaning, description=meaning)
        for name, meaning in (
            ("train", "walk as the textbook does, step for step"),
            ("fit", "find the best line, with nothing to tune"),
            ("compare", "run the kernels against the plain-Python reference"),
            ("predict", "write a saved model's predictions as CSV"),
        )
    )
    for command, groups in (
        (train, (_training, _walking, _results)),
        (fit, (_training, _results)),
        (compare, (_training, _walking)),
    ):
        for add_group in groups:
            add_group(command)
    train.add_argument("--log-every", type=count, metavar="K", help="print the loss of every Kth iteration")
    predict.add_argument("model", metavar="MODEL", help="a file written by --save")
    _reading(predict)
    predict.add_argument("--interval", action="store_true", help="add the bounds of a 95%% prediction interval")
    predict.add_argument("--keep", action="append", metavar="COLUMN", help="copy this column to the output")

    words: list[str] = []
    for word in argv:  # argparse would take a value such as -3,4 or -1e-3 for a flag
        if words and re.fullmatch(r"--[\w-]+", words[-1]) and re.match(r"-\.?\d", word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return parser.parse_args(words)

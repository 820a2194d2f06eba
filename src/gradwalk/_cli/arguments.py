"""The command line's grammar. A flag that is not given is absent, so the library's defaults apply."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__
from .._api.options import DescentOptions, FitOptions, TrainOptions
from .._columns.options import ColumnOptions
from .._io.options import ReadingOptions
from .._kernels import ISA
from .._runtime.options import read_count, read_number
from .._runtime.text import printable
from .flags import NO, TWO_DASHES, YES, add_flag, explained, options_of

OPTIONS = {"train": TrainOptions, "fit": FitOptions, "compare": DescentOptions}  # each command's group
COUNT, NUMBER, TEXT = explained(read_count), explained(read_number), explained(str)


class Parser(argparse.ArgumentParser):
    """A parser that takes no abbreviations, and whose errors are one line."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, argument_default=argparse.SUPPRESS, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)} (see --help)\n")


def _reading(parser: Parser) -> None:
    """Add the file, and the flags that say how to read it."""
    parser.add_argument("file", metavar="FILE", help="CSV, Excel, Parquet or another table, or a folder; - is stdin")
    add = parser.add_argument_group("reading (worked out unless given)").add_argument
    for option in options_of(ReadingOptions):
        add_flag(add, option)


def _training(parser: Parser, group: type) -> None:
    """Add the file, and the flags of a trainer that has this group of options."""
    _reading(parser)
    add_to_columns = parser.add_argument_group("columns (repeat a flag, or separate names with commas)").add_argument
    add_to_model = parser.add_argument_group("model").add_argument
    add_to_columns("--target", type=TEXT, metavar="COLUMN", help="what to predict (default: the last column)")
    for option in options_of(group):
        add_flag(add_to_columns if option.name in ColumnOptions.__annotations__ else add_to_model, option)
    add_to_model("--no-bias", dest="fit_bias", action="store_false", help="hold the bias (the intercept) at zero")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The command, and the value of each flag that was given."""
    parser = Parser(prog="gradwalk", description="Linear regression by gradient descent.")
    parser.add_argument("--version", action="version", version=f"gradwalk {__version__} ({ISA} kernels)")
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, meaning: str) -> Parser:
        command = commands.add_parser(name, help=meaning, description=meaning)
        if name in OPTIONS:
            _training(command, OPTIONS[name])
        return command

    train = add_command("train", "walk as the textbook does, step for step")
    fit = add_command("fit", "find the best line, with nothing to tune")
    compare = add_command("compare", "run the kernels against the plain-Python reference")
    predict = add_command("predict", "write a saved model's predictions as CSV")
    show = add_command("show", "print a saved model's summary")

    for command in (train, compare):
        command.add_argument("--iterations", type=COUNT, metavar="N", help="updates to make (default: 1000)")
        command.add_argument("--lr", type=NUMBER, metavar="R", help="learning rate (default: a stable one)")
    train.add_argument("--log-every", type=COUNT, metavar="K", help="print the loss of every Kth iteration")
    fit.add_argument("--tol", type=NUMBER, help="stop this near the minimum, relatively (default: rounding level)")
    fit.add_argument("--max-iterations", type=COUNT, metavar="N", help="the most steps to take")
    fit.add_argument(
        "--by", type=TEXT, metavar="COLUMN", help="fit one model for each group, and write their coefficients as CSV"
    )
    for command in (train, fit):
        add = command.add_argument_group("results").add_argument
        add("--predict", action="append", type=TEXT, metavar="VALUES", help="predict one example, such as 1650,3")
        add("--save", type=TEXT, metavar="MODEL", help="write the model as JSON; - is standard output")
        add("--plot", type=TEXT, metavar="IMAGE", help="draw the fit as PNG, SVG or PDF")

    predict.add_argument("model", metavar="MODEL", help="a file written by --save")
    _reading(predict)
    predict.add_argument("--interval", action="store_true", help="add the bounds of a 95%% prediction interval")
    predict.add_argument("--kind", type=TEXT, help="of the interval: observation (default), or mean for the line's own")
    predict.add_argument(
        "--sample-weight", type=TEXT, metavar="COLUMN", help="the new rows' weights, on which intervals depend"
    )
    predict.add_argument("--mean", action="store_true", help="correct a transformed target to its mean")
    predict.add_argument("--explain", action="store_true", help="add the average and each term's part of a prediction")
    predict.add_argument("--by", type=TEXT, metavar="COLUMN", help="the new rows' groups (default: as in training)")
    predict.add_argument("--keep", action="append", type=TEXT, metavar="COLUMN", help="copy this column to the output")

    show.add_argument("model", metavar="MODEL", help="a file written by --save")
    show.add_argument("--sql", type=TEXT, metavar="DIALECT", help="print it as SQL: duckdb, postgres, sqlite and more")
    show.add_argument("--json", action="store_true", help="print it as one JSON object")
    for command in (fit, show):
        meaning = 'test a hypothesis, such as "a = 0, b = 2*c", or a term by its name'
        command.add_argument("--test", action="append", type=TEXT, metavar="HYPOTHESIS", help=meaning)

    return parser.parse_args(_attach_values(argv))


def _attach_values(argv: Sequence[str]) -> list[str]:
    """The arguments, with each value joined to its flag where argparse would misread it.

    It would take -3,4 for a flag, and the file in `--header a.csv` for a switch's value.
    """
    options = [option for group in (ReadingOptions, *OPTIONS.values()) for option in options_of(group)]
    switches = {f"--{option.spelling}" for option in options if option.is_switch}
    words: list[str] = []
    for word in argv:
        previous = words[-1] if words else ""
        if previous in switches and word.lower() not in YES + NO:
            words[-1] += "=yes"
            words.append(word)
        elif re.fullmatch(r"--[\w-]+", previous) and re.match(r"-\.?\d", word):
            words[-1] += f"={word}"
        elif re.fullmatch(r"--[\w-]+=--", word):
            words.append(word.removesuffix("--") + TWO_DASHES)
        else:
            words.append(word)
    return words

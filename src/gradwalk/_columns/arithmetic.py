"""The functions that a model computes with, and a saved tree's values, faults and inverse.

Everything is a float, so no integer overflows. True is 1, false is 0, and a date is days since 1970-01-01.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .._io.clock import hour, month, week, weekday, year
from .._runtime.numbers import Floats
from .expression import Among, Call, Column, Expression, Number, call, children, columns_in

Values: TypeAlias = Floats | np.float64
Reader: TypeAlias = Callable[[Column | Among], Values]


class Function(NamedTuple):
    """A function of numbers. It gives NaN for NaN."""

    compute: Callable[..., Any]
    arity: int | None = 1  # None for two or more
    gives: Literal["number", "truth", "category"] = "number"
    domain: str = ""  # the values that it takes, in words


def _keeping_nan(compute: Callable[..., Any], *operands: Values) -> Values:
    return np.where(reduce(np.logical_or, map(np.isnan, operands)), np.nan, compute(*operands))


def _test(compute: Callable[..., Any], arity: int | None = 2) -> Function:
    return Function(partial(_keeping_nan, compute), arity, "truth")


def _is_among(value: Values, *listed: Values) -> Any:
    return reduce(np.logical_or, (value == each for each in listed))


def _choose(condition: Values, if_true: Values, if_false: Values) -> Values:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, if_true, if_false))


COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
DATE_PARTS = ("year", "month", "week", "weekday", "hour")
FUNCTIONS = {
    "+": Function(np.add, 2),
    "-": Function(np.subtract, 2),
    "*": Function(np.multiply, 2),
    "/": Function(np.divide, 2),
    "^": Function(partial(_keeping_nan, pow), 2),
    **{sign: _test(compare) for sign, compare in COMPARISONS.items()},
    "%in%": _test(_is_among, None),
    "&": _test(np.logical_and),
    "|": _test(np.logical_or),
    "!": _test(np.logical_not, 1),
    "log": Function(np.log, domain="positive"),
    "log1p": Function(np.log1p, domain="above -1"),
    "log2": Function(np.log2, domain="positive"),
    "log10": Function(np.log10, domain="positive"),
    "sqrt": Function(np.sqrt, domain="zero or more"),
    "exp": Function(np.exp),
    "expm1": Function(np.expm1),
    "abs": Function(np.abs),
    "sign": Function(np.sign),
    "floor": Function(np.floor),
    "sin": Function(np.sin),
    "cos": Function(np.cos),
    "pmin": Function(np.minimum, 2),
    "pmax": Function(np.maximum, 2),
    "ifelse": Function(_choose, 3),
    "year": Function(year),
    **{part.__name__: Function(part, gives="category") for part in (month, week, weekday, hour)},
}


def takes(function: Function, count: int) -> bool:
    """Whether a function takes this many arguments."""
    return count == function.arity if function.arity else count >= 2


def gives_truths(expression: Expression) -> bool:
    function = FUNCTIONS.get(expression.function) if isinstance(expression, Call) else None
    return function.gives == "truth" if function else isinstance(expression, Among)


def no_columns(leaf: Column | Among) -> Values:
    """The reader for a tree of numbers alone."""
    raise LookupError(leaf)


def evaluate(expression: Expression, read: Reader) -> Any:
    """The values of a saved tree, given those of its leaves. They are not finite where they cannot be computed."""
    if isinstance(expression, Call):
        with np.errstate(all="ignore"):
            operands = [_operand(each, read) for each in expression.arguments]
            return FUNCTIONS[expression.function].compute(*operands)
    return read(expression) if isinstance(expression, Column | Among) else np.float64(expression.value)


def _operand(expression: Expression, read: Reader) -> Any:
    """The values with NaN for infinity, which a later step could turn back into a number."""
    values = evaluate(expression, read)
    return values if np.isfinite(values.sum()) else np.where(np.isinf(values), np.nan, values)


def fault(expression: Expression, read: Reader) -> tuple[Expression, str]:
    """The first part of a tree that cannot be computed in one row, and why."""
    operands = [float(evaluate(each, read)) for each in children(expression)]
    suspects = list(zip(children(expression), operands, strict=True))
    function = expression.function if isinstance(expression, Call) else ""
    if function == "ifelse":
        del suspects[2 if operands[0] else 1]
    for argument, value in suspects:
        if not np.isfinite(value):
            return fault(argument, read)
    match function, operands:
        case ("/", [_, 0]) | ("^", [0, _]):
            return expression, "division by zero"
        case "^", [base, power] if base < 0 and power % 1:
            return expression, f"the negative number {base:g} has no power {power:g}"
        case _, [value] if domain := FUNCTIONS[function].domain:
            hint = "; log1p takes zeros" if function == "log" and value == 0 else ""
            return expression, f"{function} takes values that are {domain}, not {value:g}{hint}"
    return expression, f"{function} gives a number too large for floating point"


def inverse(expression: Expression) -> Expression | None:
    """The tree that undoes one, if it is one-to-one in a column that it has once. Its own column is the result."""
    columns = columns_in(expression)
    undone: Expression | None = columns[0] if len(columns) == 1 and columns[0].read_as == "number" else None
    while undone and isinstance(expression, Call):
        varying = [each for each in expression.arguments if not isinstance(each, Number)]
        if len(varying) != 1:
            return None
        undone, expression = _undone(expression, undone), varying[0]
    return undone


def _undone(step: Call, result: Expression) -> Expression | None:
    """The one argument of a step that is not a number, from its result."""
    match step.function, step.arguments:
        case ("log" | "log1p" | "exp" | "expm1") as function, _:
            return call({"log": "exp", "log1p": "expm1", "exp": "log", "expm1": "log1p"}[function], result)
        case ("log2" | "log10") as function, _:
            return call("^", float(function.removeprefix("log")), result)
        case "sqrt", _:
            return call("^", call("pmax", result, 0), 2)
        case ("+", (Number(number), _) | (_, Number(number))):
            return call("-", result, number)
        case ("*", (Number(number), _) | (_, Number(number))) if number:
            return call("/", result, number)
        case ("-" | "/") as sign, (Number(number), _) if number or sign == "-":
            return call(sign, number, result)
        case ("-" | "/") as sign, (_, Number(number)):
            return call("+" if sign == "-" else "*", result, number)
        case "^", (_, Number(power)) if power % 2 == 1:
            return call("*", call("sign", result), call("^", call("abs", result), 1 / power))
        case "^", (_, Number(power)) if power % 1:
            return call("^", call("pmax", result, 0), 1 / power)
        case "^", (Number(base), _) if 0 < base != 1:
            return call("/", call("log", result), float(np.log(base)))
    return None

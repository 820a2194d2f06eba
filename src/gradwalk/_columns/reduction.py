"""Arithmetic as it was written, reduced to the few functions that a model computes with."""

from collections.abc import Callable
from inspect import signature
from math import isfinite
from typing import TypeVar

from .._io.names import show
from .arithmetic import COMPARISONS, FUNCTIONS, evaluate, fault, no_columns, takes
from .expression import STATISTICS, Call, Column, Expression, Number, Text, call, calls_in, children, is_call, written
from .functions import MOST_DEGREES
from .synonyms import CONSTANTS, INSTEAD
from .syntax import FormulaError

TRUE, FALSE = Number(1), Number(0)
TERM_FUNCTIONS = ("C", "relevel", "poly", "spline", "smooth", "ridge", "i")  # `variables` makes their terms

Result = TypeVar("Result")


def varying(expression: Expression, as_written: Expression) -> Expression:
    """The expression, unless it has no column outside a statistic."""

    def varies(node: Expression) -> bool:
        return isinstance(node, Column) or (not is_call(node, *STATISTICS) and any(map(varies, children(node))))

    if not varies(expression):
        raise FormulaError(f"{show(written(as_written))} is the same in every row")
    return expression


def reduced(tree: Expression) -> Expression:
    """The tree in terms of FUNCTIONS and STATISTICS alone, with its constants worked out."""
    match tree:
        case Number() | Column():
            return tree
        case Call("-", (operand,)):
            return reduced(call("*", -1, operand))
        case Call("(" | "+", (operand,)):
            return reduced(operand)
        case Call(sign, operands) if sign in COMPARISONS or sign == "%in%":
            return _comparison(sign, *operands)
        case Call(function, arguments) if function in SHORTHANDS:
            if (longhand := applied(function, SHORTHANDS[function], arguments)) != tree:
                return reduced(longhand)
    if not is_call(tree, *FUNCTIONS, *STATISTICS):
        raise _unknown(tree)
    listed = FUNCTIONS.get(tree.function, FUNCTIONS["abs"])
    if not takes(listed, len(tree.arguments)) or any(is_call(each, "=") for each in tree.arguments):
        raise FormulaError(f"{tree.function} takes {listed.arity} argument(s), given without names")
    return _folded(Call(tree.function, tuple(map(reduced, tree.arguments))))


def _folded(step: Call) -> Expression:
    """A step, or its result if it has only numbers."""
    match step:
        case Call("^", (_, Number(power))) if abs(power) > MOST_DEGREES:
            raise FormulaError(f"the power {power:g} is beyond {MOST_DEGREES}, which is the limit")
        case Call(function, (argument,)) if function in STATISTICS:
            varying(argument, argument)
    if not all(isinstance(each, Number) for each in step.arguments):
        return step
    if not isfinite(value := float(evaluate(step, no_columns))):
        raise FormulaError(f"in {written(step)}, {fault(step, no_columns)[1]}")
    return Number(value)


def _comparison(sign: str, left: Expression, right: Expression) -> Expression:
    """A comparison, in which any text stands on the right of a column."""
    if is_call(left, *COMPARISONS):
        raise FormulaError("comparisons do not chain; write (a < x) & (x < b)")
    if isinstance(left, Text) and sign != "%in%":
        sign, left, right = sign.translate(str.maketrans("<>", "><")), right, left
    left = reduced(left)
    others = [each if isinstance(each, Text) else reduced(each) for each in items_of(right, sign == "%in%")]
    if not isinstance(left, Column) and any(isinstance(each, Text) for each in others):
        raise FormulaError("only a column can be compared with text")
    return _folded(Call(sign, (left, *others)))


def items_of(tree: Expression, several: bool = True) -> list[Expression]:
    """The items of c(1, 2), [1, 2] or 1:3, or else the one value."""
    match tree:
        case Call("c", items) if several and items:
            return [each for item in items for each in items_of(item)]
        case Call("(", (inner,)):
            return items_of(inner, several)
        case Call(":", ends) if several:
            first, last = (whole_number(end, "a range", -(10**15), 10**15) for end in ends)
            if abs(last - first) > MOST_DEGREES:
                raise FormulaError(f"a range may span {MOST_DEGREES} at most; write (x >= a) & (x <= b)")
            return [Number(float(each)) for each in range(min(first, last), max(first, last) + 1)]
    return [tree]


def _unknown(tree: Expression) -> FormulaError:
    """The refusal of what cannot stand in arithmetic."""
    if not isinstance(tree, Call):
        return FormulaError(f"the text {written(tree)} is compared with no column; a column's name goes in backticks")
    if (name := tree.function) in TERM_FUNCTIONS:
        return FormulaError(f"{name}() makes a term of its own, and cannot stand inside another function")
    if name in ("[", "[["):
        return FormulaError('a[x] stands only after the bar; a column is named alone, or as Q("its name")')
    if not name[0].isalnum() and name[0] != "_":
        return FormulaError(f"{show(name)} cannot stand inside a function")
    known = ", ".join(filter(str.isidentifier, dict.fromkeys([*TERM_FUNCTIONS, *SHORTHANDS, *FUNCTIONS])))
    advice = INSTEAD.get(name, f"compute such a column first, or use one of {known}")
    return FormulaError(f"there is no function {show(name)}; {advice}")


def applied(name: str, function: Callable[..., Result], arguments: tuple[Expression, ...]) -> Result:
    """A function's result for a formula's arguments, of which some may have keywords."""
    positional, keywords = [], {}
    for argument in arguments:
        match argument:
            case Call("=", (Text(keyword), value)):
                keywords[keyword] = value
            case _:
                positional.append(argument)
    try:
        signature(function).bind(*positional, **keywords)
    except TypeError as error:
        raise FormulaError(f"{name}({', '.join(signature(function).parameters)}): {error}") from None
    return function(*positional, **keywords)


def whole_number(tree: Expression | None, what: str, least: int = 1, most: int = MOST_DEGREES) -> int:
    match tree and reduced(tree):
        case Number(value) if value.is_integer() and least <= value <= most:
            return int(value)
    raise FormulaError(f"{what} needs a whole number from {least} to {most}")


def truth(tree: Expression) -> bool:
    match tree:
        case Number(value):
            return bool(value)
        case Column(name) if name in CONSTANTS:  # the table has a column T or F
            return bool(CONSTANTS[name])
    raise FormulaError(f"{show(written(tree))} stands where TRUE or FALSE should")


def _log(x: Expression, base: Expression | None = None) -> Expression:
    return call("/", call("log", x), call("log", base)) if base else call("log", x)


def _scale(x: Expression, center: Expression = TRUE, scale: Expression = TRUE) -> Expression:
    if not truth(center):
        raise FormulaError("scale always takes the mean away; write I(x/sd(x)) to keep it")
    if any(len(calls_in(inner, "scale", "center")) > 1 for inner in calls_in(x, "scale", "center")):
        raise FormulaError("scale may stand within one other, which is the limit")  # each repeats its argument
    centred = call("-", x, call("mean", x))
    return call("/", centred, call("sd", x)) if truth(scale) else centred


SHORTHANDS: dict[str, Callable[..., Expression]] = {
    "I": lambda x: x,
    "log": _log,
    "scale": _scale,
    "center": lambda x: _scale(x, scale=FALSE),
    "square": lambda x: call("^", x, 2),
    "pow": lambda x, power: call("^", x, power),
}

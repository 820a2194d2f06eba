"""The tree that a formula is read into. It is data, which is walked and never run.

As it is read, a tree has columns, numbers, texts and calls. Signs are calls too, as are brackets, the dot and
`keyword=value`. A model saves a plainer tree: it has no texts, and calls only `arithmetic.FUNCTIONS` and COMBINE.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, TypeGuard

from .._io.cells import spell
from .._runtime.codec import UNSAVED

Reading: TypeAlias = Literal["number", "category", "date"]

COMBINE = "combine"  # the category whose levels are the combinations of its arguments' that occur
STATISTICS = ("mean", "sd")  # of the training rows, which a model saves as numbers
NUMERAL = r"(?!0\d)(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d+)?"
_TIGHT_SIGNS = ("^", "/", ":", "=")


@dataclass(frozen=True)
class Column:
    tag = "column"

    name: str
    read_as: Reading = "number"


@dataclass(frozen=True)
class Number:
    tag = "number"

    value: float
    name: str = field(default="", compare=False, metadata=UNSAVED)  # of a constant or a statistic: TRUE, mean


@dataclass(frozen=True)
class Text:
    tag = "text"

    value: str


@dataclass(frozen=True)
class Among:
    """1 where a category has one of these levels, and 0 where it has any other, seen in training or not."""

    tag = "among"

    column: Column
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Call:
    tag = "call"

    function: str
    arguments: "tuple[Expression, ...]" = ()


Expression: TypeAlias = Column | Number | Text | Among | Call
DOT = Call(".")


def call(function: str, *arguments: Expression | float) -> Call:
    return Call(function, tuple(Number(float(each)) if isinstance(each, float | int) else each for each in arguments))


def is_call(expression: Expression, *functions: str) -> TypeGuard[Call]:
    return isinstance(expression, Call) and expression.function in functions


def children(expression: Expression) -> tuple[Expression, ...]:
    if isinstance(expression, Among):
        return (expression.column,)
    return expression.arguments if isinstance(expression, Call) else ()


def walk(expression: Expression) -> Iterator[Expression]:
    """Every node, from left to right, with a call before its arguments."""
    waiting = [expression]
    while waiting:
        yield (node := waiting.pop())
        waiting += children(node)[::-1]


def calls_in(expression: Expression, *functions: str) -> list[Call]:
    """Every call in a tree, or those of these functions."""
    calls = (node for node in walk(expression) if isinstance(node, Call))
    return [each for each in calls if not functions or each.function in functions]


def columns_in(expression: Expression) -> list[Column]:
    return list(dict.fromkeys(node for node in walk(expression) if isinstance(node, Column)))


def depth(expression: Expression) -> int:
    """How many calls lie within each other."""
    level, count = children(expression), 0
    while level:
        level, count = tuple(child for node in level for child in children(node)), count + 1
    return count


def rewritten(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """The tree with each node changed, after its arguments."""
    if isinstance(expression, Call):
        expression = Call(expression.function, tuple(rewritten(each, change) for each in expression.arguments))
    return change(expression)


def substituted(expression: Expression, changes: Mapping[Expression, Expression]) -> Expression:
    """The tree with some of its nodes replaced."""
    return rewritten(expression, lambda node: changes.get(node, node))


def quoted(name: str) -> str:
    """A column's name as a formula must write it."""
    if re.fullmatch(r"[\w.]+", name) and not re.fullmatch(rf"{NUMERAL}L?|\.", name):
        return name
    return "`" + name.replace("`", "``") + "`"


def written(expression: Expression, spelt: Callable[[str], str] = quoted) -> str:
    """The text of a tree as it was read, brackets and all. `spelt` writes the name of a column."""

    def text(node: Expression) -> str:
        return written(node, spelt)

    match expression:
        case Column(name):
            return spelt(name)
        case Number(value, name):
            return name or spell(value)
        case Text(value):
            return '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'
        case Call(".", ()):
            return "."
        case Call("(", (inner,)):
            return f"({text(inner)})"
        case Call("[", (category, *slopes)):
            return f"{text(category)}[{', '.join(map(text, slopes))}]"
        case Call("[[", (category, *slopes)):
            return f"{text(category)}[[{', '.join(map(text, slopes))}]]"
        case Call("=", (Text(keyword), value)):
            return f"{keyword}={text(value)}"
        case Call(function, arguments) if re.match(r"[\w.]", function):
            return f"{function}({', '.join(map(text, arguments))})"
        case Call(sign, (operand,)):
            return sign + text(operand)
        case Call(sign, operands):
            return (sign if sign in _TIGHT_SIGNS else f" {sign} ").join(map(text, operands))
    raise TypeError(f"{expression} is not part of a formula as it is written")

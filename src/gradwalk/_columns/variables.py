"""The variables that stand between a formula's signs: a column, a computed value, or a function that makes terms."""

from collections.abc import Callable, Sequence
from itertools import product
from math import prod
from typing import NamedTuple, TypeAlias

from .._io.cells import spell
from .._io.names import show
from .arithmetic import DATE_PARTS, FUNCTIONS
from .expression import (
    COMBINE,
    Call,
    Column,
    Expression,
    Number,
    Text,
    call,
    calls_in,
    columns_in,
    is_call,
    rewritten,
    walk,
    written,
)
from .functions import Polynomial, Spline
from .reduction import FALSE, TERM_FUNCTIONS, applied, items_of, reduced, truth, varying, whole_number
from .smooth import Smooth
from .synonyms import INSTEAD
from .syntax import FormulaError

MOST_TERMS = 100_000  # that any part of a formula may expand to
MOST_PENALTY = 1e12  # of ridge(): a larger factor, or a smaller one than its inverse, would be lost in rounding
_CATEGORIES = [name for name, function in FUNCTIONS.items() if function.gives == "category"]


class Use(NamedTuple):
    """What a formula asks of a column."""

    column: str
    categorical: bool = False
    every_level: bool = False  # so that true and false are levels, and a lone level is kept

    @classmethod
    def in_step(cls, column: Column, step: Call) -> "Use":
        """The use of a column that is an argument of this step."""
        return cls(column.name, step.function == COMBINE, step.function == COMBINE or _has_text(step))


def _has_text(step: Call) -> bool:
    return any(isinstance(each, Text) for each in step.arguments)


class Variable(NamedTuple):
    """A factor of a term, before any row is read."""

    name: str
    expression: Expression
    categorical: bool = False
    basis: type[Polynomial | Spline | Smooth] | None = None
    degree: int = 0
    baseline: str | None = None  # the level that was asked for
    full: bool | None = None  # whether every level has a feature, unless R's rule is to decide
    uncontrasted: bool = False  # some term needs its every level
    fixed: bool = False  # it stands after the bar
    curves: int = 1  # how many smooth factors its term has
    penalty: float = 1.0  # the factor that ridge() puts on its term's l2
    exact: bool = False  # its term is in ridge(), and so brings no margins

    @property
    def columns(self) -> list[str]:
        return [column.name for column in columns_in(self.expression)]

    @property
    def is_bare(self) -> bool:
        return isinstance(self.expression, Column)

    def uses(self) -> list[Use]:
        """What it asks of each of its columns."""
        if isinstance(self.expression, Column):
            return [Use(self.expression.name, self.categorical, self.uncontrasted)]
        steps = calls_in(self.expression)
        return [Use.in_step(each, step) for step in steps for each in step.arguments if isinstance(each, Column)]

    @property
    def clocks(self) -> list[str]:
        """The columns whose dates it takes apart, or compares with one that is written out."""
        steps = (step for step in calls_in(self.expression) if step.function in DATE_PARTS or _has_text(step))
        return [column.name for step in steps for column in columns_in(step)]


Product: TypeAlias = tuple[Variable, ...]


def terms_of(tree: Expression) -> list[Product]:
    """The terms that one operand of a formula stands for. There may be several, as for raw powers."""
    match tree:
        case Column(name):
            return [(Variable(name, tree),)]
        case Call(":", operands):
            return interactions(list(map(terms_of, operands)))
        case Call(function, arguments) if function in TERM_FUNCTIONS:
            return applied(function, _TERM_MAKERS[function], arguments)
    return [(variable(tree)._replace(categorical=is_call(tree, *_CATEGORIES)),)]


def interactions(operands: Sequence[list[Product]]) -> list[Product]:
    """Each product of one term from every operand. The first operand varies fastest."""
    check_count(prod(map(len, operands)))
    return [sum(terms[::-1], ()) for terms in product(*operands[::-1])]


def check_count(terms: int) -> None:
    if terms > MOST_TERMS:
        raise FormulaError(f"it could make over {MOST_TERMS:,} terms, which is the limit")


def fixed_effects(tree: Expression) -> list[Product]:
    """The terms of one operand after the bar: a, a^b, a[x] with a slope for each level, or a[[x]] with that alone."""
    match tree:
        case Call("[" | "[[" as bracket, (levels, *numbers)):
            category = _combination(levels)
            slopes: list[Product] = [(category._replace(full=True), _times(each)) for each in numbers]
            return slopes if bracket == "[[" else [(category,), *slopes]
        case Call("^", (first, second)) if is_call(second, "[", "[[", "^"):
            # a^b[x] is read as a^(b[x]), and a^b^c as a^(b^c)
            regrouped = (call(COMBINE, first, second.arguments[0]), *second.arguments[1:])
            return fixed_effects(Call(second.function, regrouped))
    return [(_combination(tree),)]


def _combination(tree: Expression) -> Variable:
    """The fixed effect whose levels are those of a category, or the combinations of several."""

    def parts(node: Expression) -> list[Variable]:
        match node:
            case Call("^" | ":" | "combine", operands):
                return [part for operand in operands for part in parts(operand)]
            case Call("+" | "-" | "*" | "/" as sign, _):
                raise FormulaError(f"there is no {sign} after the bar; write a + b, a^b for pairs, or a[x] for slopes")
        return [_as_category(node)]

    first, *others = found = list(dict.fromkeys(parts(tree)))
    combined = Variable("^".join(part.name for part in found), call(COMBINE, *(part.expression for part in found)))
    return (combined if others else first)._replace(categorical=True, fixed=True)


def target_of(tree: Expression) -> Variable:
    """What is left of the ~. Its columns need not be in the table, as `y` may bring one."""
    if is_call(tree, "+", *TERM_FUNCTIONS):
        raise FormulaError("left of the ~ must be one column or one computed number, like I(a + b); or see fit_each")
    return variable(tree)


def variable(tree: Expression) -> Variable:
    """A column, or a number that is computed from some."""
    numbers = [node for node in walk(tree) if isinstance(node, Number)]
    if len(numbers) == 1 and not columns_in(tree):  # a column's name may be a number, as in log(2019)
        tree = rewritten(tree, lambda node: Column(written(node)) if node is numbers[0] else node)
    expression = varying(reduced(tree), tree)
    if isinstance(expression, Column) and tree != expression:  # as.numeric(x) must not be taken for a category
        expression = call("*", expression, 1)
    return Variable(written(tree, str), expression)


def _level(tree: Expression) -> str:
    """The level that a text, a number or a truth names."""
    match tree:
        case Text(level):
            return level
        case Number(value, name) if name:
            return str(bool(value))
    if isinstance(number := reduced(tree), Number):
        return spell(number.value)
    raise FormulaError(f"a level is a number or a text in quotes, not {show(written(tree))}")


# The functions that make terms. Each takes trees, by the signature that a formula calls it with.


def _category(x: Expression, contrast: Expression | None = None, *, ref: Expression | None = None) -> list[Product]:
    match contrast:
        case Call("Treatment" | "contr.treatment", (Call("=", (_, ref)) | ref,)):
            pass
        case None | Call("Treatment" | "contr.treatment", ()) | Column("Treatment" | "contr.treatment"):
            pass
        case _:
            raise FormulaError(f"there is no contrast {show(written(contrast))}; {INSTEAD['Sum']}")
    category = _as_category(x)
    return [(category._replace(baseline=_level(ref)) if ref else category,)]


def _as_category(tree: Expression) -> Variable:
    if is_call(tree, "C", "relevel", *_CATEGORIES):
        return terms_of(tree)[0][0]
    found = variable(tree)
    return found._replace(name=found.name if found.is_bare else f"C({found.name})", categorical=True)


def _poly(x: Expression, degree: Expression | None = None, *, raw: Expression = FALSE) -> list[Product]:
    count = whole_number(degree, "poly(x, k)")
    if not truth(raw):
        return [(variable(x)._replace(basis=Polynomial, degree=count),)]
    base = x if isinstance(x, Column) or (isinstance(x, Call) and x.function.isidentifier()) else call("(", x)
    powers = (call("I", call("^", base, power)) for power in range(2, count + 1))
    return [(variable(each),) for each in (x, *powers)]


def _spline(x: Expression, df: Expression | None = None) -> list[Product]:
    return [(variable(x)._replace(basis=Spline, degree=whole_number(df, "spline(x, k)")),)]


def _smooth(x: Expression, pieces: Expression | None = None) -> list[Product]:
    count = whole_number(pieces, "smooth(x, pieces)") if pieces else 0
    return [(variable(x)._replace(basis=Smooth, degree=count),)]


def _ridge(term: Expression, factor: Expression) -> list[Product]:
    """A term whose l2 is multiplied by a factor of its own."""
    strength = reduced(factor)
    if not (isinstance(strength, Number) and 1 / MOST_PENALTY <= strength.value <= MOST_PENALTY):
        raise FormulaError(f"ridge(term, factor) needs a factor from {1 / MOST_PENALTY:g} to {MOST_PENALTY:g}")
    operands = [term]
    for operand in operands:
        if is_call(operand, ":"):
            operands += operand.arguments
        elif isinstance(operand, Call) and not operand.function.isidentifier():
            raise FormulaError("ridge() takes one term, like g or smooth(a):g")
    terms = terms_of(term)
    return [(first._replace(penalty=first.penalty * strength.value, exact=True), *rest) for first, *rest in terms]


def _by_level(factor_var: Expression, var: Expression | None = None, ref: Expression | None = None) -> list[Product]:
    """The i() of fixest: a feature for each level but `ref`, which is `var` at that level and zero at the others."""
    if isinstance(var, Number | Text) and not ref:
        var, ref = None, var
    references = items_of(ref) if ref else []
    first = references[0] if references else None
    ((category,),) = _category(factor_var, ref=first)
    if first and len(references) > 1:
        if any(isinstance(each, Text) for each in references):
            raise FormulaError("i() takes several references only if they are numbers")
        is_reference = call("%in%", category.expression, call("c", *references))
        category = category._replace(
            expression=call("ifelse", reduced(is_reference), reduced(first), category.expression)
        )
    if var is None:
        return [(category._replace(full=False if ref else None),)]
    return [(category._replace(full=not ref), _times(var))]


def _times(tree: Expression) -> Variable:
    """What has a slope for each level of a category. True and false are one number there."""
    if is_call(tree, "C", "relevel"):
        return _as_category(tree)
    return variable(tree)._replace(categorical=is_call(tree, *_CATEGORIES), full=False)


_TERM_MAKERS: dict[str, Callable[..., list[Product]]] = {
    "C": _category,
    "relevel": lambda x, ref: _category(x, ref=ref),
    "poly": _poly,
    "spline": _spline,
    "smooth": _smooth,
    "ridge": _ridge,
    "i": _by_level,
}

"""What stands between a formula's signs: a column, a computed value, or a function that makes terms of one.

TERM_FUNCTIONS lists the last kind. Each takes trees, by the signature that the formula's function has, and returns
its terms. The functions of numbers, which nest, are `arithmetic.FUNCTIONS` and those that SHORTHANDS rewrites.
"""

from collections.abc import Callable
from inspect import signature
from math import isfinite, pi
from typing import NamedTuple, TypeAlias, TypeVar

from .._io.cells import spell
from .._io.names import Names, show
from .arithmetic import COMPARISONS, FUNCTIONS, evaluate, fault, no_columns, takes
from .expression import (
    COMBINE,
    STATISTICS,
    Call,
    Column,
    Expression,
    Number,
    Text,
    call,
    children,
    columns_in,
    depth,
    is_call,
    rewritten,
    walk,
    written,
)
from .functions import MOST_DEGREES
from .spellings import INSTEAD, MODULES, SYNONYMS
from .syntax import FormulaError

MOST_DEEP = 64  # steps of arithmetic that each need the one before
CONSTANTS = {"TRUE": 1.0, "True": 1.0, "T": 1.0, "FALSE": 0.0, "False": 0.0, "F": 0.0, "pi": pi, "np.pi": pi}
MOST_PENALTY = 1e12
TRUE, FALSE = Number(1), Number(0)

Result = TypeVar("Result")


class Variable(NamedTuple):
    """A factor of a term, before any row is read."""

    name: str
    expression: Expression
    categorical: bool = False
    basis: str | None = None  # one of `functions.BASES`, or smooth
    degree: int = 0
    baseline: str | None = None  # the level that was asked for
    full: bool | None = None  # whether every level has a feature, unless R's rule is to decide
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


Product: TypeAlias = tuple[Variable, ...]


def terms_of(tree: Expression, columns: Names) -> list[Product]:
    """The terms that one operand of a formula stands for."""
    match tree := _respelt(tree, columns):
        case Call(function, arguments) if function in TERM_FUNCTIONS:
            return _apply(function, TERM_FUNCTIONS[function], arguments)
    return [(variable(tree),)]


def fixed_effects(tree: Expression, columns: Names) -> list[Product]:
    """The terms of one operand after the bar: a, a^b, a[x] with a slope for each level, or a[[x]] with that alone."""
    match tree := _respelt(tree, columns):
        case Call("[" | "[[" as bracket, (levels, *numbers)):
            category = _combination(levels)
            slopes: list[Product] = [(category._replace(full=True), _times(each)) for each in numbers]
            return slopes if bracket == "[[" else [(category,), *slopes]
        case Call("^", (first, second)) if is_call(second, "[", "[[", "^") and isinstance(second, Call):
            # a^b[x] is read as a^(b[x]), and a^b^c as a^(b^c)
            regrouped = (call(COMBINE, first, second.arguments[0]), *second.arguments[1:])
            return fixed_effects(Call(second.function, regrouped), columns)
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


def target_of(tree: Expression, columns: Names) -> Variable:
    """What is left of the ~. Its columns need not be in the table, as `y` may bring one."""
    if is_call(tree := _respelt(tree, columns), "+", *TERM_FUNCTIONS):
        raise FormulaError("left of the ~ must be one column or one computed number, like I(a + b); or see fit_each")
    return variable(tree)._replace(categorical=False)


def within_depth(tree: Expression) -> Expression:
    if depth(tree) > MOST_DEEP:
        raise FormulaError(f"a term has over {MOST_DEEP} steps of arithmetic, which is the limit")
    return tree


def _respelt(tree: Expression, columns: Names) -> Expression:
    """The tree with our names for its functions, and the table's for its columns."""

    def respell(node: Expression) -> Expression:
        match node:
            case Call("Q", (Text(name) | Column(name),)):
                return respell(Column(name))
            case Call(function, arguments):
                for module in MODULES:
                    function = function.removeprefix(module)
                return Call(SYNONYMS.get(function, function), arguments)
            case Column(name) if columns.matches(name):
                return Column(columns.spelling(name))
            case Column(name) if name in CONSTANTS:
                return Number(CONSTANTS[name], name)
        return node

    return rewritten(within_depth(tree), respell)


def variable(tree: Expression) -> Variable:
    """A column, or a value that is computed from some."""
    numbers = [node for node in walk(tree) if isinstance(node, Number)]
    if len(numbers) == 1 and not columns_in(tree):  # a column's name may be a number, as in log(2019)
        tree = rewritten(tree, lambda node: Column(written(node)) if node is numbers[0] else node)
    expression = _varying(_computed(tree), tree)
    if isinstance(expression, Column) and tree != expression:  # as.numeric(x) must not be taken for a category
        expression = call("*", expression, 1)
    return Variable(written(tree, str), expression, is_call(tree, *_CATEGORIES))


def _varying(expression: Expression, as_written: Expression) -> Expression:
    """The expression, unless it has no column outside a statistic."""

    def varies(node: Expression) -> bool:
        return isinstance(node, Column) or (not is_call(node, *STATISTICS) and any(map(varies, children(node))))

    if not varies(expression):
        raise FormulaError(f"{show(written(as_written))} is the same in every row")
    return expression


def _computed(tree: Expression) -> Expression:
    """The tree in terms of FUNCTIONS and STATISTICS alone, with its constants worked out."""
    match tree:
        case Number() | Column():
            return tree
        case Call("-", (operand,)):
            return _computed(call("*", -1, operand))
        case Call("(" | "+", (operand,)):
            return _computed(operand)
        case Call(sign, operands) if sign in COMPARISONS or sign == "%in%":
            return _comparison(sign, *operands)
        case Call(function, arguments) if function in SHORTHANDS:
            if (longhand := _apply(function, SHORTHANDS[function], arguments)) != tree:
                return _computed(longhand)
    if not (isinstance(tree, Call) and is_call(tree, *FUNCTIONS, *STATISTICS)):
        raise _unknown(tree)
    listed = FUNCTIONS.get(tree.function, FUNCTIONS["abs"])
    if not takes(listed, len(tree.arguments)) or any(is_call(each, "=") for each in tree.arguments):
        raise FormulaError(f"{tree.function} takes {listed.arity} argument(s), given without names")
    return _folded(Call(tree.function, tuple(map(_computed, tree.arguments))))


def _folded(step: Call) -> Expression:
    """A step, or its result if it has only numbers."""
    match step:
        case Call("^", (_, Number(power))) if abs(power) > MOST_DEGREES:
            raise FormulaError(f"the power {power:g} is beyond {MOST_DEGREES}, which is the limit")
        case Call(function, (argument,)) if function in STATISTICS:
            _varying(argument, argument)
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
    left = _computed(left)
    others = [each if isinstance(each, Text) else _computed(each) for each in _listed(right, sign == "%in%")]
    if not isinstance(left, Column) and any(isinstance(each, Text) for each in others):
        raise FormulaError("only a column can be compared with text")
    return _folded(Call(sign, (left, *others)))


def _listed(tree: Expression, several: bool = True) -> list[Expression]:
    """The items of c(1, 2), [1, 2] or 1:3, or else the one value."""
    match tree:
        case Call("c", items) if several and items:
            return [each for item in items for each in _listed(item)]
        case Call("(", (inner,)):
            return _listed(inner, several)
        case Call(":", ends) if several:
            first, last = (_whole(end, "a range", -(10**15), 10**15) for end in ends)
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
    known = ", ".join(filter(str.isidentifier, {**TERM_FUNCTIONS, **SHORTHANDS, **FUNCTIONS}))
    advice = INSTEAD.get(name, f"compute such a column first, or use one of {known}")
    return FormulaError(f"there is no function {show(name)}; {advice}")


def _apply(name: str, function: Callable[..., Result], arguments: tuple[Expression, ...]) -> Result:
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


def _whole(tree: Expression | None, what: str, least: int = 1, most: int = MOST_DEGREES) -> int:
    match tree and _computed(tree):
        case Number(value) if value.is_integer() and least <= value <= most:
            return int(value)
    raise FormulaError(f"{what} needs a whole number from {least} to {most}")


def _truth(tree: Expression) -> bool:
    match tree:
        case Number(value):
            return bool(value)
        case Column(name) if name in CONSTANTS:
            return bool(CONSTANTS[name])
    raise FormulaError(f"{show(written(tree))} stands where TRUE or FALSE should")


def _level(tree: Expression) -> str:
    """The level that a text, a number or a truth names."""
    match tree:
        case Text(level):
            return level
        case Number(value, name) if name:
            return str(bool(value))
    if isinstance(number := _computed(tree), Number):
        return spell(number.value)
    raise FormulaError(f"a level is a number or a text in quotes, not {show(written(tree))}")


# The functions that make terms.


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
    if isinstance(tree, Call) and tree.function in ("C", "relevel"):
        return _apply(tree.function, TERM_FUNCTIONS[tree.function], tree.arguments)[0][0]
    found = variable(tree)
    name = found.name if found.is_bare or found.categorical else f"C({found.name})"
    return found._replace(name=name, categorical=True)


def _relevel(x: Expression, ref: Expression) -> list[Product]:
    return _category(x, ref=ref)


def _poly(x: Expression, degree: Expression | None = None, *, raw: Expression = FALSE) -> list[Product]:
    count = _whole(degree, "poly(x, k)")
    if not _truth(raw):
        return [(variable(x)._replace(categorical=False, basis="poly", degree=count),)]
    base = x if isinstance(x, Column) or (isinstance(x, Call) and x.function.isidentifier()) else call("(", x)
    powers = (call("I", call("^", base, power)) for power in range(2, count + 1))
    return [(variable(each)._replace(categorical=False),) for each in (x, *powers)]


def _spline(x: Expression, df: Expression | None = None) -> list[Product]:
    return [(variable(x)._replace(categorical=False, basis="spline", degree=_whole(df, "spline(x, k)")),)]


def _smooth(x: Expression, pieces: Expression | None = None) -> list[Product]:
    count = _whole(pieces, "smooth(x, pieces)") if pieces else 0
    return [(variable(x)._replace(categorical=False, basis="smooth", degree=count),)]


def _ridge(term: Expression, factor: Expression) -> list[Product]:
    """A term whose l2 is multiplied by a factor of its own."""
    strength = _computed(factor)
    if not (isinstance(strength, Number) and 1 / MOST_PENALTY <= strength.value <= MOST_PENALTY):
        raise FormulaError(f"ridge(term, factor) needs a factor from {1 / MOST_PENALTY:g} to {MOST_PENALTY:g}")
    return [
        (first._replace(penalty=first.penalty * strength.value, exact=True), *rest) for first, *rest in _one_term(term)
    ]


def _one_term(tree: Expression) -> list[Product]:
    match tree:
        case Call(":", (left, right)):
            return [(*fast, *slow) for slow in _one_term(right) for fast in _one_term(left)]
        case Call(function, arguments) if function in TERM_FUNCTIONS:
            return _apply(function, TERM_FUNCTIONS[function], arguments)
        case Call(function, _) if not function.isidentifier():
            raise FormulaError("ridge() takes one term, like g or smooth(a):g")
    return [(variable(tree),)]


def _by_level(factor_var: Expression, var: Expression | None = None, ref: Expression | None = None) -> list[Product]:
    """The i() of fixest: a feature for each level but `ref`, which is `var` at that level and zero at the others."""
    if isinstance(var, Number | Text) and not ref:
        var, ref = None, var
    references = _listed(ref) if ref else []
    first = references[0] if references else None
    ((category,),) = _category(factor_var, ref=first)
    if first and len(references) > 1:
        if any(isinstance(each, Text) for each in references):
            raise FormulaError("i() takes several references only if they are numbers")
        is_reference = _comparison("%in%", category.expression, Call("c", tuple(references)))
        category = category._replace(expression=call("ifelse", is_reference, _computed(first), category.expression))
    if var is None:
        return [(category._replace(full=False if ref else None),)]
    return [(category._replace(full=not ref), _times(var))]


def _times(tree: Expression) -> Variable:
    """What has a slope for each level of a category. True and false are one number there."""
    return _as_category(tree) if is_call(tree, "C", "relevel") else variable(tree)._replace(full=False)


TERM_FUNCTIONS: dict[str, Callable[..., list[Product]]] = {
    "C": _category,
    "relevel": _relevel,
    "poly": _poly,
    "spline": _spline,
    "smooth": _smooth,
    "ridge": _ridge,
    "i": _by_level,
}


# The functions of numbers that are short for others.


def _log(x: Expression, base: Expression | None = None) -> Expression:
    return call("/", call("log", x), call("log", base)) if base else call("log", x)


def _scale(x: Expression, center: Expression = TRUE, scale: Expression = TRUE) -> Expression:
    if not _truth(center):
        raise FormulaError("scale always takes the mean away; write I(x/sd(x)) to keep it")
    inner = (argument for node in walk(x) if is_call(node, "scale", "center") for argument in children(node))
    if any(is_call(node, "scale", "center") for argument in inner for node in walk(argument)):
        raise FormulaError("scale may stand within one other, which is the limit")  # each repeats its argument
    centred = call("-", x, call("mean", x))
    return call("/", centred, call("sd", x)) if _truth(scale) else centred


SHORTHANDS: dict[str, Callable[..., Expression]] = {
    "I": lambda x: x,
    "log": _log,
    "scale": _scale,
    "center": lambda x: _scale(x, scale=FALSE),
    "square": lambda x: call("^", x, 2),
    "pow": lambda x, power: call("^", x, power),
}
_CATEGORIES = [name for name, function in FUNCTIONS.items() if function.gives == "category"]

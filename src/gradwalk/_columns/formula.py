"""Formulas in R's notation: the target, and the terms that the signs between variables make."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias

from .._io.names import Names, show
from .._plain.spelling import option
from .._runtime.cached import cached_property
from .arithmetic import COMPARISONS
from .expression import DOT, Call, Column, Expression, Number, calls_in, columns_in, is_call, quoted, walk, written
from .functions import MOST_DEGREES
from .smooth import Smooth
from .synonyms import respelt
from .syntax import FormulaError, read
from .variables import Product, Variable, check_count, fixed_effects, interactions, target_of, terms_of

AUTO = "auto"

Operands: TypeAlias = dict[Expression, None]  # of one term, in order
Terms: TypeAlias = dict[frozenset[Expression], Operands]


@dataclass(frozen=True)
class Formula:
    """A formula on a table, with its terms worked out."""

    text: str  # and not its tree, which for a long sum is too deep to pickle
    products: tuple[Product, ...]  # main effects first, and fixed effects last
    has_bias: bool
    named: frozenset[str]  # the columns that it names, as against those that only the dot brings
    dotted: list[list[Expression]] | None  # each term's operands as typed, if there is a dot or auto()
    searched: tuple[str, ...] = ()  # the columns in auto(), each of which has a plain term until the search

    @cached_property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(variable for product in self.products for variable in product))

    def coded(self, fit_bias: bool) -> "Formula":
        """The formula with a variable marked `uncontrasted` where it lacks a margin: its term without that variable.

        There a category has no baseline, so both true and false, or a lone level, need a feature.
        """
        terms = set(map(_subject, self.products + ((),) * fit_bias))
        marked = {
            each: each._replace(uncontrasted=True)
            for product in self.products
            for each in product
            if not each.basis and (_subject(_without(product, each)) not in terms if each.full is None else each.full)
        }
        return replace(self, products=tuple(tuple(marked.get(each, each) for each in term) for term in self.products))

    def written_out(self, target: str, left_out: Iterable[str]) -> str:
        """The text, with any dot replaced by the columns that it brought and the model uses."""
        if self.dotted is None:
            return self.text
        parsed, unused = parse(self.text), set(map(Column, left_out))
        kept = [":".join(map(written, term)) for term in self.dotted if unused.isdisjoint(term)]
        if searched := [quoted(name) for name in self.searched if Column(name) not in unused]:
            kept.append(f"{AUTO}({', '.join(searched)})")
        right = " + ".join(kept or ["1"] if self.has_bias else ["0", *kept])
        bar = " | " + " + ".join(written(each) for _, each in _summands(parsed.fixed)) if parsed.fixed else ""
        return f"{written(parsed.target or Column(target))} ~ {right}{bar}"


@dataclass(frozen=True)
class Parsed:
    """A formula's three parts, before a table gives meaning to its names."""

    text: str
    target: Expression | None
    terms: Expression
    fixed: Expression | None

    @property
    def right_names(self) -> set[str]:
        """The names that stand right of the ~."""
        return {column.name for part in (self.terms, self.fixed) if part for column in columns_in(part)}

    def calls(self, *functions: str) -> bool:
        """Whether the terms use any of these functions."""
        return bool(calls_in(self.terms, *functions))

    @property
    def bare_names(self) -> set[str]:
        """The columns that are terms as they are, in a formula that has been written out."""
        return {each.name for _, each in _summands(self.terms) if isinstance(each, Column)}

    def searched_and_written(self) -> tuple[set[str], list[str]]:
        """The columns in auto(), and the text of the other terms, in a formula that has been written out."""
        terms = [each for _, each in _summands(self.terms)]
        searched = {node.name for each in terms if is_call(each, AUTO) for node in columns_in(each)}
        return searched, [written(each) for each in terms if not is_call(each, AUTO)]

    def target_on(self, columns: Names) -> Variable | None:
        with _naming(self.text):
            return target_of(respelt(self.target, columns)) if self.target else None

    def on(self, columns: Names, rest: Sequence[str]) -> Formula:
        """The formula with its terms worked out, where a dot stands for the `rest` of the columns."""
        with _naming(self.text):
            fixed = _after_bar(self.fixed, columns) if self.fixed else []
            absorbed = {variable.expression for variable, *others in fixed if not others}
            expansion = _Expansion(columns, [name for name in rest if Column(name) not in absorbed])
            terms, has_bias = expansion.of_formula(self.terms)
            meanings = {tree: terms_of(tree) for tree in expansion.written}
            for name in (name for each in (*meanings.values(), fixed) for name in _columns(each)):
                columns.position(name)

            # Beside C(x), poly(x, k) or spline(x, k), the x that a dot brings would only repeat what they span.
            alone = (each[0] for first, *others in terms if not others for each in meanings.get(first, ()))
            spanned = {each.expression for each in alone if each.is_bare} - meanings.keys()
            terms = [term for term in terms if len(term) > 1 or spanned.isdisjoint(term)]
            products: list[Product] = []
            for term in terms:
                products += interactions([meanings.get(tree) or terms_of(tree) for tree in term])
                check_count(len(products))
            products = _with_margins(products, fixed)
            shaped = {each.expression for each, *others in products if not others}
            searched = [each for each in expansion.searched if each not in absorbed and each not in spanned]
            products += [(Variable(each.name, each),) for each in searched if each not in shaped]
            if both := [each.name for each, *others in products if not others and each.expression in absorbed]:
                raise FormulaError(
                    f"{show(both[0])} is on both sides of the bar, after which stand fixed effects and no instruments"
                )
        used = [product for tree in {tree for term in terms for tree in term} for product in meanings.get(tree, ())]
        as_typed = ([expansion.written.get(tree, tree) for tree in term] for term in terms)
        dotted = list(as_typed) if expansion.has_dot or self.calls(AUTO) else None
        named = frozenset(_columns([*used, *fixed]))
        return Formula(self.text, (*products, *fixed), has_bias, named, dotted, tuple(each.name for each in searched))


def parse(text: object) -> Parsed:
    if not isinstance(text, str):
        raise ValueError(f'{option("formula")} must be text like "y ~ a + log(b)", not {show(text)}')
    return _parsed(text)


@lru_cache(1)  # a fit asks several questions of its formula
def _parsed(text: str) -> Parsed:
    with _naming(text):
        tree = read(f"{AUTO}(.)" if text.strip() == AUTO else text)
        if len(calls_in(tree, "~")) > is_call(tree, "~"):
            raise FormulaError("it has more than one ~, as for instruments; instrumental variables are not supported")
        *target, right = tree.arguments if is_call(tree, "~") else [tree]
        terms, *fixed = right.arguments if is_call(right, "|") else [right]
        if is_call(terms, "|"):
            raise FormulaError(
                f"it has more than one bar; instruments are not supported, and clusters go in {option('cluster')}"
            )
    return Parsed(text, target[0] if target else None, terms, fixed[0] if fixed else None)


@contextmanager
def _naming(text: str) -> Iterator[None]:
    try:
        yield
    except FormulaError as error:
        raise ValueError(f"cannot read the formula {show(text)}: {error}") from None


def _columns(products: Iterable[Product]) -> list[str]:
    return [name for product in products for variable in product for name in variable.columns]


def _chain(tree: Expression, signs: Sequence[str]) -> list[tuple[str, Expression]]:
    """The operands of a run of these signs, each with the sign before it. A loop, as a sum may have thousands."""
    operands = []
    while is_call(tree, *signs) and len(tree.arguments) == 2:
        operands.append((tree.function, tree.arguments[1]))
        tree = tree.arguments[0]
    return [("+", tree), *operands[::-1]]


def _summands(tree: Expression) -> list[tuple[str, Expression]]:
    """The operands of a sum, each with its sign, into which any of its own is taken."""
    summands = []
    for sign, operand in _chain(tree, ("+", "-")):
        while is_call(operand, "+", "-") and len(operand.arguments) == 1:
            sign, operand = "+" if sign == operand.function else "-", operand.arguments[0]
        summands.append((sign, operand))
    return summands


def _after_bar(tree: Expression, columns: Names) -> list[Product]:
    summands = _summands(tree)
    if any(sign == "-" or operand == DOT for sign, operand in summands):
        raise FormulaError("after the bar, each fixed effect is named, and they are joined by +")
    effects = (fixed_effects(respelt(operand, columns)) for _, operand in summands if operand != Number(0))
    return sorted(dict.fromkeys(product for products in effects for product in products), key=len)


def _subject(product: Product) -> frozenset[Expression]:
    """What a term is about, however its variables are shaped or coded."""
    return frozenset(each.expression for each in product)


def _without(product: Product, variable: Variable) -> Product:
    return tuple(each for each in product if each != variable)


def _with_margins(products: list[Product], fixed: list[Product]) -> list[Product]:
    """The terms, with any that a surface lacks. A smooth curve is centred, so smooth(a):g alone would leave out g."""

    def is_curve(variable: Variable) -> bool:
        return variable.basis is Smooth

    present, margins = {frozenset(), *map(_subject, products + fixed)}, []
    waiting = [product for product in products if not any(each.exact for each in product)]
    for product in waiting:
        for curve in filter(is_curve, product):
            if _subject(margin := _without(product, curve)) not in present:
                present.add(_subject(margin))
                margins.append(margin)
                waiting.append(margin)
        check_count(len(margins))
    terms = sorted(products + margins, key=len) if margins else products
    return [
        tuple(each._replace(curves=sum(map(is_curve, term))) if is_curve(each) else each for each in term)
        for term in terms
    ]


class _Expansion:
    """Wilkinson and Rogers' algebra of terms."""

    def __init__(self, columns: Names, rest: Sequence[str]) -> None:
        self.columns, self.rest = columns, rest
        self.has_dot = False
        self.searched: dict[Column, None] = {}  # the columns in auto()
        self.written: dict[Expression, Expression] = {}  # each operand as typed, but for those that only the dot brings

    def of_formula(self, tree: Expression) -> tuple[list[Operands], bool]:
        """Each term's operands, main effects first, and whether there is an intercept."""
        summands = _summands(tree)
        votes = [(sign == "+") == (each == Number(1)) for sign, each in summands if each in (Number(0), Number(1))]
        summands = [(sign, each) for sign, each in summands if each not in (Number(0), Number(1))]
        for sign, each in summands:
            if is_call(each, AUTO) and sign == "+":
                self.searched |= dict.fromkeys(self._searched(each.arguments or (DOT,)))
            elif sign == "-" and self.searched:
                taken = self._terms(each)
                self.searched = {column: None for column in self.searched if frozenset([column]) not in taken}
        terms = self._sum([(sign, each) for sign, each in summands if sign == "-" or not is_call(each, AUTO)])
        return sorted(terms.values(), key=len), [True, *votes][-1]

    def _searched(self, arguments: Iterable[Expression]) -> Iterator[Column]:
        """The columns in auto(), whose arguments may be sums like `. - id`."""
        for argument in arguments:
            for first, *others in _Expansion(self.columns, self.rest).of_formula(argument)[0]:
                if others or not isinstance(first, Column):
                    raise FormulaError("auto() takes columns, like auto(a, b) or auto(. - id); write terms beside it")
                yield Column(self.columns.spelling(first.name))

    def _sum(self, summands: list[tuple[str, Expression]]) -> Terms:
        terms: Terms = {}
        for sign, operand in summands:
            for key, term in self._terms(operand).items():
                if sign == "+":
                    terms.setdefault(key, term)
                else:
                    terms.pop(key, None)
            check_count(len(terms))
        return terms

    def _terms(self, tree: Expression) -> Terms:
        match tree:
            case Call() if _is_comparison(tree):
                raise FormulaError("a comparison goes in I(), like I(x > 3)")
            case Call("+" | "-", _):
                return self._sum(_summands(tree))
            case Call("*" | "/" | ":" | "%in%", _):
                (_, first), *others = _chain(tree, ("*", "/", ":", "%in%"))
                terms = self._terms(first)
                for sign, operand in others:
                    terms = _joined(sign, terms, self._terms(operand))
                return terms
            case Call("(", (inner,)) if is_call(inner, "|"):
                raise FormulaError("there are no random effects; write y ~ x | g for fixed ones, or I(a | b) for 'or'")
            case Call("(", (inner,)) if not _is_comparison(inner):
                return self._terms(inner)
            case Call("^", (base, power)):
                return self._power(base, power)
            case Call(".", ()):
                self.has_dot = True
                return {frozenset([each]): {each: None} for each in map(Column, self.rest)}
            case Call("auto", _):
                raise FormulaError("auto() stands alone between plus signs, and chooses any interactions itself")
            case Number(0 | 1):
                raise FormulaError("the intercept, as 0, 1 or -1, must stand alone and outside all brackets")
        tree = Column(written(tree)) if isinstance(tree, Number) else tree
        self.written.setdefault(operand := respelt(tree, self.columns), tree)
        return {frozenset([operand]): {operand: None}}

    def _power(self, base: Expression, power: Expression) -> Terms:
        """The terms of `base`, and their interactions up to this order."""
        if not (isinstance(power, Number) and power.value.is_integer() and 1 <= power.value <= MOST_DEGREES):
            raise FormulaError(
                f"^ takes a whole number up to the limit of {MOST_DEGREES}; a^b stands after the bar, and a:b before it"
            )
        terms = first = self._terms(base)
        if len(first) == 1 and DOT not in walk(base):  # R would drop the power in silence
            raise FormulaError("^ crosses the terms in brackets; for a column's square, write I(x^2) or use poly(x, 2)")
        for _ in range(min(int(power.value), len(first)) - 1):
            terms = _crossed(terms, first)
        return terms


def _is_comparison(tree: Expression) -> bool:
    """Whether it gives true or false. Between terms, %in% is an interaction."""
    match tree:
        case Call("%in%", (_, listed)):
            return is_call(listed, "c")
    return is_call(tree, *COMPARISONS, "&", "!")


def _joined(sign: str, left: Terms, right: Terms) -> Terms:
    if sign in (":", "%in%"):
        return _crossed(left, right)
    if sign == "/":
        outer = dict.fromkeys(operand for term in left.values() for operand in term)
        added = _crossed({frozenset(outer): outer}, right)
    else:
        added = _union(right, _crossed(left, right))
    return _union(left, added)


def _union(left: Terms, right: Terms) -> Terms:
    check_count(len(left) + len(right))
    return left | {key: term for key, term in right.items() if key not in left}


def _crossed(left: Terms, right: Terms) -> Terms:
    check_count(len(left) * len(right) // 10)  # many of the pairs may be one term
    terms: Terms = {}
    for left_key, left_term in left.items():
        for right_key, right_term in right.items():
            if (key := left_key | right_key) not in terms:
                terms[key] = left_term | right_term
        check_count(len(terms))
    return terms

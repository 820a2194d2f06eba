"""Formulas in R's notation. formulaic works out the operators, and nothing in a formula is ever run.

Each column or call is read here, against a fixed list of functions, and goes to formulaic under a made-up name.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._io.names import Names, show
from .functions import BASES, MOST_DEGREES, TRANSFORMS

MOST_TERMS = 100_000  # that a formula could expand to: formulaic takes seconds over so many
MOST_NESTED = 20  # brackets or calls within each other

_TOKEN = re.compile(r"\s*(?:`(?P<quoted>[^`]*)`|(?P<word>[\w.]+)|(?P<sign>\*\*|%in%|[-+*/:^~(),=])|(?P<other>\S))")
_FUNCTIONS = f"C(x), {', '.join(f'{name}(x)' for name in TRANSFORMS)}, poly(x, k) and spline(x, k)"


class Call(NamedTuple):
    """A column, and what a formula does to it."""

    column: str
    transforms: tuple[str, ...] = ()  # innermost first
    basis: str | None = None  # "poly" or "spline"
    degree: int = 0
    categorical: bool = False


@dataclass(frozen=True)
class Formula:
    """A formula, read as far as calls and signs, and then expanded into terms."""

    text: str
    target: Call | None
    tokens: tuple[Call | str, ...]  # right of the ~
    products: tuple[tuple[Call, ...], ...] = ()  # the terms, once it is `on` a table
    has_bias: bool = True
    named: frozenset[str] = frozenset()  # the columns that it names, as against those that only the dot brings

    @property
    def has_dot(self) -> bool:
        return "." in self.tokens

    @property
    def calls(self) -> list[Call]:
        return [call for calls in self.products for call in calls]

    def uncontrasted(self, fit_bias: bool) -> set[str]:
        """The bare columns of each term whose margin, the term without that column, is not in the model.

        There a category has no baseline, so both true and false, or a lone level, need a feature.
        """
        terms = {*map(frozenset, self.products), *([frozenset()] if fit_bias else [])}
        return {
            call.column
            for term in terms
            for call in term
            if not (call.transforms or call.basis or term - {call} in terms)
        }

    def on(self, columns: Names, rest: Sequence[str]) -> "Formula":
        """The formula with its terms worked out, where a dot stands for the `rest` of the columns."""
        tokens = [
            each._replace(column=columns.spelling(each.column)) if isinstance(each, Call) else each
            for each in self.tokens
        ]
        written = [each for each in tokens if isinstance(each, Call)]
        products, has_bias = _expand(self.text, tokens, [Call(name) for name in rest])
        # Beside C(x), poly(x, k) or spline(x, k), the x that a dot brings would only repeat what they span.
        spanning = [call for call, *others in products if not others and (call.basis or call.categorical)]
        repeats = {(Call(call.column),) for call in spanning if not call.transforms} - {(call,) for call in written}
        products = [calls for calls in products if calls not in repeats]
        if not products:
            raise _refusal(self.text, "it leaves no column to predict from")
        used = {call for calls in products for call in calls}
        named = frozenset(call.column for call in written if call in used)
        return replace(self, products=tuple(products), has_bias=has_bias, named=named)


def parse(text: object) -> Formula:
    if not isinstance(text, str):
        raise ValueError(f'formula must be text like "y ~ a + log(b)", not {show(text)}')
    tokens = _Reader(text).tokens()
    if tokens.count("~") > 1:
        raise _refusal(text, "it has more than one ~")
    at = tokens.index("~") if "~" in tokens else -1
    match tokens[: max(at, 0)]:
        case []:
            return Formula(text, None, tuple(tokens[at + 1 :]))
        case [Call(basis=None, categorical=False) as target]:
            return Formula(text, target, tuple(tokens[at + 1 :]))
    raise _refusal(text, f"left of the ~ must be one column, bare or in {', '.join(TRANSFORMS)}")


class _Reader:
    """Cuts a formula into calls and signs."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.left = [(found.lastgroup, found[found.lastgroup or 0]) for found in _TOKEN.finditer(text.rstrip())][::-1]

    def tokens(self) -> list[Call | str]:
        tokens: list[Call | str] = []
        while self.left:
            kind, token = self.left[-1]
            is_power = token.isdecimal() and tokens[-1:] == ["**"]
            is_number = kind == "word" and (token in (".", "0", "1") or is_power)
            if token == "%in%" and kind == "sign":
                raise _refusal(self.text, "there is no %in%; write a:b for a %in% b, or b/a for b + a %in% b")
            if is_number and token != "." and not is_power and tokens.count("(") > tokens.count(")"):
                raise _refusal(self.text, "the intercept, as 0, 1 or -1, must stand outside all brackets")
            if is_number or (kind == "sign" and token not in ",="):
                tokens.append(self.left.pop()[1].replace("^", "**"))
            else:
                tokens.append(self._call(0))
                if self._take(("sign", "^")) or self._take(("sign", "**")):  # R would drop the power in silence
                    raise _refusal(self.text, "^ crosses the terms in brackets; for a column's square, use poly(x, 2)")
        return tokens

    def _take(self, *expected: tuple[str, str]) -> bool:
        if found := self.left[: -len(expected) - 1 : -1] == list(expected):
            del self.left[-len(expected) :]
        return found

    def _call(self, depth: int) -> Call:
        kind, name = self.left.pop() if self.left else ("other", "")
        if kind not in ("word", "quoted") or depth > MOST_NESTED:
            found = f"{show(name)} is out of place" if name else "it ends too soon"
            raise _refusal(self.text, f"{found}; a name with spaces or signs goes in backticks, like `lot area`")
        if kind == "quoted" or not self._take(("sign", "(")):
            return Call(name)
        if name not in ("C", *TRANSFORMS, *BASES):
            raise _refusal(self.text, f"there is no function {show(name)}; the functions are {_FUNCTIONS}")
        inner = self._call(depth + 1)
        if inner.basis or inner.categorical or (name == "C" and inner.transforms):
            raise _refusal(self.text, f"{name} takes a column{'' if name == 'C' else ', bare or in a log or sqrt'}")
        if name in BASES:
            call = inner._replace(basis=name, degree=self._degree(name))
        else:
            call = (
                inner._replace(categorical=True)
                if name == "C"
                else inner._replace(transforms=(*inner.transforms, name))
            )
        if not self._take(("sign", ")")):
            raise _refusal(self.text, f"{name}( must close after its arguments; the functions are {_FUNCTIONS}")
        return call

    def _degree(self, name: str) -> int:
        if self._take(("sign", ",")):
            self._take(("word", "degree" if name == "poly" else "df"), ("sign", "="))
            digits = self.left.pop()[1] if self.left else ""
            if digits.isdecimal() and len(digits) < 9 and 1 <= int(digits) <= MOST_DEGREES:
                return int(digits)
        raise _refusal(self.text, f"{name}(x, k) needs a whole number k from 1 to {MOST_DEGREES}")


def _expand(text: str, tokens: list[Call | str], rest: list[Call]) -> tuple[list[tuple[Call, ...]], bool]:
    """The terms, main effects first, and whether there is an intercept."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    calls = dict.fromkeys([*(each for each in tokens if isinstance(each, Call)), *rest])
    aliases = {call: f"v{number}" for number, call in enumerate(calls)}
    words = [aliases[each] if isinstance(each, Call) else each for each in tokens]
    if _most_terms(text, words, len(rest)) > MOST_TERMS:
        raise _refusal(text, f"it could make over {MOST_TERMS:,} terms, which is the limit")
    context = {"__formulaic_variables_available__": [aliases[call] for call in rest]}
    try:
        parsed: Any = DefaultFormulaParser().get_terms("y ~ " + " ".join(words), context=context)
        terms = [[factor.expr for factor in term.factors] for term in parsed.rhs]
    except (FormulaicError, SyntaxError, ValueError, TypeError, AttributeError, StopIteration, RecursionError):
        raise _refusal(text, "a sign or a bracket is missing or out of place") from None
    by_alias = {alias: call for call, alias in aliases.items()}
    if not all(term == ["1"] or set(term) <= by_alias.keys() for term in terms):
        raise _refusal(text, "a number stands where a column should")
    products = [tuple(map(by_alias.__getitem__, term)) for term in terms if term != ["1"]]
    return sorted(products, key=len), ["1"] in terms


def _most_terms(text: str, words: list[str], dot: int) -> float:
    """A bound on the work of expanding: sums add, and every other operator multiplies."""
    sums: list[list[float]] = [[]]  # for each open bracket, the sizes of its summands so far
    operator, last = "+", 1.0
    for word in words:
        if word == "(":
            if len(sums) > MOST_NESTED:
                raise _refusal(text, f"it has over {MOST_NESTED} brackets within each other")
            sums[-1].extend([1.0] if operator in "+-" or not sums[-1] else [])
            sums.append([])
            operator = "+"
        elif word == ")" and len(sums) > 1:
            last = sum(sums.pop()) + 1
            sums[-1][-1] *= last
        elif word.isdecimal() and operator == "**" and sums[-1]:
            sums[-1][-1] *= min(max(last, 2), MOST_TERMS) ** (min(int(word[:9]), 50) - 1)
        elif word == "." or word[0].isalnum():
            last = float(max(dot, 1)) if word == "." else 1.0
            if operator in "+-" or not sums[-1]:
                sums[-1].append(last)
            else:
                sums[-1][-1] = sums[-1][-1] * last if operator == ":" else (sums[-1][-1] + 1) * (last + 1)
        else:
            operator = word
    return sum(map(sum, sums))


def _refusal(text: str, cause: str) -> ValueError:
    return ValueError(f"cannot read the formula {show(text)}: {cause}")

"""Linear hypotheses in a model's own names, such as "a = 0, b = 2*c + 1", read as R·coefficients = values.

Names may hold spaces, brackets, commas and "=", so the longest one that matches is taken first. What is left is
arithmetic, which Python's parser arranges. None of it is run.
"""

import ast
import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._io.names import show, show_all
from .._runtime.numbers import Floats, Indices
from .._runtime.text import with_repeats_numbered
from .estimates import BIAS, Estimates

NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w)")
SYMBOL = re.compile(r"==?|[-+*/(),]")
QUOTED = re.compile(r"`([^`]+)`")
BRACKETED = re.compile(r"\(.*\)")
WORD = re.compile(r"[^\s,+*/-]+|.")
WITHIN_A_WORD = re.compile(r"\w[\w.]|.:")
EXAMPLE = 'such as "a = 0, b = 2*c + 1"'


class Hypothesis(NamedTuple):
    """Equations among some coefficients, and whole terms that are zero. The bias is coefficient 0."""

    coefficients: Indices  # all that it names, in rising order, and always the bias
    matrix: Floats  # R, shape (equations, coefficients)
    values: Floats
    terms: list[range]  # the features of each term of several weights

    @classmethod
    def read(cls, text: str, estimates: Estimates) -> "Hypothesis":
        if not isinstance(text, str):
            raise TypeError(f"a hypothesis is text, {EXAMPLE}, and not a {type(text).__name__}")
        words = list(_Names(estimates).words(text))
        named = {f"_{place}": word for place, word in enumerate(words) if isinstance(word, range)}
        arithmetic = " ".join(word if isinstance(word, str) else f"_{place}" for place, word in enumerate(words))
        coefficients = np.unique(np.concatenate([[0], *named.values()]))
        reader = _Arithmetic(named, coefficients)
        try:
            tree = ast.parse(arithmetic, mode="eval").body
            with np.errstate(all="ignore"):
                for clause in tree.elts if isinstance(tree, ast.Tuple) else [tree]:
                    reader.add(clause)
        except (SyntaxError, RecursionError, MemoryError):
            raise ValueError(f"cannot read {show(text)} as linear equations, {EXAMPLE}") from None
        equations = np.reshape(reader.equations, (-1, len(coefficients) + 1))
        if not np.isfinite(equations).all():
            raise ValueError(f"the hypothesis {show(text)} divides by zero, or has a number that is too large")
        if not (equations[:, :-1].any() or reader.terms):
            raise ValueError(f"the hypothesis {show(text)} says nothing of any coefficient")
        return cls(coefficients, equations[:, :-1], -equations[:, -1], list(dict.fromkeys(reader.terms)))


class _Names:
    """The coefficients that each name stands for. Within brackets, spaces make no difference, and ** is ^."""

    def __init__(self, estimates: Estimates) -> None:
        terms = [term for term in estimates.recipe.terms if term.features] if estimates.recipe else []
        spellings = [(f"C({term.name})", term.features) for term in terms if term.levels]
        spellings += [(term.name, term.features) for term in terms]
        spellings += [(name, range(j, j + 1)) for j, name in enumerate(with_repeats_numbered(estimates.features))]
        self.known = dict.fromkeys([BIAS, "Intercept"], range(1)) if estimates.fit_bias else {}
        self.known |= {_squeezed(name): range(1 + each.start, 1 + each.stop) for name, each in spellings}
        self.longest = 2 * max(map(len, self.known), default=0)  # with room for spaces

    def words(self, text: str) -> Iterator[range | str]:
        """The coefficients of each name in the text, and each number and sign as Python writes it."""
        while text := text.lstrip():
            name, number = self._name_at(text), NUMBER.match(text)
            if quoted := QUOTED.match(text):
                yield self._coefficients(quoted[1])
                name = quoted[0]
            elif number and number.end() >= len(name):
                yield number[0].lstrip("0").rjust(1, "0") if number[0].isdigit() else number[0]
                name = number[0]
            elif name:
                yield self._coefficients(name)
            elif symbol := SYMBOL.match(text):
                yield "==" if "=" in symbol[0] else symbol[0]
                name = symbol[0]
            else:
                raise self._unknown(WORD.findall(text)[0])
            text = text[len(name) :]

    def _name_at(self, text: str) -> str:
        """The longest name with which the text starts, or else no text."""
        ends = (end for end in range(min(len(text), self.longest), 0, -1) if not WITHIN_A_WORD.match(text, end - 1))
        return next((text[:end] for end in ends if _squeezed(text[:end]) in self.known), "")

    def _coefficients(self, name: str) -> range:
        if _squeezed(name) not in self.known:
            raise self._unknown(name)
        return self.known[_squeezed(name)]

    def _unknown(self, name: str) -> ValueError:
        names = list(self.known)
        nearest = get_close_matches(name, names) or names
        return ValueError(f"the model has no coefficient or term {show(name)}; it has {show_all(nearest)}")


def _squeezed(name: str) -> str:
    return BRACKETED.sub(lambda bracketed: "".join(bracketed[0].split()).replace("**", "^"), name)


class _Arithmetic:
    """A reader of equations, whose sides become linear forms: a factor for each coefficient, and then a constant."""

    def __init__(self, named: dict[str, range], coefficients: Indices) -> None:
        self.named, self.coefficients = named, coefficients
        self.equations: list[Floats] = []  # forms that are zero
        self.terms: list[range] = []

    def add(self, clause: ast.expr) -> None:
        """Take in a clause: some sides that are equal, or one that is zero."""
        sides = [clause.left, *clause.comparators] if isinstance(clause, ast.Compare) else [clause, ast.Constant(0)]
        terms = [side for side in sides if isinstance(side, ast.Name) and len(self.named[side.id]) > 1]
        forms = [self._form(side) for side in sides if side not in terms]
        if terms and all(form.any() for form in forms):
            self._form(terms[0])  # refuses it
        self.terms += [range(self.named[term.id].start - 1, self.named[term.id].stop - 1) for term in terms]
        self.equations += [left - right for left, right in pairwise(forms)]

    def _form(self, node: ast.expr) -> Floats:
        match node:
            case ast.Constant(value=int() | float() as number):
                return np.append(np.zeros(len(self.coefficients)), float(str(number)))
            case ast.Name(id=name) if len(self.named[name]) == 1:
                return np.append(self.coefficients == self.named[name].start, 0.0)
            case ast.Name():
                raise ValueError("a term of several weights can only be tested against 0: name one of its features")
            case ast.UnaryOp(op=sign, operand=operand):
                return -self._form(operand) if isinstance(sign, ast.USub) else self._form(operand)
            case ast.BinOp(left=left, op=sign, right=right):
                return _combined(self._form(left), sign, self._form(right))
        raise SyntaxError


def _combined(left: Floats, sign: ast.operator, right: Floats) -> Floats:
    match sign:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left - right
        case ast.Mult() if not left[:-1].any():
            return float(left[-1]) * right
        case ast.Mult() if not right[:-1].any():
            return left * float(right[-1])
        case ast.Div() if not right[:-1].any():
            return left / float(right[-1])
    raise ValueError("a hypothesis must be linear: coefficients can be multiplied and divided only by numbers")

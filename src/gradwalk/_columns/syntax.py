"""A formula's text as a tree, by R's grammar and Pratt's method. No name means anything yet."""

import re
from math import isfinite
from typing import NamedTuple

from .._io.names import show
from .expression import DOT, NUMERAL, Call, Column, Expression, Number, Text

MOST_NESTED = 20  # brackets, calls and powers within each other
MOST_DEEP = 64  # steps of arithmetic that each need the one before

_TOKEN = re.compile(
    rf"""\s*(?:
    `(?P<quoted>(?:[^`]|``)*)` | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*') | (?P<number>{NUMERAL})L?(?![\w.])
    | (?:\w+::)?(?P<word>[\w.]+) | (?P<unclosed>["'`].*) | (?P<sign>\*\*|%in%|%/?%|//|[<>=!]=|&&|\|\||\S)
    )""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {"**": "^", "&&": "&", "||": "|"}
_LOOSEST_FIRST = ("~", "|", "&", "== != < <= > >=", "+ -", "* /", "%in%", ":", "^")
_BINDING = {sign: rank for rank, signs in enumerate(_LOOSEST_FIRST, 1) for sign in signs.split()}
_PREFIX_BINDING = {"~": _BINDING["~"], "!": _BINDING["&"], "+": _BINDING[":"], "-": _BINDING[":"]}
_REMAINDER = "write x - k*floor(x/k) for a remainder, and floor(x/k) for a quotient"
_HINTS = {
    "$": "name the column alone, without its table",
    "{": "arithmetic goes in I(), like I(a + b)",
    "and": "write & for it",
    "or": "write | for it",
    "in": "write %in% c(1, 2) for it",
    "=": "a comparison is written ==",
    **dict.fromkeys(["%", "%%", "%/%", "//"], _REMAINDER),
}


class FormulaError(ValueError):
    """Why a formula cannot be read. `formula.py` adds which formula."""


class Token(NamedTuple):
    kind: str | None
    text: str


_END = Token("end", "")


def read(text: str) -> Expression:
    """The tree of a whole formula."""
    parser = _Parser(text)
    tree = parser.expression(0, 0)
    parser.expect(_END)
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        tokens = [Token(found.lastgroup, found[found.lastgroup or 0]) for found in _TOKEN.finditer(text.rstrip())]
        self.left = [_END, _END, *tokens[::-1]]

    def expression(self, binding: int, nested: int) -> Expression:
        """The operands that follow, as far as their signs bind tighter than this."""
        if nested > MOST_NESTED:
            raise FormulaError(f"it has over {MOST_NESTED} brackets or powers within each other, which is the limit")
        tree = self._operand(nested)
        while self.left[-1].kind == "sign":
            sign = _SYNONYMS.get(self.left[-1].text, self.left[-1].text)
            if _BINDING.get(sign, 0) <= binding:
                break
            self.left.pop()
            is_power = sign == "^"  # which groups from the right
            tree = Call(sign, (tree, self.expression(_BINDING[sign] - is_power, nested + is_power)))
        return tree

    def expect(self, token: Token) -> None:
        if (found := self.left.pop()) != token:
            raise _misplaced(found)

    def _take(self, sign: str) -> bool:
        if found := self.left[-1] == ("sign", sign):
            self.left.pop()
        return found

    def _operand(self, nested: int) -> Expression:
        tree = self._atom(nested)
        if not self._take("["):
            return tree
        doubled = self._take("[")
        slopes = self._arguments("]", nested)
        if doubled:
            self.expect(Token("sign", "]"))
        return Call("[[" if doubled else "[", (tree, *slopes))

    def _atom(self, nested: int) -> Expression:
        match token := self.left.pop():
            case ("number", digits):
                if not isfinite(float(digits)):
                    raise FormulaError(f"the number {show(digits)} is too large")
                return Number(float(digits))
            case ("text", text):
                return Text(re.sub(r"""\\(["'\\])""", r"\1", text[1:-1]))
            case ("quoted", name):
                return Column(name.replace("``", "`"))
            case ("word", "."):
                return DOT
            case ("word", name):
                return Call(name, self._arguments(")", nested)) if self._take("(") else Column(name)
            case ("sign", "("):
                inner = self.expression(0, nested + 1)
                self.expect(Token("sign", ")"))
                return Call("(", (inner,))
            case ("sign", "["):  # Python's list is R's c()
                return Call("c", self._arguments("]", nested))
            case ("sign", "~") if nested:
                raise FormulaError("a ~ stands where a column should; write ! for 'not'")
            case ("sign", sign) if sign in _PREFIX_BINDING:
                return Call(sign, (self.expression(_PREFIX_BINDING[sign], nested + 1),))
        raise _misplaced(token)

    def _arguments(self, closing: str, nested: int) -> tuple[Expression, ...]:
        arguments: list[Expression] = []
        while not self._take(closing):
            if arguments:
                self.expect(Token("sign", ","))
            if self.left[-1].kind == "word" and self.left[-2] == ("sign", "="):
                keyword, _ = self.left.pop(), self.left.pop()
                arguments.append(Call("=", (Text(keyword.text), self.expression(0, nested + 1))))
            else:
                arguments.append(self.expression(0, nested + 1))
        return tuple(arguments)


def _misplaced(token: Token) -> FormulaError:
    if token == _END:
        return FormulaError("it ends too soon, after a sign or inside a bracket")
    if token.kind == "unclosed":
        return FormulaError(f"the quote before {show(token.text[1:])} is never closed")
    hint = _HINTS.get(token.text, "a name with spaces or signs goes in backticks, like `lot area`")
    return FormulaError(f"{show(token.text)} is out of place; {hint}")

"""The pieces of SQL that a model needs, as text in one dialect. Users' names and texts are quoted by sqlglot alone."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from itertools import groupby
from math import isfinite
from typing import TypeAlias

from .._columns.expression import Call, Number
from .._io.clock import SECONDS_A_DAY

try:
    from sqlglot import Dialect, exp, parse_one
except ImportError as error:
    raise ImportError("writing SQL needs sqlglot: pip install 'gradwalk[sql]'") from error

Sql: TypeAlias = str  # an expression that needs no more brackets to be an operand

NULL = "NULL"
LONGEST_SUM = 50  # more is added in groups, as SQLite and DuckDB refuse a tree that is 1,000 deep

# Templates are in sqlglot's own dialect, with the operands :a, :b and :c.
# PostgreSQL fails the whole query if exp underflows or overflows. The power is named only once, as it may be the
# whole model, so NULL passes the limits as one too large.
_EXP = "EXP(NULLIF(LESSER(GREATER(COALESCE(:a, 709.78e0), -500e0), 709.78e0), 709.78e0))"
_NEAR_ZERO = (
    "CASE WHEN ABS(:a) < 1e-4 THEN :a * (1e0 + :a * ({!r}e0 + :a * {!r}e0)) ELSE {} END"  # where it would cancel
)
_PRIMITIVES = {  # each is NULL, and no error, where it is not defined
    **{sign: f"(:a {sign} :b)" for sign in "+-*"},
    **{sign: f"CAST(CAST(:a {sign} :b AS INT) AS DOUBLE)" for sign in ("<", "<=", "==", "!=")},
    **{name: f"{name}(:a)" for name in ("abs", "floor", "sin", "cos")},
    **{name: f"{name}(:a, :b)" for name in ("nullif", "coalesce")},
    "/": "(:a / NULLIF(:b, 0e0))",
    "^": "CASE WHEN 0e0 < :a OR (:a = 0e0 AND 0e0 <= :b) OR (:a < 0e0 AND :b = FLOOR(:b)) THEN POWER(:a, :b) END",
    "log": "LN(CASE WHEN 0e0 < :a THEN :a END)",
    "sqrt": "SQRT(CASE WHEN 0e0 <= :a THEN :a END)",
    "exp": _EXP,
    "log1p": _NEAR_ZERO.format(-1 / 2, 1 / 3, "LN(CASE WHEN -1e0 < :a THEN 1e0 + :a END)"),
    "expm1": _NEAR_ZERO.format(1 / 2, 1 / 6, f"{_EXP} - 1e0"),
    "ifelse": "CASE :a WHEN 1e0 THEN :b WHEN 0e0 THEN :c END",
}
# PostgreSQL casts a boolean to text, but to no float
_OF_TRUTHS = (
    "CASE CAST(:a AS TEXT) WHEN 'true' THEN 1e0 WHEN 'false' THEN 0e0 ELSE CAST(CAST(:a AS TEXT) AS DOUBLE) END"
)


def number(value: float) -> Sql:
    """A number with all its digits, or NULL for NaN. Its exponent keeps it from being an integer or a decimal."""
    if not isfinite(value):
        return NULL
    digits = repr(float(value))
    literal = digits if "e" in digits else f"{digits.removesuffix('.0')}e0"
    return f"({literal})" if digits.startswith("-") else literal


def case(subject: Sql, branches: Iterable[tuple[object, object]], default: Sql = NULL) -> Sql:
    """The result of the first branch whose key equals the subject or, if that is empty, whose condition holds."""
    choices = " ".join(f"WHEN {when} THEN {then}" for when, then in branches)
    words = ("CASE", subject, choices, "" if default == NULL else f"ELSE {default}", "END")
    return " ".join(filter(None, words)) if choices else default


def total(parts: Sequence[Sql]) -> Sql:
    while len(parts) > LONGEST_SUM:
        parts = [total(parts[start : start + LONGEST_SUM]) for start in range(0, len(parts), LONGEST_SUM)]
    return chained("+", parts)


def chained(sign: str, parts: Sequence[Sql]) -> Sql:
    return f"({f' {sign} '.join(parts)})" if len(parts) > 1 else parts[0]


@cache
def _translated(template: str, dialect: str) -> str:
    """A template in the dialect, as a format string. Its operands are floats, and need no cast to be divided."""
    tree = exp.replace_placeholders(parse_one(template), **{name: exp.var(f"{{{name}}}") for name in "abc"})
    for division in tree.find_all(exp.Div):
        division.set("typed", True)
    lesser, greater = ("MIN", "MAX") if dialect == "sqlite" else ("LEAST", "GREATEST")  # sqlglot's repeat an operand
    return tree.sql(dialect).replace("LESSER", lesser).replace("GREATER", greater)


class Syntax:
    """What depends on the dialect."""

    def __init__(self, dialect: str) -> None:
        if not (isinstance(dialect, str) and re.fullmatch(r"\w+", dialect)):
            raise ValueError(f"the dialect must be a name such as duckdb, postgres or sqlite, not {dialect!r:.60}")
        self.name = dialect.lower().replace("postgresql", "postgres")
        Dialect.get_or_raise(self.name)

    def filled(self, template: str, *operands: Sql) -> Sql:
        """A template of our own, with these operands."""
        return _translated(template, self.name).format_map(dict(zip("abc", operands, strict=False)))

    def column(self, name: str) -> Sql:
        return exp.column(name, quoted=True).sql(self.name)

    def text(self, value: str) -> Sql:
        """A text, with its code in place of any character that a terminal would obey or an editor would change."""
        parts: list[exp.Expr] = []
        for printable, run in groupby(value, str.isprintable):
            if printable:
                parts.append(exp.Literal.string("".join(run)))
            else:
                parts += [exp.Chr(expressions=[exp.Literal.number(ord(each))]) for each in run]
        joined = reduce(lambda left, right: exp.DPipe(this=left, expression=right), parts or [exp.Literal.string("")])
        return joined.sql(self.name)

    def numbers(self, name: str, may_be_truths: bool) -> Sql:
        """A column as floats, so that nothing is divided or multiplied as integers. NaN is NULL."""
        template = _OF_TRUTHS if may_be_truths and self.name == "postgres" else "CAST(:a AS DOUBLE)"
        has_nan = self.name in ("duckdb", "postgres")
        return self.filled(f"NULLIF({template}, CAST('NaN' AS DOUBLE))" if has_nan else template, self.column(name))

    def days(self, name: str, zone: str | None) -> Sql:
        """A column of dates or times as days since 1970: in UTC if there is no `zone`, and else by the clock."""
        column, offset = self.column(name), re.fullmatch(r"([+-])(\d\d):(\d\d)", zone or "")
        if zone and zone != "UTC" and not offset:
            if self.name not in ("duckdb", "postgres"):
                raise ValueError(f"its times are by the clocks of {zone}, which needs DuckDB or PostgreSQL")
            column = f"{column} AT TIME ZONE {self.text(zone)}"
        seconds = (
            _sqlite_seconds(column, zone == "") if self.name == "sqlite" else self.filled("TIME_TO_UNIX(:a)", column)
        )
        if seconds.startswith("TIME_TO_UNIX"):
            raise ValueError(f"it holds dates, which sqlglot cannot turn into numbers in {self.name}")
        if offset:
            seconds = chained(offset[1], [seconds, number(3600 * int(offset[2]) + 60 * int(offset[3]))])
        return self.filled("(CAST(:a AS DOUBLE) / :b)", seconds, number(SECONDS_A_DAY))

    def step(self, call: Call, operands: Iterable[Sql]) -> Sql:
        """A call of one of the `primitives`, given the text of its arguments. Some constants need no guard."""
        match call:
            case Call("/", (_, Number(divisor))) if divisor:
                return self.filled("(:a / :b)", *operands)
            case Call("^", (_, Number(power))) if power >= 0 and power.is_integer():
                return self.filled("POWER(:a, :b)", *operands)
        return self.filled(_PRIMITIVES[call.function], *operands)


def _sqlite_seconds(column: Sql, by_the_clock: bool) -> Sql:
    """The seconds since 1970 of SQLite's dates. They are text, which its own functions round to milliseconds."""
    fraction = f"CAST('0' || SUBSTR({column}, 20, 10) AS REAL)"
    if by_the_clock:
        return f"(ROUND((JULIANDAY(SUBSTR({column}, 1, 19)) - 2440587.5) * 86400) + {fraction})"
    return f"(ROUND((JULIANDAY({column}) - 2440587.5) * 86400 - {fraction}) + {fraction})"

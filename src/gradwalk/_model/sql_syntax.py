"""The pieces of SQL that a model needs, in one dialect. Names and texts reach it only as sqlglot's own nodes."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import groupby
from math import isfinite
from typing import TypeAlias

from .._io.clock import SECONDS_A_DAY

try:
    from sqlglot import Dialect, parse_one
    from sqlglot import exp as exp  # for the other modules of SQL, so that only this one needs the advice below
except ImportError as error:
    raise ImportError("writing SQL needs sqlglot: pip install 'gradwalk[sql]'") from error

Sql: TypeAlias = exp.Expr

LONGEST_SUM = 50  # more is added in groups, as SQLite and DuckDB refuse a tree that is 1,000 deep
LEAST_EXPONENT, TOO_LARGE_EXPONENT = -500, 709.78  # PostgreSQL fails the whole query if exp underflows or overflows
SMALL = 1e-4  # below this, log1p and expm1 are three terms of their series
_SIGNS: dict[str, type[Sql]] = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul}
_TESTS = {"<": exp.LT, "<=": exp.LTE, "==": exp.EQ, "!=": exp.NEQ}
_FUNCTIONS = {"abs": exp.Abs, "floor": exp.Floor, "sin": exp.Sin, "cos": exp.Cos}

# SQLite's dates are text, which its own functions round to milliseconds
_SQLITE_FRACTION = "CAST('0' || SUBSTR(:text, 20, 10) AS REAL)"
_SQLITE_CLOCK_SECONDS = f"(ROUND((JULIANDAY(:moment) - 2440587.5) * 86400) + {_SQLITE_FRACTION})"
_SQLITE_SECONDS = f"(ROUND((JULIANDAY(:moment) - 2440587.5) * 86400 - {_SQLITE_FRACTION}) + {_SQLITE_FRACTION})"


def number(value: float) -> Sql:
    """A number with all its digits, or NULL for NaN. Its exponent keeps it from being an integer or a decimal."""
    if not isfinite(value):
        return exp.Null()
    digits = repr(float(value))
    literal = exp.Literal(this=digits if "e" in digits else f"{digits.removesuffix('.0')}e0", is_string=False)
    return exp.Paren(this=literal) if digits.startswith("-") else literal


def text(value: str) -> Sql:
    """A text, with its code in place of any character that a terminal would obey or an editor would change."""
    parts: list[Sql] = []
    for printable, run in groupby(value, str.isprintable):
        characters = "".join(run)
        if printable:
            parts.append(exp.Literal.string(characters))
        else:
            parts += [exp.Chr(expressions=[exp.Literal.number(ord(each))]) for each in characters]
    return reduce(lambda left, right: exp.DPipe(this=left, expression=right), parts or [exp.Literal.string("")])


def case(subject: Sql | None, branches: Iterable[tuple[Sql, Sql]], default: Sql | None = None) -> Sql:
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    return exp.Case(this=subject, ifs=ifs, default=None if isinstance(default, exp.Null) else default)


def total(parts: Sequence[Sql]) -> Sql:
    while len(parts) > LONGEST_SUM:
        parts = [total(parts[start : start + LONGEST_SUM]) for start in range(0, len(parts), LONGEST_SUM)]
    return chained("+", parts)


def chained(sign: str, parts: Sequence[Sql]) -> Sql:
    chain = reduce(lambda left, right: _SIGNS[sign](this=left, expression=right), parts)
    return exp.Paren(this=chain) if len(parts) > 1 else chain


def compared(sign: str, left: Sql, right: Sql | float) -> Sql:
    return _TESTS[sign](this=left, expression=right if isinstance(right, exp.Expr) else number(right))


def cast(value: Sql, kind: str) -> Sql:
    return exp.Cast(this=value, to=exp.DataType.build(kind))


class Syntax:
    """What depends on the dialect."""

    def __init__(self, dialect: str) -> None:
        if not (isinstance(dialect, str) and re.fullmatch(r"\w+", dialect)):
            raise ValueError(f"the dialect must be a name such as duckdb, postgres or sqlite, not {dialect!r:.60}")
        self.name = dialect.lower().replace("postgresql", "postgres")
        self.dialect = Dialect.get_or_raise(self.name)

    def written(self, tree: Sql) -> str:
        return tree.sql(self.dialect)

    def numbers(self, column: Sql, may_be_truths: bool = False) -> Sql:
        """A column as floats, so that nothing is divided or multiplied as integers. NaN is NULL."""
        values = cast(column, "double")
        if may_be_truths and self.name == "postgres":  # which casts a boolean to text, but to no float
            truths = [(text("true"), number(1)), (text("false"), number(0))]
            values = case(cast(column, "text"), truths, cast(cast(column, "text"), "double"))
        has_nan = self.name in ("duckdb", "postgres")
        return exp.Nullif(this=values, expression=cast(text("NaN"), "double")) if has_nan else values

    def days(self, column: Sql, zone: str | None) -> Sql:
        """A column of dates or times as days since 1970: in UTC if there is no `zone`, and else by the clock."""
        offset = re.fullmatch(r"([+-])(\d\d):(\d\d)", zone or "")
        if zone and zone != "UTC" and not offset:
            if self.name not in ("duckdb", "postgres"):
                raise ValueError(f"its times are by the clocks of {zone}, which needs DuckDB or PostgreSQL")
            column = exp.AtTimeZone(this=column, zone=text(zone))
        seconds: Sql = exp.TimeToUnix(this=column)
        if self.name == "sqlite":
            moment = exp.Substring(this=column, start=exp.Literal.number(1), length=exp.Literal.number(19))
            template = parse_one(_SQLITE_CLOCK_SECONDS if zone == "" else _SQLITE_SECONDS, read="sqlite")
            seconds = exp.replace_placeholders(template, text=column, moment=moment if zone == "" else column)
        elif self.written(seconds).startswith("TIME_TO_UNIX"):
            raise ValueError(f"it holds dates, which sqlglot cannot turn into numbers in {self.name}")
        if offset:
            seconds = chained(offset[1], [seconds, number(3600 * int(offset[2]) + 60 * int(offset[3]))])
        return self.step("/", cast(seconds, "double"), number(SECONDS_A_DAY))

    def step(self, function: str, *operands: Sql) -> Sql:
        """One of the `primitives`. It is NULL, and no error, where it is not defined."""
        a, b = operands[0], operands[-1]
        if function in _SIGNS:
            return chained(function, operands)
        if function in _TESTS:
            return cast(cast(compared(function, a, b), "int"), "double")
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](this=a)
        match function:
            case "/":
                is_safe = isinstance(b, exp.Literal) and float(b.name)
                return exp.Paren(this=exp.Div(this=a, expression=b if is_safe else _null_if(b, 0), typed=True))
            case "^":
                return _power(a, b)
            case "log":
                return exp.Ln(this=case(None, [(compared("<", number(0), a), a)]))
            case "sqrt":
                return exp.Sqrt(this=case(None, [(compared("<=", number(0), a), a)]))
            case "exp":
                return self._exp(a)
            case "log1p":
                return _or_series(a, (1, -1 / 2, 1 / 3), self.step("log", chained("+", [number(1), a])))
            case "expm1":
                return _or_series(a, (1, 1 / 2, 1 / 6), chained("-", [self._exp(a), number(1)]))
            case "ifelse":
                return case(a, [(number(1), operands[1]), (number(0), b)])
            case "nullif":
                return exp.Nullif(this=a, expression=b)
            case "coalesce":
                return exp.Coalesce(this=a, expressions=[b])
        raise ValueError(f"{function} cannot be written in SQL")

    def _exp(self, power: Sql) -> Sql:
        """The power is named only once, as it may be the whole model. NULL passes the limits as one too large."""
        least, greatest = ("MIN", "MAX") if self.name == "sqlite" else ("LEAST", "GREATEST")
        power = exp.Coalesce(this=power, expressions=[number(TOO_LARGE_EXPONENT)])
        for limit, bound in ((greatest, LEAST_EXPONENT), (least, TOO_LARGE_EXPONENT)):
            power = exp.Anonymous(this=limit, expressions=[power, number(bound)])
        return exp.Exp(this=_null_if(power, TOO_LARGE_EXPONENT))


def _null_if(value: Sql, excluded: float) -> Sql:
    return exp.Nullif(this=value, expression=number(excluded))


def _power(base: Sql, power: Sql) -> Sql:
    result = exp.Pow(this=base, expression=power)
    if isinstance(power, exp.Literal) and float(power.name).is_integer():
        return result
    defined = [
        compared("<", number(0), base),
        exp.and_(compared("==", base, 0), compared("<=", number(0), power)),
        exp.and_(compared("<", base, 0), compared("==", power, exp.Floor(this=power))),
    ]
    return case(None, [(exp.or_(*defined), result)])


def _or_series(x: Sql, coefficients: Sequence[float], otherwise: Sql) -> Sql:
    """A function by the first powers of its series near zero, where its plain form would cancel."""
    series = number(0)
    for coefficient in reversed(coefficients):
        series = chained("*", [x, chained("+", [number(coefficient), series])])
    return case(None, [(compared("<", exp.Abs(this=x), SMALL), series)], otherwise)

"""A formula's functions, rewritten in the few that SQL and the one-row kernel both have.

Those are + - * / ^ < <= == != log log1p exp expm1 sqrt abs floor sin cos, with `ifelse` of a 0 or a 1, and SQL's
`nullif` and `coalesce`. All but the last three give a missing value for a missing value.
"""

from functools import reduce
from math import log

from .._columns.arithmetic import gives_truths
from .._columns.expression import Call, Expression, call
from .._io.clock import SECONDS_A_DAY, SLACK

DAYS_IN_4_YEARS, DAYS_IN_400_YEARS = 1461, 146_097
SINCE_JANUARY_OF_1, SINCE_MARCH_OF_0 = 719_162, 719_468  # days until 1970-01-01


def primitive(step: Expression) -> Expression:
    """One step of a tree in primitives, given that its arguments are so already."""
    if not isinstance(step, Call):
        return step
    match step.function, step.arguments:
        case ">" | ">=", (a, b):
            return call(step.function.replace(">", "<"), b, a)
        case "!", (a,):
            return call("==", a, 0)
        case "&", (a, b):
            return call("*", _truth(a), _truth(b))
        case "|", (a, b):
            return _truth(call("+", _truth(a), _truth(b)))
        case "%in%", (a, *listed):
            return _truth(reduce(_plus, (call("==", a, each) for each in listed)))
        case "ifelse", (condition, a, b):
            return call("ifelse", _truth(condition), a, b)
        case "pmin", (a, b):
            return call("ifelse", call("<", a, b), a, b)
        case "pmax", (a, b):
            return call("ifelse", call("<", a, b), b, a)
        case "sign", (a,):
            return call("-", call("<", 0, a), call("<", a, 0))
        case "log2" | "log10", (a,):
            return call("/", call("log", a), log(int(step.function.removeprefix("log"))))
        case "hour" | "weekday" | "week" | "month" | "year", (days,):
            return _calendar_part(step.function, days)
    return step


def _truth(value: Expression) -> Expression:
    return value if gives_truths(value) else call("!=", value, 0)


def _plus(a: Expression, b: Expression | float) -> Call:
    return call("+", a, b)


def _quotient(a: Expression, divisor: float) -> Expression:
    return call("floor", call("/", a, divisor))


def _remainder(a: Expression, divisor: float) -> Expression:
    return call("-", a, call("*", _quotient(a, divisor), divisor))


def _calendar_part(part: str, days: Expression) -> Expression:
    """A part of a date by arithmetic alone, which is the same in every database."""
    if part == "hour":
        return _remainder(call("floor", _plus(call("*", days, 24), SLACK / 3600)), 24)
    day = call("floor", _plus(days, SLACK / SECONDS_A_DAY))
    if part == "weekday":
        return _plus(_remainder(_plus(day, 3), 7), 1)
    if part == "year":
        return _plus(_years_and_days(day, SINCE_JANUARY_OF_1)[0], 1)
    if part == "week":
        thursday = call("*", _quotient(_plus(day, 3), 7), 7)
        return _plus(_quotient(_years_and_days(thursday, SINCE_JANUARY_OF_1)[1], 7), 1)
    since_march = _years_and_days(day, SINCE_MARCH_OF_0)[1]
    months = _quotient(_plus(since_march, 61.7), 30.6)  # from March on, five months have 153 days
    return _plus(_remainder(months, 12), 1)


def _years_and_days(day: Expression, offset: int) -> tuple[Expression, Expression]:
    """The whole years since a first day, and the days since the last of them ended.

    With the leap days that centuries skip put back, every fourth year is a leap year.
    """
    end = _plus(day, offset + 0.75)
    skipped = call("-", _quotient(end, DAYS_IN_400_YEARS / 4), _quotient(end, DAYS_IN_400_YEARS))
    years = _quotient(_plus(end, skipped), DAYS_IN_4_YEARS / 4)
    return years, call("floor", _remainder(_plus(end, skipped), DAYS_IN_4_YEARS / 4))

"""Numbers as people type them, with a comma or a point for decimals, and either between thousands."""

import math
import re
from typing import NamedTuple

# Thousands, then perhaps decimals after another mark: 20,000 or 1.234,5 or 20 000.
GROUPED = re.compile(r"(-?[1-9]\d{0,2}([,._' \u00a0\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d*))?")
AMBIGUOUS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # the one mark may be decimal, or stand before a thousand


class TypedNumber(NamedTuple):
    value: float
    remark: str  # how it was read, if it could have meant something else


def read_typed(text: str, *, whole: bool = False) -> TypedNumber:
    """The number that was typed. Where a mark could be either, 1,250 is thousands and 1.250 is decimal.

    In a `whole` number both are thousands.
    """
    text = text.strip().replace("−", "-")
    ambiguous = not whole and AMBIGUOUS.fullmatch(text)
    grouped = None if ambiguous and "." in text else GROUPED.fullmatch(text)
    digits = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}" if grouped else text.replace(",", ".")
    try:
        value = float(digits)
    except ValueError:
        value = math.nan
    if not (value.is_integer() if whole else math.isfinite(value)):
        raise ValueError(f"{text!r:.40} is not a {'whole ' if whole else ''}number")
    return TypedNumber(value, f"{text} is read as {value:g}" if ambiguous else "")

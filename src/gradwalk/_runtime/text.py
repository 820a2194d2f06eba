"""Pieces of messages. Users' names stay plain text in them."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def listed(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def with_repeats_numbered(names: Sequence[str]) -> list[str]:
    """Distinct names: a second `g=west`, as a column of that name would make, becomes `g=west (2)`."""
    distinct: dict[str, None] = {}
    for name in names:
        numbered, number = name, 1
        while numbered in distinct:
            number += 1
            numbered = f"{name} ({number})"
        distinct[numbered] = None
    return list(distinct)


def unnamed_features(count: int) -> tuple[str, ...]:
    """What the columns of a bare matrix are called."""
    return tuple(f"x{j + 1}" for j in range(count))


def steps(count: int) -> str:
    return "1 step" if count == 1 else f"{count:,} steps"

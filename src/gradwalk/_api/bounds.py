"""`bounds=`, as users write it in Python and in the shell, made into a range for each weight."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from .._objective.penalties import Bounds
from .._plain.spelling import option
from .._rows.arrays import as_array
from .._runtime.numbers import Floats
from .._runtime.options import read_number
from .._runtime.text import unnamed_features

if TYPE_CHECKING:
    from .._columns.recipe import Recipe

Range = tuple[float | None, float | None]


def as_bounds(bounds: Any, features: int, recipe: "Recipe | None", names: Sequence[str] | None = None) -> Bounds | None:
    """Each weight's range, or None if all are free. `names` are those of a bare matrix's columns, if it has any."""
    if bounds is None:
        return None
    if isinstance(bounds, Mapping):
        lower, upper = np.full(features, -math.inf), np.full(features, math.inf)
        places = _places(features, recipe, names)
        by_width = sorted(((_find(name, places, features), name) for name in bounds), key=lambda each: -len(each[0]))
        for place, name in by_width:  # so that a level's bounds override its category's
            lower[place], upper[place] = _range(bounds[name], len(place), f"the bounds of {name!r:.60}")
    else:
        lower, upper = _range(bounds, features, option("bounds"))
        free = np.arange(features) >= (recipe.first_fixed if recipe else features)  # the fixed effects
        lower, upper = np.where(free, -math.inf, lower), np.where(free, math.inf, upper)
    return Bounds(lower, upper) if np.isfinite(lower).any() or np.isfinite(upper).any() else None


def _places(features: int, recipe: "Recipe | None", names: Sequence[str] | None) -> dict[str, range]:
    """The weights that each name stands for: a feature's own, or all those of a term."""
    names = recipe.features if recipe else names or unnamed_features(features)
    places = {name: range(j, j + 1) for j, name in enumerate(names)}
    return {term.name: term.features for term in recipe.terms} | places if recipe else places


def _find(name: object, places: dict[str, range], features: int) -> range:
    """The weights that a name or a position stands for."""
    if str(name) in places:
        return places[str(name)]
    if isinstance(name, Integral) and 0 <= int(name) < features:
        return range(int(name), int(name) + 1)
    from difflib import get_close_matches

    near = get_close_matches(str(name), places, 1)
    advice = f"did you mean {near[0]!r}?" if near else f"they begin {', '.join(map(repr, list(places)[:5]))}"
    raise ValueError(f"{option('bounds')} names {name!r:.60}, which is not among the features: {advice}")


def _range(pair: Any, count: int, subject: str) -> tuple[Floats, Floats]:
    """The lower and the upper bounds of so many weights."""
    pair = pair.tolist() if isinstance(pair, np.ndarray) else pair
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise ValueError(f"{subject} must be a pair (lower, upper), such as (0, None), not {pair!r:.60}")
    lower, upper = _side(pair[0], -math.inf, count, subject), _side(pair[1], math.inf, count, subject)
    for j in np.flatnonzero(~(lower <= upper) | (lower == math.inf) | (upper == -math.inf))[:1]:
        where = f" for weight {j}" if np.ndim(pair[0]) or np.ndim(pair[1]) else ""
        raise ValueError(f"{subject} leave no value{where}: the lower is {lower[j]:g} and the upper is {upper[j]:g}")
    return lower, upper


def _side(side: Any, unbounded: float, count: int, subject: str) -> Floats:
    """One bound for each weight, from None, a number, or a list of those."""
    if isinstance(side, list | tuple):
        if len(side) == 2 and count == 2 and isinstance(side, tuple):
            raise ValueError(
                f"{subject} could be a pair for each weight, or the lower ones and then the upper: "
                "give a dict of pairs by column, or two lists"
            )
        side = [unbounded if value is None else value for value in side]
    values = as_array(unbounded if side is None else side, subject)
    if values.shape not in ((), (count,)):
        raise ValueError(f"each side of {subject} must be None, a number or {count} numbers, not {side!r:.60}")
    return np.full(count, values, np.float64)


def read_bound(text: str) -> tuple[str | None, Range]:
    """The column, if any, and the range in the shell's [COLUMN=]LOW:HIGH. A side that is left empty is free."""
    name, equals, limits = text.rpartition("=")
    sides = limits.replace(",", ":").split(":")
    if len(sides) != 2:
        raise ValueError(f"{text!r} is not LOW:HIGH or COLUMN=LOW:HIGH. For weights of zero or more, write 0:")
    lower, upper = (None if side.strip().lower() in ("", "none") else read_number(side) for side in sides)
    return (name if equals else None), (lower, upper)


def collect_bounds(given: list[tuple[str | None, Range]]) -> Range | dict[str | None, Range]:
    """The option `bounds`, from all the flags that were given for it."""
    by_name = dict(given)
    if None in by_name and len(by_name) > 1:
        raise ValueError(f"give {option('bounds')} once for all the weights, or once for each column, but not both")
    return by_name.get(None, by_name)

"""Terms' parts in a prediction, on a grid over what the training rows covered. It needs no rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .._columns.arithmetic import evaluate
from .._columns.design import of_values
from .._columns.expression import Among, Call, Column, columns_in
from .._columns.functions import Spline
from .._columns.recipe import BLANK_LEVEL, Factor, Input, Term
from .._columns.smooth import Smooth
from .._io.cells import is_number
from .._rows.blocks import Block
from .._runtime.numbers import Floats
from .projection import Combination
from .record import FitRecord

CURVE_POINTS, MAP_POINTS = 400, 60  # along a column of numbers: enough to look smooth
MOST_POINTS = 1 << 20  # in a grid, unless its levels alone are more
WIDE_RATIO = 100  # of a positive column's ends, beyond which a function of it is taken at equal ratios
SPREADS = 2  # each side of the mean: the range of a bare array's column, which is not saved
CALENDAR = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}


@dataclass(frozen=True)
class Dimension:
    """One thing that a part varies with: a column of numbers or dates, a category, or whether a number is missing."""

    name: str
    kind: str  # an input's, or "indicator"
    source: Input = field(compare=False)

    @property
    def has_levels(self) -> bool:
        return self.kind in ("category", "indicator")

    @property
    def is_ordered(self) -> bool:
        """Whether its levels have an order of their own, as hours and other numbers do."""
        return all(is_number(level) for level in self.source.levels if level)

    def level_names(self, codes: Sequence[int]) -> list[str]:
        if self.kind == "indicator":
            return [("known", BLANK_LEVEL)[code] for code in codes]
        levels, expression = [self.source.levels[code] for code in codes], self.source.expression
        names = CALENDAR.get(expression.function, ()) if isinstance(expression, Call) else ()
        return [(names[int(level) - 1] if names else level) if level else BLANK_LEVEL for level in levels]


class Effect(NamedTuple):
    """The sum of some terms' parts, at each point of a grid. It is NaN where one cannot be computed."""

    name: str
    dimensions: list[Dimension]
    points: list[Any]  # along each: numbers, days since 1970, or the codes of levels
    values: Floats  # with an axis for each


def dimensions_of(fit: FitRecord, term: Term) -> list[Dimension]:
    """What a term varies with. A computed number varies with its columns, so that it is shown in their units."""
    found = []
    for factor in term.factors:
        source = factor.input
        if factor.indicator or source.kind == "category" or source.expression is None:
            found.append(_own_dimension(factor))
        else:
            found += [_of_column(fit, column) for column in columns_in(source.expression)]
    return list(dict.fromkeys(found))


def _own_dimension(factor: Factor) -> Dimension:
    return Dimension(factor.input.name, "indicator" if factor.indicator else factor.input.kind, factor.input)


def _of_column(fit: FitRecord, column: Column) -> Dimension:
    named = (each for each in fit.recipe.inputs if each.name == column.name)
    source = next(each for each in named if (each.kind == "category") == (column.read_as == "category"))
    return Dimension(source.name, source.kind, source)


def effect_of(fit: FitRecord, numbers: Sequence[int]) -> Effect:
    """The effect of the terms with these numbers, which all vary with the same things."""
    terms = fit.recipe.terms
    dimensions = dimensions_of(fit, terms[numbers[0]])
    points = _points(fit, numbers[0], dimensions)
    grid = dict(zip(dimensions, (each.ravel() for each in np.meshgrid(*points, indexing="ij")), strict=True))
    values = np.sum([_part(fit, number, grid) for number in numbers], axis=0)
    name = " + ".join(terms[number].name for number in sorted(numbers))
    return Effect(name, dimensions, points, values.reshape([len(each) for each in points]))


def _points(fit: FitRecord, term: int, dimensions: Sequence[Dimension]) -> list[Any]:
    """Every level, and numbers over each range. Beyond two columns of numbers, each is held in the middle.

    A smooth's knots may be whole numbers in a row, as a flag's or a count's are. Nothing lies between those.
    """
    points: dict[Dimension, Any] = {each: _codes(each) for each in dimensions if each.has_levels}
    numeric = [each for each in dimensions if not each.has_levels]
    room = (MOST_POINTS / prod(map(len, points.values()))) ** (1 / len(numeric[:2] or [1]))
    count = max(min(int(room), CURVE_POINTS if len(numeric) == 1 else MAP_POINTS), 2)
    for each in numeric:
        landmarks = _landmarks(fit, term, each)
        is_count = fit.recipe.terms[term].is_smooth and landmarks[0].is_integer() and (np.diff(landmarks) == 1).all()
        points[each] = landmarks if is_count else _spaced(landmarks, count if each in numeric[:2] else 1)
    return [points[each] for each in dimensions]


def _codes(dimension: Dimension) -> Any:
    if dimension.kind == "indicator":
        return np.arange(2)
    levels = dimension.source.levels
    return np.argsort([float(level or "inf") for level in levels]) if dimension.is_ordered else np.arange(len(levels))


def _landmarks(fit: FitRecord, term: int, dimension: Dimension) -> Floats:
    """The ends of a column's range, and values between them that spread as its rows do: its knots, or equal ratios."""
    low, high = _range(fit, term, dimension.name)
    for factor in fit.recipe.terms[term].factors:
        if isinstance(factor.basis, Spline | Smooth) and _own_dimension(factor) == dimension:
            return np.unique([low, *factor.basis.knots, high])
        if factor.input.expression and dimension.name in factor.columns and 0 < WIDE_RATIO * low < high:
            return np.geomspace(low, high)
    return np.array([low, high])


def _spaced(landmarks: Floats, count: int) -> Floats:
    """About so many numbers, with as many between each two landmarks as between any others; or the middle one."""
    pieces = len(landmarks) - 1
    places = np.linspace(0, pieces, max(count // pieces, 1) * pieces + 1) if count > 1 else [pieces / 2]
    return np.asarray(np.interp(places, np.arange(pieces + 1), landmarks))


def _range(fit: FitRecord, term: int, column: str) -> tuple[float, float]:
    if fit.recipe.coverage:
        return fit.recipe.coverage.range_of(column)
    weight = fit.weights.item(term) or 1.0
    mean, reach = fit.splitter.means.item(term) / weight, SPREADS * fit.spreads().item(term) / abs(weight)
    return mean - reach, mean + reach


def _part(fit: FitRecord, number: int, grid: dict[Dimension, Any]) -> Floats:
    """One term's part at each point, from the features of that term and of those that it hands down to."""
    weights, means, combinations = fit.splitter
    part = combinations[number] if combinations else Combination(np.array([number]), weights[[number]])
    features = set(part.features.tolist())
    terms = [term for term in fit.recipe.terms if term.features and term.features.start in features]
    if any(each not in grid and each.kind != "indicator" for term in terms for each in dimensions_of(fit, term)):
        raise ValueError(f"{fit.term_names[number]} has no effect of its own, as the categories absorb it")
    inputs = {factor: _values(fit, grid, factor) for term in terms for factor in term.factors}
    computed = np.all([np.isfinite(each) for each in inputs.values()], axis=0)
    X = of_values(terms, {factor: np.where(computed, each, 0) for factor, each in inputs.items()}, len(computed))
    values = Combination(np.arange(X.shape[1]), part.weights).values(Block.of(X), means[number])
    return np.where(computed, values, np.nan)


def _values(fit: FitRecord, grid: dict[Dimension, Any], factor: Factor) -> Any:
    """A factor's numbers, or the codes of its levels, at each point."""
    if (own := _own_dimension(factor)) in grid:
        return grid[own]
    if factor.indicator:  # the grid's numbers are all known
        return np.zeros(len(next(iter(grid.values()))))
    assert factor.input.expression
    return evaluate(factor.input.expression, partial(_leaf, fit, grid))


def _leaf(fit: FitRecord, grid: dict[Dimension, Any], leaf: Column | Among) -> Any:
    if isinstance(leaf, Column):
        return grid[_of_column(fit, leaf)]
    category = _of_column(fit, leaf.column)
    return np.array([level in leaf.levels for level in category.source.levels], np.float64)[grid[category]]

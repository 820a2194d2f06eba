"""Which terms of a recipe belong to the levels of one category."""

from collections import defaultdict
from collections.abc import Iterator

from .._rows.grouping import Grouping, Slope
from .functions import Polynomial
from .recipe import Factor, Recipe, Term


def groupings(recipe: Recipe) -> tuple[Grouping, ...]:
    """Each category, or product of categories, with the slopes that its levels have."""
    if recipe.plain_names:
        return ()
    by_categories = defaultdict(list)
    for term in recipe.terms:
        if term.features and (categories := _categories(term)):
            by_categories[categories].append(term)
    found = []
    for terms in by_categories.values():
        intercepts = next((term.features for term in terms if term.is_categorical), range(0))
        slopes = [slope for term in terms if not term.is_categorical for slope in _slopes(term)]
        if not intercepts:  # the slopes' own codes tell the levels, so a baseline's rows need a slope that has it
            slopes.sort(key=lambda slope: -slope.levels)
        if intercepts or slopes:
            found.append(Grouping(intercepts, tuple(slopes), any(term.fixed for term in terms)))
    return tuple(found)


def _categories(term: Term) -> tuple[Factor, ...]:
    """A term's categories. One alone has the same levels however it is coded, which a product's cells do not."""
    categories = tuple(factor for factor in term.factors if factor.input.kind == "category")
    return (Factor(categories[0].input),) if len(categories) == 1 else categories


def _slopes(term: Term) -> Iterator[Slope]:
    """The slopes in a product of categories and numbers, one of which may be a polynomial."""
    start, curves = term.features.start, [factor for factor in term.factors if factor.basis]
    if not curves:
        yield Slope(start, 0, start, 1, len(term.features))
    elif len(term.factors) == 2 and isinstance(curves[0].basis, Polynomial):
        degree = curves[0].width
        levels = len(term.features) // degree
        step, apart = (degree, 1) if term.factors[0].basis else (1, levels)  # the first factor varies fastest
        yield from (Slope(start, power, start + power * apart, step, levels) for power in range(degree))

"""Which features belong together: the levels of a category are one term, as are the pieces of a spline."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._columns.recipe import Recipe


def terms(recipe: "Recipe") -> dict[str, range]:
    return {term.name: term.features for term in recipe.terms}


def categories(recipe: "Recipe | None") -> dict[str, range]:
    """The terms that are made of categories alone."""
    if not recipe or recipe.plain_names:
        return {}
    return {term.name: term.features for term in recipe.terms if term.features and term.is_categorical}


def by_level(recipe: "Recipe | None") -> dict[str, range]:
    """The terms with a weight for each level: categories, and their products with anything."""
    if not recipe or recipe.plain_names:
        return {}
    kinds = ((term, [factor.input.kind for factor in term.factors]) for term in recipe.terms)
    return {term.name: term.features for term, of_factors in kinds if term.features and "category" in of_factors}

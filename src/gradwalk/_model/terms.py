"""Which features belong together: the levels of a category are one term."""

from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._tables import Recipe


def terms(recipe: "Recipe") -> dict[str, range]:
    ends = list(accumulate(len(each.features) for each in recipe.inputs))
    return {each.name: range(start, end) for each, start, end in zip(recipe.inputs, [0, *ends], ends, strict=False)}


def categories(recipe: "Recipe | None") -> dict[str, range]:
    if not recipe:
        return {}
    features = terms(recipe)
    return {each.name: features[each.name] for each in recipe.inputs if len(each.levels) > 1}

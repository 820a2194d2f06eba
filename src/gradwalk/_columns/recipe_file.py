"""A recipe in the model file. The codec saves its fields, but for its terms, whose factors name an input by number."""

from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, NamedTuple

from .._runtime.codec import Within, decode, encode
from .functions import MOST_DEGREES, TRANSFORMS, Polynomial, Spline
from .recipe import Factor, Input, Recipe

DATE_STYLES = (None, "day-first", "month-first", "serial", "yyyymmdd")  # or a format, such as %d/%m/%y
DECIMAL_MARKS = (None, ".", ",")


class SavedFactor(NamedTuple):
    input: Annotated[int, Within(below="inputs")]
    transforms: tuple[str, ...]
    basis: Polynomial | Spline | None
    full: bool
    indicator: bool


def encode_recipe(recipe: Recipe) -> dict[str, Any]:
    """The recipe as lists, dicts, numbers and text."""
    numbers = {(each.name, each.kind): number for number, each in enumerate(recipe.inputs)}
    products = [
        [SavedFactor(numbers[factor.input.name, factor.input.kind], *factor[1:]) for factor in factors]
        for factors in recipe.products
    ]
    return {**encode(replace(recipe, products=())), "products": encode(products)}


def decode_recipe(saved: Any) -> Recipe:
    """The recipe that was saved. It is checked in full, and none of it is ever run."""
    _require(type(saved) is dict, "fields")
    recipe: Recipe = decode(Recipe, saved | {"products": []}, {}, "recipe")
    inputs = recipe.inputs
    terms = decode(tuple[tuple[SavedFactor, ...], ...], saved.get("products"), {"inputs": len(inputs)}, "products")
    products = tuple(tuple(Factor(inputs[factor.input], *factor[1:]) for factor in factors) for factors in terms)
    factors = [factor for factors in products for factor in factors]

    _require(all(map(_is_valid_input, inputs)), "inputs")
    _require(len({(each.name, each.kind) for each in inputs}) == len(inputs), "inputs")
    _require({each.name for each in inputs} <= set(recipe.columns), "columns")
    _require(not recipe.coverage or {each.name for each in inputs} <= set(recipe.coverage.columns), "coverage")
    _require(recipe.weight in (None, *recipe.columns), "weight")
    _require(recipe.rules.decimal in DECIMAL_MARKS, "rules")
    _require(products and all(products) and all(map(_is_valid_factor, factors)), "terms")
    named = set(recipe.target_transforms).union(*(factor.transforms for factor in factors))
    _require(named <= TRANSFORMS.keys(), "transforms")
    return replace(recipe, products=products)


def _is_valid_input(each: Input) -> bool:
    known_style = each.style in DATE_STYLES or "%" in (each.style or "")
    return known_style and each.decimal in DECIMAL_MARKS and bool(each.levels) == (each.kind == "category")


def _is_valid_factor(factor: Factor) -> bool:
    basis = factor.basis
    if factor.input.levels:
        return not (factor.transforms or basis or factor.indicator)
    if basis is None:
        return True
    if isinstance(basis, Spline):
        sound = all(low < high for low, high in pairwise(basis.knots))
    else:
        sound = len(basis.centres) == basis.width and all(scale > 0 for scale in basis.scales)
    return sound and 0 < basis.width <= MOST_DEGREES and not factor.indicator


def _require(holds: object, part: str) -> None:
    if not holds:
        raise ValueError(f"the model's column recipe is malformed in its {part}")

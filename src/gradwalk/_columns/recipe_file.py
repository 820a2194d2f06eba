"""A recipe in the model file. The codec saves its fields, but for its terms, whose factors name an input by number."""

from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, NamedTuple

from .._runtime.codec import Within, decode, encode
from .arithmetic import FUNCTIONS, takes
from .expression import COMBINE, Among, Call, Column, Expression, Number, children, columns_in, depth, is_call
from .functions import MOST_DEGREES, Polynomial, Spline
from .recipe import Factor, Input, Recipe
from .smooth import Smooth
from .syntax import MOST_DEEP

DATE_STYLES = (None, "day-first", "month-first", "serial", "yyyymmdd")  # or a format, such as %d/%m/%y
DECIMAL_MARKS = (None, ".", ",")


class SavedFactor(NamedTuple):
    input: Annotated[int, Within(below="inputs")]  # among the columns and then the computed inputs
    basis: Polynomial | Smooth | Spline | None  # a smooth has knots too, so it is tried first
    full: bool
    indicator: bool
    fixed: bool
    penalty: Annotated[float, Within(least=0)]


def encode_recipe(recipe: Recipe) -> dict[str, Any]:
    """The recipe as lists, dicts, numbers and text."""
    numbers = {each.key: number for number, each in enumerate((*recipe.inputs, *recipe.computed))}
    products = [
        [SavedFactor(numbers[factor.input.key], *factor[1:]) for factor in factors] for factors in recipe.products
    ]
    return {**encode(replace(recipe, products=())), "computed": encode(recipe.computed), "products": encode(products)}


def decode_recipe(saved: Any) -> Recipe:
    """The recipe that was saved. It is checked in full, and none of it is ever run."""
    _require(type(saved) is dict, "fields")
    recipe: Recipe = decode(Recipe, saved | {"products": []}, {}, "recipe")
    computed = decode(tuple[Input, ...], saved.get("computed"), {}, "computed")
    inputs = (*recipe.inputs, *computed)
    terms = decode(tuple[tuple[SavedFactor, ...], ...], saved.get("products"), {"inputs": len(inputs)}, "products")
    products = tuple(tuple(Factor(inputs[factor.input], *factor[1:]) for factor in factors) for factors in terms)
    factors = [factor for factors in products for factor in factors]

    _require(all(map(_is_valid_input, (*inputs, *recipe.target_inputs))), "inputs")
    _require(not any(each.expression for each in (*recipe.inputs, *recipe.target_inputs)), "inputs")
    _require(all(_is_computable(each, recipe.inputs) for each in computed), "computed inputs")
    _require(len({each.key for each in inputs}) == len(inputs), "inputs")
    _require({each.name for each in recipe.inputs} <= set(recipe.columns), "columns")
    _require(not recipe.coverage or {each.name for each in recipe.inputs} <= set(recipe.coverage.columns), "coverage")
    _require(recipe.weight in (None, *recipe.columns), "weight")
    _require(recipe.rules.decimal in DECIMAL_MARKS, "rules")
    _require(all(products) and all(map(_is_valid_factor, factors)), "terms")
    if target := recipe.computed_target:
        _require(target.kind == "number", "target")
        _require(_is_computable(target, recipe.target_inputs or (Input(recipe.target),)), "target")
    return replace(recipe, products=products)


def _is_valid_input(each: Input) -> bool:
    known_style = each.style in DATE_STYLES or "%" in (each.style or "")
    return known_style and each.decimal in DECIMAL_MARKS and bool(each.levels) == (each.kind == "category")


def _is_computable(source: Input, inputs: tuple[Input, ...]) -> bool:
    """Whether its tree is of the listed functions alone, and of these inputs."""
    tree, known = source.expression, {Column(each.name, each.kind) for each in inputs}
    if not tree or depth(tree) > 4 * MOST_DEEP or not (columns_in(tree) and known.issuperset(columns_in(tree))):
        return False
    if is_call(tree, COMBINE):
        computed_parts = [part for part in children(tree) if not isinstance(part, Column)]
        return source.kind == "category" and all(map(_is_numeric, computed_parts))
    return source.kind != "date" and _is_numeric(tree)


def _is_numeric(tree: Expression) -> bool:
    match tree:
        case Call(name, arguments):
            return name in FUNCTIONS and takes(FUNCTIONS[name], len(arguments)) and all(map(_is_numeric, arguments))
        case Among(column):
            return column.read_as == "category"
        case Column(_, read_as):
            return read_as != "category"
    return isinstance(tree, Number)


def _is_valid_factor(factor: Factor) -> bool:
    basis = factor.basis
    if factor.input.levels:
        return not (basis or factor.indicator)
    if basis is None:
        return True
    if isinstance(basis, Spline | Smooth):
        sound = len(basis.knots) == basis.width + 1 and all(low < high for low, high in pairwise(basis.knots))
    else:
        sound = len(basis.centres) == basis.width and all(scale > 0 for scale in basis.scales)
    return sound and 0 < basis.width <= MOST_DEGREES and not factor.indicator


def _require(holds: object, part: str) -> None:
    if not holds:
        raise ValueError(f"the model's column recipe is malformed in its {part}")

"""A recipe as JSON, as docs/tables.md describes. What is read is checked in full, and none of it is ever run."""

from itertools import pairwise
from sys import float_info
from typing import Any

import numpy as np

from .._io.arrow import from_texts
from .._io.names import show
from .batch import Rules
from .functions import MOST_DEGREES, TRANSFORMS, Polynomial, Spline
from .levels import MAX_LEVELS, Levels
from .recipe import Factor, Input, Recipe

_DATE_STYLES = (None, "day-first", "month-first", "serial", "yyyymmdd")
_FIELDS = {
    *("inputs", "terms", "target", "target_transforms", "target_unit", "columns", "weight", "missing"),
    *("whole_percent", "blank_matches_na", "left_out", "by_position"),
}


def to_json(recipe: Recipe) -> dict[str, Any]:
    numbers: dict[tuple[str, str], int] = {(each.name, each.kind): number for number, each in enumerate(recipe.inputs)}
    return {
        "inputs": list(map(_input_to_json, recipe.inputs)),
        "terms": [[_factor_to_json(factor, numbers) for factor in factors] for factors in recipe.products],
        "target": recipe.target,
        "target_transforms": list(recipe.target_transforms),
        "target_unit": recipe.target_unit,
        "columns": list(recipe.columns),
        "weight": recipe.weight,
        "missing": [*recipe.rules.missing_numbers, *recipe.rules.missing_texts],
        "whole_percent": recipe.rules.whole_percent,
        "blank_matches_na": recipe.rules.blank_matches_na,
        "left_out": dict(recipe.left_out),
        "by_position": recipe.by_position,
    }


def _input_to_json(each: Input) -> dict[str, Any]:
    saved: dict[str, Any] = {"name": each.name, "kind": each.kind}
    if each.kind == "category":
        shares = each.levels.shares
        saved |= {"levels": list(each.levels), "exact": each.levels.exact, "merged": list(each.levels.merged) or None}
        saved["shares"] = None if shares is None else shares.tolist()
    saved |= {"style": each.style, "unit": each.unit or None, "fill": each.fill}
    return {name: value for name, value in saved.items() if value is not None}


def _factor_to_json(factor: Factor, numbers: dict[tuple[str, str], int]) -> dict[str, Any]:
    extras = {"transforms": factor.transforms, "full": factor.full, "indicator": factor.indicator}
    extras |= factor.basis._asdict() if factor.basis else {}
    saved = {name: list(value) if isinstance(value, tuple) else value for name, value in extras.items() if value}
    return {"input": numbers[factor.input.name, factor.input.kind], **saved}


def from_json(saved: Any) -> Recipe:
    _check(isinstance(saved, dict) and saved.keys() == _FIELDS, "set of fields")
    _check(_is_list(saved["inputs"], dict) and saved["inputs"], "inputs")
    inputs = tuple(map(_input_from_json, saved["inputs"]))
    _check(len({(each.name, each.kind) for each in inputs}) == len(inputs), "inputs")
    terms, columns, missing, left_out = saved["terms"], saved["columns"], saved["missing"], saved["left_out"]
    _check(_is_list(terms, list) and terms and all(term and _is_list(term, dict) for term in terms), "terms")
    _check(_is_list(columns, str) and {each.name for each in inputs} <= set(columns), "columns")
    _check(saved["weight"] is None or saved["weight"] in columns, "weight")
    _check(isinstance(missing, list) and all(isinstance(code, str) or _is_finite(code) for code in missing), "missing")
    _check(isinstance(left_out, dict) and _is_list([*left_out.values()], str), "left_out")
    for name in ("target", "target_unit"):
        _check(isinstance(saved[name], str), name)
    for name in ("whole_percent", "blank_matches_na", "by_position"):
        _check(isinstance(saved[name], bool), name)
    return Recipe(
        inputs,
        tuple(tuple(_factor_from_json(factor, inputs) for factor in term) for term in terms),
        saved["target"],
        tuple(columns),
        saved["weight"],
        Rules(
            tuple(float(code) for code in missing if not isinstance(code, str)),
            tuple(code for code in missing if isinstance(code, str)),
            saved["whole_percent"],
            saved["blank_matches_na"],
        ),
        dict(left_out),
        saved["by_position"],
        _transforms(saved["target_transforms"]),
        saved["target_unit"],
    )


def _input_from_json(saved: dict[str, Any]) -> Input:
    name, kind = saved.get("name"), saved.get("kind")
    if not isinstance(name, str) or kind not in ("number", "date", "category"):
        raise _malformed("inputs")
    allowed = {
        "number": {"unit", "fill"},
        "date": {"style", "fill"},
        "category": {"levels", "exact", "shares", "merged"},
    }
    _check(saved.keys() <= {"name", "kind", *allowed[kind]}, "inputs")
    if kind == "category":
        return Input(name, kind, _levels_from_json(saved, f"levels of {show(name)}"))
    style, unit, fill = saved.get("style"), saved.get("unit", ""), saved.get("fill")
    _check(style in _DATE_STYLES or (isinstance(style, str) and "%" in style), "inputs")
    _check(isinstance(unit, str) and (fill is None or _is_finite(fill)), "inputs")
    return Input(name, kind, style=style, unit=unit, fill=None if fill is None else float(fill))


def _levels_from_json(saved: dict[str, Any], part: str) -> Levels:
    names, shares = saved.get("levels", ()), saved.get("shares")
    exact, merged = saved.get("exact", False), saved.get("merged", [])
    _check(_is_list(names, str) and 0 < len(names) <= MAX_LEVELS, part)
    _check(isinstance(exact, bool) and _is_list(merged, str), part)
    _check(shares is None or len(_numbers(shares, part)) == len(names), part)
    levels = Levels(from_texts(names), exact, None if shares is None else np.array(shares, np.float64), tuple(merged))
    _check(levels.by_name.count == len(names), part)
    return levels


def _factor_from_json(saved: dict[str, Any], inputs: tuple[Input, ...]) -> Factor:
    number, full, indicator = saved.get("input"), saved.get("full", False), saved.get("indicator", False)
    if type(number) is not int or not 0 <= number < len(inputs):
        raise _malformed("terms")
    allowed = {"full"} if inputs[number].levels else {"transforms", "indicator", "centres", "scales", "knots"}
    _check(saved.keys() <= {"input", *allowed} and isinstance(full, bool) and isinstance(indicator, bool), "terms")
    basis: Polynomial | Spline | None = None
    if "knots" in saved:
        basis = Spline(_numbers(saved["knots"], "terms"))
        _check(all(low < high for low, high in pairwise(basis.knots)), "terms")
    elif saved.keys() & {"centres", "scales"}:
        basis = Polynomial(_numbers(saved.get("centres"), "terms"), _numbers(saved.get("scales"), "terms"))
        _check(len(basis.centres) == basis.width and all(scale > 0 for scale in basis.scales), "terms")
    _check(basis is None or (0 < basis.width <= MOST_DEGREES and not indicator), "terms")
    return Factor(inputs[number], _transforms(saved.get("transforms", [])), basis, full, indicator)


def _transforms(saved: Any) -> tuple[str, ...]:
    _check(_is_list(saved, str) and set(saved) <= TRANSFORMS.keys(), "transforms")
    return tuple(saved)


def _numbers(saved: Any, part: str) -> tuple[float, ...]:
    _check(isinstance(saved, list) and all(map(_is_finite, saved)), part)
    return tuple(map(float, saved))


def _is_list(value: object, kind: type) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {kind}


def _is_finite(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= float_info.max


def _check(valid: object, part: str) -> None:
    if not valid:
        raise _malformed(part)


def _malformed(part: str) -> ValueError:
    return ValueError(f"the model's column recipe is malformed in its {part}")

"""Older model files, brought up to date one version at a time. What comes out is checked like any other file.

A step lists the parts that changed, each with a function that makes the new part from the old document. Such a function
checks nothing: whatever it trips over is reported as damage to its part.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from .._inference.aliasing import NullSpace
from .._inference.inflation import Inflation
from .._runtime.codec import Shape, decode, encode
from .._runtime.numbers import Floats

Document: TypeAlias = dict[str, Any]
Step: TypeAlias = dict[str, Callable[[Document], object]]

VERSION = 3


def up_to_date(document: Document) -> Document:
    """The document as the current version would have written it."""
    version = document.get("version")
    if type(version) is not int or not 1 <= version <= VERSION:
        raise ValueError("its version is unknown")
    for step in (FROM_VERSION_1, FROM_VERSION_2)[version - 1 :]:
        document = document | {key: _converted(key, convert, document) for key, convert in step.items()}
    return document


def _converted(key: str, convert: Callable[[Document], object], document: Document) -> object:
    try:
        return convert(document)
    except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"{key!r} is missing, or is malformed") from error


# Version 1 knew only classical errors, and recorded neither the solver nor why a model had no errors.


def _recipe_of_version_1(old: Document) -> Document:
    """The recipe, which had a term for each column, merged every category's spellings, and read 30% as 30."""
    inputs = old["recipe"]["inputs"]
    changes = {
        "inputs": [{"style" if name == "order" else name: value for name, value in each.items()} for each in inputs],
        "terms": [[{"input": number}] for number in range(len(inputs))],
        "target_transforms": [],
        "target_unit": "",
        "whole_percent": True,
        "blank_matches_na": False,
    }
    return {**old["recipe"], **changes}


def _inflation_of_version_1(old: Document) -> Document | None:
    if old["uncertainty"] is None:
        return None
    basis = decode(Annotated[Floats, Shape(None, None)], old["uncertainty"]["basis"], {}, "basis")
    return {"factors": Inflation.of_basis(basis).factors.tolist()}


FROM_VERSION_1: Step = {
    "recipe": _recipe_of_version_1,
    "inflation": _inflation_of_version_1,
    "absorbed": lambda _: [],
    "why_no_errors": lambda old: None if old["uncertainty"] else "its file, of format version 1, holds none",
}


# Version 2 laid out each part by hand, where version 3 names the fields of its record.


def _recipe(old: Document) -> Document:
    """The recipe, which held its reading rules itself, and left out whatever had its default value."""
    recipe = old["recipe"]
    rules = {
        "missing_numbers": [code for code in recipe["missing"] if not isinstance(code, str)],
        "missing_texts": [code for code in recipe["missing"] if isinstance(code, str)],
        "whole_percent": recipe["whole_percent"],
        "blank_matches_na": recipe["blank_matches_na"],
        "null_matches_na": recipe["blank_matches_na"],
        "codes_by_meaning": False,
    }
    inputs = list(map(_input, recipe["inputs"]))
    computed: list[Document] = []
    products = [[_factor(factor, inputs, computed) for factor in factors] for factors in recipe["terms"]]
    transforms = recipe["target_transforms"]
    target = _computed(recipe["target"], "number", transforms) if transforms else None
    recipe = recipe | {"computed": computed, "computed_target": target, "target_inputs": []}
    return {**recipe, "inputs": inputs, "products": products, "rules": rules, "table_notes": []}


def _input(old: Document) -> Document:
    levels = {"exact": False, "merged": [], "spellings": [], **old, "names": old["levels"]} if "levels" in old else None
    return {"unit": "", **old, "levels": levels}


def _factor(old: Document, inputs: list[Document], computed: list[Document]) -> Document:
    """The factor, which listed the functions of its column. Their result is added to the `computed` inputs."""
    if transforms := old.get("transforms"):
        source = _computed(inputs[old["input"]]["name"], inputs[old["input"]]["kind"], transforms)
        computed += [] if source in computed else [source]
        old = old | {"input": len(inputs) + computed.index(source)}
    basis = old if old.keys() & {"knots", "centres", "scales"} else None
    return {"full": False, "indicator": False, "fixed": False, "penalty": 1.0, **old, "basis": basis}


def _computed(name: str, kind: str, transforms: list[str]) -> Document:
    tree: Document = {"kind": "column", "name": name, "read_as": kind}
    for function in transforms:
        name, tree = f"{function}({name})", {"kind": "call", "function": function, "arguments": [tree]}
    return _input({"name": name, "kind": "number", "expression": tree})


def _objective(old: Document) -> Document:
    """The objective, whose loss and penalty shared one object."""
    saved = old["objective"]
    halved = saved["loss"] == "half_squared"
    return {
        "row_loss": saved | {"kind": "squared" if halved else saved["loss"], "halved": halved},
        "penalty": {"scale": 1.0} | saved | {"kind": "elastic net"},
    }


def _covariance(old: Document) -> Document | None:
    """The covariance, whose design shared one object with the noise, as did the sandwich with its parameters."""
    if (part := old.get("uncertainty")) is None:
        return None
    design = part | {"features": len(old["weights"]), "fit_bias": old["fit_bias"]}
    if "absorbed" not in part:
        design |= {"centres": [[part["mean"]]], "level_weights": [part["weight"]], "intercepts": int(old["fit_bias"])}
    elif levels := part["levels"]:
        design |= {"centres": [levels["means"]], "level_weights": levels["weights"]}
    if sandwich := part.get("sandwich"):
        nested = decode(tuple[range, ...], sandwich["nested"], {"features": len(old["weights"])}, "nested")
        lone = [0] * bool(nested) + [1 + j for category in nested for j in category]
        sandwich = sandwich | {"parameters": sandwich, "lone": lone, "lags": None}
    return {
        "design": {"absorbed": [], "slopes": [], "lines": None, "centres": [], "level_weights": []} | design,
        "residual_variance": part["noise"],
        "residual_df": part["freedom"],
        "log_weight": part.get("log_weight"),
        "null": _null_space(old),
        "added_by_levels": [],
        "sandwich": sandwich,
    }


def _null_space(old: Document) -> object:
    """The null space, which was not saved, but follows from the basis of least squares with no large category."""
    part, is_squared = old["uncertainty"], old["objective"]["loss"] in ("squared", "half_squared")
    if not (old.get("span") and old["dependent"] and is_squared) or "absorbed" in part:
        return None
    sizes = {"features": len(old["weights"])}
    basis = decode(Annotated[Floats, Shape("features", None)], part["basis"], sizes, "basis")
    precision = decode(Annotated[Floats, Shape("features")], old["span"]["precision"], sizes, "precision")
    return encode(NullSpace.of_basis(basis, precision))


def _span(old: Document) -> object:
    """The span, under which every level beside an absorbed feature keeps the estimate that it had."""
    span = old.get("span")
    return span and span | {"unabsorbed": [0] * len(span["direction"]) if old["absorbed"] else span["direction"]}


def _decomposition(old: Document) -> Document | None:
    """The terms' spreads alone, in which an interaction had the credit for all that its features add."""
    importance = old.get("importance")
    return None if importance is None else {"spreads": importance["spreads"], "means": None, "overlaps": []}


FROM_VERSION_2: Step = {
    "interval_rules": lambda old: old["version"],
    "recipe": _recipe,
    "objective": _objective,
    "missing_counts": lambda old: list(map(list, old["gaps"].items())),
    "coefficient_covariance": _covariance,
    "span": _span,
    "penalty_search": lambda old: old.get("penalty_path"),
    "residual_quantiles": lambda old: None,
    "smearing": lambda old: None,
    "decomposition": _decomposition,
}

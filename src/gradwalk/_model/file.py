"""The model file: versioned JSON, as docs/command-line.md describes. Every later release must read version 1."""

import codecs
import json
import math
import os
from collections.abc import Mapping
from typing import Any, BinaryIO, TypeVar

import numpy as np

from .._objective.objective import Objective
from .._runtime.numbers import Floats
from .._runtime.output import FileKind, Path, writing
from .inference import Uncertainty

FORMAT, VERSION = "gradwalk model", 1
LARGEST = 256 << 20  # bytes: over twice what the widest model with intervals takes
SCALARS = {
    "bias": float,
    "fit_bias": bool,
    "loss": float,
    "r2": float,
    "rmse": float,
    "iterations": int,
    "converged": bool,
    "stop_reason": str,
    "rows": int,
    "rows_dropped": int,
}

Kind = TypeVar("Kind")


def _is_model(stream: BinaryIO) -> bool:
    """Of any version. A table, however large, is told from one by its first bytes."""
    start = stream.read(1024).removeprefix(codecs.BOM_UTF8).lstrip()
    if not start.startswith(b"{") or os.fstat(stream.fileno()).st_size > LARGEST:
        return False
    stream.seek(0)
    try:
        return bool(json.load(stream).get("format") == FORMAT)
    except (ValueError, RecursionError):
        return False


MODEL_FILE = FileKind("a gradwalk model", _is_model)


def write(path: Path, model: Mapping[str, Any]) -> None:
    """Save a Model's fields. Python writes each float with the digits that bring back every bit."""
    objective, errors = model["objective"], model["_uncertainty"]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "recipe": model["_recipe"].to_json(),
        "weights": model["weights"],
        "objective": objective.to_json(),
        **{name: model[name] for name in (*SCALARS, "lr")},
        "gaps": dict(model["_gaps"]),
        "constant": model["_constant"],
        "dependent": model["_dependent"],
        "uncertainty": errors and vars(errors),
    }
    lines = (
        f' "{key}": {json.dumps(value, default=np.ndarray.tolist, allow_nan=False)}' for key, value in document.items()
    )
    content = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
    if len(content) > LARGEST:
        raise ValueError(f"the model would take {len(content) >> 20} MiB, and the limit is {LARGEST >> 20} MiB")
    with writing(path, MODEL_FILE) as stream:
        stream.write(content)


def read(path: Path) -> dict[str, Any]:
    """A Model's fields, all checked."""
    name = repr(os.fspath(path))
    with open(path, "rb") as stream:
        content = b"" if os.fstat(stream.fileno()).st_size > LARGEST else stream.read(LARGEST + 1)
        if len(content) > LARGEST or (not content and stream.read(1)):
            raise ValueError(f"{name} is not a gradwalk model: it is over the limit of {LARGEST >> 20} MiB")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not a gradwalk model, or is cut short: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{name} is not a gradwalk model")
    if type(version := document.get("version")) is int and version > VERSION:
        raise ValueError(f"{name} has format version {version}, from a newer gradwalk: upgrade to open it")
    try:
        return _fields(document)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{name} is a damaged model: {error}") from error


def _fields(document: dict[str, Any]) -> dict[str, Any]:
    from .._tables import Recipe

    if _get(document, "version", int) != VERSION:
        raise ValueError("its version is unknown")
    recipe = Recipe.from_json(_get(document, "recipe", dict))
    d = len(recipe.features)
    fields: dict[str, Any] = {name: _get(document, name, kind) for name, kind in SCALARS.items()}
    weights, gaps = _numbers(_get(document, "weights", list), "weights", d), _get(document, "gaps", dict)
    for name in ("constant", "dependent"):
        fields[f"_{name}"] = tuple(_get(document, name, list))
        if not all(type(j) is int and 0 <= j < d for j in fields[f"_{name}"]):
            raise ValueError(f"{name!r} must list positions of features")
    unsure = document.get("uncertainty", ...) is not None
    return fields | {
        "weights": weights,
        "objective": Objective.from_json(_get(document, "objective", dict)),
        "lr": None if document.get("lr") is None else _get(document, "lr", float),
        "history": np.empty(0),
        "path": np.append(weights, fields["bias"])[None],
        "path_steps": np.array([fields["iterations"]]),
        "_gaps": tuple((column, _get(gaps, column, int)) for column in gaps),
        "_recipe": recipe,
        "_uncertainty": _uncertainty(_get(document, "uncertainty", dict), d) if unsure else None,
    }


def _uncertainty(saved: dict[str, Any], d: int) -> Uncertainty:
    rows = _get(saved, "basis", list)
    if len(rows) != d or not all(isinstance(row, list) for row in rows):
        raise ValueError("'basis' must have one row a feature")
    basis = np.array([_numbers(row, "basis", len(rows[0])) for row in rows])
    noise, weight, freedom = (
        _get(saved, "noise", float),
        _get(saved, "weight", float),
        _get(saved, "freedom", int),
    )
    if noise < 0 or weight <= 0 or freedom < 1:
        raise ValueError("'noise', 'weight' or 'freedom' is out of range")
    return Uncertainty(_numbers(_get(saved, "mean", list), "mean", d), basis, noise, weight, freedom)


def _get(saved: dict[str, Any], key: str, kind: type[Kind]) -> Kind:
    value: Any = saved.get(key)
    if kind is float and type(value) is int:
        value = float(value)
    sound = math.isfinite(value) if type(value) is float else 0 <= value < 1 << 63 if type(value) is int else True
    if type(value) is not kind or not sound:
        raise ValueError(f"{key!r:.60} is missing, or is not a valid {kind.__name__}")
    return value


def _numbers(values: list[Any], key: str, count: int) -> Floats:
    if len(values) == count and set(map(type, values)) <= {int, float}:
        array = np.array(values, np.float64)
        if np.isfinite(array).all():
            return array
    raise ValueError(f"{key!r} must hold {count} finite number(s)")

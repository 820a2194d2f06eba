"""The model file: versioned JSON, as docs/command-line.md describes. Every later release must read every version."""

import codecs
import json
import os
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from .._inference.covariance import CoefficientCovariance
from .._inference.inflation import Inflation
from .._inference.quantile_fit import QuantileFit
from .._inference.span import Span
from .._objective.objective import Objective
from .._runtime.output import TELLING_BYTES, FileKind, Path, writing
from . import saved
from .importance import Importance
from .migration import MIGRATIONS
from .saved import Saved
from .schedule import Schedule, ValidationCurve
from .validation import HeldOut, PenaltySearch

FORMAT, VERSION = "gradwalk model", 2
LARGEST = 1 << 30  # bytes: 200 for each of 5,000,000 levels, of which a level and its name take 40 to 100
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
OPTIONAL_SCALARS = {"lr": float, "solver": str, "why_no_errors": str}


class SavedPart(NamedTuple):
    """Something that a model may have. It has `to_json()`, which gives a dict that may hold arrays."""

    field: str  # of the Model. It is None where the file's key is null or absent
    from_json: Callable[[Saved, saved.Shape], object]  # checks all that it reads


PARTS = {
    "schedule": SavedPart("schedule", Schedule.from_json),
    "validation": SavedPart("validation", ValidationCurve.from_json),
    "uncertainty": SavedPart("coefficient_covariance", CoefficientCovariance.from_json),
    "span": SavedPart("span", Span.from_json),
    "inflation": SavedPart("inflation", Inflation.from_json),
    "quantile_fit": SavedPart("quantile_fit", QuantileFit.from_json),
    "held_out": SavedPart("held_out", HeldOut.from_json),
    "penalty_path": SavedPart("penalty_search", PenaltySearch.from_json),
    "importance": SavedPart("term_importance", Importance.from_json),
}


def _is_model(stream: BinaryIO) -> bool:
    """Of any version. A table, however large, is told from one by its first bytes."""
    start = stream.read(TELLING_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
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
    from .._columns.recipe_file import to_json

    document = {
        "format": FORMAT,
        "version": VERSION,
        "recipe": to_json(model["table_recipe"]),
        "weights": model["weights"],
        "objective": model["objective"].to_json(),
        **{name: model[name] for name in SCALARS | OPTIONAL_SCALARS},
        "gaps": dict(model["missing_counts"]),
        "constant": model["constant"],
        "dependent": model["dependent"],
        "absorbed": model["absorbed"],
    }
    for key, part in PARTS.items():
        document[key] = None if model[part.field] is None else model[part.field].to_json()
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
        size = os.fstat(stream.fileno()).st_size if os.path.isfile(path) else LARGEST  # `read` sets this much aside
        content = stream.read(size) if size <= LARGEST else b""
        if stream.read(1):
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
        return _fields(_up_to_date(document))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{name} is a damaged model: {error}") from error


def _up_to_date(document: Saved) -> Saved:
    while (version := saved.value(document, "version", int)) != VERSION:
        if version not in MIGRATIONS:
            raise ValueError("its version is unknown")
        document = MIGRATIONS[version](document)
    return document


def _fields(document: Saved) -> dict[str, Any]:
    from .._columns.recipe_file import from_json

    recipe = from_json(saved.value(document, "recipe", dict))
    fields: dict[str, Any] = {name: saved.value(document, name, kind) for name, kind in SCALARS.items()}
    fields |= {name: saved.optional(document, name, kind) for name, kind in OPTIONAL_SCALARS.items()}
    shape = saved.Shape(recipe.width, fields["fit_bias"])
    for key, part in PARTS.items():
        content = saved.optional(document, key, dict)
        fields[part.field] = None if content is None else part.from_json(content, shape)
    weights = saved.vector(document, "weights", shape.features)
    missing_counts = saved.value(document, "gaps", dict)
    return fields | {
        "weights": weights,
        "objective": Objective.from_json(saved.value(document, "objective", dict), shape.features),
        "history": np.empty(0),
        "path": np.append(weights, fields["bias"])[None],
        "path_steps": np.array([fields["iterations"]]),
        "table_recipe": recipe,
        "missing_counts": tuple((column, saved.value(missing_counts, column, int)) for column in missing_counts),
        "constant": saved.positions(document, "constant", shape.features),
        "dependent": saved.positions(document, "dependent", shape.features),
        "absorbed": saved.positions(document, "absorbed", shape.features),
    }

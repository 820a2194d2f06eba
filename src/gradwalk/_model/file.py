"""The model file: versioned JSON, as docs/command-line.md describes. Every later release must read every version."""

import codecs
import json
import os
from dataclasses import fields, replace
from typing import Annotated, BinaryIO

from .._runtime.codec import Shape, decode, encode
from .._runtime.numbers import Floats
from .._runtime.output import TELLING_BYTES, FileKind, Path, writing
from .migration import VERSION, Document, up_to_date
from .record import FitRecord

FORMAT = "gradwalk model"
LARGEST = 1 << 30  # bytes: 200 for each of 5,000,000 levels, of which a level and its name take 40 to 100


def _is_model(stream: BinaryIO) -> bool:
    """Whether a file is a model of any version. A table, however large, is ruled out by its first bytes."""
    start = stream.read(TELLING_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    if not start.startswith(b"{") or os.fstat(stream.fileno()).st_size > LARGEST:
        return False
    stream.seek(0)
    try:
        return bool(json.load(stream).get("format") == FORMAT)
    except (ValueError, RecursionError):
        return False


MODEL_FILE = FileKind("a gradwalk model", _is_model)


def write(path: Path, record: FitRecord) -> None:
    """Save a model, a line for each part. Python writes each float with the digits that bring back every bit."""
    document: Document = {"format": FORMAT, "version": VERSION, "recipe": None}
    if record.table_recipe:
        from .._columns.recipe_file import encode_recipe

        document["recipe"] = encode_recipe(record.table_recipe)
    document |= encode(FitRecord(**{field.name: getattr(record, field.name) for field in fields(FitRecord)}))
    lines = (f' "{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items())
    content = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
    if len(content) > LARGEST:
        raise ValueError(f"the model would take {len(content) >> 20} MiB, and the limit is {LARGEST >> 20} MiB")
    with writing(path, MODEL_FILE) as stream:
        stream.write(content)


def read(path: Path) -> FitRecord:
    """The record in a file of any version, with every value checked."""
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
        return _decoded(up_to_date(document))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is a damaged model: {error}") from error


def _decoded(document: Document) -> FitRecord:
    if document.get("recipe", "absent") is None:
        recipe, features = None, len(decode(Annotated[Floats, Shape(None)], document.get("weights"), {}, "weights"))
    else:
        from .._columns.recipe_file import decode_recipe

        recipe = decode_recipe(document.get("recipe"))
        features = recipe.width
    sizes = {"features": features, "terms": len(recipe.products) if recipe else features}
    record: FitRecord = decode(FitRecord, document, sizes)
    return replace(record, table_recipe=recipe)

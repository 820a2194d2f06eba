"""The model file: versioned JSON, as docs/command-line.md describes. Every later release must read every version."""

import codecs
import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import IO, TYPE_CHECKING, Annotated, Any, BinaryIO, TypeAlias, TypeVar

from .._plain.version import __version__
from .._runtime.codec import Shape, decode, encode
from .._runtime.numbers import Floats
from .._runtime.output import TELLING_BYTES, FileKind, Path, writing
from .._runtime.text import unnamed_features, with_repeats_numbered
from .migration import VERSION, Document, up_to_date
from .record import FitRecord

if TYPE_CHECKING:
    from .._columns.recipe import Recipe

PathOrFile: TypeAlias = Path | IO[bytes] | IO[str]
Loaded = TypeVar("Loaded")

FORMAT = "gradwalk model"
LARGEST = 1 << 30  # bytes: 200 for each of 5,000,000 levels, of which a level and its name take 40 to 100
MOST_NAMED = 10_000  # weights of one term, or of a bare array: nobody reviews more, so they are a list with no names
READ_AT_ONCE = 1 << 22  # bytes

_compact = json.JSONEncoder(allow_nan=False).encode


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


def document_of(record: FitRecord, *, with_recipe: bool = True) -> Document:
    """A model as lists, dicts, numbers and text. What a reviewer looks for comes first."""
    recipe = record.table_recipe
    saved = {field.name: getattr(record, field.name) for field in fields(FitRecord)}
    saved["validation"] = record.validation and record.validation.thinned()
    parts: Document = encode(FitRecord(**saved))
    weights = parts.pop("weights")
    if recipe or len(weights) <= MOST_NAMED:
        weights = {name: weights[place] for name, place in _places(recipe, len(weights)).items()}
    document = {"formula": record.formula, "bias": parts.pop("bias"), "weights": weights}
    return document | (recipe_part(recipe) if with_recipe else {}) | parts


def recipe_part(recipe: "Recipe | None") -> Document:
    """The part of a document that holds a recipe. A model of bare arrays loads none of the table machinery."""
    if recipe is None:
        return {"recipe": None}
    from .._columns.recipe_file import encode_recipe

    return {"recipe": encode_recipe(recipe)}


def recipe_in(document: Document) -> "Recipe | None":
    if document.get("recipe", "absent") is None:
        return None
    from .._columns.recipe_file import decode_recipe

    return decode_recipe(document.get("recipe"))


def record_in(document: Document, recipe: "Recipe | None") -> FitRecord:
    """The model that a document holds, with every value checked."""
    weights = document.get("weights")
    if type(weights) is dict:
        weights = _in_order(weights, _places(recipe, len(weights)))
    features = recipe.width if recipe else len(decode(Annotated[Floats, Shape(None)], weights, {}, "weights"))
    sizes = {"features": features, "terms": len(recipe.products) if recipe else features}
    record: FitRecord = decode(FitRecord, document | {"weights": weights}, sizes)
    return replace(record, table_recipe=recipe)


def _places(recipe: "Recipe | None", features: int) -> dict[str, int | slice]:
    """Each name in the file, with the position of its weight, or with those of all the weights of a large term."""
    if recipe is None or recipe.plain_names:
        return {name: at for at, name in enumerate(recipe.features if recipe else unnamed_features(features))}
    names: list[str] = []
    places: list[int | slice] = []
    for term in recipe.terms:
        is_large = len(term.features) > MOST_NAMED
        names += [term.name] if is_large else term.feature_names()
        places += [slice(term.features.start, term.features.stop)] if is_large else term.features
    return dict(zip(with_repeats_numbered(names), places, strict=True))


def _in_order(named: Document, places: dict[str, int | slice]) -> list[object]:
    """The weights in the order of the features, whatever a tool has done to the order of their names."""
    for name in sorted(named.keys() ^ places.keys())[:1]:
        raise ValueError(f"the weight {name!r:.80} {'belongs to no feature' if name in named else 'is missing'}")
    weights: list[object] = []
    for name, place in places.items():
        weights += decode(list, named[name], {}, name) if isinstance(place, slice) else [named[name]]
    return weights


def _laid_out(document: Document, indent: str = "") -> str:
    """JSON with a line for each part and for each weight. A float has the digits that bring back every bit."""
    lines, inner = [], indent + " "
    for key, value in document.items():
        if key == "weights" and type(value) is dict:
            text = ",\n".join(f"{inner} {_readable(name)}: {_compact(weight)}" for name, weight in value.items())
            text = f"{{\n{text}\n{inner}}}"
        elif key == "models":
            text = f"[{', '.join(_laid_out(each, inner) for each in value)}]"
        else:
            text = _readable(value) if type(value) is str else _compact(value)
        lines.append(f'{inner}"{key}": {text}')
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _readable(text: str) -> str:
    """A JSON string in the text's own script, unless it holds something that a terminal would obey."""
    return json.dumps(text, ensure_ascii=not text.isprintable())


def write(file: PathOrFile, document: Document) -> None:
    """Save a document. A path is replaced atomically, and a file object is left open."""
    content = _laid_out({"format": FORMAT, "version": VERSION, "gradwalk": __version__} | document) + "\n"
    if len(content) > LARGEST:
        raise ValueError(f"the model would take {len(content) >> 20} MiB, and the limit is {LARGEST >> 20} MiB")
    data: Any = content if hasattr(file, "encoding") and not isinstance(file, io.TextIOWrapper) else content.encode()
    with writing(file, MODEL_FILE) if isinstance(file, str | os.PathLike) else _opened(file, "write") as stream:
        stream.write(data)


@contextmanager
def _opened(file: IO[Any], method: str) -> Iterator[IO[Any]]:
    """A user's file object, or the bytes beneath its text: a model is UTF-8, whatever it was opened with."""
    if not hasattr(file, method):
        raise TypeError(f"give a path, or a file object with a {method} method, not {type(file).__name__}")
    if isinstance(file, io.TextIOWrapper):
        file.flush()
    yield file.buffer if isinstance(file, io.TextIOWrapper) else file


def read(file: PathOrFile, interpret: Callable[[Document], Loaded]) -> Loaded:
    """What `interpret` makes of the document in a file of any version. Its ValueError is reported as damage."""
    is_path = isinstance(file, str | os.PathLike)
    name = repr(os.fspath(file)) if isinstance(file, str | os.PathLike) else "the file"
    with open(file, "rb") if isinstance(file, str | os.PathLike) else _opened(file, "read") as stream:
        content = _whole(stream) if not is_path or os.fstat(stream.fileno()).st_size <= LARGEST else None
    if content is None:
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
        return interpret(up_to_date(document))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is a damaged model: {error}") from error


def _whole(stream: IO[Any]) -> bytearray | None:
    """All that is left in a stream, which may give less than it is asked for; or None if that is over the limit."""
    content = bytearray()
    while len(content) <= LARGEST and (piece := stream.read(READ_AT_ONCE)):
        content += piece.encode() if isinstance(piece, str) else piece
    return content if len(content) <= LARGEST else None

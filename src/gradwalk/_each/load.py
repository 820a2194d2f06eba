"""`load`: the model in a file, or all the models that `fit_each` made."""

from collections.abc import Hashable
from itertools import compress
from typing import Any

import numpy as np

from .._model import file
from .._model.migration import Document
from .._model.model import Model
from .._runtime.codec import decode
from .by_group import ByGroup
from .lines import ALONE, GroupLines
from .models import ByTarget, Models
from .saved import SavedGroup, SavedGrouping, SavedKey


def load(path: file.PathOrFile) -> Model | Any:
    """Read what `save` wrote, from a path or a file object: a Model, or the mapping of them that `fit_each` made."""
    return file.read(path, lambda document: _models(document) if "models" in document else _model(document))


def _model(document: Document) -> Model:
    return Model.of_record(file.record_in(document, file.recipe_in(document)))


def _models(document: Document) -> Models:
    parts: tuple[Document, ...] = decode(tuple[dict[str, object], ...], document["models"], {}, "models")
    keys = [SavedKey.from_saved(part.get("key")).key for part in parts]
    if not keys or len(set(keys)) < len(keys):
        raise ValueError("it has no model, or two with one key")
    if document.get("by") is None:
        return ByTarget(dict(zip(keys, map(_model, parts), strict=True)))
    return _by_group(document, dict(zip(keys, parts, strict=True)))


def _by_group(document: Document, parts: dict[Hashable, Document]) -> ByGroup:
    grouping: SavedGrouping = decode(SavedGrouping, document["by"], {}, "by")
    saved: dict[Hashable, SavedGroup] = {key: decode(SavedGroup, part, {}, "models") for key, part in parts.items()}
    recipe = file.recipe_in(document)
    models = {
        key: Model.of_record(file.record_in(part, recipe)) if saved[key].shares_recipe else _model(part)
        for key, part in parts.items()
    }
    has_line, lines = np.array([group.shares_recipe for group in saved.values()]), None
    if alike := list(compress(models.values(), has_line)):
        lines = GroupLines(recipe, np.array([each.weights for each in alike]), np.array([each.bias for each in alike]))
    column = grouping.column.key if grouping.column else None
    labels = np.array([group.label for group in saved.values()], object)
    failed = {name.key: why for name, why in grouping.failed}
    incomparable = {key: group.incomparable for key, group in saved.items()}
    numbers = np.where(has_line, has_line.cumsum() - 1, ALONE)
    return ByGroup(grouping.name, column, {**models}, labels, failed, incomparable, numbers, lines)

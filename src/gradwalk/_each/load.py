"""`load`: the model in a file, or all the models that `fit_each` made."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._model import file
from .._model.migration import Document
from .._model.model import Model
from .._runtime.codec import decode
from .by_group import ByGroup, GroupFits, Groups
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
    if alike := [model for key, model in models.items() if saved[key].shares_recipe]:
        weights, bias = np.array([model.weights for model in alike]), np.array([model.bias for model in alike])
        lines = GroupLines(recipe, weights, bias)
    labels = np.array([group.label for group in saved.values()], object)
    numbers = np.where(has_line, has_line.cumsum() - 1, ALONE)
    failed = {name.key: why for name, why in grouping.failed}
    fits = GroupFits(models, failed, {key: list(group.incomparable) for key, group in saved.items()})
    column = grouping.column.key if grouping.column else None
    return ByGroup(Groups(grouping.name, column, list(parts), labels, numbers), fits, lines, None)

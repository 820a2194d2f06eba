"""The rows behind a plot, read from any source as a trainer or a model would read them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from .._columns.recipe import Factor, Input, Recipe
from .._model.model import Model
from .._rows.line import Line
from .._rows.new_block import NewBlock
from .._runtime.pairing import index_of
from .._runtime.text import unnamed_features
from .._sources.data import open_data
from .._sources.memory import InMemory
from ._reservoir import ReservoirSample, RowSample


class TrainingSample(NamedTuple):
    sample: RowSample
    recipe: Recipe
    fit_bias: bool  # as it was asked for, unless a formula has no intercept


def as_trained(X: Any, y: Any, options: Mapping[str, Any], fit_bias: bool = True) -> TrainingSample:
    """The rows as a trainer would read them, and what their columns are."""
    with open_data(X, y, options, fit_bias=fit_bias) as data:
        recipe = data.table.recipe if data.table else None
        names = unnamed_features(data.source.columns)
        return TrainingSample(data.source.reduce(ReservoirSample()), recipe or Recipe.plain(names, "y"), data.fit_bias)


def as_seen_by(model: Model, X: Any, y: Any, sample_weight: Any = None) -> RowSample:
    """The rows as this model reads them. Those of a table that it cannot score are left out."""
    if not isinstance(model, Model):
        raise TypeError(f"this plot takes one Model, not a {type(model).__name__}")
    reservoir = ReservoirSample(Line.of(model.weights, model.bias))
    sample = model.new_rows(X, y, sample_weight).reduce(partial(_drawn, reservoir, model), reservoir.merge)
    if not sample.s.any():
        raise ValueError(f"there is nothing to plot: no row has both a prediction and a value of {model.target}")
    return replace(sample, index=index_of(X))


def bent_input(recipe: Recipe) -> Input | None:
    """The model's only column, if it is a number or a date that is not simply its only feature."""
    if len(recipe.inputs) != 1 or recipe.inputs[0].kind == "category":
        return None
    if recipe.inputs[0].kind == "date" and recipe.categories:  # hours or weekdays are too fine to draw along years
        return None
    return None if recipe.products == ((Factor(recipe.inputs[0]),),) else recipe.inputs[0]


def _drawn(reservoir: ReservoirSample, model: Model, rows: NewBlock) -> RowSample:
    if rows.as_read is None:  # an array, which comes whole
        return InMemory(rows.training_block()).reduce(reservoir)
    complete, bent = rows.complete(), bent_input(model.recipe)
    unbent = rows.as_read(bent.name)[complete] if bent else None
    return reservoir.of_usable(rows.training_block(), complete, unbent)

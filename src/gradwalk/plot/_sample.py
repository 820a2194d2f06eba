"""The rows behind a plot, read from any source as a trainer or a model would read them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from .._columns.new_rows import NO_TARGET, encode
from .._columns.recipe import Factor, Input, Recipe
from .._model.model import Model
from .._model.prediction import require_width
from .._model.predictor import Predictor
from .._rows.arrays import as_column
from .._rows.blocks import Block
from .._rows.line import Line
from .._runtime.numbers import Floats
from .._runtime.options import is_label
from .._runtime.pairing import check_row_order
from .._runtime.text import unnamed_features
from .._sources.data import is_dask, is_table, open_data
from ._reservoir import ReservoirSample, Sample
from ._row_names import RowNames


class TrainingSample(NamedTuple):
    sample: Sample
    recipe: Recipe
    fit_bias: bool  # as it was asked for, unless a formula has no intercept


def as_trained(X: Any, y: Any, options: Mapping[str, Any], fit_bias: bool = True) -> TrainingSample:
    """The rows as a trainer would read them, and what their columns are."""
    with open_data(X, y, options, fit_bias=fit_bias) as data:
        recipe = data.table.recipe if data.table else None
        names = unnamed_features(data.source.columns)
        return TrainingSample(data.source.reduce(ReservoirSample()), recipe or Recipe.plain(names, "y"), data.fit_bias)


def as_seen_by(model: Model, X: Any, y: Any, sample_weight: Any = None) -> Sample:
    """The rows as this model reads them. Those of a table that it cannot score are left out."""
    if not isinstance(model, Model):
        raise TypeError(f"this plot takes one Model, not a {type(model).__name__}")
    X = X if is_dask(X) else model.as_table(X)
    if not is_table(X):
        sample = _of_arrays(model, X, y, sample_weight)
    elif is_dask(X):
        from .._sources.dask import gather

        if not (sample_weight is None or is_label(sample_weight)):
            raise ValueError("to plot a Dask frame, make sample_weight one of its columns and give the name")
        sample = gather(X, y, partial(_of_table, model, sample_weight=sample_weight), ReservoirSample().merge)
    else:
        sample = _of_table(model, X, y, sample_weight)
    if not sample.s.any():
        raise ValueError(f"there is nothing to plot: no row has both a prediction and a value of {model.target}")
    return replace(sample, row_names=RowNames.of_rows(X))


def bent_input(recipe: Recipe) -> Input | None:
    """The model's only column, if it is a number or a date that is not simply its only feature."""
    if len(recipe.inputs) != 1 or recipe.inputs[0].kind == "category":
        return None
    return None if recipe.products == ((Factor(recipe.inputs[0]),),) else recipe.inputs[0]


def raw_values(recipe: Recipe, inputs: Sequence[Input], table: Any) -> Iterator[Floats]:
    """These numbers or dates as they stand, in batches of shape (rows, inputs). NaN in a row that lacks any."""
    unfilled = tuple(each._replace(fill=None) for each in inputs)
    plain = replace(recipe, inputs=unfilled, products=tuple((Factor(each),) for each in unfilled))
    for rows in encode(plain, table, y=NO_TARGET):
        yield np.where(rows.usable[:, None], rows.X, np.nan)


def _reservoir(model: Model) -> ReservoirSample:
    return ReservoirSample(Line.of(model.weights, model.bias))


def _of_arrays(model: Model, X: Any, y: Any, sample_weight: Any) -> Sample:
    if model.table_recipe and model.recipe.target_transforms and not (y is None or is_label(y)):
        y = model.recipe.on_fitted_scale(as_column(y, "y", np.size(y)))
    with open_data(X, y, {"sample_weight": sample_weight}) as data:
        require_width(data.source.columns, len(model.weights))
        return data.source.reduce(_reservoir(model))


class _Queue:
    """Numbers that arrive in batches of one size, and are taken in batches of another."""

    def __init__(self, batches: Iterator[Floats]) -> None:
        self.batches, self.waiting = batches, np.empty(0)

    def take(self, count: int) -> Floats:
        while len(self.waiting) < count:
            self.waiting = np.concatenate([self.waiting, next(self.batches)])
        taken, self.waiting = self.waiting[:count], self.waiting[count:]
        return taken


def _of_table(model: Model, table: Any, y: Any, sample_weight: Any) -> Sample:
    """`y` and `sample_weight` each name a column, or hold one number a row, or default to the model's own."""
    check_row_order(table, y=y, sample_weight=sample_weight)
    recipe, reservoir = model.recipe, _reservoir(model)
    beside = {
        name: as_column(values, name, np.size(values))
        for name, values in (("y", y), ("sample_weight", sample_weight))
        if not (values is None or is_label(values))
    }
    if "y" in beside:
        beside["y"] = recipe.on_fitted_scale(beside["y"])
    bent = bent_input(recipe)
    unbent = _Queue(batch[:, 0] for batch in raw_values(recipe, [bent], table)) if bent else None
    weight_column = None if sample_weight is None or "sample_weight" in beside else str(sample_weight)
    predictor = Predictor(replace(recipe, weight=weight_column or recipe.weight), model.weights, model.bias)
    target_column = None if "y" in beside else model.target if y is None else y

    def parts() -> Iterator[Sample]:
        end = 0
        for batch in predictor.batches(table, target_column):
            rows = batch.rows
            if weight_column and rows.s is None:
                raise ValueError(f"sample_weight names {weight_column!r}, and the table has no such column")
            start, end = end, end + len(rows.usable)
            if any(len(values) < end for values in beside.values()):
                continue  # only to count the rows, for the error below
            part = {name: values[start:end] for name, values in beside.items()}
            targets: Any = part.get("y", rows.y)
            s = part.get("sample_weight", np.ones(end - start) if rows.s is None else rows.s)
            usable = rows.usable & ~np.isnan(targets) & ~np.isnan(s)
            block = Block.of(rows.X[usable], targets[usable], s[usable])
            yield reservoir.of_usable(block, usable, unbent.take(end - start)[usable] if unbent else None)
        for name, values in beside.items():
            as_column(values, name, end)  # refuses a length that differs

    return reduce(reservoir.merge, parts())

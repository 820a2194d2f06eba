"""What the explorer does for each setting of its controls: train, predict, and say what happened."""

import operator
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from .._api.fit import fit
from .._api.train import train
from .._columns.recipe import Factor, Input
from .._model.model import Model
from .._model.predictions import of_example
from .._plain.spelling import respelt
from .._plain.terms import DivergenceError, Optimizer
from .._rows.blocks import Block
from .._rows.new_block import NewBlock
from .._runtime.errors import holding_warnings
from .._runtime.numbers import Floats
from .._sources.new_rows import NewRows
from .._sources.prediction import predict
from ..plot._panels import walk_panels
from ..plot._predictions import Query, draw_predictions
from ..plot._sample import RowSample, TrainingSample, as_seen_by, as_trained, bent_input
from ..plot._style import Panel
from .typed import read_typed

MOST_CELLS = 5e9  # that a mini-batch run may read: a few seconds' work


class Settings(NamedTuple):
    """The options of `train` that the controls set."""

    iterations: int
    lr: float | None
    fit_bias: bool
    optimizer: Optimizer
    batch_size: int | None
    standardize: bool


class ExampleColumn(NamedTuple):
    """One column of the row to predict, with the value that its box starts at."""

    input: Input
    typical: str


class Verdict(NamedTuple):
    headline: str
    details: list[str]
    panels: list[Panel]


class Experiment:
    def __init__(self, X: Any, y: Any, options: Mapping[str, Any], fit_bias: bool) -> None:
        self._X, self._y, self._options = X, y, options
        self._first = as_trained(X, y, options, fit_bias)
        if not self._first.recipe.width:
            raise ValueError("the explorer needs a column to predict from, and this formula has none")
        self.fit_bias, self.left_out = self._first.fit_bias, self._first.recipe.left_out
        self.rows = len(self._first.sample.y)
        self.columns = self._columns()
        self._training = cache(self._read)
        self._best = cache(self._fit)
        self._curve_rows = cache(self._read_curve)
        self._descent = lru_cache(1)(self._train)  # another row to predict needs no new descent

    def safe_rate(self, settings: Settings) -> float:
        """The learning rate that `train` would choose. It is from the whole run only if the run will use it."""
        if settings.lr is not None or self._too_long(settings):
            return self._train(settings._replace(lr=None, iterations=1)).lr or 1
        return self._descent(settings).lr or 1

    def run(self, settings: Settings, typed: Mapping[str, str]) -> Verdict:
        if self._too_long(settings):
            return Verdict("Not run: it would take too long", ["Lower the iterations or the batch size."], [])
        sample = self._training(settings.fit_bias).sample
        outcome, best = self._descent(settings), self._best(settings.fit_bias)
        try:
            example, details = self._example(typed)
            details.append(f"fit predicts {_prediction(best, example):,.6g}, at the minimum loss of {best.loss:.6g}.")
            problem = ""
        except ValueError as error:
            details, problem = [], f"No prediction: {error}"
        if isinstance(outcome, DivergenceError):
            details.insert(0, f"Each step overshoots further than the last, so {outcome}.")
            return Verdict("No prediction: the walk diverges", details, walk_panels(outcome, sample))

        headline = problem or f"Predicted {outcome.target}: {_prediction(outcome, example):,.6g}"
        details.append(f"The walk's loss is {outcome.loss:.6g}. It {respelt(outcome.stop_reason)}.")
        if sample.note:
            details.append(f"Both used {sample.note}.")
        query = Query(best, None if problem else example)
        line: Panel = partial(draw_predictions, outcome, self._seen_by(outcome), query=query)
        return Verdict(headline, details, [line, *walk_panels(outcome, sample)])

    def why_bias_is_fixed(self) -> str:
        """Why the model cannot have the other setting of the bias. It is empty if it can."""
        try:
            other = self._training(not self.fit_bias).fit_bias
        except ValueError:
            return "the formula needs it"
        return "the formula has none" if other == self.fit_bias else ""

    def _example(self, typed: Mapping[str, str]) -> tuple[dict[str, Any], list[str]]:
        """The row to predict, and remarks on how any doubtful number in it was read."""
        example: dict[str, Any] = {column.input.name: column.typical for column in self.columns} | dict(typed)
        remarks = []
        for name in {column.input.name: None for column in self.columns if column.input.kind == "number"}:
            try:
                example[name], remark = read_typed(example[name]) if name in typed else (float(example[name]), "")
            except ValueError as error:
                raise ValueError(f"for {name}, {error}") from None
            remarks += [f"For {name}, {remark}."] if remark else []
        return example, remarks

    def _too_long(self, settings: Settings) -> bool:
        cells_a_row: float = self._first.sample.X.size / self.rows + 1
        return settings.iterations * (settings.batch_size or 0) * cells_a_row > MOST_CELLS

    def _read(self, fit_bias: bool) -> TrainingSample:
        """The training rows. The bias may change how a category or a formula is coded."""
        if fit_bias == self.fit_bias:
            return self._first
        if self._first.recipe.plain_names and not self._options.get("formula"):
            return self._first._replace(fit_bias=fit_bias)
        with holding_warnings():
            return as_trained(self._X, self._y, self._options, fit_bias)

    def _fit(self, fit_bias: bool) -> Model:
        sample, recipe, fit_bias = self._training(fit_bias)
        with holding_warnings():
            return replace(fit(sample.X, sample.y, fit_bias=fit_bias), table_recipe=recipe)

    def _train(self, settings: Settings) -> Model | DivergenceError:
        sample, recipe, fit_bias = self._training(settings.fit_bias)
        try:
            with holding_warnings():  # the report says how it ended
                model = train(sample.X, sample.y, **settings._replace(fit_bias=fit_bias)._asdict())
        except DivergenceError as error:
            error.model = replace(error.model, table_recipe=recipe)
            return error
        return replace(model, table_recipe=recipe)

    def _seen_by(self, model: Model) -> RowSample:
        if bent_input(model.recipe):
            return self._curve_rows()
        sample = self._training(model.fit_bias).sample
        return replace(sample, fitted=predict(sample.X, model.weights, model.bias))

    def _read_curve(self) -> RowSample:
        with holding_warnings():
            return as_seen_by(self._best(self.fit_bias), self._X, self._y)

    def _columns(self) -> list[ExampleColumn]:
        """The columns of the row to predict, from one pass under a recipe that takes each column as it is."""
        recipe = self._first.recipe
        raw = replace(recipe, products=tuple((Factor(each, full=True),) for each in recipe.inputs))
        with holding_warnings():
            totals = NewRows(self._X, raw.width, raw).reduce(_totals, operator.add)
        means = totals[:-1] / totals[-1]
        return [_typical(each, means[term.features]) for each, term in zip(raw.inputs, raw.terms, strict=True)]


def _totals(block: NewBlock) -> Floats:
    """Each feature's sum over the usable rows, and then their count."""
    return np.append(block.usable.astype(float) @ Block.of(block.X).spelt_out(), block.usable.sum())


def _typical(column: Input, means: Floats) -> ExampleColumn:
    """A column at its commonest level, or else at its mean. A category has a mean for each level."""
    if column.levels:
        return ExampleColumn(column, column.levels[int(means.argmax())])
    if column.kind == "date":
        return ExampleColumn(column, str(np.datetime64(round(means[0]), "D")))
    return ExampleColumn(column, f"{means[0]:.0f}" if abs(means[0]) >= 10 else f"{means[0]:.2g}")


def _prediction(model: Model, example: dict[str, Any]) -> float:
    """The prediction for one row. A value that cannot be used, such as a bad date, raises a ValueError."""
    with holding_warnings():
        return float(of_example(model, example, "in this row,").values[0])

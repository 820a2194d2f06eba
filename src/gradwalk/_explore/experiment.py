"""What the explorer does for each setting of its controls: train, predict, and say what happened."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from .._api.fit import fit
from .._api.train import train
from .._columns.recipe import Factor, Input
from .._model.model import Model
from .._model.predictions import of_example
from .._plain.terms import DivergenceError, Optimizer
from .._runtime.errors import holding_warnings
from .._sources.data import is_dask
from .._sources.new_rows import NewRows
from .._sources.prediction import predict
from ..plot._panels import Panel, walk_panels
from ..plot._predictions import Query, draw_predictions
from ..plot._reservoir import RowSample
from ..plot._sample import TrainingSample, as_seen_by, as_trained, bent_input

MOST_CELLS = 5e9  # that a mini-batch run may read: a few seconds' work
HEAD_ROWS = 10_000  # of a Dask frame, to find typical values in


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

    name: str
    kind: str
    levels: Sequence[str]
    typical: Any


class Verdict(NamedTuple):
    headline: str
    details: list[str]
    panels: list[Panel]


class Experiment:
    def __init__(self, X: Any, y: Any, options: Mapping[str, Any], fit_bias: bool) -> None:
        self._X, self._y, self._options = X, y, options
        self._first = as_trained(X, y, options, fit_bias)
        self._first_bias = fit_bias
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

    def run(self, settings: Settings, chosen: Mapping[str, Any]) -> Verdict:
        if self._too_long(settings):
            return Verdict("Not run: it would take too long", ["Lower the iterations or the batch size."], [])
        example = {column.name: column.typical for column in self.columns} | dict(chosen)
        sample = self._training(settings.fit_bias).sample
        outcome, best = self._descent(settings), self._best(settings.fit_bias)
        try:
            details = [f"fit predicts {_prediction(best, example):,.6g}, at the minimum loss of {best.loss:.6g}."]
            problem = ""
        except ValueError as error:
            details, problem = [], f"No prediction: {error}"
        if isinstance(outcome, DivergenceError):
            details.insert(0, _advice(outcome))
            return Verdict("No prediction: the walk diverges", details, walk_panels(outcome, sample))

        headline = problem or f"Predicted {outcome.target}: {_prediction(outcome, example):,.6g}"
        details.append(f"The walk's loss is {outcome.loss:.6g}. It {outcome.stop_reason}.")
        if sample.note:
            details.append(f"Both used {sample.note}.")
        query = Query(best, None if problem else example)
        line: Panel = partial(draw_predictions, outcome, self._seen_by(outcome), query=query)
        return Verdict(headline, details, [line, *walk_panels(outcome, sample)])

    def _too_long(self, settings: Settings) -> bool:
        cells_a_row: float = self._first.sample.X.size / self.rows + 1
        return settings.iterations * (settings.batch_size or 0) * cells_a_row > MOST_CELLS

    def _read(self, fit_bias: bool) -> TrainingSample:
        """The training rows, read again if the bias changes how a category or a formula is coded."""
        recipe = self._first.recipe
        coded = self._options.get("formula") or any(each.kind == "category" for each in recipe.inputs)
        if fit_bias == self._first_bias:
            return self._first
        if not coded:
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
            return as_seen_by(self._best(self._first_bias), self._X, self._y)

    def _columns(self) -> list[ExampleColumn]:
        """The columns of the row to predict. Each starts at its mean, or at its first level."""
        sample, recipe, _ = self._first
        feature_means = np.asarray(sample.X.mean(axis=0)).ravel()
        plain = {term.factors: feature_means[term.features.start] for term in recipe.terms if term.features}

        def typical(each: Input) -> Any:
            if each.levels:
                return each.levels[0]
            mean = plain[Factor(each),] if (Factor(each),) in plain else self._raw_mean(each)
            if each.kind == "date":
                return str(np.datetime64(round(mean), "D"))
            return round(mean) if abs(mean) >= 10 else float(f"{mean:.2g}")

        return [ExampleColumn(each.name, each.kind, each.levels, typical(each)) for each in recipe.inputs]

    def _raw_mean(self, column: Input) -> float:
        """The mean of a column that a formula uses only inside a function or a product."""
        table = self._X.head(HEAD_ROWS, npartitions=-1) if is_dask(self._X) else self._X
        table = table.to_frame() if hasattr(type(table), "to_frame") else table
        blocks = NewRows(table, self._first.recipe.width, self._first.recipe).quietly()
        batches = (block.as_read(column.name) for block in blocks if block.as_read)
        return next(float(np.nanmean(values)) for values in batches if not np.isnan(values).all())


def _advice(error: DivergenceError) -> str:
    limit = f"Keep the rate below {error.max_lr:.5g}" if error.sharp else f"A rate of {error.max_lr:.2g} is safe"
    return f"Each step overshoots further than the last. {limit}{', or standardize' if error.valley else ''}."


def _prediction(model: Model, example: dict[str, Any]) -> float:
    """The prediction for one row. A value that cannot be used, such as a bad date, raises a ValueError."""
    with holding_warnings():
        return float(of_example(model, example).values[0])

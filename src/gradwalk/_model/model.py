"""A fitted line, with what is needed to use it, explain it and save it. It holds no training rows."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inference import coefficients, influence, wald
from .._inference.covariance import CoefficientCovariance
from .._rows.arrays import as_column
from .._rows.moments import Moments
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices
from .._runtime.options import is_label
from .._runtime.pairing import check_row_order
from .._runtime.text import unnamed_features
from .._sources.data import is_dask, is_table
from . import file, intervals, report
from .prediction import as_examples, predict
from .record import FitRecord
from .scoring import residual_moments, scorable_moments, scores
from .summary import summarise

if TYPE_CHECKING:
    from pandas import DataFrame, Series

    from .._columns.recipe import Recipe
    from .predictor import Predictor


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(FitRecord):
    """What `fit`, `train`, `hill_climb` and `load` return. It is immutable.

    docs/api.md lists what is public. The package's front ends may also use the other names with no underscore.
    """

    history: Floats  # the objective before each update
    path: Floats  # some of the points walked, first to last: each row is the weights, then the bias
    path_steps: Indices  # how many updates led to each of them
    table_recipe: "Recipe | None" = None  # None for bare arrays, which then never load the table machinery

    def __post_init__(self) -> None:
        for array in (self.weights, self.history, self.path, self.path_steps):
            array.setflags(write=False)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()  # pickling forgets that an array is read-only

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The name of each weight, such as `price` or `region=north`."""
        return self.table_recipe.features if self.table_recipe else unnamed_features(len(self.weights))

    @property
    def target(self) -> str:
        return self.table_recipe.target if self.table_recipe else "y"

    @property
    def left_out(self) -> dict[str, str]:
        """The table's columns that were not used, each with the reason."""
        return dict(self.table_recipe.left_out) if self.table_recipe else {}

    @property
    def errors(self) -> str | None:
        """The kind of standard errors, such as "HC1" or "clustered by firm"; None if there are none."""
        return self.coefficient_covariance.kind if self.coefficient_covariance else None

    @property
    def penalty_path(self) -> "DataFrame | None":
        """Each l1 and l2 that "auto" tried, with its held-out loss, that loss's std_error, and its nonzero weights."""
        return self.penalty_search and self.penalty_search.frame()

    @property
    def validation_history(self) -> Floats | None:
        """The mean loss on the validation rows after each epoch, with no penalty; None if there were none."""
        return self.validation.losses if self.validation else None

    @property
    def validation_steps(self) -> Indices | None:
        """How many updates had been made by each of those."""
        return self.validation.steps if self.validation else None

    @property
    def minimum(self) -> float | None:
        """The least that the objective can be, where that is known without the rows."""
        if self.converged:
            return self.loss
        return self.schedule.minimum() if self.schedule and self.schedule.minimum else None

    def predict(self, X: Any) -> Any:
        """An array with one prediction a row; a float for one example, and a lazy collection for Dask's.

        A table's columns are matched by name. Its unusable rows give NaN, with a `DataWarning`.
        """
        if type(X) is dict and not self.span and (one := self.predictor.one(X)) is not None:
            return one
        if is_dask(X):
            from .._sources.dask import lazily

            return lazily(X, self.predict, len(self.weights))
        if not is_table(X := self.as_table(X)):
            if self.span:
                intervals.warn_if_outside(self, as_examples(X, len(self.weights))[0])
            fitted = predict(X, self.weights, self.bias)
            return self.table_recipe.restore(fitted) if self.table_recipe else fitted
        if self.span:
            predicted = np.concatenate([batch.predicted for batch, _ in intervals.of_table(self, X, None)])
        else:
            predicted = self.predictor.whole(X)
        return float(predicted[0]) if _is_one_example(X) else predicted

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Any, Any]:
        """(low, high), between which a new observation falls with probability `level`."""
        intervals.covariance_for_intervals(self)
        if is_dask(X):
            from .._sources.dask import lazily

            return (
                lazily(X, lambda rows: self.predict_interval(rows, level)[0], len(self.weights)),
                lazily(X, lambda rows: self.predict_interval(rows, level)[1], len(self.weights)),
            )
        if is_table(X := self.as_table(X)):
            low, high = np.hstack([interval for _, interval in intervals.of_table(self, X, level) if interval])
            single = _is_one_example(X)
        else:
            rows, single = as_examples(X, len(self.weights))
            low, high = intervals.of_rows(self, rows, level)
        return (float(low[0]), float(high[0])) if single else (low, high)

    def score(self, X: Any, y: Any = None) -> float:
        """R² on these rows. For a table, `y` may name a column, and defaults to the model's target."""
        if is_dask(X):
            from .._sources.dask import gather

            return scores(gather(X, y, self._residual_moments, Moments.merge))[0]
        return scores(self._residual_moments(X, y))[0]

    def coefficients(self) -> "DataFrame":
        """The estimates; where there are standard errors, also std_error, t, p and a 95% low and high."""
        from pandas import DataFrame

        return DataFrame(coefficients.columns(self), index=coefficients.names(self))

    def covariance(self) -> "DataFrame":
        """Of the coefficients, by the model's own errors. It may leave out a large category's levels."""
        return coefficients.covariance_table(self)

    def anova(self) -> "DataFrame":
        """For each term, Wald's test that its weights are all zero, by the model's own errors: F, df and p."""
        from pandas import DataFrame

        tests = wald.of_terms(self)
        return DataFrame(list(tests.values()), index=list(tests))

    def vif(self) -> "Series[float]":
        """Each feature's variance inflation factor: 1 / (1 − its R² on all the others)."""
        return coefficients.inflation_table(self)

    def influence(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> "DataFrame":
        """For each training row, in order: residual, leverage, studentized and cooks_distance."""
        table: DataFrame = influence.table(self, X, y, sample_weight)
        return table

    def importance(self) -> "Series[float]":
        """The standard deviation of what each term adds to the predictions, largest first. A category is one term."""
        if self.term_importance is None:
            raise ValueError(
                "this model's file does not hold its features' spreads, which importance needs: fit it again"
            )
        return self.term_importance.ranked(self.features)

    def summary(self) -> str:
        """The coefficients, the quality of the fit, how the descent ended, and what was left out."""
        return report.Text(summarise(self).text())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, atomically, over nothing but another model. Its history and path are not kept."""
        file.write(path, self, self.recipe)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return summarise(self).html()

    # For front ends

    @cached_property
    def recipe(self) -> "Recipe":
        """How a table's columns become its features. A model of bare arrays takes them by position."""
        from .._columns.recipe import Recipe

        return self.table_recipe or Recipe.plain(self.features, self.target)

    @cached_property
    def predictor(self) -> "Predictor":
        """Predicts for a table, a batch of rows at a time."""
        from .predictor import Predictor

        return Predictor(self.recipe, self.weights, self.bias)

    def covariance_for(self, purpose: str) -> CoefficientCovariance:
        if not self.coefficient_covariance:
            raise ValueError(f"{purpose} need standard errors, and this model has none: {self.why_no_errors}")
        return self.coefficient_covariance

    def least_squares_covariance(self, purpose: str) -> CoefficientCovariance:
        """One that also tells the noise and the leverage of any row."""
        if not self.objective.row_loss.quadratic:
            raise ValueError(f"{purpose} need squared loss, and this model's is {self.objective.row_loss}")
        if not (covariance := self.covariance_for(purpose)).design.has_intercepts:
            raise ValueError(f"{purpose} need errors for every level, and this model has too many levels")
        return covariance

    def as_table(self, X: Any) -> Any:
        """A pandas Series as a table: a named column, or one row if its labels are text. All else is left as it is."""
        if not hasattr(X, "to_frame") or not self.table_recipe:
            return X
        if any(X.name == column.name for column in self.table_recipe.inputs):
            return X.to_frame()
        is_row = getattr(getattr(X, "index", None), "inferred_type", "") == "string"
        return X.to_dict() if is_row and (len(self.weights) > 1 or self.features[0] in X.index) else X

    def _residual_moments(self, X: Any, y: Any) -> Moments:
        table = is_table(X := self.as_table(X))
        if table and (y is None or is_label(y)):
            batches = self.predictor.batches(X, self.target if y is None else y)
            return reduce(Moments.merge, (batch.moments() for batch in batches))
        if y is None:
            raise ValueError("give y, the targets to score against")
        check_row_order(X, y=y)
        if not (self.table_recipe and self.table_recipe.target_transforms):
            residuals = np.atleast_1d(self.predict(X))
        elif table:
            residuals = np.hstack([batch.fitted for batch in self.predictor.batches(X)])
        else:
            residuals = np.atleast_1d(predict(X, self.weights, self.bias))
        y = as_column(np.atleast_1d(y) if np.isscalar(y) else y, "y", len(residuals))
        y = self.table_recipe.on_fitted_scale(y) if self.table_recipe else y
        residuals -= y
        return scorable_moments(residuals, y) if table else residual_moments(residuals, y)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote."""
    record, recipe = file.read(path)
    end = np.append(record.weights, record.bias)
    steps = np.array([record.iterations])
    return Model(**vars(record), history=np.empty(0), path=end[None], path_steps=steps, table_recipe=recipe)


def _is_one_example(X: Any) -> bool:
    return isinstance(X, Mapping) and all(np.ndim(value) == 0 for value in X.values())

"""A fitted line, with what is needed to use it, explain it and save it. It holds no training rows."""

# The last overload of a prediction takes any object, and so overlaps the others.
# mypy: disable-error-code="overload-overlap"

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import date
from functools import partial
from math import isnan
from numbers import Real
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias, overload

import numpy as np

from .._inference import wald
from .._inference.estimates import LEVEL
from .._inference.linear_test import HypothesisTest, wald_test
from .._rows.moments import Moments
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices
from .._sources.data import is_dask, is_table
from .._sources.new_rows import Targets
from . import explanation, file, influence, predictions, report
from .intervals import Interval
from .paper import PaperColumn
from .record import FitRecord
from .scoring import scores
from .summary import summarise

if TYPE_CHECKING:
    from pandas import DataFrame, Series

# The kinds of new rows that a type checker tells apart, so that it knows what a prediction is
OneExample: TypeAlias = float | Mapping[Any, float | str | date | None]


class DaskCollection(Protocol):
    def __dask_graph__(self) -> object: ...


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(PaperColumn):
    """A fitted line, as `fit`, `train`, `hill_climb` and `load` return it. It is immutable.

    docs/api.md lists what is public. The package's front ends may also use the other names with no underscore.
    """

    history: Floats  # the objective before each update
    path: Floats  # some of the points walked, first to last: each row is the weights, then the bias
    path_steps: Indices  # how many updates led to each of them

    @classmethod
    def of_record(cls, record: FitRecord) -> Self:
        """The model that was saved, of whose walk only the end is known."""
        end, steps = np.append(record.weights, record.bias), np.array([record.iterations])
        return cls(**vars(record), history=np.empty(0), path=end[None], path_steps=steps)

    def __post_init__(self) -> None:
        curve = (self.validation.losses, self.validation.steps) if self.validation else ()
        for array in (self.weights, self.history, self.path, self.path_steps, *curve):
            array.setflags(write=False)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()  # pickling forgets that an array is read-only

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
        """How many updates had been made by each entry of `validation_history`."""
        return self.validation.steps if self.validation else None

    @property
    def minimum(self) -> float | None:
        """The least that the objective can be, where that is known without the rows."""
        if self.converged:
            return self.loss
        return self.schedule.minimum() if self.schedule and self.schedule.minimum else None

    @overload
    def predict(self, X: OneExample, *, mean: bool = False) -> float: ...
    @overload
    def predict(self, X: Sequence[float], *, mean: bool = False) -> float | Floats: ...
    @overload
    def predict(self, X: DaskCollection, *, mean: bool = False) -> Any: ...
    @overload
    def predict(self, X: object, *, mean: bool = False) -> Floats: ...
    def predict(self, X: Any, *, mean: bool = False) -> Any:
        """An array with one prediction a row; a float for one example, and a lazy collection for Dask's.

        A table's columns are matched by name. Its unusable rows give NaN, with a `DataWarning`.
        `mean` corrects a transformed target to its mean: undoing a logarithm alone gives the median, which is less.
        """
        if type(X) is dict and not mean and not isnan(one := self._one_row(X)):
            return one
        return predictions.of_any(self, X, mean)

    @overload
    def predict_interval(
        self, X: OneExample, level: float = LEVEL, *, kind: str = ..., sample_weight: Any = None
    ) -> tuple[float, float]: ...
    @overload
    def predict_interval(
        self, X: Sequence[float], level: float = LEVEL, *, kind: str = ..., sample_weight: Any = None
    ) -> tuple[float | Floats, float | Floats]: ...
    @overload
    def predict_interval(
        self, X: DaskCollection, level: float = LEVEL, *, kind: str = ..., sample_weight: Any = None
    ) -> tuple[Any, Any]: ...
    @overload
    def predict_interval(
        self, X: object, level: float = LEVEL, *, kind: str = ..., sample_weight: Any = None
    ) -> tuple[Floats, Floats]: ...
    def predict_interval(
        self, X: Any, level: float = LEVEL, *, kind: str = "observation", sample_weight: Any = None
    ) -> tuple[Any, Any]:
        """(low, high), which hold a new observation with probability `level`; or the true line, if `kind` is "mean".

        A cross-validated model with no classical intervals takes them from its held-out residuals.
        For an observation, a model that was fitted with sample weights needs those of the new rows: in the column that
        held them, or in `sample_weight`, as a column's name, one number a row or one number for all.
        """
        interval = Interval(level, kind)
        interval.check(self)
        sample_weight = float(sample_weight) if isinstance(sample_weight, Real) else sample_weight
        rows = self.new_rows(X, Targets.IF_PRESENT, sample_weight)
        low, high = rows.per_row(partial(predictions.intervals, self, interval), 2)
        return low, high

    def residuals(self, X: Any, y: Any = None) -> Any:
        """y − prediction on the fitted scale, in the form that `predict` returns. `y` is as for `score`."""
        if is_dask(X) and not (is_table(X) or self.recipe.computed_target) and getattr(y, "ndim", 0) == 1:
            return y - self.predict(X)  # Dask itself matches the chunks of two arrays
        (residuals,) = self.new_rows(X, y).per_row(partial(predictions.residuals_of, self), 1)
        return residuals

    def score(self, X: Any, y: Any = None) -> float:
        """R² on these rows. For a table, `y` may name a column, and defaults to the model's target."""
        return scores(self.new_rows(X, y).reduce(partial(predictions.residual_moments_of, self), Moments.merge))[0]

    def coefficients(self, level: float = LEVEL) -> "DataFrame":
        """The estimates; where there are standard errors, also std_error, t, p and an interval's low and high."""
        from pandas import DataFrame

        return DataFrame(self.estimates.columns(level=level), index=self.estimates.names)

    def covariance(self) -> "DataFrame":
        """The coefficients' covariance, by the model's own errors. It may leave out a large category's levels."""
        return self.estimates.covariance_table(self.covariance_for("covariances"))

    def anova(self) -> "DataFrame":
        """Each term's test of type II, by the model's own errors: F, df, p and, under classical errors, sum_sq."""
        return wald.anova(self.estimates, self.covariance_for("tests"), self.recipe.terms)

    def test(self, hypothesis: str) -> HypothesisTest:
        """Wald's test of equations such as "a = 0, b = 2*c + 1", by the model's own errors.

        They are in the names of the features. A term's name stands for all its weights being zero.
        """
        return wald_test(hypothesis, self.estimates, self.covariance_for("tests"))

    def vif(self) -> "Series[float]":
        """Each feature's variance inflation factor: 1 / (1 − its R² on all the others)."""
        if not self.inflation:
            raise ValueError(f"variance inflation needs a model from fit, with no penalty. Here {self.why_no_errors}")
        return self.estimates.inflation_table(self.inflation)

    def influence(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> "DataFrame":
        """For each training row, in order: residual, leverage, studentized and cooks_distance."""
        table: DataFrame = influence.table(self, X, y, sample_weight)
        return table

    def importance(self) -> "Series[float]":
        """The standard deviation of each term's part in the predictions, largest first.

        A category is one term. An interaction's part is only what it adds to its lower terms.
        """
        from pandas import Index, Series

        spreads = Series(self.spreads(), Index(self.term_names, name="term"), name="importance")
        return spreads.sort_values(ascending=False, kind="stable")

    def explain(self, X: Any) -> "DataFrame":
        """Each row's prediction on the fitted scale, as a column "(average)" plus a column for each term.

        Over the training rows, a term's column has mean zero and its importance as its standard deviation.
        """
        table: DataFrame = predictions.row_table(self, X, explanation.names(self), partial(explanation.of_rows, self))
        return table

    def summary(self) -> str:
        """The coefficients, the quality of the fit, how the descent ended, and what was left out."""
        return report.PrintedText(summarise(self).text())

    def to_sql(self, dialect: str) -> str:
        """One SQL expression over a table's typed columns that equals `predict`, with NULL in place of NaN.

        `dialect` is "duckdb", "postgres", "sqlite" or another of sqlglot's. It needs `gradwalk[sql]`.
        """
        from .sql import to_sql

        return to_sql(self, dialect)

    def save(self, path: file.PathOrFile) -> None:
        """Write the model as JSON, to a file object or, atomically and over nothing but another model, to a path.

        Its history and path are not kept.
        """
        file.write(path, file.document_of(self))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return summarise(self).html()

    @cached_property
    def _one_row(self) -> Callable[[dict[Any, Any]], float]:
        from .one_row import compiled

        return compiled(self)

"""A fitted line, with what is needed to use it, explain it and save it. It holds no training rows."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from .._objective.objective import Objective
from .._rows.arrays import as_column
from .._rows.moments import Moments
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices
from .._runtime.options import is_label
from .._runtime.pairing import check_row_order
from .._runtime.text import listed
from .._sources.data import is_dask, is_table
from . import file, report
from .inference import MOST_FEATURES, Uncertainty
from .prediction import as_examples, predict
from .scoring import scores, tally, tally_scorable

if TYPE_CHECKING:
    from pandas import DataFrame

    from .._tables import Recipe
    from .predictor import Predictor


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """What `fit`, `train`, `hill_climb` and `load` return. It is immutable."""

    weights: Floats  # one a feature, in the data's own units
    bias: float
    objective: Objective
    solver: str | None = None  # the method that ran
    loss: float  # the objective after the last update
    history: Floats  # the objective before each update
    path: Floats  # some of the points walked, first to last: each row is the weights, then the bias
    path_steps: Indices  # how many updates led to each of them
    iterations: int
    converged: bool  # whether the objective is within 1e-6 of its minimum, relatively
    stop_reason: str
    rows: int
    rows_dropped: int
    fit_bias: bool
    r2: float  # on the training rows, weighted as they were
    rmse: float
    lr: float | None = None  # the learning rate, if `train` made it

    _gaps: tuple[tuple[str, int], ...] = ()  # columns, and the rows that each cost
    _constant: tuple[int, ...] = ()  # features that do not vary
    _dependent: tuple[int, ...] = ()  # features that are combinations of each other
    _uncertainty: Uncertainty | None = None
    _recipe: "Recipe | None" = None  # None for bare arrays, which then never load pandas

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
        return self._recipe.features if self._recipe else tuple(f"x{j + 1}" for j in range(len(self.weights)))

    @property
    def target(self) -> str:
        return self._recipe.target if self._recipe else "y"

    @property
    def left_out(self) -> dict[str, str]:
        """The table's columns that were not used, each with the reason."""
        return dict(self._recipe.left_out) if self._recipe else {}

    def predict(self, X: Any) -> Any:
        """An array with one prediction a row; a float for one example, and a lazy collection for Dask's.

        A table's columns are matched by name. Its unusable rows give NaN, with a `DataWarning`.
        """
        if is_dask(X):
            from .._sources.dask import lazily

            return lazily(X, self.predict, len(self.weights))
        if not is_table(X := self._named(X)):
            return predict(X, self.weights, self.bias)
        predicted = self._predictor.whole(X)
        return float(predicted[0]) if _is_one_example(X) else predicted

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Any, Any]:
        """(low, high), between which a new observation falls with probability `level`."""
        errors = self._errors()
        if is_dask(X):
            from .._sources.dask import lazily

            return (
                lazily(X, lambda rows: self.predict_interval(rows, level)[0], len(self.weights)),
                lazily(X, lambda rows: self.predict_interval(rows, level)[1], len(self.weights)),
            )
        if is_table(X := self._named(X)):
            batches = self._predictor.batches(X)
            centre, margin = np.hstack(
                [(centre, errors.margins(rows.X, self.fit_bias, level)) for rows, centre in batches]
            )
            single = _is_one_example(X)
        else:
            rows, single = as_examples(X, len(self.weights))
            centre, margin = (
                predict(rows, self.weights, self.bias),
                errors.margins(rows, self.fit_bias, level),
            )
        low, high = centre - margin, centre + margin
        return (float(low[0]), float(high[0])) if single else (low, high)

    def score(self, X: Any, y: Any = None) -> float:
        """R² on these rows. For a table, `y` may name a column, and defaults to the model's target."""
        if is_dask(X):
            from .._sources.dask import gather

            return scores(gather(X, y, self._tally, Moments.merge))[0]
        return scores(self._tally(X, y))[0]

    def coefficients(self) -> "DataFrame":
        """The estimates; for unpenalised least squares also std_error, t, p and a 95% low and high."""
        from pandas import DataFrame

        names, columns = self._table()
        return DataFrame(columns, index=names)

    def summary(self) -> str:
        """The coefficients, the quality of the fit, how the descent ended, and what was left out."""
        return report.Text(self._report().text())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, atomically, over nothing but another model. Its history and path are not kept."""
        file.write(path, self.__getstate__() | {"_recipe": self._predictor.recipe})

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self._report().html()

    @cached_property
    def _predictor(self) -> "Predictor":
        from .._tables import Recipe
        from .predictor import Predictor

        return Predictor(self._recipe or Recipe.plain(self.features, self.target), self.weights, self.bias)

    def _named(self, X: Any) -> Any:
        """A pandas Series is a named column, or one row if its labels are text."""
        if not hasattr(X, "to_frame") or not self._recipe:
            return X
        if any(X.name == column.name for column in self._recipe.inputs):
            return X.to_frame()
        is_row = getattr(getattr(X, "index", None), "inferred_type", "") == "string"
        return X.to_dict() if is_row and (len(self.weights) > 1 or self.features[0] in X.index) else X

    def _tally(self, X: Any, y: Any) -> Moments:
        table = is_table(X := self._named(X))
        if table and (y is None or is_label(y)):
            batches = self._predictor.batches(X, self.target if y is None else y)
            return reduce(Moments.merge, (batch.tally() for batch in batches))
        if y is None:
            raise ValueError("give y, the targets to score against")
        check_row_order(X, y=y)
        misses = np.atleast_1d(self.predict(X))
        y = as_column(np.atleast_1d(y) if np.isscalar(y) else y, "y", len(misses))
        misses -= y
        return tally_scorable(misses, y) if table else tally(misses, y)

    def _errors(self) -> Uncertainty:
        if not self._uncertainty:
            raise ValueError(
                "intervals need a model from fit, with squared loss, no penalty, more rows than coefficients "
                f"and at most {MOST_FEATURES:,} features"
            )
        return self._uncertainty

    def _table(self) -> tuple[list[str], dict[str, Floats]]:
        shown = slice(0 if self.fit_bias else 1, None)
        estimate = np.append(self.bias, self.weights)
        columns = {"estimate": estimate}
        if errors := self._uncertainty:
            error = errors.standard_errors()
            error[[1 + j for j in self._constant + self._dependent]] = np.nan  # the data cannot say
            with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has errors of zero
                t = np.where(estimate == 0, 0 * error, estimate / error)
            margin = errors.critical_t(0.95) * error
            columns |= {"std_error": error, "t": t, "p": errors.p_values(t)}
            columns |= {"low": estimate - margin, "high": estimate + margin}
        return ["(bias)", *self.features][shown], {name: values[shown] for name, values in columns.items()}

    def _report(self) -> report.Report:
        def named(indices: tuple[int, ...]) -> str:
            return listed([self.features[j] for j in indices])

        notes = [f"Left out {column}: {reason}." for column, reason in self.left_out.items()]
        if self._constant:
            notes.append(f"Constant, so given weight 0: {named(self._constant)}.")
        if self._dependent:
            notes.append(
                f"Linearly dependent, so predictions hold but single weights do not: {named(self._dependent)}."
            )
        if self.r2 > 1 - 1e-12 and self.rows > len(self.weights) + 1 and self.weights.any():
            notes.append("The fit is exact: a column may hold the answer, or be computed from it.")
        dropped = f", {self.rows_dropped:,} dropped for gaps in {listed([c for c, _ in self._gaps])}"
        facts = {
            "target": self.target,
            "rows": f"{self.rows:,} used" + (dropped if self.rows_dropped else ""),
            "loss": f"{self.loss:.10g} ({self.objective})",
            "R²": f"{self.r2:.6f}",
            "RMSE": f"{self.rmse:.10g}",
            "descent": self.stop_reason,
        }
        return report.Report(facts, *self._table(), notes)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote."""
    return Model(**file.read(path))


def _is_one_example(X: Any) -> bool:
    return isinstance(X, Mapping) and all(np.ndim(value) == 0 for value in X.values())

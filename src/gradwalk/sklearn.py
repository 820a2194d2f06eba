"""`fit` as a scikit-learn estimator."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from ._api.bounds import as_bounds
from ._api.chosen_terms import open_to_fit
from ._api.driver import FitSettings, fit_data, warn_if_short
from ._api.frames import as_table, has_text
from ._api.options import FitOptions
from ._columns.options import ColumnOptions
from ._each.fit_each import fit_each
from ._each.models import ByTarget, Models
from ._model.model import Model
from ._model.validation import PenaltySearch
from ._objective.objective import LEAST_SQUARES
from ._rows.arrays import as_plain_matrix
from ._rows.moments import moments
from ._runtime.errors import needs_extra
from ._runtime.numbers import Floats
from ._runtime.options import is_label
from ._selection.choose import Fitted
from ._solvers.minimise import minimise, own_threads
from ._solvers.select import WIDEST
from ._solvers.solution import CONVERGED
from ._solvers.sufficient_statistics import SufficientStatistics
from ._sources.data import Data, array_source
from ._sources.labels import label_options
from ._sources.prediction import predict
from .reference import Loss

if TYPE_CHECKING:
    from pandas import DataFrame

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.model_selection import check_cv
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

# The kernels read any real dtype and find NaN as they go, so scikit-learn need neither copy X nor scan it.
AS_IT_IS: dict[str, Any] = {"accept_sparse": True, "ensure_all_finite": False}
NOT_FOLDS = (
    "cv must hold each row out once and train on all the others, as KFold does. "
    "To predict later rows from earlier ones, give time; for other splits, use GridSearchCV"
)
NOT_COLUMNS = (
    "coef_ has a weight for each of model_.features, and those are not the columns of X, so a selector would pick "
    "the wrong ones. Impute and encode X in earlier steps of a pipeline"
)
IMPLIED = ("l2", "impute")  # a formula may imply these, so the parameters' defaults do not count as given
FITTED_STATE = ("_weights", "_search", "_reads_table", "_statistics")


@dataclass(repr=False, eq=False)
class GradientDescentRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Minimise Σ s·ℓ(x·w + b − y) / Σ s + l1·‖w‖₁ + l2·‖w‖², with no scaling and no learning rate.

    Parameters
    ----------
    loss : "squared", "half_squared", "huber", gradwalk.Huber or gradwalk.Quantile
        The loss ℓ of one row. "huber" chooses its own delta.
    l1, l2 : float or "auto"
        The penalties on the weights, or "auto" to choose by cross-validation. The intercept is never penalised.
    standardize : bool or None
        Whether penalties act on features scaled to unit variance. By default only "auto" ones do.
    bounds : (lower, upper), or a dict of those by column
        The range of the weights. (0, None) keeps them non-negative.
    cv : int, or a splitter that holds each row out once
        The folds that measure `held_out_`. "auto" uses 5 by default.
    time : a column of X, or None
        What orders the rows, so that each fold is predicted from earlier ones. Times that are not in X go to `fit`.
    errors : "classical", "HC0", "HC1", "HC2", "HC3", "HAC" or None
        The standard errors that `model_` has, as in `gradwalk.fit`.
    lags : int or None
        How far "HAC" errors reach. By default the usual rule chooses.
    cluster : a column of X, a list of two, or None
        What to cluster the errors by. Labels that are not in X go to `fit`, so that a search splits them too.
    fit_intercept : bool
        If False, the intercept is held at zero.
    formula, impute, categorical, baseline, missing, date_format
        As in `gradwalk.fit`. With any of them, or with a column of text, X is read as a table.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features_in_,), or for a table one for each of `model_.features`
    model_ : gradwalk.Model for a table or with `errors` or `cluster`, and otherwise None
    models_ : for a 2-D y, what `gradwalk.fit_each` gives. coef_, intercept_, l1_ and l2_ then have a row a target
    intercept_ : float
    l1_, l2_ : float, as given or as chosen
    held_out_ : the cross-validated loss, rmse and r2, or None
    penalty_path_ : DataFrame of the penalties that "auto" tried, or None
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of str, if X had names for its columns
    """

    loss: Loss = "squared"
    _: KW_ONLY
    l1: float | Literal["auto"] = 0.0
    l2: float | Literal["auto"] = 0.0
    standardize: bool | None = None
    bounds: Any = None
    cv: Any = None
    time: Any = None
    errors: str | None = None
    lags: int | None = None
    cluster: Any = None
    fit_intercept: bool = True
    formula: str | None = None
    impute: bool = False
    categorical: Any = None
    baseline: Any = None
    missing: Any = None
    date_format: str | None = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, cluster: Any = None, time: Any = None
    ) -> Self:
        """Find the optimum for these rows, forgetting any earlier ones. Rows of one group share a fold."""
        with self._from_scratch():
            ways = label_options({"cluster": self._given_once("cluster", cluster)}).values()
            time = self._given_once("time", time)
            self._reads_table = self._has_column_options() or has_text(X) or any(map(is_label, [*ways, time]))
            targets, rows = self._targets(y), self._rows(X, reset=True)
            options = self._options() | _fold_options(self.cv, X, y, groups)
            # As everywhere in scikit-learn, rows are paired by position.
            options["sample_weight"] = None if sample_weight is None else np.asarray(sample_weight)
            options["cluster"] = [way if is_label(way) else np.asarray(way) for way in ways] or None
            options["time"] = time if time is None or is_label(time) else np.asarray(time)
            if targets.ndim == 2:
                self._keep_targets(fit_each(rows, targets, fit_bias=self.fit_intercept, **options))
                return self
            settings = FitSettings.checked(options)
            with open_to_fit(rows, targets, options, self.fit_intercept) as data:
                fitted = settings.solve(data)
                if self._reads_table or ways or self.errors is not None:
                    self._keep(fitted, self._named(fit_data(data, settings, fitted)))
                    return self
                self._keep(fitted)
                if fitted.solution.objective.row_loss.quadratic and fitted.solution.moments.full:
                    self._statistics = SufficientStatistics.of(data.source, fitted.solution)
        return self

    def _given_once(self, name: str, to_fit: Any) -> Any:
        """The labels that were given either as the parameter of this name or to `fit`."""
        if to_fit is not None and getattr(self, name) is not None:
            raise ValueError(f"give {name} to the estimator or to its fit, not both")
        return getattr(self, name) if to_fit is None else to_fit

    def _can_be_exact(self) -> bool:
        """Whether `partial_fit` can give what `fit` would on all the rows."""
        needs_all_rows = any(
            option is not None for option in (self.cv, self.time, self.errors, self.lags, self.cluster)
        )
        if needs_all_rows or isinstance(self.l1, str) or isinstance(self.l2, str):
            return False
        has_earlier_rows = hasattr(self, "_statistics") or not self.__sklearn_is_fitted__()
        return self.loss in ("squared", "half_squared") and not self._has_column_options() and has_earlier_rows

    @available_if(_can_be_exact)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add these rows to all earlier ones: the result is that of `fit` on them together."""
        if has_text(X):
            raise ValueError("partial_fit takes only numbers, as a later batch could bring new levels: use fit")
        earlier: SufficientStatistics | None = getattr(self, "_statistics", None)  # of all the rows so far
        with nullcontext() if earlier else self._from_scratch():
            self._reads_table = False
            targets = column_or_1d(self._targets(y), warn=True)
            source = array_source(self._rows(X, reset=earlier is None), targets, sample_weight)
            if source.columns > WIDEST:
                raise ValueError(f"partial_fit takes at most {WIDEST:,} features, not {source.columns:,}: use fit")
            if earlier and sample_weight is not None and not np.any(sample_weight):
                return self
            with own_threads(source):
                alone = minimise(source, LEAST_SQUARES, tol=CONVERGED, known=moments(source))
                batch = SufficientStatistics.of(source, alone)
                statistics = earlier.merge(batch) if earlier else batch
                data = Data(statistics.rows(), fit_bias=bool(self.fit_intercept))
                self._keep(FitSettings.checked(self._options()).solve(data))
            self._statistics = statistics
        return self

    def predict(self, X: Any) -> Floats:
        """A prediction for each row, with a column for each target if y had two dimensions."""
        check_is_fitted(self)
        rows = self._rows(X, reset=False)
        if self._reads_table:
            if isinstance(rows, dict):  # an array, whose columns are those of the training table
                rows = dict(zip(self._tables[0].recipe.columns, rows.values(), strict=True))
            return np.asarray((self.models_ or self._tables[0]).predict(rows))
        if self.models_:
            return np.column_stack([predict(rows, model.weights, model.bias) for model in self.models_.values()])
        return np.asarray(predict(rows, self._weights, self.intercept_))

    @property
    def coef_(self) -> Any:
        """The weights. scikit-learn's selectors pair them with X's columns unchecked, so they get them only if true."""
        check_is_fitted(self)
        # scikit-learn has no hook or tag that tells an estimator of a selector, so only the caller's module shows one.
        is_selector = sys._getframe(1).f_globals.get("__name__", "").startswith("sklearn.feature_selection")
        if is_selector and self._reads_table and not all(map(_has_a_weight_a_column, self._tables)):
            raise ValueError(NOT_COLUMNS)
        return self._weights

    @property
    def penalty_path_(self) -> "DataFrame | None":
        """The penalties that "auto" tried, with their held-out losses."""
        check_is_fitted(self)
        return self._search.frame() if self._search else None

    @property
    def _tables(self) -> list[Model]:
        """The model of each target, where X was read as a table."""
        return [self.model_] if self.model_ else list((self.models_ or {}).values())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_weights")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = self._has_column_options()
        tags.input_tags.sparse = not tags.input_tags.allow_nan
        return tags

    @contextmanager
    def _from_scratch(self) -> Iterator[None]:
        """Forget any earlier fit, and forget this one too if it fails."""
        self._forget()
        try:
            yield
        except BaseException:
            self._forget()
            raise

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") or name in FITTED_STATE]:
            delattr(self, name)

    def _has_column_options(self) -> bool:
        return any((value := getattr(self, name)) is not None and value is not False for name in COLUMN_OPTIONS)

    def _targets(self, y: Any) -> Any:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if np.asarray(y).ndim == 2:
            return check_array(y, ensure_all_finite=False, input_name="y")
        return y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)

    def _rows(self, X: Any, *, reset: bool) -> Any:
        """X as a matrix or a table. scikit-learn records or checks its columns, and converts only what it must."""
        rows = as_table(X) if self._reads_table else as_plain_matrix(X)
        if reset and rows is X and type(X) is np.ndarray:  # its search for names would take a fifth of a small fit
            self.n_features_in_ = X.shape[1]
            return X
        checked = validate_data(self, X, reset=reset, skip_check_array=rows is not None, **AS_IT_IS)
        return checked if rows is None else rows

    def _options(self) -> dict[str, Any]:
        """The estimator's parameters as options of `gradwalk.fit`."""
        options = {name: getattr(self, name) for name in OPTIONS if name not in IMPLIED or getattr(self, name)}
        if isinstance(self.bounds, Mapping) and not self._reads_table:  # the matrix has lost its columns' names
            bounds = as_bounds(self.bounds, self.n_features_in_, None, self._names())
            options["bounds"] = bounds and (bounds.lower, bounds.upper)
        return options

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", ()))

    def _named(self, model: Model) -> Model:
        """The model, with the names that its columns had before X became a matrix."""
        if self._reads_table or not self._names():
            return model
        from ._columns.recipe import Recipe

        return replace(model, table_recipe=Recipe.plain(self._names(), model.target))

    def _keep(self, fitted: Fitted, model: Model | None = None) -> None:
        """Set the fitted attributes, from a minimum and any model that was made of it."""
        solution, line = fitted.solution, model or fitted.solution.point
        if not model:
            warn_if_short(solution)
        self.model_: Model | None = model
        self.models_: Models | None = None
        self.intercept_: Any = line.bias
        self.n_iter_, self.held_out_ = len(solution.history), fitted.held_out
        self.l1_, self.l2_ = solution.objective.l1, solution.objective.l2
        self._search: PenaltySearch | None = fitted.penalty_search
        self._weights: Any = line.weights

    def _keep_targets(self, by_target: Models) -> None:
        """Set the fitted attributes, with a row for each target."""
        models = list(by_target.values())
        self.models_ = ByTarget({key: self._named(model) for key, model in by_target.items()})
        self.model_ = self.held_out_ = self._search = None
        self.intercept_ = np.array([model.bias for model in models])
        self.n_iter_ = max(model.iterations for model in models)
        self.l1_, self.l2_ = np.array([(model.objective.l1, model.objective.l2) for model in models]).T
        weights = [model.weights for model in models]
        self._weights = np.array(weights) if len({model.features for model in models}) == 1 else weights


OPTIONS = [name for name in GradientDescentRegressor.__annotations__ if name in FitOptions.__annotations__]
COLUMN_OPTIONS = [name for name in OPTIONS if name in ColumnOptions.__annotations__]


def _has_a_weight_a_column(model: Model) -> bool:
    """Whether each weight belongs to the column of X at its own position."""
    terms = model.recipe.terms
    columns = [[name for factor in term.factors for name in factor.columns] for term in terms for _ in term.features]
    return columns == [[column] for column in model.recipe.columns]


def _fold_options(cv: Any, X: Any, y: Any, groups: Any) -> dict[str, Any]:
    """`cv` and `groups` for `gradwalk.fit`. A splitter's folds become groups, which are then one to a fold."""
    if cv is None or np.isscalar(cv):
        return {"cv": cv, "groups": None if groups is None else np.asarray(groups)}
    rows = len(np.asarray(y))
    folds, times_held_out = np.zeros(rows, np.int32), np.zeros(rows, np.int64)
    for fold, (training, held_out) in enumerate(check_cv(cv).split(X, y, groups)):
        folds[held_out] = fold
        times_held_out[held_out] += 1
        if not np.array_equal(np.sort(training), np.setdiff1d(np.arange(rows), held_out)):
            raise ValueError(NOT_FOLDS)
    if (times_held_out != 1).any():
        raise ValueError(NOT_FOLDS)
    return {"cv": int(folds.max()) + 1, "groups": folds}

"""`fit` as a scikit-learn estimator."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from ._api.fit import fit, warn_if_short
from ._api.frames import as_table, has_text
from ._api.tuning import Tuning
from ._columns.options import ColumnOptions
from ._each.fit_each import fit_each
from ._each.models import Models
from ._model.model import Model
from ._model.validation import HeldOut, PenaltySearch
from ._objective.objective import LEAST_SQUARES, Objective
from ._rows.arrays import as_plain_matrix
from ._rows.moments import moments
from ._runtime.errors import needs_extra
from ._runtime.numbers import Floats
from ._runtime.options import is_label
from ._solvers.minimise import minimise, own_threads
from ._solvers.select import WIDEST
from ._solvers.solution import CONVERGED, Solution
from ._solvers.sufficient_statistics import SufficientStatistics
from ._sources.data import Data, array_source, open_data
from ._sources.labels import label_options
from ._sources.memory import InMemory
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
    "cv must hold each row out once and train on all the others, as KFold does. For other splits, use GridSearchCV"
)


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
    errors : "classical", "HC1", "HC3" or None
        The standard errors that `model_` has, as in `gradwalk.fit`.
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

    def __init__(
        self,
        loss: Loss = "squared",
        *,
        l1: float | Literal["auto"] = 0.0,
        l2: float | Literal["auto"] = 0.0,
        standardize: bool | None = None,
        bounds: Any = None,
        cv: Any = None,
        errors: str | None = None,
        cluster: Any = None,
        fit_intercept: bool = True,
        formula: str | None = None,
        impute: bool = False,
        categorical: Any = None,
        baseline: Any = None,
        missing: Any = None,
        date_format: str | None = None,
    ):
        self.loss = loss
        self.l1 = l1
        self.l2 = l2
        self.standardize = standardize
        self.bounds = bounds
        self.cv = cv
        self.errors = errors
        self.cluster = cluster
        self.fit_intercept = fit_intercept
        self.formula = formula
        self.impute = impute
        self.categorical = categorical
        self.baseline = baseline
        self.missing = missing
        self.date_format = date_format

    coef_: Floats
    intercept_: Any
    held_out_: HeldOut | None
    _search: PenaltySearch | None
    l1_: Any
    l2_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, cluster: Any = None) -> Self:
        """Find the optimum for these rows, forgetting any earlier ones. Rows of one group share a fold."""
        self.models_: Models | None = None
        if cluster is not None and self.cluster is not None:
            raise ValueError("give cluster to the estimator or to its fit, not both")
        cluster = self.cluster if cluster is None else cluster
        self._reads_table = self._has_column_options() or has_text(X) or _names_columns(cluster)
        if np.asarray(y).ndim == 2:
            self._reads_table |= isinstance(self.bounds, dict)
            return self._fit_targets(self._rows(X), y, self._options(X, y, sample_weight, groups, cluster))
        if self._reads_table or self.errors is not None or cluster is not None:
            return self._fit_model(self._rows(X), y, self._options(X, y, sample_weight, groups, cluster))
        data = Data(source := self._source(X, y, sample_weight, reset=True))
        folds = _fold_options(self.cv, X, y, groups)
        if folds["groups"] is not None:
            data = open_data(source.whole.X, source.whole.y, folds | {"sample_weight": source.whole.s})
        solution = self._solve(data, folds)
        incremental = solution.objective.row_loss.quadratic and solution.moments.full
        self._statistics = SufficientStatistics.of(source, solution) if incremental else None
        return self

    def _has_column_options(self) -> bool:
        values = (getattr(self, name, None) for name in ColumnOptions.__annotations__)
        return any(value is not None and value is not False for value in values)

    def _rows(self, X: Any) -> Any:
        if not self._reads_table:
            return self._features(X, reset=True)
        validate_data(self, X, reset=True, skip_check_array=True)
        return as_table(X)

    def _options(self, X: Any, y: Any, sample_weight: Any, groups: Any, cluster: Any) -> dict[str, Any]:
        """For `gradwalk.fit`. As everywhere in scikit-learn, rows are paired by position."""
        options: dict[str, Any] = self.get_params(deep=False) | _fold_options(self.cv, X, y, groups)
        options["fit_bias"] = options.pop("fit_intercept")
        options["sample_weight"] = None if sample_weight is None else np.asarray(sample_weight)
        ways = label_options({"cluster": cluster}).values()
        options["cluster"] = [way if is_label(way) else np.asarray(way) for way in ways] or None
        return options

    def _fit_model(self, rows: Any, y: Any, options: dict[str, Any]) -> Self:
        names = [] if self._reads_table else list(getattr(self, "feature_names_in_", ()))
        if names and isinstance(self.bounds, dict):
            options["bounds"] = {names.index(key) if key in names else key: pair for key, pair in self.bounds.items()}
        model = fit(rows, self._target(y), **options)
        if names:
            from ._columns.recipe import Recipe

            model = replace(model, table_recipe=Recipe.plain(names, model.target))
        self.model_: Model | None = model
        self.coef_, self.intercept_, self.n_iter_ = model.weights, model.bias, model.iterations
        self._record(model.objective, model.held_out, model.penalty_search)
        self._statistics = None
        return self

    def _fit_targets(self, rows: Any, Y: Any, options: dict[str, Any]) -> Self:
        targets = check_array(Y, ensure_all_finite=False, input_name="y")
        self.models_ = fit_each(rows, targets, **options)
        models = list(self.models_.values())
        self.coef_ = np.array([model.weights for model in models])
        self.intercept_ = np.array([model.bias for model in models])
        self.n_iter_ = max(model.iterations for model in models)
        self.l1_, self.l2_ = np.array([(model.objective.l1, model.objective.l2) for model in models]).T
        self.held_out_ = self._search = self.model_ = self._statistics = None
        return self

    def _record(self, objective: Objective, held_out: HeldOut | None, search: PenaltySearch | None) -> None:
        self.l1_, self.l2_, self.held_out_, self._search = objective.l1, objective.l2, held_out, search

    @property
    def penalty_path_(self) -> "DataFrame | None":
        return self._search and self._search.frame()

    def _can_be_exact(self) -> bool:
        needs_all_rows = any(option is not None for option in (self.cv, self.errors, self.cluster))
        if needs_all_rows or isinstance(self.l1, str) or isinstance(self.l2, str):
            return False
        quadratic = self.loss in ("squared", "half_squared")
        return quadratic and not self._has_column_options() and getattr(self, "_statistics", True) is not None

    @available_if(_can_be_exact)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add these rows to all earlier ones: the result is that of `fit` on them together."""
        if has_text(X):
            raise ValueError("partial_fit takes only numbers, as a later batch could bring new levels: use fit")
        earlier: SufficientStatistics | None = getattr(self, "_statistics", None)
        source = self._source(X, y, sample_weight, reset=earlier is None)
        if source.columns > WIDEST:
            raise ValueError(f"partial_fit takes at most {WIDEST:,} features, not {source.columns:,}: use fit")
        if earlier and sample_weight is not None and not np.any(sample_weight):
            return self
        with own_threads(source):
            alone = minimise(source, LEAST_SQUARES, tol=CONVERGED, known=moments(source))
            batch = SufficientStatistics.of(source, alone)
            statistics = earlier.merge(batch) if earlier else batch
            self._solve(Data(statistics.rows()), {})
        self._statistics = statistics
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self, "coef_")
        models = getattr(self, "models_", None)
        model = models[0] if models else getattr(self, "model_", None)
        if model and self._reads_table:
            table = as_table(X)
            validate_data(self, X, reset=False, skip_check_array=True)
            if isinstance(table, dict):  # an array, whose columns are those of the training table
                table = dict(zip(model.recipe.columns, table.values(), strict=True))
            return np.asarray((models or model).predict(table))
        if models:
            rows = self._features(X, reset=False)
            return np.column_stack([predict(rows, each.weights, each.bias) for each in models.values()])
        predicted: Floats = predict(self._features(X, reset=False), self.coef_, self.intercept_)
        return predicted

    def _target(self, y: Any) -> Any:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)

    def _source(self, X: Any, y: Any, sample_weight: Any, *, reset: bool) -> InMemory:
        y = self._target(y)
        return array_source(self._features(X, reset=reset), y, sample_weight)

    def _features(self, X: Any, *, reset: bool) -> Any:
        """scikit-learn records or checks the columns. It converts only what is not plainly a matrix, as it is slow."""
        matrix = as_plain_matrix(X)
        checked = validate_data(self, X, reset=reset, skip_check_array=matrix is not None, **AS_IT_IS)
        return checked if matrix is None else matrix

    def _solve(self, data: Data, folds: dict[str, Any]) -> Solution:
        options = {name: getattr(self, name) for name in ("loss", "l1", "l2", "standardize", "bounds")}
        tuning = Tuning.checked(options | folds)._replace(names=list(getattr(self, "feature_names_in_", ())))
        solution, held_out, search = tuning.fit(data, bool(self.fit_intercept), None, 0.0, None)
        self._record(solution.objective, held_out, search)
        warn_if_short(solution)
        self.model_ = None
        self.coef_ = solution.point.weights
        self.intercept_ = solution.point.bias
        self.n_iter_ = len(solution.history)
        return solution

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.input_tags.sparse = not self._has_column_options()
        tags.input_tags.allow_nan = bool(self.impute)
        return tags


def _names_columns(cluster: Any) -> bool:
    return any(map(is_label, label_options({"cluster": cluster}).values()))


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

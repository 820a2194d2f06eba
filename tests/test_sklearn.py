import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import line, noisy
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gradwalk as gw
from gradwalk.sklearn import GradientDescentRegressor as Regressor


@parametrize_with_checks([Regressor(), Regressor(l1=0.01, l2=0.01), Regressor(gw.Huber(1.0), l2=0.01)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@parametrize_with_checks([Regressor(l1="auto"), Regressor(l2=0.01, standardize=True, bounds=(-100, 100))])
def test_scikit_learns_checks_with_a_tuned_penalty(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
@parametrize_with_checks([Regressor(impute=True), Regressor(formula="y ~ .")])
def test_scikit_learns_checks_on_tables(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_failed_fit_leaves_it_unfitted(method, rng):
    X, y = noisy(rng, 30, 2)
    estimator = Regressor().fit(X, y) if method == "fit" else Regressor()
    with pytest.raises(ValueError, match="NaN"):
        getattr(estimator, method)(pd.DataFrame(X, columns=["a", "b"]), y * np.nan)
    assert vars(estimator) == vars(Regressor())
    with pytest.raises(NotFittedError):
        estimator.predict(X)


@pytest.mark.parametrize("selector", [SelectFromModel, partial(RFE, n_features_to_select=1)])
@pytest.mark.parametrize(
    "options", [{"impute": True}, {"formula": "y ~ x3 + x2 + x1"}, {"formula": "y ~ x3"}, {"categorical": "x1"}]
)
def test_a_selector_is_refused_weights_that_are_not_those_of_the_columns(selector, options, rng):
    X = np.column_stack([np.arange(60) % 3, rng.normal(size=(60, 2))])
    y = 2 * X[:, 2]
    assert selector(Regressor(impute=True)).fit(X, y).get_support().tolist() == [False, False, True]
    X[0, 1] = np.nan if "impute" in options else 0
    with pytest.raises(ValueError, match="not the columns of X"):
        selector(Regressor(**options)).fit(X, y).get_support()


@pytest.mark.parametrize("text", [False, True])
def test_it_chooses_and_bounds_as_fit_does(rng, text):
    X, y = noisy(rng, 120, 3)
    frame, groups = pd.DataFrame(X, columns=[*"abc"]), np.arange(120) // 7
    frame = frame.assign(kind=rng.choice(["u", "v"], 120)) if text else frame
    options = {"l1": "auto", "cv": 4, "bounds": {"b": (0.1, 0.2)}}
    estimator, model = Regressor(**options).fit(frame, y, groups=groups), gw.fit(frame, y, groups=groups, **options)
    assert_allclose(estimator.coef_, model.weights)
    assert_allclose(estimator.penalty_path_, model.penalty_path)
    assert_allclose([estimator.l1_, *estimator.held_out_], [model.objective.l1, *model.held_out])
    assert not hasattr(Regressor(l1="auto"), "partial_fit")


@pytest.mark.parametrize("splitter", [KFold(4, shuffle=True, random_state=0), GroupKFold(3)])
def test_a_splitter_gives_the_folds(rng, splitter):
    X, y = noisy(rng, 60, 3)
    groups = np.arange(60) % 7 if isinstance(splitter, GroupKFold) else None
    predicted = cross_val_predict(Regressor(), X, y, groups=groups, cv=splitter)
    assert_allclose(Regressor(cv=splitter).fit(X, y, groups=groups).held_out_.loss, np.mean((predicted - y) ** 2))
    with pytest.raises(ValueError, match="each row out once"):
        Regressor(cv=TimeSeriesSplit()).fit(X, y)


def test_a_grid_search_over_a_pipeline(rng):
    X, y = noisy(rng, 90, 3, noise=0.1)
    frame, grid = pd.DataFrame(X, columns=[*"abc"]), {"gradientdescentregressor__l2": [10, 0]}
    pipeline = make_pipeline(StandardScaler(), Regressor()).set_output(transform="pandas")
    best = pickle.loads(pickle.dumps(GridSearchCV(pipeline, grid, n_jobs=2).fit(frame, y).best_estimator_))
    assert list(best[-1].feature_names_in_) == [*"abc"]
    assert_allclose(best.predict(frame), gw.fit(X, y).predict(X))


SHAPES = {
    "plain": lambda X: X,
    "uneven and offset": lambda X: X * [1e-5, 1, 1e5] + [0, 1e4, 0],
    "constant and duplicate": lambda X: np.column_stack([X[:, 0], X[:, 0], np.full(len(X), 0.1)]),
    "nearly collinear": lambda X: X[:, :1] + 1e-5 * X,
    "sparse": lambda X: sparse.csr_array(X * (X > 0)),
}


@pytest.mark.parametrize(
    "options",
    [{}, {"l1": 0.1, "l2": 0.1}, {"fit_intercept": False}, {"l2": 0.1, "standardize": True, "bounds": (0, None)}],
)
@pytest.mark.parametrize("cuts", [(0, 1, 2, 3, 60), (0, 30, 60), tuple(range(61))])
@pytest.mark.parametrize("shape", SHAPES)
def test_partial_fit_over_any_split_equals_fit(shape, cuts, options, rng):
    X, y = noisy(rng, 60, 3)
    X, s = SHAPES[shape](X), rng.integers(1, 4, 60) * (np.arange(60) != 2)
    whole, piecewise = Regressor(**options).fit(X, y, s), Regressor(**options)
    for rows in map(slice, cuts, cuts[1:]):
        piecewise.partial_fit(X[rows], y[rows], s[rows])
    assert_allclose(piecewise.coef_, whole.coef_, rtol=1e-8)
    assert piecewise.intercept_ == pytest.approx(whole.intercept_, rel=1e-8)


def test_partial_fit_goes_on_from_fit_and_fit_starts_afresh(rng):
    X, y = noisy(rng, 60, 3)
    estimator = Regressor().partial_fit(X, -y).fit(X[:40], y[:40]).partial_fit(X[40:], y[40:])
    assert_allclose([*estimator.coef_, estimator.intercept_], line(gw.fit(X, y)), rtol=1e-12)


def test_partial_fit_is_not_offered_where_it_cannot_be_exact(rng):
    X, y = noisy(rng, 5, 5000)
    assert not hasattr(Regressor("huber"), "partial_fit")
    assert not hasattr(Regressor().fit(X, y), "partial_fit")
    with pytest.raises(ValueError, match="at most 4,096"):
        Regressor().partial_fit(X, y)


def test_x_is_not_copied(rng):
    X, y = noisy(rng, 200_000, 20)
    X = X.astype(np.float32)
    Regressor().fit(X, y)
    tracemalloc.start()
    Regressor().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10


def test_the_manuals_table_of_equivalents(rng):
    from sklearn import linear_model

    X, y = noisy(rng, 80, 3)
    huber = linear_model.HuberRegressor(alpha=5, tol=1e-10).fit(X, y)
    descent = {"alpha": 0.2, "max_iter": 20_000, "tol": None, "average": True, "random_state": 0}
    for peer, ours in [
        (linear_model.Ridge(alpha=9), Regressor(l2=9 / 80)),
        (linear_model.Lasso(alpha=0.2), Regressor(l1=0.4)),
        (linear_model.SGDRegressor(**descent), Regressor(l2=0.2)),
        (linear_model.SGDRegressor("huber", epsilon=0.5, **descent), Regressor(gw.Huber(0.5), l2=0.1)),
        (huber, Regressor(gw.Huber(1.35 * huber.scale_), l2=5 * huber.scale_ / 160)),
        (linear_model.QuantileRegressor(quantile=0.71, alpha=0.05), Regressor(gw.Quantile(0.71), l1=0.05)),
    ]:
        assert_allclose(ours.fit(X, y).coef_, peer.fit(X, y).coef_, atol=3e-3)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_with_text(library, rng):
    frame = pd.DataFrame({"area": rng.uniform(1, 2, 60), "town": rng.choice(["Ely", "Rye", "Wye"], 60)})
    y = pd.Series(np.exp(frame.area + (frame.town == "Rye") + 0.01 * rng.normal(size=60)))
    X = frame if library == "pandas" else pytest.importorskip("polars").from_pandas(frame)
    estimator = Regressor().fit(X, y.set_axis(y.index[::-1]))  # rows are paired by position
    assert_allclose(estimator.predict(X), gw.fit(frame, y).predict(frame))
    assert (list(estimator.feature_names_in_), len(estimator.coef_)) == (["area", "town"], 3)
    assert not hasattr(estimator, "partial_fit")
    assert estimator.fit(frame[["area"]], y).model_ is None

    search = GridSearchCV(Regressor(impute=True), {"formula": ["y ~ .", "log(y) ~ ."]}).fit(X, y)
    assert search.best_params_ == {"formula": "log(y) ~ ."}
    assert_allclose(pickle.loads(pickle.dumps(search)).predict(X), y, rtol=0.05)


def test_an_array_can_be_imputed():
    X = np.array([[1, 0], [2, 1], [np.nan, 0], [4, 1], [5, 5], [6, 2]])
    estimator = Regressor(impute=True).fit(X, [2, 4, 20, 8, 10, 12])
    assert_allclose(estimator.predict(X), [2, 4, 20, 8, 10, 12])


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X, columns=["Id", "a"])])
def test_standard_errors_leave_the_line_as_it_is(storage, rng):
    X, y = noisy(rng, 90, 2)
    X[:, 0] = np.arange(90)  # a table would leave this out as ids
    firms, rows = np.arange(90) // 3, storage(X)
    for estimator, options in [
        (Regressor(errors="HC3").fit(rows, y), {"errors": "HC3"}),
        (Regressor(cluster=firms).fit(rows, y), {"cluster": firms}),
        (Regressor().fit(rows, y, cluster=firms), {"cluster": firms}),
        (Regressor().fit(rows, np.column_stack([y, y]), cluster=firms), {"cluster": firms}),
    ]:
        model = estimator.model_ or estimator.models_[1]
        assert_allclose(model.coefficients(), gw.fit(X, y, **options).coefficients(), atol=1e-12)
        assert model.features == tuple(getattr(rows, "columns", ["x1", "x2"]))
        assert_allclose(estimator.predict(rows).reshape(90, -1)[:, 0], Regressor().fit(X, y).predict(X))
        assert not hasattr(estimator, "partial_fit")


def test_clustering_by_a_column_of_x(rng):
    X, y = noisy(rng, 90, 1)
    frame = pd.DataFrame({"a": X[:, 0], "firm": np.arange(90) // 3})
    estimator = Regressor(cluster="firm").fit(frame, y)
    assert estimator.model_.coefficients().equals(gw.fit(frame, y, cluster="firm").coefficients())
    assert_allclose(estimator.predict(frame), gw.fit(X, y).predict(X))
    with pytest.raises(ValueError, match="not both"):
        estimator.fit(frame, y, cluster=frame.firm)


def test_targets_that_choose_different_terms_have_a_list_of_weights(rng):
    X = pd.DataFrame(rng.standard_normal((200, 2)), columns=["a", "b"])
    Y = np.column_stack([np.sin(2 * X.a), X.b]) + 0.1 * rng.standard_normal((200, 2))
    estimator = Regressor(formula="auto").fit(X, Y)
    for weights, y, predictions in zip(estimator.coef_, Y.T, estimator.predict(X).T, strict=True):
        alone = Regressor(formula="auto").fit(X, y)
        assert_allclose(weights, alone.coef_)
        assert_allclose(predictions, alone.predict(X))

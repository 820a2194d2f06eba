"""Each method for many features, against the one that makes the whole d×d matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import line, noisy, quantile_line

import gradwalk as gw
from gradwalk._solvers import select


def correlated(rng, rows, columns, correlation):
    X, y = noisy(rng, rows, columns)
    for j in range(1, columns):
        X[:, j] += correlation * X[:, j - 1]
    return X + 2, y


def by_matrix(X, y, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(select, "FEW_ROWS_FEATURES", np.inf)
        patch.setattr(select, "TRIAL_FEATURES", np.inf)
        return gw.fit(X, y, **options)


@pytest.mark.parametrize(
    ("rows", "columns", "correlation", "fit_bias", "solver"),
    [
        (40, 300, 0.5, True, "dual"),
        (40, 300, 0.5, False, "dual"),
        (160, 900, 0, True, "conjugate gradients"),
        (160, 900, 0, False, "dual"),  # with no bias, the columns' mean is one more steep direction
        (160, 300, 0.99, True, "dual"),
        (160, 300, 0.99, False, "dual"),
        (8000, 510, 0, True, "conjugate gradients"),
        (8000, 510, 0, False, "direct"),
        (4000, 510, 0.9, True, "direct"),
        (4000, 510, 0.9, False, "direct"),
    ],
)
def test_ridge(rows, columns, correlation, solver, fit_bias, rng):
    X, y = correlated(rng, rows, columns, correlation)
    X[:, 7] = 3
    options = {"l2": 0.01, "fit_bias": fit_bias, "sample_weight": rng.uniform(0.8, 1.2, rows) * (np.arange(rows) > 2)}
    model, expected = gw.fit(X, y, **options), by_matrix(X, y, **options)
    assert model.solver == solver
    assert expected.solver == "direct"
    assert model.loss == pytest.approx(expected.loss, rel=1e-10)
    assert_allclose(line(model), line(expected), atol=1e-4 * np.abs(line(expected)).max())


@pytest.mark.parametrize("penalty", [{"l1": 0.05}, {"l2": 0.5}, {"l1": 0.02, "l2": 0.1}])
@pytest.mark.parametrize("loss", [gw.Huber(0.3), "huber", gw.Quantile(0.2)])
def test_robust_losses_on_few_rows(loss, penalty, rng):
    X, _ = correlated(rng, 30, 140, 0.5)
    y = X[:, :3].sum(axis=1) + rng.standard_t(2, 30)
    options = {"loss": loss, "sample_weight": rng.uniform(0.5, 2, 30), **penalty}
    model, expected = gw.fit(X, y, **options), by_matrix(X, y, **options)
    assert model.solver == "interior point"
    assert model.loss == pytest.approx(expected.loss, rel=1e-6)
    assert np.array_equal(model.weights == 0, expected.weights == 0)


def test_penalised_quantile_on_few_rows_has_no_limit_on_features(rng):
    X, y = noisy(rng, 12, 4200)
    options = {"loss": gw.Quantile(0.5), "l1": 0.1}
    best = gw.loss(X, y, *quantile_line(X, y, 0.5, l1=0.1), **options)
    assert gw.fit(X, y, **options).loss == pytest.approx(best, rel=1e-8)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize(("penalty", "solver"), [("l2", "dual"), ("l1", "working set")])
def test_wide_arrays_in_fortran_order(penalty, solver, standardize, fit_bias, dtype, rng):
    X, y = correlated(rng, 160, 1500, 0)
    X = np.asfortranarray(X, dtype)
    X[:, 7] = 3
    y = X[:, :5] @ np.arange(5) + y / y.std()
    weights = rng.exponential(size=160) * (np.arange(160) > 2)
    options = {penalty: 0.3, "fit_bias": fit_bias, "standardize": standardize, "sample_weight": weights}
    found, expected = gw.fit(X, y, **options), by_matrix(X, y, **options)
    assert found.solver == solver
    assert found.loss == pytest.approx(expected.loss, rel=1e-10)
    assert_allclose(line(found), line(expected), atol=1e-4)


@pytest.mark.parametrize("start", [None, "zero"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("correlation", [0, 0.9])
def test_a_target_far_from_zero_only_moves_the_bias(correlation, order, start, rng):
    X, y = correlated(rng, 160, 900, correlation)
    X, y = np.asarray(X * rng.lognormal(size=900), order=order), np.round(y / y.std(), 3)
    start = start and (np.zeros(900), 0)
    far, near = gw.fit(X, y + 1e9, l2=1e-5, start=start), gw.fit(X, y, l2=1e-5)
    assert_allclose(far.predict(X) - 1e9, near.predict(X), atol=1e-5)
    assert far.loss == pytest.approx(near.loss, rel=1e-4)


def test_a_faint_ridge_on_few_rows_keeps_its_weights_small(rng):
    X, y = rng.normal(size=(60, 200)), rng.normal(size=60).round(3)
    far = gw.fit(X + 5e8 * (np.arange(200) % 3 == 0), y + 2e6, l2=1e-15)
    assert (far.solver, far.converged) == ("dual", True)
    assert_allclose(far.weights, np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0], atol=1e-5)

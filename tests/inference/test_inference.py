import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from oracles import noisy
from scipy import sparse

import gradwalk as gw


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("loss", ["squared", "half_squared"])
def test_errors_and_intervals_match_statsmodels(loss, weighted, fit_bias, storage, rng):
    X, y = noisy(rng, 40, 3)
    X, s = X + 4, rng.integers(0, 4, 40) / 2 if weighted else np.ones(40)
    design = sm.add_constant(X) if fit_bias else X
    peer = sm.WLS(y[s > 0], design[s > 0], s[s > 0]).fit()
    model = gw.fit(storage(X), y, loss=loss, fit_bias=fit_bias, sample_weight=s if weighted else None)
    table = model.coefficients()
    assert list(table.index) == ["(bias)"] * fit_bias + ["x1", "x2", "x3"]
    assert list(table) == ["estimate", "std_error", "t", "p", "low", "high"]
    assert_allclose(table, np.column_stack([peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int()]), 1e-9)
    bounds = peer.get_prediction(design, weights=np.ones(40)).conf_int(obs=True, alpha=0.2)
    assert_allclose(model.predict_interval(storage(X), 0.8, sample_weight=1), bounds.T, rtol=0, atol=1e-8)
    assert model.predict_interval(X[0], 0.8, sample_weight=1) == pytest.approx(tuple(bounds[0]), abs=1e-8)


def test_t_does_not_change_with_a_columns_unit(rng):
    X, y = noisy(rng, 30, 3)
    assert_allclose(gw.fit(X * [1e-9, 1, 1e9], y).coefficients().t, gw.fit(X, y).coefficients().t, rtol=1e-11)


def test_a_duplicate_costs_no_freedom_and_gets_no_error(rng):
    X, y = noisy(rng, 12, 2)
    errors = gw.fit(X[:, [0, 1, 1]], y).coefficients().std_error
    assert_allclose(errors, [*gw.fit(X, y).coefficients().std_error[:2], np.nan, np.nan], rtol=1e-9)


@pytest.mark.parametrize(
    "make",
    [
        lambda X, y: gw.fit(X, y, l2=0.1),
        lambda X, y: gw.fit(X, y, loss="huber"),
        lambda X, y: gw.fit(X[:3], y[:3]),
        gw.train,
    ],
)
def test_other_models_make_up_no_errors(make, rng):
    model = make(*noisy(rng, 30, 2))
    assert list(model.coefficients()) == ["estimate"]
    with pytest.raises(ValueError, match="intervals need"):
        model.predict_interval([1, 2])


def test_an_interval_uses_the_new_rows_weight(rng):
    X, y = noisy(rng, 40, 1)
    s, design = rng.uniform(1, 9, 40), sm.add_constant(X)
    model, peer = gw.fit({"x": X[:, 0], "w": s, "y": y}, sample_weight="w"), sm.WLS(y, design, s).fit()
    expected = peer.get_prediction(design, weights=s).conf_int(obs=True).T
    assert_allclose(model.predict_interval({"x": X[:, 0], "w": s}), expected)
    with pytest.warns(gw.DataWarning, match="no interval for 1 row"):
        assert np.isnan(model.predict_interval({"x": [1, 2], "w": [3, np.nan]})[0]).tolist() == [False, True]


def test_a_level_is_a_probability(rng):
    with pytest.raises(ValueError, match="between 0 and 1"):
        gw.fit(*noisy(rng, 9, 1)).predict_interval(1, 95)

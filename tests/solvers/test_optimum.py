"""Penalised and robust fits against independent solvers, by each route that `fit` can take."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import line, noisy, quantile_line, smooth_minimum
from scipy import sparse
from sklearn.linear_model import ElasticNet, Ridge

import gradwalk as gw
from gradwalk._solvers import select


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    X, y = noisy(rng, draw(st.sampled_from([8, 30, 200])), draw(st.sampled_from([1, 4, 12])))
    X, y = X + draw(st.sampled_from([0, 2])) * X[:, :1], y + rng.standard_t(2, len(y))
    if draw(st.booleans()):  # ties
        X, y = X.round(), y.round()
    options = {"sample_weight": rng.uniform(0, 2, len(y)) if draw(st.booleans()) else None}
    return X, y, options | {"l1": draw(st.sampled_from([0, 0.003, 0.3]))}, draw(st.booleans())


@pytest.mark.parametrize("matrix", [True, False])
@given(problems(), st.sampled_from([np.inf, 0.3, 2]), st.sampled_from([0, 0.05]))
def test_smooth_losses_reach_the_minimum(matrix, problem, delta, l2):
    X, y, options, fit_bias = problem
    loss, scale = ("squared", 2) if delta == np.inf else (gw.Huber(delta), 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(select, "WIDEST", 4096 if matrix else 0)
        model = gw.fit(X, y, loss=loss, l2=l2, fit_bias=fit_bias, **options)
    reached = gw.loss(X, y, model.weights, model.bias, loss=loss, l2=l2, **options)
    assert reached <= smooth_minimum(X, y, delta, scale, l2=l2, fit_bias=fit_bias, **options) * (1 + 1e-9) + 1e-15
    assert model.loss == pytest.approx(reached, rel=1e-9, abs=1e-15)


@given(problems(), st.sampled_from([0.05, 0.5, 0.9]))
def test_quantile_matches_a_linear_program(problem, q):
    X, y, options, fit_bias = problem
    model = gw.fit(X, y, loss=gw.Quantile(q), fit_bias=fit_bias, **options)
    best = gw.loss(X, y, *quantile_line(X, y, q, fit_bias=fit_bias, **options), loss=gw.Quantile(q), **options)
    assert model.loss == pytest.approx(best, rel=1e-7, abs=1e-11)
    assert model.loss == pytest.approx(gw.loss(X, y, model.weights, model.bias, loss=gw.Quantile(q), **options))


def test_quantile_with_l2_closes_the_duality_gap(rng):
    from scipy.optimize import minimize

    X, y = noisy(rng, 40, 3)

    def dual(u):
        pull = u @ X / 40
        return u @ y / 40 + pull @ pull / 0.4, y / 40 + X @ pull / 8

    best = minimize(dual, np.zeros(40), jac=True, bounds=[(-0.7, 0.3)] * 40, options={"ftol": 0, "gtol": 1e-13})
    assert gw.fit(X, y, loss=gw.Quantile(0.7), l2=0.1, fit_bias=False).loss == pytest.approx(-best.fun, rel=1e-7)


def test_a_share_q_of_the_targets_is_below_the_line(rng):
    X, y = noisy(rng, 60_000, 3)
    assert np.mean(y < gw.fit(X, y, loss=gw.Quantile(0.9)).predict(X)) == pytest.approx(0.9, abs=1e-4)


@pytest.mark.parametrize("shape", [(200, 30), (20, 60)])
def test_l1_gives_scikit_learns_exact_zeros(shape, rng):
    X, y = noisy(rng, *shape)
    peer = ElasticNet(alpha=0.3, l1_ratio=0.9, tol=1e-14, max_iter=100_000).fit(X, y)
    model = gw.fit(X, y, l1=2 * 0.3 * 0.9, l2=0.3 * 0.1)
    assert np.array_equal(model.weights == 0, peer.coef_ == 0)
    assert_allclose(model.weights, peer.coef_, atol=1e-9)


@pytest.mark.parametrize("rows", [21, 100, 50_000])
@pytest.mark.parametrize("unit", [1, 1e-6, 1e9])
def test_huber_chooses_its_delta_as_statsmodels_does(rows, unit, rng):
    X, y = noisy(rng, rows, 2)
    y[::7] += 20
    peer = sm.RLM(y, sm.add_constant(X, prepend=False)).fit(conv="coefs", tol=1e-14, maxiter=500)
    model = gw.fit(X * 1e6, y * unit, loss="huber")
    assert_allclose(line(model) * [1e6, 1e6, 1], peer.params * unit, rtol=1e-9)
    assert model.objective.loss.delta == model.objective.delta == pytest.approx(1.345 * peer.scale * unit, rel=1e-9)


@pytest.mark.parametrize("loss", ["huber", gw.Huber(1), gw.Quantile(0.5)])
def test_the_size_of_an_outlier_does_not_matter(loss, rng):
    X, y = noisy(rng, 101, 2)
    mild, wild = (gw.fit(X, np.append(outlier, y[1:]), loss=loss) for outlier in (1e3, 1e15))
    assert_allclose(line(wild), line(mild), rtol=1e-7)


def test_a_collapsed_scale_warns_and_gives_the_line_that_most_rows_lie_on():
    x = np.arange(20.0)
    with pytest.warns(gw.ConvergenceWarning, match="collapsed"):
        model = gw.fit(x, np.where(x % 9 == 4, 100, 2 * x + 1), loss="huber")
    assert_allclose(line(model), [2, 1], rtol=1e-9)


@pytest.mark.parametrize("loss", [gw.Huber(0.1), gw.Quantile(0.6)])
def test_robust_fits_do_not_depend_on_the_basis(loss, rng):
    x = np.linspace(-9, -3, 80)
    y = np.sin(x) + rng.standard_normal(80) / 5
    raw = gw.fit(x[:, None] ** np.arange(1, 9), y, loss=loss)
    orthogonal = gw.fit(np.polynomial.chebyshev.chebvander(x / 3 + 2, 8)[:, 1:], y, loss=loss)
    assert raw.loss == pytest.approx(orthogonal.loss, rel=1e-7)


@pytest.mark.parametrize("options", [{}, {"l2": 1e-3}, {"l1": 1e-3}, {"loss": "huber"}, {"loss": gw.Quantile(0.5)}])
def test_sparse_equals_dense_with_a_large_bias_and_uneven_columns(options, rng):
    X = rng.standard_normal((300, 8)) * (rng.random((300, 8)) < 0.2) * np.logspace(-3, 4, 8)
    y = X @ np.logspace(3, -4, 8) + 1e7 + rng.standard_normal(300)
    assert_allclose(line(gw.fit(sparse.csc_array(X), y, **options)), line(gw.fit(X, y, **options)), rtol=1e-6)


@pytest.fixture
def wide(rng):
    at = np.arange(3000).repeat(10), rng.integers(0, 60_000, 30_000) // rng.integers(1, 50, 30_000)
    X = sparse.csr_array((rng.standard_normal(30_000), np.int32(at)), shape=(3000, 60_000))
    return X, X @ rng.standard_normal(60_000) + 50 + rng.standard_normal(3000)


def test_ridge_too_wide_for_a_matrix(wide):
    peer = Ridge(alpha=3, solver="lsqr", tol=1e-14).fit(*wide)
    assert_allclose(line(gw.fit(*wide, l2=3 / 3000)), np.append(peer.coef_, peer.intercept_), atol=1e-5)


def test_elastic_net_too_wide_for_a_matrix(wide):
    peer = ElasticNet(alpha=0.002, tol=1e-12, max_iter=10_000).fit(*wide)
    model = gw.fit(*wide, l1=0.002, l2=0.001)
    assert model.loss == pytest.approx(gw.loss(*wide, peer.coef_, peer.intercept_, l1=0.002, l2=0.001), rel=1e-9)
    assert np.count_nonzero((model.weights == 0) != (peer.coef_ == 0)) <= 2


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("l1", "l2"), [(50, 0), (0.5, 0), (0.05, 0.1), (1e-3, 0.1)])
@pytest.mark.parametrize("fit_bias", [True, False])
def test_l1_on_a_working_set_reaches_the_minimum(storage, l1, l2, fit_bias, rng):
    """From no feature that matters to too many for a working set. Neighbours correlate, and one is constant."""
    X = rng.standard_normal((150, 701))
    X = (X[:, 1:] + X[:, :-1]) * 10 ** rng.uniform(-1, 0.5, 700) + 0.3
    X[:, 0], s = 2, rng.uniform(0, 2, 150)
    y = X[:, 5:700:50] @ rng.standard_normal(14) + rng.standard_normal(150)
    alpha = l1 / 2 + l2
    peer = ElasticNet(alpha, l1_ratio=l1 / 2 / alpha, fit_intercept=fit_bias, tol=1e-12, max_iter=100_000).fit(X, y, s)
    objective = {"l1": l1, "l2": l2, "sample_weight": s}
    for start in None, (np.where(np.arange(700) % 100, 0, 1), 0):
        model = gw.fit(storage(X), y, fit_bias=fit_bias, start=start, **objective)
        assert model.loss == pytest.approx(gw.loss(X, y, peer.coef_, peer.intercept_, **objective), rel=1e-9)
        assert model.loss == pytest.approx(gw.loss(X, y, model.weights, model.bias, **objective), rel=1e-12)
        assert np.array_equal(model.weights == 0, peer.coef_ == 0)


@pytest.mark.parametrize("span", [3e7, 1e8])
def test_l1_finds_a_duration_between_two_timestamps(span, rng):
    began, lasted = 1.7e9 + span * rng.random(200), 5 * rng.random(200)
    X, y = np.column_stack([began, began + lasted]), lasted + 0.1 * rng.standard_normal(200)
    plain = gw.fit(X, y)
    assert gw.fit(X, y, l1=1e-3).loss <= plain.loss + 1e-3 * np.abs(plain.weights).sum()


@pytest.mark.parametrize(("in_X", "in_y"), [(1e12, 0), (0, 1.7e12)])
def test_a_working_set_sees_past_offsets(in_X, in_y, rng):
    X = rng.standard_normal((100, 600)) + in_X
    y = (X - in_X)[:, :5].sum(axis=1) + 0.1 * rng.standard_normal(100) + in_y
    assert_allclose(gw.fit(X, y, l1=1e-3).weights, gw.fit(X - in_X, y - in_y, l1=1e-3).weights, atol=1e-6)


@pytest.mark.parametrize(("columns", "l2"), [(600, 0), (600, 1e-12), (4200, 0), (4200, 1e-3)])
@pytest.mark.parametrize("rows", [2, 5, 30])
@pytest.mark.parametrize("offset", [1e4, 1e6])
def test_a_few_rows_of_many_offset_columns_are_met_with_small_weights(columns, rows, offset, l2, rng):
    X, y = rng.standard_normal((rows, columns)), rng.standard_normal(rows)
    X[:, :: 1 if rows == 5 else 50] += offset
    model = gw.fit(X, y, l2=l2)
    assert_allclose(model.predict(X), y, atol=1e-7 + l2 / 10)
    assert np.abs(model.weights).max() < 10


def test_huber_scale_too_wide_for_a_matrix(wide):
    X, y = wide
    model = gw.fit(X, y, loss="huber", l2=0.01)
    assert model.objective.delta == pytest.approx(1.345 * sm.robust.mad(model.predict(X) - y, center=0), rel=1e-6)
    assert (
        np.abs(np.hstack(gw.gradient(X, y, model.weights, model.bias, loss=model.objective.loss, l2=0.01))).max() < 1e-6
    )


def test_quantile_states_its_limit(wide):
    with pytest.raises(ValueError, match="at most 4,096 features"):
        gw.fit(*wide, loss=gw.Quantile(0.5))


@pytest.mark.parametrize("loss", ["squared", "huber", gw.Huber(0.1), gw.Quantile(0.5)])
def test_falling_short_says_why(loss, rng):
    X, y = noisy(rng, 50, 3)
    with pytest.warns(gw.ConvergenceWarning, match="Raise max_iterations") as caught:
        model = gw.fit(X, y, loss=loss, max_iterations=int(loss != "squared"))
    assert not model.converged
    assert model.iterations == (loss != "squared")
    assert caught[0].filename == __file__


@pytest.mark.parametrize("loss", [gw.Huber(0.05), gw.Quantile(0.5)])
def test_a_warm_start_saves_steps(loss, rng):
    X, y = noisy(rng, 2000, 5)
    near, cold = gw.fit(X, y, loss=loss, l1=0.0011), gw.fit(X, y, loss=loss, l1=0.001)
    warm = gw.fit(X, y, loss=loss, l1=0.001, start=(near.weights, near.bias))
    assert warm.loss == pytest.approx(cold.loss, rel=1e-8)
    assert warm.iterations < cold.iterations


@pytest.mark.parametrize("options", [{}, {"l1": 0.01}, {"l2": 0.01}, {"fit_bias": False}])
def test_the_median_of_a_mostly_zero_target_is_zero(options, rng):
    X, y = rng.standard_normal((400, 3)), rng.exponential(size=400) * (rng.random(400) < 0.25)
    model = gw.fit(X, y, loss=gw.Quantile(0.5), **options)
    assert_allclose(line(model), 0, atol=1e-12)
    assert model.iterations < 100


@pytest.mark.parametrize("q", [1e-3, 1e-6, 1 - 1e-8])
def test_extreme_quantiles_hug_the_edge_of_the_data(q, rng):
    X, y = noisy(rng, 200, 3)
    edge = quantile_line(X, y, 1e-3 if q < 0.5 else 0.999)  # the same line for any tail under 1 / rows
    assert_allclose(line(gw.fit(X, y, loss=gw.Quantile(q))), np.hstack(edge), rtol=1e-6)


def test_quantile_on_epoch_milliseconds(rng):
    t = np.arange(200.0) * 1000
    y = t + rng.standard_normal(200)
    shifted, plain = (gw.fit(x, y, loss=gw.Quantile(0.9)) for x in (t + 1.7e12, t))
    assert shifted.loss == pytest.approx(plain.loss, rel=5e-5)  # the bias moves in steps of 2e-4


def test_huber_shrugs_off_a_fill_value(rng):
    X, y = noisy(rng, 101, 2)
    mild, wild = (gw.fit(X, np.append(outlier, y[1:]), loss="huber") for outlier in (1e3, 9.96921e36))
    assert_allclose(line(wild), line(mild), rtol=1e-7)


def test_a_wide_lasso_ends_despite_an_offset(rng):
    X, y = rng.standard_normal((30, 4200)), rng.standard_normal(30)
    model = gw.fit(X + 1e6, y, l1=0.7)
    assert_allclose(model.weights, gw.fit(X, y, l1=0.7).weights, atol=1e-5)
    assert model.iterations < 5000

"""`fit` returns the right model or says that it did not, however the columns and the arithmetic conspire."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import exact_line, noisy, quantile_line
from scipy import sparse

import gradwalk as gw
from gradwalk._rows.line import Line
from gradwalk._solvers import minimise, select
from gradwalk._solvers.select import Method

LOSSES = ["squared", gw.Huber(1), gw.Quantile(0.5)]


def timestamps(rng, epoch, span, rows=3000):
    start, took = epoch + rng.integers(0, span, rows), rng.integers(1, 30, rows)
    return (
        np.column_stack([start, start + took]),
        np.column_stack([start - epoch, took]),
        took / 3 + rng.normal(size=rows),
    )


@pytest.mark.parametrize("seed", [39, 113, 135, 264])
def test_huber_with_l1_on_more_columns_than_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20, 50))
    assert gw.fit(X, X[:, :3].sum(axis=1) + 0.1 * rng.normal(size=20), loss="huber", l1=0.01).r2 > 0.9


@pytest.mark.parametrize("loss", LOSSES)
def test_l1_on_sparse_dependent_columns_equals_dense(loss, root):
    data = np.load(root / "tests/fixtures/rank3.npz")  # generated
    dense, stored = (gw.fit(X, data["y"], loss=loss, l1=0.001) for X in (data["X"], sparse.csr_array(data["X"])))
    assert stored.loss == pytest.approx(dense.loss, rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"l1": 1e-9}, {"l2": 1e-9}])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("days", [1, 365])
@pytest.mark.parametrize("per_second", [10**3, 10**6])
def test_two_timestamps_keep_their_duration(per_second, days, loss, options, rng):
    X, plain, y = timestamps(rng, 1_700_000_000 * per_second, days * 86_400 * per_second)
    model, best = gw.fit(X, y, loss=loss, **options), gw.fit(plain, y, loss=loss)
    assert model.weights[1] == pytest.approx(best.weights[1], rel=1e-2)
    assert model.loss == pytest.approx(best.loss, rel=1e-6 if per_second == 10**3 and loss == "squared" else 2e-3)
    assert not model.dependent


def test_a_duplicate_beside_timestamps_is_the_only_dependence(rng):
    X, plain, y = timestamps(rng, 1_700_000_000_000, 86_400_000)
    extra = rng.normal(size=(len(y), 1)) * [1, 3]
    model = gw.fit(np.hstack([X, extra]), y)
    assert model.dependent == (2, 3)
    assert model.loss == pytest.approx(gw.fit(np.hstack([plain, extra[:, :1]]), y).loss, rel=1e-6)


def test_a_column_rounded_to_fifteen_digits_is_still_dependent(rng):
    milliseconds = 1.7e12 + rng.integers(0, 10**9, 500)
    days = [float(f"{day:.15g}") for day in milliseconds / 86_400_000]
    assert gw.fit(np.column_stack([milliseconds, days]), rng.normal(size=500)).dependent == (0, 1)


def test_offsets_of_a_trillion_with_no_bias(rng):
    X, y = noisy(rng, 40, 3)
    X += 1e12
    assert_allclose(gw.fit(X, y, fit_bias=False).weights, exact_line(X, y, fit_bias=False)[:-1], rtol=1e-3)


@pytest.mark.parametrize("q", [0.5, 0.9999])
def test_quantile_on_offset_columns_with_no_bias(q, rng):
    X, y = noisy(rng, 200, 3)
    X += 1e6
    same_span = np.column_stack([X[:, 0] / 1e6, X[:, 1:] - X[:, :1]])
    best = gw.loss(same_span, y, *quantile_line(same_span, y, q, fit_bias=False), loss=gw.Quantile(q))
    assert gw.fit(X, y, loss=gw.Quantile(q), fit_bias=False).loss == pytest.approx(best, rel=1e-6)


@pytest.fixture(params=[1e-7, 1e-10])
def nearly_twins(request, rng):
    X, y = noisy(rng, 100, 4)
    X[:, 1] = X[:, 0] + request.param * X[:, 1]
    return X, y


def test_conjugate_gradients_find_a_weak_direction(nearly_twins, monkeypatch):
    best = gw.fit(*nearly_twins)
    monkeypatch.setattr(select, "WIDEST", 0)
    model = gw.fit(*nearly_twins, max_iterations=1000)
    assert (model.solver, model.converged) == ("conjugate gradients", True)
    assert model.loss == pytest.approx(best.loss, rel=1e-6)


@pytest.mark.parametrize("options", [{"l1": 1e-14}, {"loss": gw.Huber(5)}])
def test_proximal_steps_admit_to_missing_a_weak_direction(options, nearly_twins, monkeypatch):
    best = gw.fit(*nearly_twins, **options)
    monkeypatch.setattr(select, "WIDEST", 0)
    with pytest.warns(gw.ConvergenceWarning):
        model = gw.fit(*nearly_twins, max_iterations=1000, **options)
    assert not model.converged
    assert model.loss > 1.001 * best.loss


@pytest.mark.filterwarnings("ignore::gradwalk.ConvergenceWarning")
@pytest.mark.parametrize("flatness", [0, -5])
def test_the_iteration_limit_never_changes_the_method(flatness, rng):
    left, right = (np.linalg.qr(rng.normal(size=(rows, 600)))[0] for rows in (700, 600))
    X, y = 30 * (left * np.logspace(0, flatness, 600)) @ right, rng.normal(size=700)
    free, low, high = (gw.fit(X, y, l2=1e-9, max_iterations=limit) for limit in (None, 1, 100_000))
    assert free.solver == low.solver == high.solver
    assert (low.iterations, high.iterations) == (1, free.iterations)


def lies(state):
    state.measure(state.loss, state.point)
    state.advance(0, Line.of(np.full(2, 1e24), 0))
    state.gap = 0


def overflows(state):
    state.advance(0, Line.of(np.full(2, np.inf), 0))


def cannot_factorise(state):
    raise np.linalg.LinAlgError("Singular matrix")


@pytest.mark.parametrize("solver", [lies, overflows, cannot_factorise])
def test_a_broken_solver_gives_a_sane_line_and_a_warning(solver, rng, monkeypatch):
    X, y = noisy(rng, 20, 2)
    monkeypatch.setitem(minimise.SOLVERS, Method.NEWTON, solver)
    with pytest.warns(gw.ConvergenceWarning):
        model = gw.fit(X, y, loss=gw.Huber(1))
    assert not model.converged
    assert model.loss == gw.loss(X, y, model.weights, model.bias, loss=gw.Huber(1))
    assert model.loss <= gw.loss(X, y, [0, 0], loss=gw.Huber(1))


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("l1", [0, 0.01])
def test_a_far_start_is_no_worse_than_none(loss, l1, rng):
    X, y = rng.normal(size=(20, 50)) * 10 ** rng.uniform(-3, 3, 50) + 1000, rng.normal(size=20)
    warm = gw.fit(X, y, loss=loss, l1=l1, start=(1e11 * rng.normal(size=50), 0))
    assert warm.loss == pytest.approx(gw.fit(X, y, loss=loss, l1=l1).loss, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("q", [0.1, 0.9999])
@pytest.mark.parametrize("l1", [1e-5, 0.01])
def test_a_penalised_quantile_may_start_from_a_line_through_every_row(q, l1, rng):
    X, y = 1.0 * (rng.normal(size=(20, 50)) > 0.7), 100 * rng.standard_cauchy(20)
    options = {"loss": gw.Quantile(q), "l1": l1, "fit_bias": False}
    warm = gw.fit(X, y, start=(np.linalg.lstsq(X, y)[0], 0), **options)
    assert warm.loss == pytest.approx(gw.fit(X, y, **options).loss, rel=1e-6)


@pytest.mark.parametrize("limit", [1, 2])
def test_huber_that_is_cut_short_of_its_delta_has_not_converged(limit, rng):
    X, y = rng.normal(size=(16, 140)), rng.standard_cauchy(16)
    with pytest.warns(gw.ConvergenceWarning, match="max_iterations"):
        model = gw.fit(X, y, loss="huber", l1=0.3, max_iterations=limit)
    assert model.loss == pytest.approx(gw.loss(X, y, model.weights, model.bias, **model.objective.options))


def test_a_faint_l1_on_many_dummies_takes_few_svds(rng, monkeypatch):
    X = np.hstack([np.eye(3)[rng.integers(0, 3, 400)] for _ in range(40)] + [1e4 * rng.normal(size=(400, 1))])
    y = 1e5 * (X[:, :-1] @ rng.normal(size=120) + rng.normal(size=400))
    svd, calls = np.linalg.svd, []
    monkeypatch.setattr(np.linalg, "svd", lambda *given, **options: calls.append(1) or svd(*given, **options))
    model = gw.fit(X, y, l1=0.01)
    assert model.rmse == pytest.approx(gw.fit(X, y).rmse)
    assert np.count_nonzero(model.weights) == 81  # each category's median level rests at zero
    assert len(calls) < 15

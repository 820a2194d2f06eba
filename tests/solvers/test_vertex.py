"""Quantile fits end on the vertex that a linear programme finds. All data is generated."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import gradwalk as gw


def generated(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    X[:, -1] = rng.random(rows) < 0.01
    return X, X[:, :3] @ [3, -2, 1] + 4 * X[:, -1] + rng.standard_t(3, rows)


def by_programme(X, y, q, l1=0.0, s=None):
    """The weights and then the bias, as the multipliers of the dual programme."""
    s = np.full(len(y), 1 / len(y)) if s is None else s / s.sum()
    d = X.shape[1]
    matrix = np.hstack([np.vstack([X.T, np.ones(len(y))]), np.eye(d + 1, d)])
    bounds = np.vstack([np.outer(s, [q - 1, q]), np.tile([-l1, l1], (d, 1))]) * len(y)
    return -linprog(np.append(-y, np.zeros(d)), A_eq=matrix, b_eq=np.zeros(d + 1), bounds=bounds).eqlin.marginals


def line(model):
    return np.append(model.weights, model.bias)


@pytest.mark.parametrize("shape", [(301, 4), (6001, 20)])
@pytest.mark.parametrize(("q", "l1"), [(0.4, 0), (0.93, 0), (0.3, 0.004)])
def test_the_coefficients_are_those_of_the_vertex(shape, q, l1):
    X, y = generated(*shape)
    s = np.random.default_rng(1).uniform(-0.2, 2, len(y)).clip(0)
    model, expected = gw.fit(X, y, loss=gw.Quantile(q), l1=l1, sample_weight=s), by_programme(X, y, q, l1, s)
    assert line(model) == pytest.approx(expected, abs=1e-9)
    assert np.array_equal(model.weights == 0, np.abs(expected[:-1]) < 1e-12)


def test_every_source_reaches_it():
    import dask.array as da

    X, y = generated(6001, 20)
    expected = by_programme(X, y, 0.37)
    for rows, targets in [(sparse.csr_array(X), y), (da.from_array(X, (1500, 20)), da.from_array(y, 1500))]:
        assert line(gw.fit(rows, targets, loss=gw.Quantile(0.37))) == pytest.approx(expected, abs=1e-9)


def test_a_wild_row_moves_no_digit():
    X, y = generated(6001, 20)
    top = np.arange(len(y)) == (y - X[:, :3] @ [3, -2, 1]).argmax()
    tame, wild = (line(gw.fit(X, y + top * rise, loss=gw.Quantile(0.37))) for rise in (0, 1e16))
    assert wild == pytest.approx(tame, abs=1e-9)


@pytest.mark.parametrize("shape", [(3001, 25), (40, 300)])
def test_a_path_has_the_held_out_losses_of_separate_fits(shape):
    X, y = generated(*shape)
    options = {"loss": gw.Quantile(0.37), "cv": 3, "standardize": False}
    path = gw.fit(X, y, l1="auto", **options).penalty_path[3::8]
    assert [gw.fit(X, y, l1=l1, **options).held_out.loss for l1 in path.l1] == pytest.approx(list(path.loss), rel=1e-4)


def test_a_fit_with_too_many_ties_for_the_simplex_method_still_converges():
    X, y = generated(120_000, 100)
    model = gw.fit(X, y * (np.arange(len(y)) % 10 == 0), loss=gw.Quantile(0.5))
    assert model.converged
    assert line(model) == pytest.approx(0, abs=1e-6)

"""Fits beside large categories, against the same fits on dummy columns and against exact linear algebra."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

import gradwalk as gw
from gradwalk._objective.objective import LEAST_SQUARES
from gradwalk._rows.blocks import Block
from gradwalk._rows.coded import CodedTerm
from gradwalk._rows.term_matrix import TermMatrix
from gradwalk._solvers import select
from gradwalk._solvers.levels import crossed
from gradwalk._solvers.minimise import minimise
from gradwalk._sources.memory import InMemory


@pytest.fixture(params=["kept", "absorbed"])
def further(request, monkeypatch):
    """Both ways with a second large category, at a size that dummy columns can check."""
    if request.param == "absorbed":
        monkeypatch.setattr(select, "ALL_ERRORS", 0)
        monkeypatch.setattr(select, "MEDIUM_LEVELS", 0)


def coded(numbers, codes, baseline=True):
    categories = [CodedTerm(each - baseline, each.max() + 1 - baseline) for each in codes]
    return TermMatrix([numbers[0], *categories, *numbers[1:]], len(codes[0]))


def generated(levels, n=1500, baseline=True, seed=0):
    rng = np.random.default_rng(seed)
    codes = [rng.permutation(n) % count for count in levels]
    effects = sum(rng.normal(size=count)[each] for count, each in zip(levels, codes, strict=True))
    numbers = [rng.normal(size=n) + effects, 50 + 10 * rng.normal(size=n), rng.normal(size=n)]
    y = effects + numbers[0] - 0.1 * numbers[1] + rng.standard_t(3, n)
    return coded(numbers, codes, baseline), y, rng.uniform(0.2, 3, n) * (rng.random(n) > 0.05)


def solved(X, y):
    return minimise(InMemory(Block.of(X, y)), LEAST_SQUARES)


def with_bias(X):
    return np.column_stack([X.toarray(), np.ones(len(X))])


@pytest.mark.parametrize("levels", [(150,), (5, 150), (110, 150, 4), (150, 110, 105)])
@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_least_squares(further, levels, fit_bias, weighted):
    X, y, s = generated(levels)
    options = {"fit_bias": fit_bias, "sample_weight": s if weighted else None}
    ours, theirs = gw.fit(X, y, **options), gw.fit(X.toarray(), y, **options)
    assert ours.solver == "block elimination"
    assert_allclose(ours.weights, theirs.weights, atol=1e-10)
    assert_allclose([ours.bias, ours.loss], [theirs.bias, theirs.loss], 1e-10)


@pytest.mark.parametrize("levels", [(150, 5), (150, 110)])
@pytest.mark.parametrize("loss", ["squared", gw.Huber(0.5), "huber", gw.Quantile(0.8)], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l2": 1e-3},
        {"l1": 1e-3},
        {"l1": 1e-6},
        {"l1": 0.05, "l2": 1e-4, "fit_bias": False},
        {"bounds": (-0.05, 0.7)},
    ],
    ids=str,
)
def test_every_loss_and_penalty(further, levels, loss, options):
    X, y, s = generated(levels, baseline=not options)
    ours, theirs = (gw.fit(each, y, loss=loss, sample_weight=s, **options) for each in (X, X.toarray()))
    if not isinstance(loss, gw.Quantile):
        assert_allclose(ours.weights[[0, -2, -1]], theirs.weights[[0, -2, -1]], atol=1e-5)
    assert_allclose(ours.loss, theirs.loss, 1e-6)
    if loss == "squared" and options.get("l1", 0) >= 1e-3:
        assert (ours.weights == 0).any()
        assert abs((ours.weights == 0).sum() - (theirs.weights == 0).sum()) <= len(levels)  # the bias can trade one


def test_quantile_does_not_count_the_largest_category():
    X, y, _ = generated((4200, 3), n=10_000)
    model = gw.fit(X, y, loss=gw.Quantile(0.3))
    transposed = sparse.hstack([X.tocsr(), np.ones((len(y), 1))]).T
    dual = optimize.linprog(-y, A_eq=transposed, b_eq=np.zeros(transposed.shape[0]), bounds=(-0.7, 0.3))
    assert_allclose(model.loss, -dual.fun / len(y), 1e-8)


@pytest.mark.parametrize("groups", [1, 4])
def test_degrees_of_freedom_count_connected_groups(further, groups):
    rng = np.random.default_rng(1)
    worker = rng.permutation(2000) % 200
    firm = rng.integers(0, 120 // groups, 2000) * groups + worker % groups
    X, y = coded(rng.normal(size=(2, 2000)), [worker, firm]), rng.normal(size=2000)
    solution = solved(X, y)
    whitening, dense = solution.whitening, with_bias(X)
    assert whitening.absorbed.rank + whitening.basis.shape[1] == np.linalg.matrix_rank(dense) == 322 - groups
    assert_allclose(dense @ solution.point.vector, dense @ np.linalg.lstsq(dense, y)[0], atol=1e-10)
    assert_allclose((whitening.basis[0] ** 2).sum() / 2000, np.linalg.pinv(dense.T @ dense, 1e-12)[0, 0], 1e-9)


@pytest.mark.parametrize("loss", ["squared", "huber", gw.Quantile(0.5)], ids=str)
def test_absorbed_columns_get_no_weight(further, loss):
    rng = np.random.default_rng(2)
    worker, firm, year = (rng.permutation(3000) % count for count in (200, 120, 6))
    x, born, size = rng.normal(size=3000), rng.uniform(1950, 2000, 200)[worker], rng.lognormal(9, 1, 120)[firm]
    X = coded([x, born, size, 2010 + year - born], [worker, firm, year, worker % 3])
    y = x + rng.normal(size=3000)
    model, without = gw.fit(X, y, loss=loss), gw.fit(coded([x], [worker, firm, year]), y, loss=loss)
    assert_array_equal(model.weights[-5:], 0)
    assert set(range(X.shape[1] - 5, X.shape[1])) <= set(model.dependent)
    assert_allclose(model.loss, without.loss, 1e-7)
    assert_allclose(model.weights[0], without.weights[0], 1e-6)


def test_poorly_connected_categories():
    rng = np.random.default_rng(3)
    worker = np.arange(60_000) // 10
    firm = (worker // 12 + (rng.random(60_000) < 0.03) * rng.integers(-2, 3, 60_000)) % 500
    X = coded([rng.normal(size=60_000) + firm / 100], [worker, firm])
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=60_000)
    residuals = gw.fit(X, y).predict(X) - y
    assert np.abs(X.tocsr().T @ residuals).max() < 1e-7  # the normal equations


@pytest.mark.parametrize("options", [{}, {"fit_bias": False}, {"l2": 1e-9}], ids=str)
def test_a_spanning_forest_solves_very_uneven_weights_in_few_steps(monkeypatch, options):
    X, y, s = generated((400, 300), n=1500)
    s *= 10 ** np.random.default_rng(6).uniform(-6, 6, len(y))
    expected = gw.fit(X.toarray(), y, sample_weight=s, **options)
    monkeypatch.setattr(select, "ALL_ERRORS", 0)
    monkeypatch.setattr(crossed, "MOST_ENTRIES", 0)  # so that there is no factor to turn to
    monkeypatch.setattr(crossed, "MOST_STEPS", 100)
    model = gw.fit(X, y, sample_weight=s, **options)
    assert model.converged
    assert_allclose([model.loss, model.weights[0]], [expected.loss, expected.weights[0]], 1e-6)


def test_year_and_its_square_do_not_warn():
    rng = np.random.default_rng(4)
    year, store = rng.integers(1995, 2020, 50_000).astype(float), rng.permutation(50_000) % 5000
    y = rng.normal(size=5000)[store] + 0.01 * (year - 2005) ** 2 + rng.normal(size=50_000)
    raw, centred = (gw.fit(coded([t, t * t], [store]), y) for t in (year, year - 2005))
    assert_allclose([raw.loss, raw.weights[-1]], [centred.loss, centred.weights[-1]], 1e-10)


@pytest.mark.parametrize("loss", ["squared", gw.Huber(1.0), gw.Quantile(0.5)], ids=str)
def test_a_category_alone_and_an_exact_fit(loss):
    codes = np.arange(900) % 300
    X = TermMatrix([CodedTerm(codes, 300)], 900)  # with no baseline, so the bias is redundant
    assert_allclose(gw.fit(X, np.sqrt(codes), loss=loss).predict(X), np.sqrt(codes), atol=1e-8)


@pytest.mark.parametrize("loss", ["squared", "huber", gw.Quantile(0.5)], ids=str)
def test_bits_do_not_depend_on_threads(monkeypatch, loss):
    X, y, s = generated((3000, 300, 4), n=40_000)
    fits = []
    for threads in ("1", "3"):
        monkeypatch.setenv("GRADWALK_THREADS", threads)
        fits.append(gw.fit(X, y, loss=loss, sample_weight=s).weights)
    assert_array_equal(*fits)


@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_three_categories_with_more_levels_than_the_rows_determine(further, fit_bias, seed):
    rng = np.random.default_rng(seed)
    codes = [np.append((count * rng.random(150) ** 3).astype(int), count - 1) for count in (105, 103, 101)]
    X, y = coded([rng.normal(size=151)], codes), rng.normal(size=151)
    dense = with_bias(X) if fit_bias else X.toarray()
    assert_allclose(gw.fit(X, y, fit_bias=fit_bias).predict(X), dense @ np.linalg.lstsq(dense, y)[0], atol=1e-7)


@pytest.mark.parametrize("options", [{"l1": 1e-4}, {"bounds": (0, None), "fit_bias": False}], ids=str)
def test_a_wild_row_does_not_hide_the_others(options):
    X, y, _ = generated((110, 4), n=600, baseline=False)
    y[0] = 1e7
    ours, theirs = (gw.fit(each, y, loss=gw.Quantile(0.4), **options) for each in (X, X.toarray()))
    assert_allclose(ours.loss, theirs.loss, 1e-9)
    assert_allclose(ours.weights[-2:], theirs.weights[-2:], atol=1e-4)


@pytest.mark.parametrize("loss", ["squared", gw.Huber(0.5), gw.Quantile(0.5)], ids=str)
@pytest.mark.parametrize("options", [{}, {"fit_bias": False}, {"l2": 1e-6}], ids=str)
@pytest.mark.parametrize("levels", [(120,), (120, 110, 3)])
def test_the_difference_of_two_timestamps_is_not_lost(further, levels, options, loss):
    rng = np.random.default_rng(5)
    start, duration = 1.7e15 + rng.integers(0, 3.4e13, 900), rng.integers(1, 500, 900).astype(float)
    codes = [rng.permutation(900) % count for count in levels]
    y = 0.01 * duration + rng.normal(0, 0.5, 900)
    raw, easy = (gw.fit(coded([start, x], codes), y, loss=loss, **options) for x in (start + duration, duration))
    # A weight's last bit moves every prediction by 0.003, and only a bias can take that back.
    tolerance = 1e-2 if "fit_bias" in options else 1e-3
    assert_allclose([raw.loss, raw.weights[-1]], [easy.loss, easy.weights[-1]], tolerance)


@pytest.mark.parametrize("q", [0.1, 0.5, 0.9999])
@pytest.mark.parametrize("seed", range(4))
def test_a_quantile_beside_timestamps_proves_its_minimum(seed, q):
    rng = np.random.default_rng(seed)
    start, duration = 1.7e9 + rng.integers(0, 10**8, 400), rng.integers(-20, 20, 400).astype(float)
    codes, y = [rng.permutation(400) % 125], duration / 10 + rng.normal(size=400)
    raw, easy = (gw.fit(coded([start, x], codes), y, loss=gw.Quantile(q)) for x in (start + duration, duration))
    assert raw.converged
    assert raw.loss == pytest.approx(easy.loss, rel=1e-4)


@pytest.mark.parametrize("options", [{"bounds": {"z": (-9, 9)}}, {"bounds": (-99, 99)}, {"l1": 1e-9}], ids=str)
@pytest.mark.parametrize("formula", ["y ~ z | f + industry", "y ~ z | f^h + f", "y ~ z | f + apart", "y ~ z + fx | f"])
def test_idle_corners_change_nothing_beside_columns_that_fixed_effects_absorb(formula, options, rng):
    f, h, z = rng.integers(0, 120, 1500), rng.integers(0, 4, 1500), rng.normal(size=1500)
    table = {"z": z, "f": f, "h": h, "industry": f // 5, "apart": h + 4 * (f % 3), "fx": np.sin(f)}
    table["y"] = 5 + z + rng.normal(size=1500)
    with warnings.catch_warnings(action="ignore", category=gw.DataWarning):
        model, free = gw.fit(table, formula=formula, **options), gw.fit(table, formula=formula)
    assert model.converged
    assert model.loss == pytest.approx(free.loss, rel=1e-8)
    assert np.abs(model.weights).max() < 100

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import exact_line, line, noisy
from scipy import sparse

import gradwalk as gw

NIST = {"Norris": 1, "NoInt1": 1, "Longley": 1, "Filip": 10, "Wampler1": 5, "Wampler5": 5}  # degrees


@pytest.mark.parametrize("copies", [1, 3000])
@pytest.mark.parametrize("name", NIST)
def test_nist_certified_coefficients(name, copies, datasets):
    lines = (datasets / "nist" / f"{name}.dat").read_text().splitlines()
    certified = [float(row[1]) for row in map(str.split, lines[30:50]) if row and row[0][1:].isdigit()]
    table = np.tile(np.loadtxt(lines[60:]), (copies, 1))
    powers = np.arange(1, NIST[name] + 1).astype(object)  # by Python's pow: some of NumPy's make 20⁵ inexact
    X = (table[:, 1:].astype(object) ** powers).astype(float)
    model = gw.fit(X, table[:, 0], fit_bias=name != "NoInt1")
    assert_allclose(model.coefficients().estimate, certified, rtol=10**-7.5 if name == "Filip" else 1e-13)


@pytest.mark.parametrize("noise", [0, 1e3, 1e5, 1e7])
@pytest.mark.parametrize("base", [1, 0.1])
def test_polynomials_like_the_other_wamplers(noise, base, rng):
    X = np.arange(21.0)[:, None] ** np.arange(1, 6)
    y = 1 + X @ base ** np.arange(1, 6) + noise * rng.standard_normal(21)
    assert_allclose(line(gw.fit(X, y)), exact_line(X, y), rtol=1e-14)


def test_a_parabola_like_pontius(rng):
    X = np.tile(np.arange(1, 21) * 150_000.0, 2)[:, None] ** [1, 2]
    y = np.round(X @ [7.3e-7, -3.2e-15] + 6.7e-4 + 2e-4 * rng.standard_normal(40), 5)
    assert_allclose(line(gw.fit(X, y)), exact_line(X, y), rtol=1e-14)


def test_published_optima(datasets):
    assert_allclose(line(gw.fit(datasets / "perrotta/pizza.txt")), [1.081111957349581, 13.172581873571973], 1e-14)
    model = gw.fit(datasets / "ng/ex1data2.txt")
    assert_allclose(line(model), [139.21067401762554, -8738.019112327833, 89597.90954279751], 1e-14)
    assert model.predict([1650, 3]) == pytest.approx(293081.4643348962, rel=1e-14)


AWKWARD = {
    "scales 1e9 apart": lambda X, y: (X * [1e-4, 1, 1e5], y),
    "tiny target": lambda X, y: (X, y * 1e-6),
    "huge target": lambda X, y: (X, y * 1e9),
    "float32 offset by millions": lambda X, y: ((X * 20 + 3e6).astype(np.float32), y.astype(np.float32)),
    "epoch milliseconds": lambda X, y: (np.round(X * [1e6, 5, 1] + [1.7e12, 1.7e12, 0]), y),
    "squares overflow": lambda X, y: ((X * 1e12).astype(np.int64), (y * 1e12).astype(np.int64)),
    "nearly collinear": lambda X, y: (X[:, :1] + 1e-7 * X, y),
    "a far first row": lambda X, y: (np.vstack([[1e8, -1e8, 1e8], X[1:]]), y),
}


@pytest.mark.parametrize("copies", [1, 4000])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_gives_the_exact_answer(case, storage, copies, rng):
    X, y = AWKWARD[case](*noisy(rng, 25, 3))
    model = gw.fit(storage(np.tile(X, (copies, 1))), np.tile(y, copies))
    assert_allclose(line(model), exact_line(X, y), rtol=1e-11 if copies > 1 else 1e-13)
    assert model.converged


@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize("l2", [0, 1e-9, 3])
def test_weights_and_ridge(l2, fit_bias, rng):
    X, y = noisy(rng, 30, 3)
    X, options = (
        X * [1e-3, 1, 1e4] + 5,
        {"sample_weight": rng.uniform(0, 9, 30), "l2": l2, "fit_bias": fit_bias},
    )
    assert_allclose(line(gw.fit(X, y, **options)), exact_line(X, y, **options), rtol=1e-13)


@pytest.mark.parametrize("loss", ["squared", "huber", gw.Huber(0.5), gw.Quantile(0.37)])
def test_whole_weights_repeat_rows_and_zeros_remove_them(loss, rng):
    X, y = noisy(rng, 40, 3)
    counts = rng.integers(0, 4, 40)
    X[counts == 0] *= 1e9
    repeated = gw.fit(X.repeat(counts, axis=0), y.repeat(counts), loss=loss)
    assert_allclose(line(gw.fit(X, y, sample_weight=counts, loss=loss)), line(repeated), rtol=1e-8)


@pytest.mark.parametrize("options", [{}, {"l2": 0.1}, {"l1": 0.1}, {"loss": "huber"}])
def test_a_constant_column_gets_weight_zero(options, rng):
    X, y = noisy(rng, 30, 2)
    model = gw.fit(np.column_stack([np.where(y > 2, 0.1 + 0.2, 0.3), X]), y, **options)
    assert model.weights[0] == 0
    assert_allclose(line(model)[1:], line(gw.fit(X, y, **options)), rtol=1e-9)
    assert "Constant, so given weight 0: x1." in model.summary()


@pytest.mark.parametrize("loss", ["squared", gw.Huber(1)])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("case", ["dummies", "duplicate", "one time in two units"])
def test_dependent_columns_are_named_and_predict_right(case, storage, loss, rng):
    X, y = noisy(rng, 60, 1)
    times = 1.7e12 + rng.integers(0, 10**8, 60)
    extra = {
        "dummies": np.eye(2)[rng.integers(0, 2, 60)],
        "duplicate": rng.standard_normal((60, 1)).repeat(2, axis=1),
        "one time in two units": np.column_stack([times, times / 1000]),
    }[case]
    X = np.hstack([X, extra])
    model = gw.fit(storage(X), y, loss=loss)
    assert_allclose(model.predict(X), gw.fit(X[:, :2], y, loss=loss).predict(X[:, :2]), atol=1e-8)
    assert np.abs(model.weights).max() < 10
    assert "single weights do not: x2, x3." in model.summary()


@pytest.mark.parametrize("loss", ["squared", "huber", gw.Huber(1), gw.Quantile(0.2)])
def test_one_row_and_a_constant_target(loss, rng):
    assert line(gw.fit([[3, 4]], [5], loss=loss)).tolist() == [0, 0, 5]
    model = gw.fit(rng.standard_normal((9, 2)), np.full(9, 0.1), loss=loss)
    assert (*line(model), model.r2, model.converged) == (0, 0, 0.1, 1, True)


def test_an_exact_line_comes_out_exact_and_is_pointed_out():
    model = gw.fit([1, 2, 3, 5], [3, 5, 7, 11])
    assert (*line(model), model.loss) == (2, 1, 0)
    assert "may hold the answer" in model.summary()


@pytest.mark.parametrize("columns", [40, 700, 5000])
def test_more_columns_than_rows_gives_the_smallest_standardised_weights(columns, rng):
    X, y = noisy(rng, 15, columns)
    spread = X.std(axis=0)
    smallest = np.linalg.lstsq((X - X.mean(axis=0)) / spread, y - y.mean(), rcond=1e-10)[0] / spread
    model = gw.fit(X, y)
    assert_allclose(model.weights, smallest, atol=1e-9)
    assert_allclose(model.predict(X), y, atol=1e-8)


def test_wide_moments_match_lapack(rng):
    X, y = noisy(rng, 3001, 203)
    expected = np.linalg.lstsq(np.column_stack([X, y**0]), y, rcond=None)[0]
    assert_allclose(line(gw.fit(X, y)), expected, atol=1e-12)


def test_history_runs_from_the_start(rng):
    X, y = noisy(rng, 30, 2)
    model = gw.fit(X, y, start=([1, 1], 1))
    assert model.history[0] == pytest.approx(gw.loss(X, y, [1, 1], 1))
    assert len(model.history) == model.iterations == len(model.path) - 1

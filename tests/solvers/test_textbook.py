import doctest
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import line, noisy
from scipy import sparse

import gradwalk as gw


@pytest.fixture
def pizza(datasets):
    return gw.read(datasets / "perrotta/pizza.txt")


def test_the_pizza_walks(pizza, datasets):
    model = gw.train(pizza, iterations=20_000, lr=0.001)
    assert_allclose([*line(model), model.loss], [1.0811301699901938, 13.172267656369339, 22.842736761544753], 1e-12)
    assert model.predict(20) == pytest.approx(34.79487105617322, rel=1e-12)
    assert model.converged
    assert (model.target, model.features, len(model.history)) == ("Pizzas", ("Reservations",), 20_000)
    model = gw.train(pizza, iterations=100, lr=0.001, fit_bias=False)
    assert_allclose([*line(model), model.loss], [1.8436928702010968, 0, 69.12096282754418], 1e-12)
    model = gw.train(datasets / "perrotta/pizza_3_vars.txt", iterations=100_000, lr=0.001)
    assert_allclose(
        line(model), [1.2336839595970703, -0.026899841824184655, 3.1246055774095582, 2.411782066212329], 1e-10
    )


def test_the_pizza_climbs(pizza):
    model = gw.hill_climb(pizza)
    assert_allclose([model.iterations, *line(model), model.loss], [1551, 1.1, 12.93, 22.8635666667])
    model = gw.hill_climb(pizza, fit_bias=False)
    assert_allclose([model.iterations, *line(model), model.loss], [184, 1.84, 0, 69.1239466667])


def test_the_pizza_blow_up(pizza):
    with pytest.raises(gw.DivergenceError, match=r"0\.0045551") as caught:
        gw.train(pizza, lr=0.005, iterations=10**6)
    error = pickle.loads(pickle.dumps(caught.value))
    assert_allclose(error.history[:3], [812.8666666667, 1131.8941261333, 1587.8389543973])
    assert np.isfinite(error.history).all()


def test_the_food_trucks_in_matrix_form(datasets):
    x, y = gw.read(datasets / "ng/ex1data1.txt").to_numpy().T
    model = gw.train(np.column_stack([x**0, x]), y, iterations=1500, lr=0.01, loss="half_squared", fit_bias=False)
    assert_allclose([*model.weights, model.loss], [-3.6302914394043606, 1.166362350335582, 4.483388256587726], 1e-12)
    assert not model.converged


@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize(("train", "columns"), [(gw.train, 2), (gw.train, 80), (gw.reference.train, 2)])
def test_the_stable_limit_is_sharp(train, columns, fit_bias, rng):
    X, y = noisy(rng, 100, columns)
    design = np.column_stack([X, np.full(100, fit_bias)])
    limit = 1 / np.linalg.eigvalsh(design.T @ design / 100 + np.diag([0.3] * columns + [0]))[-1]
    options = {"iterations": 3, "fit_bias": fit_bias, "l2": 0.3}
    assert train(X, y, lr=limit * 0.9999, **options).iterations == 3
    with pytest.raises(gw.DivergenceError) as caught:
        train(X, y, lr=limit * 1.0001, **options)
    assert caught.value.max_lr == pytest.approx(limit, rel=1e-6)
    assert len(caught.value.history) == 3


@pytest.mark.parametrize("train", [gw.train, gw.reference.train])
def test_robust_walks_warn_or_raise_when_they_go_wrong(train, rng):
    X, y = noisy(rng, 20, 2)
    with pytest.warns(gw.ConvergenceWarning, match="above its start"):
        train(X, y, loss=gw.Quantile(0.5), lr=100, iterations=5)
    with pytest.raises(gw.DivergenceError):
        train(X, y, loss=gw.Huber(1), lr=3, l2=1, iterations=5000)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("shape", "delta"), [((40_000, 6), np.inf), ((40_000, 6), 1), ((900, 300), np.inf)])
def test_large_walks_take_the_textbook_steps(shape, delta, storage, rng):
    X, y = noisy(rng, *shape)
    w, b = np.zeros(shape[1]), 0
    for _ in range(20):
        u = np.clip(X @ w + b - y, -delta, delta)
        w, b = w - 0.1 * u @ X / len(y), b - 0.1 * u.mean()
    model = gw.train(storage(X), y, iterations=20, lr=0.1, loss="half_squared" if delta > 1 else gw.Huber(delta))
    assert_allclose(line(model), np.append(w, b), atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"l1": 0.05}, {"l2": 0.1}, {"loss": gw.Huber(1)}, {"fit_bias": False}])
@pytest.mark.parametrize("columns", [1, 4, 60])
def test_converged_tells_the_truth(options, columns, rng):
    X, y = noisy(rng, 200, columns)
    best = gw.fit(X, y, **options).loss
    models = [gw.train(X + 0, y, iterations=count, **options) for count in (0, 3, 10, 30, 100, 300, 3000)]
    assert [model.converged for model in models] == [model.loss <= best * (1 + 1e-6) for model in models]
    assert models[-1].converged


def test_a_small_gradient_is_not_convergence(rng):
    X, y = noisy(rng, 50, 2)
    assert not gw.train(X * [1, 1e-9], y, iterations=5000).converged


def test_an_exact_fit_converges():
    assert gw.train([1, 2, 3], [3, 5, 7], iterations=5000).converged


def test_no_iterations_leave_the_start():
    model = gw.train([1, 2], [3, 5], iterations=0, start=(2, 0.5))
    assert (*line(model), model.loss, len(model.history)) == (2, 0.5, 0.25, 0)


def test_the_path_is_thinned_and_runs_from_start_to_end(rng):
    rows = noisy(rng, 20, 1)
    model = gw.train(*rows, iterations=2_000_000, lr=1e-6)
    assert 100 < len(model.path) < 1000
    assert np.array_equal(model.path[[0, -1]], [[0, 0], line(model)])
    assert np.array_equal(model.path[99], line(gw.train(*rows, iterations=int(model.path_steps[99]), lr=1e-6)))


@pytest.mark.parametrize(("shape", "dtype"), [((500_000, 10), "f4"), ((4000, 1000), "f8"), ((500_000, 10), "i8")])
def test_extra_memory_is_under_five_percent(shape, dtype, rng, monkeypatch):
    monkeypatch.setenv("GRADWALK_THREADS", "2")
    X, y = rng.integers(-9, 9, shape).astype(dtype), rng.integers(0, 9, shape[0]).astype(dtype)
    gw.train(X, y, iterations=1)
    tracemalloc.start()
    gw.train(X, y, iterations=20)
    gw.loss_and_gradient(X, y, np.ones(shape[1]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.05 * X.nbytes


@pytest.mark.parametrize("columns", [2, 40, 200, 400])
@pytest.mark.parametrize("penalty", [{}, {"l2": 0.1}, {"l1": 0.001}])
def test_converged_tells_the_truth_at_any_width(columns, penalty, rng):
    X, y = noisy(rng, 2000, columns)
    best, verdicts = gw.fit(X, y, **penalty).loss, set()
    for iterations in (3, 10, 15, 20, 30, 45, 70, 300):
        model = gw.train(X, y, iterations=iterations, lr=0.1, **penalty)
        assert model.converged == (model.loss <= best * (1 + 1e-6))
        verdicts.add(model.converged)
    assert verdicts == {True, False}


def test_the_chosen_rate_follows_the_scale_of_wide_data(rng):
    X, y = noisy(rng, 20, 100)
    huge, plain = (gw.train(X * scale, y, iterations=1, fit_bias=False) for scale in (1e80, 1))
    assert huge.lr == pytest.approx(plain.lr * 1e-160)


def test_the_few_lines_that_open_the_reference_are_what_train_does():
    lesson = doctest.DocTestParser().get_doctest(gw.reference.__doc__, {}, "reference", None, None)
    assert not doctest.DocTestRunner().run(lesson, clear_globs=False).failed
    ended = lesson.globs
    model = gw.train(ended["xs"], ended["ys"], lr=ended["lr"])
    assert [*model.weights, model.bias] == pytest.approx([ended["w"], ended["b"]], rel=1e-12)

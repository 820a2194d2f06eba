"""Mini-batches, optimizers, decay and standardizing: against NumPy written out here, the reference and PyTorch."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import LOSSES, line, noisy
from scipy import sparse

import gradwalk as gw
from gradwalk._descent import trainers
from gradwalk._kernels import native
from gradwalk._plain import shuffling
from gradwalk._rows.blocks import Block
from gradwalk._rows.coded import CodedTerm
from gradwalk._rows.moments import moments
from gradwalk._rows.term_matrix import TermMatrix
from gradwalk._sources.memory import InMemory

OPTIMIZERS = [None, gw.Momentum(0.8), gw.Momentum(0.7, nesterov=True), gw.Adam(), gw.Adam(0.5, 0.9, 1e-3)]
TRAINERS = [gw.train, gw.reference.train]
STORAGES = {
    "rows": np.asarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "float32": lambda X: X.astype("f4"),
    "sparse": sparse.csr_array,
    "sparse, wide indices": lambda X: wide_indices(sparse.csr_array(X)),
}


def wide_indices(X):
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def by_numpy(X, y, s, batch_size, epochs, lr, optimizer, decay, l2):
    """Squared loss in the rows' own order, by the formulas in PyTorch's documentation."""
    A, history = np.column_stack([X, np.ones(len(y))]), []
    theta, first, second = np.zeros((3, A.shape[1]))
    ridge = np.append(np.full(X.shape[1], l2), 0)
    for t, at in enumerate(list(range(0, len(y), batch_size)) * epochs):
        rows = slice(at, at + batch_size)
        r = A[rows] @ theta - y[rows]
        history.append(np.mean(s[rows] * r * r) / s.mean() + ridge @ theta**2)
        step = g = 2 * (s[rows] * r) @ A[rows] / (len(r) * s.mean()) + 2 * ridge * theta
        if isinstance(optimizer, gw.Momentum):
            first = optimizer.beta * first + g
            step = g + optimizer.beta * first if optimizer.nesterov else first
        elif optimizer:
            beta1, beta2 = optimizer.beta1, optimizer.beta2
            first, second = beta1 * first + (1 - beta1) * g, beta2 * second + (1 - beta2) * g * g
            step = first / (1 - beta1 ** (t + 1)) / (np.sqrt(second / (1 - beta2 ** (t + 1))) + optimizer.eps)
        theta = theta - lr / (1 + decay * t) * step
    return theta, history


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("batch_size", [1, 7, 300, 1000])
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=str)
def test_each_update_is_the_textbooks(optimizer, batch_size, storage, rng):
    X, y = noisy(rng, 400, 11)
    s = rng.uniform(0, 3, 400)
    options = {"batch_size": batch_size, "epochs": 3, "lr": 0.002, "optimizer": optimizer, "decay": 0.01, "l2": 0.05}
    expected, history = by_numpy(X, y, s, **options)
    model = gw.train(storage(X), y, sample_weight=s, shuffle=False, **options)
    assert_allclose(line(model), expected, rtol=1e-10)
    assert_allclose(model.history, history, rtol=1e-9, atol=1e-12)
    assert model.loss == pytest.approx(gw.loss(X, y, model.weights, model.bias, sample_weight=s, l2=0.05), rel=1e-10)


@pytest.mark.parametrize("batch_size", [1, 16, None])
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=str)
def test_each_update_is_pytorchs(optimizer, batch_size, rng):
    torch = pytest.importorskip("torch")
    X, y = noisy(rng, 50, 3)
    w, b = (torch.zeros(size, dtype=torch.float64, requires_grad=True) for size in (3, 1))
    if isinstance(optimizer, gw.Adam):
        theirs = torch.optim.Adam([w, b], 0.01, (optimizer.beta1, optimizer.beta2), optimizer.eps)
    else:
        settings = {"momentum": optimizer.beta, "nesterov": optimizer.nesterov} if optimizer else {}
        theirs = torch.optim.SGD([w, b], 0.01, **settings)
    schedule = torch.optim.lr_scheduler.LambdaLR(theirs, lambda t: 1 / (1 + 0.02 * t))
    history = []
    for rows in torch.arange(50).split(batch_size or 50) * 6:
        theirs.zero_grad()
        loss = ((torch.tensor(X)[rows] @ w + b - torch.tensor(y)[rows]) ** 2).mean() + 0.1 * w @ w
        loss.backward()
        theirs.step()
        schedule.step()
        history.append(loss.item())
    options = {"batch_size": batch_size, "optimizer": optimizer, "decay": 0.02, "l2": 0.1}
    for train in TRAINERS:
        model = train(X, y, epochs=6, lr=0.01, shuffle=False, **options)
        assert_allclose(line(model), [*w.tolist(), b.item()], rtol=1e-10)
        assert_allclose(model.history, history, rtol=1e-10)


@pytest.mark.filterwarnings("ignore::gradwalk.ConvergenceWarning")
@pytest.mark.parametrize("case", range(150))
def test_the_kernels_agree_with_the_reference(case):
    rng = np.random.default_rng(case)

    def any_of(*choices):
        return choices[rng.integers(len(choices))]

    X, y = noisy(rng, any_of(9, 40), any_of(1, 2, 3, 8, 21, 60))
    X = ((X + any_of(0, 1)) * (rng.random(X.shape) < any_of(0.1, 1))).astype("f4").astype(float)
    X[:, 0] = any_of(X[:, 0].copy(), X[:, 0].copy(), 2, 0)
    fit_bias = any_of(True, True, False)
    options = {
        "loss": any_of(*LOSSES),
        "l1": any_of(0, 0, 0.05),
        "l2": any_of(0, 0.1),
        "sample_weight": any_of(None, rng.integers(0, 4, len(y))),
        "fit_bias": fit_bias,
        "start": any_of(None, (rng.standard_normal(X.shape[1]), 0.5 * fit_bias)),
        "standardize": any_of(False, True),
        "batch_size": any_of(None, 1, 1, 2, 7),
        "shuffle": any_of(True, True, False),
        "seed": any_of(0, 7, 2**64 - 1),
        "optimizer": any_of(None, None, *OPTIMIZERS),
        "decay": any_of(0, 0.05),
        "iterations": 110,
    }
    options["lr"] = 0.001 if isinstance(options["loss"], gw.Quantile) else None
    model, twin = gw.train(any_of(*STORAGES.values())(X), y, **options), gw.reference.train(X, y, **options)
    assert_allclose(line(model), line(twin), atol=1e-9 * np.abs(line(twin)).max())
    assert_allclose(model.history, twin.history, atol=1e-9 * max(twin.history))
    assert_array_equal(model.path[-1], line(model))


def test_a_seed_means_the_same_order_everywhere():
    assert next(shuffling.uniform_numbers(0)) == (0xE220A8397B1DCDAF >> 11) / 2**53  # SplitMix64's published first
    order, expected = np.arange(1000, dtype=np.int64), list(range(1000))
    shuffler, uniform = native.Shuffler(42), shuffling.uniform_numbers(42)
    for _ in range(2):
        shuffler.shuffle(order)
        shuffling.shuffle(expected, uniform)
        assert order.tolist() == expected


def test_each_epoch_visits_every_row_once_in_a_new_order():
    y = np.arange(1.0, 51)
    options = {"batch_size": 1, "epochs": 2, "lr": 0.1, "fit_bias": False}
    runs = [np.sqrt(gw.train(np.zeros(50), y, seed=seed, **options).history).reshape(2, 50) for seed in (0, 1)]
    epochs = np.vstack(runs)
    assert_array_equal(np.sort(epochs), np.tile(y, (4, 1)))
    assert all((a != b).any() for a, b in itertools.combinations(epochs, 2))


@pytest.mark.parametrize("storage", ["rows", "columns", "sparse", "sparse, wide indices"])
@pytest.mark.parametrize(("batch_size", "optimizer"), [(1, None), (3, None), (5000, gw.Adam())])
def test_many_slabs_give_the_same_bits_on_any_number_of_threads(storage, batch_size, optimizer, rng, monkeypatch):
    X, y = noisy(rng, 20_003, 40)
    X *= rng.random(X.shape) < 0.05
    options = {"batch_size": batch_size, "epochs": 1, "lr": 0.001, "optimizer": optimizer, "decay": 0, "l2": 0.01}
    models = []
    for threads in "12":
        monkeypatch.setenv("GRADWALK_THREADS", threads)
        models.append(gw.train(STORAGES[storage](X), y, **options))
    assert_array_equal(line(models[0]), line(models[1]))
    order = list(range(len(y)))
    shuffling.shuffle(order, shuffling.uniform_numbers(0))
    expected, history = by_numpy(X[order], y[order], np.ones(len(y)), **options)
    assert_allclose(line(models[0]), expected, atol=1e-11)
    assert_allclose(models[0].history, history, atol=1e-9)


@pytest.mark.parametrize("l2", [2.0, 5.0])
def test_lazy_shrinking_survives_a_scale_that_vanishes(l2, rng):
    X, y = noisy(rng, 300, 4)
    options = {"batch_size": 1, "epochs": 4, "lr": 0.1, "l2": l2, "loss": gw.Huber(1), "standardize": True}
    lazy, dense = (gw.train(storage(X + 3), y + 9, **options) for storage in (sparse.csr_array, np.asarray))
    assert_allclose(lazy.history, dense.history, rtol=1e-8)


@pytest.mark.parametrize("optimizer", [gw.Momentum(), gw.Momentum(nesterov=True), gw.Adam()], ids=str)
def test_l1_comes_to_rest_at_the_lassos_minimum(optimizer, rng):
    X, y = noisy(rng, 100, 8)
    best, model = gw.fit(X, y, l1=1.0), gw.train(X, y, l1=1.0, optimizer=optimizer, lr=0.01, iterations=3000)
    assert_allclose(line(model), line(best), atol=1e-4)
    assert 0 < (model.weights == 0).sum() == (best.weights == 0).sum()


def test_the_houses_converge_once_standardized(datasets):
    houses = datasets / "ng/ex1data2.txt"
    model = gw.train(houses, loss="half_squared", lr=0.3, iterations=400, standardize=True)
    assert model.predict([1650, 3]) == pytest.approx(293081.46, abs=0.005)
    assert model.converged


@pytest.mark.parametrize("options", [{}, {"l2": 0.2}, {"l1": 0.3}, {"loss": gw.Huber(1)}, {"batch_size": 8}])
@pytest.mark.parametrize("columns", [3, 70])
def test_standardizing_is_descent_on_z_scores(options, columns, rng):
    Z, y = noisy(rng, 60, columns)
    X = (Z + 50) * np.logspace(-3, 6, columns)
    Z = (X - X.mean(0)) / X.std(0)
    model, expected = (
        gw.train(X, y, iterations=50, standardize=True, **options),
        gw.train(Z, y, iterations=50, **options),
    )
    assert_allclose(model.predict(X), expected.predict(Z), atol=1e-9)
    assert_allclose(model.history, expected.history, rtol=1e-8)
    assert (model.lr, model.converged) == (expected.lr, expected.converged)


def test_a_column_of_ones_takes_up_the_centres(rng):
    X, y = noisy(rng, 60, 2)
    X = X * [1000, 1] + [5000, 40]
    model = gw.train(np.column_stack([X, np.ones(60)]), y, fit_bias=False, standardize=True, iterations=100)
    assert_allclose(model.weights, line(gw.fit(X, y)), rtol=1e-8)


@pytest.mark.parametrize("options", [{"iterations": 5}, {"batch_size": 256, "epochs": 1, "shuffle": False}])
def test_standardizing_makes_no_copy(options, rng):
    X, y = noisy(rng, 200_000, 20)
    gw.train(X[:500], y[:500], standardize=True, **options)
    tracemalloc.start()
    gw.train(X, y, standardize=True, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.08 * X.nbytes


@pytest.mark.parametrize("scale", [1e-4, 1, 1e6])
@pytest.mark.parametrize("batch_size", [1, 32, None])
@pytest.mark.parametrize("optimizer", OPTIMIZERS[:4], ids=str)
def test_the_automatic_rate_works(optimizer, batch_size, scale, rng):
    X, y = noisy(rng, 2000, 6)
    model = gw.train(X, y * scale, batch_size=batch_size, epochs=30 if batch_size else 300, optimizer=optimizer)
    assert model.loss < 1.05 * gw.fit(X, y * scale).loss


@pytest.mark.parametrize("optimizer", [None, gw.Momentum(0.5, nesterov=True)], ids=str)
@pytest.mark.parametrize(("rows", "batch_size", "epochs"), [(257, 256, 50), (1025, 256, 10), (4097, 512, 3)])
def test_the_automatic_rate_allows_for_a_last_batch_of_one(rows, batch_size, epochs, optimizer, rng):
    X = rng.standard_normal((rows, 50))
    y = X.sum(axis=1) + 5 * rng.standard_normal(rows)
    model = gw.train(X, y, batch_size=batch_size, epochs=epochs, optimizer=optimizer)
    assert model.loss < 0.8 * np.mean(y**2)


@pytest.mark.parametrize("train", TRAINERS)
@pytest.mark.parametrize("optimizer", [None, gw.Momentum(0.5)], ids=str)
def test_the_automatic_rate_allows_for_sorted_rows_that_are_not_shuffled(train, optimizer, rng):
    X = np.repeat(np.eye(30), 32, axis=0)[:, 1:]
    y = X @ rng.normal(0, 5, 29) + rng.standard_normal(len(X))
    model = train(X, y, standardize=True, batch_size=32, shuffle=False, epochs=3, optimizer=optimizer)
    assert gw.loss(X, y, model.weights, model.bias) < 0.8 * y.var()


@pytest.mark.parametrize("train", TRAINERS)
@pytest.mark.parametrize("optimizer", OPTIMIZERS[1:3], ids=str)
def test_the_limit_under_momentum_is_sharp(train, optimizer, rng):
    X, y = noisy(rng, 30, 2)
    with pytest.raises(gw.DivergenceError) as caught:
        train(X, y, optimizer=optimizer, lr=50, iterations=2)
    limit = caught.value.max_lr
    for factor, stable in ((0.98, True), (1.02, False)):
        _, history = by_numpy(X, y, np.ones(30), 30, 500, factor * limit, optimizer, 0, 0)
        assert (history[-1] < history[0]) == stable


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("batch_size", [1, 4, None])
@pytest.mark.parametrize("optimizer", OPTIMIZERS[:4], ids=str)
@pytest.mark.filterwarnings("ignore::gradwalk.ConvergenceWarning")
def test_a_runaway_never_returns(optimizer, batch_size, storage, rng):
    X, y = noisy(rng, 100, 10)
    errors = []
    for lr in np.logspace(-2, 6, 17):
        try:
            model = gw.train(storage(X), y, lr=lr, batch_size=batch_size, optimizer=optimizer, iterations=300)
            assert model.loss <= (1e4 if isinstance(optimizer, gw.Adam) else 10) * np.mean(y * y)
        except gw.DivergenceError as error:
            errors.append(pickle.loads(pickle.dumps(error)))
    assert errors or (isinstance(optimizer, gw.Adam) and not batch_size)
    for error in errors:
        assert error.max_lr < error.lr
        assert np.isfinite(np.r_[error.history, error.path.ravel(), error.model.loss]).all()
        assert_array_equal(error.path[-1], line(error.model))
        assert "standardize" not in str(error)
    for error in errors[:1]:
        again = gw.train(X, y, lr=error.max_lr / 2, batch_size=batch_size, optimizer=optimizer)
        assert again.loss < np.mean(y * y) / 2


@pytest.mark.parametrize("train", TRAINERS)
def test_decay_may_rescue_a_rate_that_starts_too_high(train, rng):
    X, y = noisy(rng, 50, 2)
    assert_allclose(line(train(X, y, lr=1.5, decay=0.1, iterations=300)), line(gw.fit(X, y)), rtol=1e-6)
    with pytest.raises(gw.DivergenceError):
        train(X, y, lr=1.5, decay=1e-4, iterations=300)


def test_uneven_columns_are_named_as_the_cause(rng):
    X, y = noisy(rng, 50, 2)
    assert "run more of them" in gw.train(X, y, iterations=2).stop_reason
    uneven = X * [800, 1] + [2000, 3]
    for options in ({}, {"batch_size": 5}, {"optimizer": gw.Momentum()}):
        reason = gw.train(uneven, y + 9, **options).stop_reason
        assert "standardize=True" in reason
        assert "run more" not in reason
        for train in TRAINERS:
            with pytest.raises(gw.DivergenceError, match="standardize=True"):
                train(uneven, y, lr=0.01, **options)
    with pytest.raises(gw.DivergenceError) as caught:
        gw.train(uneven, y, lr=5, standardize=True)
    assert "standardize" not in str(caught.value)


@pytest.mark.parametrize("train", TRAINERS)
@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 0},
        {"batch_size": 2.5},
        {"epochs": -1},
        {"epochs": 2, "iterations": 5},
        {"seed": -1},
        {"decay": -0.1},
        {"decay": np.nan},
        {"optimizer": "adam"},
        {"optimizer": gw.Adam},
    ],
    ids=str,
)
def test_a_bad_option_is_named(train, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        train([1, 2, 3], [2, 4, 7], **options)


@pytest.mark.parametrize(
    ("kind", "name", "value"), [(gw.Momentum, "beta", 1), (gw.Adam, "beta2", -0.1), (gw.Adam, "eps", 0)]
)
def test_a_bad_optimizer_is_refused(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})


@pytest.mark.parametrize(("iterations", "columns"), [(200, 1), (201, 1), (100_000, 1), (5000, 200)])
def test_the_path_keeps_its_zigzag(iterations, columns, rng):
    X = rng.uniform(1, 27, (300, columns))
    with pytest.raises(gw.DivergenceError) as caught:
        gw.train(X, X[:, 0] + 13, lr=1)
    model = gw.train(X, X[:, 0] + 13, lr=(1 - 1 / iterations) * caught.value.max_lr, iterations=iterations)
    moves = np.sign(np.diff(model.path.sum(axis=1)))
    assert (moves[1:] == -moves[:-1]).all()
    assert model.path_steps[-2] > 0.8 * iterations


@pytest.mark.parametrize("options", [{}, {"l2": 0.3}, {"fit_bias": False, "loss": "half_squared"}])
def test_a_short_run_knows_the_minimum(options, rng):
    X, y = noisy(rng, 50, 3)
    model = pickle.loads(pickle.dumps(gw.train(X + 4, y, iterations=2, **options)))
    assert model.minimum == pytest.approx(gw.fit(X + 4, y, **options).loss, rel=1e-9)


@pytest.mark.parametrize("options", [{}, {"l2": 0.01}, {"l1": 0.01}, {"optimizer": gw.Momentum(0.5)}], ids=str)
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("batch_size", [1, 3, 200])
def test_category_codes_give_what_their_dummy_columns_do(batch_size, standardize, options, rng):
    numbers, y = noisy(rng, 700, 2)
    years = numbers[:, 1] + 2000 * standardize
    shops, days = (CodedTerm(rng.integers(-1, width, 700), width) for width in (90, 3))
    X = TermMatrix([shops, numbers[:, 0], days, years], 700)
    options = options | {"batch_size": batch_size, "epochs": 2, "standardize": standardize}
    model, expected = gw.train(X, y, **options), gw.train(X.toarray(), y, **options)
    assert model.lr == expected.lr
    assert_allclose(line(model), line(expected), atol=1e-8)
    assert_allclose(model.history, expected.history, atol=1e-9)


@pytest.mark.parametrize("columns", [2, 7, 8, 9, 20, 32])
def test_the_columns_scales_alone_are_those_of_the_full_moments(columns, rng):
    X, y = noisy(rng, 700, columns + 1)
    X, s = (X + 1e6)[::-1, 1:], rng.uniform(0, 2, 700)
    found = moments(InMemory(Block.of(X, y, s)), full=False).x
    mean = np.average(X, axis=0, weights=s)
    assert_allclose(found.mean, mean, rtol=1e-14)
    assert_allclose(found.variance, np.average((X - mean) ** 2, axis=0, weights=s), rtol=1e-12)


def test_large_batched_input_is_checked_against_the_same_limit(rng, monkeypatch):
    X, y = noisy(rng, 500, 20)
    options = {"batch_size": 100, "epochs": 3, "standardize": True}
    expected = gw.train(X, y, lr=0.3, **options)
    monkeypatch.setattr(trainers, "FEW_NUMBERS", 0)
    assert_allclose(line(gw.train(X, y, lr=0.3, **options)), line(expected))
    with pytest.raises(gw.DivergenceError):
        gw.train(X, y, lr=0.9, batch_size=100, iterations=1)


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": gw.Momentum(np.float32(0.7))},
        {"optimizer": gw.Adam(*np.float32([0.7, 0.9, 1e-3]))},
        {"loss": gw.Huber(np.float32(0.7))},
        {"loss": gw.Quantile(np.float32(0.7))},
        {"lr": np.float32(0.01), "decay": np.float32(0.1)},
        {"l1": np.float32(0.1), "l2": np.float32(0.1), "start": ([1, 1], np.float32(0.1))},
    ],
)
def test_float32_settings_leave_the_arithmetic_in_float64(options, rng):
    X, y = noisy(rng, 20, 2)
    ours, theirs = (train(X, y, iterations=30, **{"lr": 0.01} | options) for train in TRAINERS)
    assert_allclose([*theirs.weights, theirs.bias], [*ours.weights, ours.bias], rtol=1e-11)


@pytest.mark.parametrize("train", TRAINERS)
def test_the_steepest_decay_leaves_one_update(train, rng):
    X, y = noisy(rng, 20, 2)
    one, many = (train(X, y, iterations=count, optimizer=gw.Adam(), decay=1e308) for count in (1, 10))
    assert_allclose(many.weights, one.weights)


@pytest.mark.filterwarnings("ignore::gradwalk.ConvergenceWarning")
@pytest.mark.parametrize("loss", [gw.Huber(1), gw.Quantile(0.3)])
@pytest.mark.parametrize("rows", [1, 20])
def test_bounded_gradients_at_an_overflowing_rate_give_no_model(loss, rows, rng):
    with pytest.raises(ValueError, match="overflow: lower lr"):
        gw.train(*noisy(rng, rows, 2), loss=loss, lr=1e200, iterations=3)

"""`validation`, and the options of a descent from every source, in the shell and in a model's file."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import line, noisy
from scipy import sparse

import gradwalk as gw
from gradwalk._cli import main
from gradwalk._kernels import native

BATCHES = {"batch_size": 50, "epochs": 2, "lr": 0.01, "optimizer": gw.Momentum(0.5), "standardize": True}


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    """A generated file of several chunks, with its frame, and its features and targets as arrays."""
    rng, rows = np.random.default_rng(1), 300_000
    X, y = (values.round(9) for values in noisy(rng, rows, 4))
    shops = rng.integers(0, 40, rows)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(shop=[f"s{k:02}" for k in shops], y=y)
    path = tmp_path_factory.mktemp("sales") / "sales.csv"
    frame.to_csv(path, index=False)
    levels = [int(name[-2:]) for name in gw.train(path, iterations=0).features[4:]]
    return path, frame, np.column_stack([X, shops[:, None] == levels]), y


@pytest.mark.parametrize("options", [{}, {"validation": 0.25}, {"batch_size": 1, "optimizer": None, "lr": 1e-4}])
def test_a_table_that_fits_in_memory_gives_what_its_array_does(options, sales):
    path, frame, X, y = sales
    expected = gw.train(X, y, **BATCHES | options)
    for table in (path, frame):
        assert_allclose(line(gw.train(table, **BATCHES | options)), line(expected), atol=1e-10)


def test_a_larger_file_goes_chunk_by_chunk(sales, monkeypatch):
    path, _, X, y = sales
    monkeypatch.setattr("gradwalk._api.train.FITS_IN_MEMORY", 0)
    in_order = gw.train(path, shuffle=False, **BATCHES)
    assert_allclose(in_order.history, gw.train(X, y, shuffle=False, **BATCHES).history, rtol=1e-9)

    monkeypatch.setattr("gradwalk._descent.mini_batch.POOL_BYTES", 2 << 20)
    first, again = (gw.train(path, **BATCHES) for _ in range(2))
    assert_array_equal(first.history, again.history)
    assert first.history[0] not in (in_order.history[0], gw.train(X, y, **BATCHES).history[0])
    assert first.loss == pytest.approx(1, rel=0.05)
    still = gw.train(path, batch_size=1, epochs=1, lr=1e-300)  # each row's loss is then its y²
    assert_allclose(np.sort(still.history), np.sort(y * y), atol=1e-9)

    held = gw.train(path, batch_size=64, epochs=2, validation=0.2)
    assert held.rows == pytest.approx(240_000, abs=50)
    total = held.rows * held.loss + (len(y) - held.rows) * held.validation_history[-1]
    assert total / len(y) == pytest.approx(gw.loss(X, y, held.weights, held.bias))


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["squared", gw.Huber(1)])
@pytest.mark.parametrize("batch_size", [None, 8])
def test_each_epoch_is_validated(batch_size, loss, storage, rng):
    X, y = noisy(rng, 90, 3)
    X = X * 10 + 5
    options = {"batch_size": batch_size, "loss": loss, "lr": 0.05, "l2": 0.1, "standardize": True}
    model = gw.train(storage(X[:60]), y[:60], epochs=5, validation=(storage(X[60:]), y[60:]), **options)
    shorter = [gw.train(X[:60], y[:60], epochs=epochs, **options) for epochs in range(1, 6)]
    assert_allclose(model.validation_history, [gw.loss(X[60:], y[60:], m.weights, m.bias, loss=loss) for m in shorter])
    assert model.validation_steps.tolist() == [m.iterations for m in shorter]
    assert shorter[0].validation_history is None


@pytest.mark.parametrize("batch_size", [None, 2])
def test_a_run_of_no_updates_is_validated_where_it_starts(batch_size, tmp_path):
    options = {"start": (2, 1), "batch_size": batch_size, "standardize": True}
    gw.train([1, 2, 3], [2, 4, 7], iterations=0, validation=([4, 5], [8, 14]), **options).save(tmp_path / "m.json")
    model = gw.load(tmp_path / "m.json")
    assert_allclose(model.validation_history, [((9 - 8) ** 2 + (11 - 14) ** 2) / 2])
    assert model.validation_steps.tolist() == [0]


def test_a_long_exact_fit_is_validated_to_its_last_digits(rng):
    X, y = noisy(rng, 40, 2, noise=0)
    model = gw.train(X[:30], y[:30], iterations=30_000, lr=5e-4, validation=(X[30:], y[30:]))
    assert len(model.validation_history) == 30_000
    assert model.validation_history[-1] == pytest.approx(gw.loss(X[30:], y[30:], model.weights, model.bias), 1e-8, 0)


def test_a_share_is_held_back_at_random_and_never_learnt_from():
    X, y = np.eye(50), np.arange(1.0, 51)
    model, other = (gw.train(X, y, fit_bias=False, validation=0.2, seed=seed, iterations=200) for seed in (0, 1))
    held = model.weights == 0
    assert (held.sum(), model.rows) == (10, 40)
    assert model.validation_history[-1] == pytest.approx(np.mean(y[held] ** 2))
    assert (held != (other.weights == 0)).any()


def test_a_validation_table_is_encoded_as_the_training_one(sales):
    frame = sales[1]
    training, held = frame[:2000], frame[2000:2030].copy()
    for validation in (held, (held, "y"), (held[["shop", *"dcba"]], held["y"])):
        model = gw.train(training, iterations=5, validation=validation)
        assert model.validation_history[-1] == pytest.approx(np.mean((model.predict(held) - held["y"]) ** 2))
    held.loc[2003, "a"] = np.nan
    with pytest.warns(gw.DataWarning):
        assert gw.train(training, iterations=5, validation=held).validation.rows == 29


@pytest.mark.parametrize(
    ("validation", "message"),
    [
        (0, "between 0 and 1"),
        (20, "between 0 and 1"),
        (0.01, "leaves none"),
        (([[1, 2]], [1]), "2 feature"),
        (([1, np.nan], [1, 2]), "validation rows, X has NaN at row 1"),
    ],
)
def test_bad_validation_is_named(validation, message):
    with pytest.raises(ValueError, match=message):
        gw.train([1, 2, 3], [2, 4, 7], validation=validation)


def test_a_bad_value_keeps_its_row_number_when_rows_are_held_back():
    with pytest.raises(ValueError, match="NaN at row 8"):
        gw.train([*range(8), np.nan, 9], range(10), validation=0.5)


def test_dask_refuses_batches_and_takes_the_rest(rng):
    da = pytest.importorskip("dask.array")
    X, y = noisy(rng, 200, 3)
    lazy = da.from_array(X, chunks=(50, 3)), da.from_array(y, chunks=50)
    with pytest.raises(ValueError, match="batch_size does not work on Dask"):
        gw.train(*lazy, batch_size=8)
    options = {"epochs": 20, "optimizer": gw.Adam(), "decay": 0.1, "standardize": True}
    assert_allclose(line(gw.train(*lazy, **options)), line(gw.train(X, y, **options)))
    model = gw.train(*lazy, validation=0.2, **options)
    total = 160 * model.loss + 40 * model.validation_history[-1]
    assert total / 200 == pytest.approx(gw.loss(X, y, model.weights, model.bias))


@pytest.mark.parametrize("optimizer", [None, gw.Momentum(0.5, True), gw.Adam(0.8)])
def test_the_settings_and_the_curve_are_saved(optimizer, rng, tmp_path):
    model = gw.train(*noisy(rng, 200, 2), validation=0.3, l2=0.1, **BATCHES | {"optimizer": optimizer, "decay": 0.1})
    model.save(tmp_path / "model.json")
    for copy in (gw.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (copy.schedule, copy.summary()) == (model.schedule, model.summary())
        assert_array_equal(copy.validation_history, model.validation_history)
        assert not copy.validation_history.flags.writeable


def test_the_shell_has_a_flag_for_each_option(root, capsys):
    path = str(root / "data/pizzeria.txt")
    flags = "--json --standardize --batch-size 4 --epochs 9 --seed 3 --optimizer nesterov:0.5 --decay 0.01"
    options = {"standardize": True, "batch_size": 4, "epochs": 9, "seed": 3, "decay": 0.01}
    options["optimizer"] = gw.Momentum(0.5, nesterov=True)
    for more, given in (
        (["--validation", "0.2"], {"validation": 0.2}),
        (["--no-shuffle", "--validation", path], {"shuffle": False, "validation": path}),
    ):
        assert not main(["train", path, *flags.split(), *more])
        result, model = json.loads(capsys.readouterr().out), gw.train(path, **options, **given)
        assert (result["bias"], result["validation_loss"]) == (model.bias, model.validation_history[-1])
    assert not main(["compare", path, *flags.split()])
    result = json.loads(capsys.readouterr().out)
    assert result["iterations"] == 72
    assert result["max_difference"] < 1e-12


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
def test_a_validation_table_brings_its_weights_and_may_have_new_levels(rng):
    shops = rng.integers(0, 300, 4000)
    frame = pd.DataFrame({"shop": [f"s{k}" for k in shops], "count": rng.uniform(1, 9, 4000), "y": shops / 10})
    held = frame[:40].copy()
    held.loc[:9, "shop"] = "new"
    model = gw.train(frame, "y", sample_weight="count", standardize=True, iterations=20, validation=held)
    squares = (model.predict(held) - held["y"]) ** 2
    known = squares.notna()
    assert model.validation_history[-1] == pytest.approx(np.average(squares[known], weights=held["count"][known]))


def test_validation_is_on_the_scale_of_a_transformed_target(rng):
    x, logarithm = noisy(rng, 50, 1)
    frame = pd.DataFrame({"x": x[:, 0], "y": np.exp(logarithm)})
    for validation in (frame, (frame[["x"]], frame["y"]), (x, frame["y"])):
        model = gw.train(frame, formula="log(y) ~ x", iterations=3, validation=validation)
        assert model.validation_history[-1] == pytest.approx(model.loss)


@pytest.mark.parametrize(("pool_bytes", "pool_chunks"), [(1 << 19, 32), (1 << 30, 16)])
def test_batches_of_a_large_sorted_file_are_fair_samples(tmp_path, monkeypatch, rng, pool_bytes, pool_chunks):
    x = rng.standard_normal(200_000)
    frame = pd.DataFrame({"x": x, "y": x + rng.standard_normal(len(x))}).round(5).sort_values("y")
    frame.to_csv(path := tmp_path / "sorted.csv", index=False)
    monkeypatch.setattr("gradwalk._io.csv.BLOCK_BYTES", 1 << 16)
    monkeypatch.setattr("gradwalk._columns.design.PART_CELLS", 4000)
    monkeypatch.setattr("gradwalk._api.train.FITS_IN_MEMORY", 0)
    monkeypatch.setattr("gradwalk._descent.mini_batch.POOL_BYTES", pool_bytes)
    monkeypatch.setattr("gradwalk._descent.mini_batch.POOL_CHUNKS", pool_chunks)
    pools, gatherer = [], native.Gatherer
    monkeypatch.setattr(native, "Gatherer", lambda rows, *rest: pools.append(rows.n) or gatherer(rows, *rest))
    model = gw.train(path, batch_size=64, epochs=1, lr=0.01)
    assert model.weights[0] == pytest.approx(1, abs=0.1)
    assert max(pools) < 0.6 * len(x)

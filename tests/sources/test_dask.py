import os
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from oracles import line, noisy

import gradwalk as gw

UNEVEN = (1, 0, 250, 49, 300)


@pytest.fixture(scope="module", autouse=True)
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def arrays(rng):
    return noisy(rng, 600, 4)


@pytest.fixture
def frame(arrays):
    X, y = arrays
    kinds = ["old"] * 300 + ["Old ", "new"] * 145 + ["rare"] * 10
    return pd.DataFrame(X, columns=[*"abcd"]).assign(kind=kinds, s=1 + X[:, 0] ** 2, y=y)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1": 0.3, "l2": 0.1},
        {"fit_bias": False},
        {"loss": "huber"},
        {"loss": gw.Quantile(0.8), "l1": 0.01},
    ],
)
def test_any_chunks_give_the_single_machine_fit(options, arrays):
    X, y = arrays
    s = np.abs(y)
    model = gw.fit(da.from_array(X, (UNEVEN, 3)), da.from_array(y, 170), sample_weight=da.from_array(s), **options)
    assert_allclose(
        line(model), line(gw.fit(X, y, sample_weight=s, **options)), rtol=1e-7 if "loss" in options else 1e-10
    )
    assert model.rows == 600


def test_ill_conditioned_input_takes_the_passes_it_needs(arrays):
    X, y = arrays
    X = X[:, :1] + 1e-7 * X
    assert_allclose(line(gw.fit(da.from_array(X, (UNEVEN, 4)), y)), line(gw.fit(X, y)), rtol=1e-10)


def test_train_takes_the_same_steps(arrays):
    X, y = arrays
    model = gw.train(da.from_array(X, 100), da.from_array(y[:, None], 100), iterations=50)
    assert_allclose(model.history, gw.train(X, y, iterations=50).history, rtol=1e-10)


@pytest.mark.parametrize("y_chunks", [200, (100, 250, 250), 77])
def test_unknown_lengths(y_chunks, arrays):
    X, y = arrays
    keep = y > 1
    lazy_X, lazy_y = da.from_array(X, (200, 4))[da.from_array(keep, 200)], da.from_array(y, (y_chunks,))
    assert_allclose(line(gw.fit(lazy_X, lazy_y[lazy_y > 1])), line(gw.fit(X[keep], y[keep])), rtol=1e-10)


@pytest.mark.parametrize("form", ["array", "frame", "frame and series"])
def test_well_conditioned_input_is_computed_once(form, frame):
    calls = []

    def load(first):
        calls.append(first)
        return frame[[*"abcdy"]].iloc[first : first + 200]

    table = dd.from_map(load, [0, 200, 400], meta=frame[[*"abcdy"]].iloc[:0])
    values = da.vstack([da.from_delayed(dask.delayed(load)(at).to_numpy(), (200, 5), float) for at in (0, 200, 400)])
    given = {
        "array": (values[:, :4], values[:, 4]),
        "frame": (table,),
        "frame and series": (table[[*"abcd"]], table.y),
    }
    with dask.config.set(scheduler="sync"):
        assert gw.fit(*given[form]).rows == 600
    assert sorted(calls) == [0, 200, 400]


def test_frames_with_gaps_empty_partitions_and_local_categories(frame):
    frame.loc[[5, 400], "b"] = np.nan
    table = dd.from_pandas(frame, npartitions=6).map_partitions(lambda part: part[part.index // 100 != 1])
    local = frame[frame.index // 100 != 1]
    with pytest.warns(gw.DataWarning, match="2 of 500"):
        model, expected = gw.fit(table, sample_weight="s"), gw.fit(local, sample_weight="s")
    assert (model.features, model.rows, model.rows_dropped) == (expected.features, 498, 2)
    assert_allclose(model.coefficients(), expected.coefficients(), rtol=1e-9)


def test_predictions_are_lazy(arrays, frame):
    X, y = arrays
    model, lazy = gw.fit(X, y), da.from_array(X, (UNEVEN, 3))
    assert isinstance(model.predict(lazy), da.Array)
    assert_allclose(model.predict(lazy).compute(), model.predict(X))
    assert_allclose(dask.compute(*model.predict_interval(lazy)), model.predict_interval(X))
    assert model.score(lazy, y) == pytest.approx(model.r2)
    assert gw.loss(lazy, y, model.weights, model.bias) == pytest.approx(model.loss)
    model, table = gw.fit(frame), dd.from_pandas(frame, npartitions=4)
    assert isinstance(model.predict(table), dd.Series)
    assert_allclose(model.predict(table).compute(), model.predict(frame))
    assert model.score(table) == pytest.approx(model.r2)


def test_errors_name_the_partition_and_column(arrays, frame):
    X, y = arrays
    X[260, 2] = frame.loc[260, "c"] = np.inf
    with pytest.raises(ValueError, match="infinity at row 9, column 2 of partition 3"):
        gw.fit(da.from_array(X, (UNEVEN, 4)), y)
    with pytest.raises(ValueError, match=r"partition 1.*'c'"):
        gw.fit(dd.from_pandas(frame, npartitions=3), drop=["kind"])
    with pytest.raises(ValueError, match="masked value at row 3"):
        gw.fit(da.from_array(X), np.ma.masked_equal(y, y[3]))
    with pytest.raises(ValueError, match="X has 600 rows, but y has 599"):
        gw.fit(da.from_array(X), y[1:])


def test_workers_start_no_threads_of_their_own(client):
    def our_threads():
        import threading

        return [thread.name for thread in threading.enumerate() if thread.name.startswith("gradwalk")]

    X = da.random.default_rng(0).random((800_000, 3), chunks=(400_000, 3))
    gw.fit(X[:, 1:], X[:, 0]).predict(X[:, 1:]).sum().compute()
    assert not any(client.run(our_threads).values())


def test_a_worker_dying_changes_nothing(arrays, tmp_path):
    X, y = arrays
    marker = tmp_path / "died"

    def die_once(block, block_id=None):
        time.sleep(0.02)
        if block_id[0] == 7 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, (50, 4))
    model = gw.fit(lazy.map_blocks(die_once, meta=X[:0]), y)
    assert marker.exists()
    assert np.array_equal(line(model), line(gw.fit(lazy, y)))

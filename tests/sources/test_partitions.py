from operator import add

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import gradwalk as gw
from gradwalk._sources.partitions import Partitions, RowNumbering

ROWS = 1200


@pytest.fixture(scope="module", autouse=True, params=["threads", "distributed"])
def scheduler(request):
    """They shuffle in different ways."""
    if request.param == "threads":
        yield
    else:
        with Client(processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None):
            yield


@pytest.fixture
def frame(rng):
    a = rng.random(ROWS)
    return pd.DataFrame({"a": a, "k": np.arange(ROWS) % 50, "id": rng.permutation(ROWS), "y": 2 * a})


SHUFFLES = {
    "shuffle": lambda table: table.shuffle("k"),
    "set_index": lambda table: table.set_index("k"),
    "merge": lambda table: table.merge(dd.from_pandas(pd.DataFrame({"k": range(50)}), 4), on="k", broadcast=False),
}


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("persist", [False, True])
def test_columns_of_one_shuffled_frame_are_paired(shuffle, persist, frame):
    table = SHUFFLES[shuffle](dd.from_pandas(frame, 4))
    table = table.persist() if persist else table
    assert gw.fit(table[["a"]], table.y).weights == pytest.approx([2])


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("apart", ["arrays", "y in memory", "y persisted"])
def test_a_shuffle_that_cannot_be_checked_is_refused(shuffle, apart, frame):
    table = SHUFFLES[shuffle](dd.from_pandas(frame, 4))
    X, y = {
        "arrays": lambda: (table[["a"]].values, table.y.values),
        "y in memory": lambda: (table[["a"]], frame.y.to_numpy()),
        "y persisted": lambda: (table[["a"]], table.y.reset_index(drop=True).persist()),
    }[apart]()
    with pytest.raises(ValueError, match="no index shows"):
        gw.fit(X, y)


def test_tied_labels_persisted_apart_are_refused_and_distinct_ones_are_not(frame):
    table = dd.from_pandas(frame, 4)
    with pytest.raises(ValueError, match="persisted apart"):
        gw.fit(table.set_index("k")[["a"]].persist(), table.set_index("k").y.persist())
    assert gw.fit(table.set_index("id")[["a"]], table.set_index("id").y.persist()).weights == pytest.approx([2])
    assert gw.fit(table[["a"]].persist(), table.y.persist()).weights == pytest.approx([2])


@pytest.mark.parametrize("pieces", [None, 4, 7])
def test_the_same_labels_in_another_order_are_refused(pieces, frame):
    X, moved = dd.from_pandas(frame[["a"]], 4), frame.y[::-1]  # each label lands in another partition
    lazy = (lambda y: dd.from_pandas(y, pieces, sort=False)) if pieces else (lambda y: y)
    with pytest.raises(ValueError, match="X and y have the same index labels in different orders"):
        gw.fit(X, lazy(moved))
    with pytest.raises(ValueError, match="X and y have the same index"):
        gw.fit(frame[["a", "y"]]).score(X, lazy(moved))
    assert gw.fit(X, lazy(frame.y.set_axis(frame.index + 7))).weights == pytest.approx([2])


def test_parquet_columns_with_a_target_in_memory(frame, tmp_path):
    dd.from_pandas(frame, 8).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    assert gw.fit(table[["a"]], frame.y.to_numpy()).weights == pytest.approx([2])
    assert gw.fit(table[["a"]], table.y.repartition(npartitions=3)).weights == pytest.approx([2])


def test_any_columns_are_cut_at_the_rows_of_X():
    numbers = np.arange(10)
    words = [f"w{number}" for number in numbers]
    X = da.from_array(numbers, ((0, 3, 0, 5, 2, 0),))
    beside = {
        "listed": words,
        "series": dd.from_pandas(pd.Series(words), 4),
        "array": da.from_array(np.array(words), ((0, 1, 1, 0, 8, 0),)),
    }

    def rows(where, X, **columns):
        return list(zip(X, *columns.values(), strict=True))

    def numbered(found, first_row):
        return [(number, *row) for number, row in enumerate(found, first_row)]

    gathered = Partitions(X[X >= 0], beside).gather(rows, add, RowNumbering(len, numbered))
    assert gathered == [(number, number, word, word, word) for number, word in enumerate(words)]


def test_rows_are_numbered_with_no_pass_of_their_own(frame):
    loads = []
    table = dd.from_map(lambda at: loads.append(at) or frame[at : at + 400], [0, 400, 800], meta=frame[:0])
    with dask.config.set(scheduler="sync"):
        first_rows = Partitions(table, {}).gather(lambda _, X: X, add, RowNumbering(len, lambda _, first: [first]))
    assert (first_rows, len(loads)) == ([0, 400, 800], 3)


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_all_partitions_share_one_order_of_day_and_month(dtype):
    model = gw.fit({"day": ["2024-01-01", "2024-02-01", "2024-03-01"], "y": [0, 31, 60]}, formula="y ~ day")

    def lazy(*days):
        return dd.from_pandas(pd.DataFrame({"DAY": days, "y": [32, 1, 12, 12]}).astype({"DAY": dtype}), 2)

    rows = lazy("02/02/2024", "01/02/2024", "01/13/2024", "2024-01-13")
    assert model.predict(rows).compute().tolist() == pytest.approx([32, 1, 12, 12])
    assert model.explain(rows).sum(axis=1).compute().tolist() == pytest.approx([32, 1, 12, 12])
    assert model.score(rows) == pytest.approx(1)
    with pytest.raises(ValueError, match="day or the month"):
        model.predict(lazy("13/01/2024", "01/02/2024", "01/13/2024", "01/02/2024")).compute()

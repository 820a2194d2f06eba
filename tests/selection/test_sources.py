"""Every source deals the same folds, and so finds the same scores and penalties."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import gradwalk as gw

pytestmark = pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")


@pytest.fixture(autouse=True)
def scheduler():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture
def table(rng):
    table = pd.DataFrame(rng.standard_normal((1003, 4)) * [1, 10, 0.1, 1], columns=[*"abcd"])
    table["site"] = rng.integers(1, 25, 1003)
    return table.assign(y=table.a - 0.1 * table.b + table.site % 3 + rng.standard_normal(1003))


def same(first, second):
    assert first.held_out == pytest.approx(second.held_out, rel=1e-7)
    assert first.weights == pytest.approx(second.weights, rel=1e-6)


@pytest.mark.parametrize("options", [{"cv": 5}, {"l1": "auto"}, {"l2": "auto"}, {"cv": 3, "loss": "huber"}], ids=str)
@pytest.mark.parametrize("grouped", [False, True])
def test_arrays_frames_files_and_clusters_agree(table, options, grouped, tmp_path):
    table.loc[::37, "b"] = np.nan
    used = table.dropna()
    X, y = used[[*"abcd"]].to_numpy(), used.y.to_numpy()
    by_value = {"groups": used.site.to_numpy()} if grouped else {}
    by_name = {"groups": "site"} if grouped else {"drop": "site"}
    expected = gw.fit(X, y, **options, **by_value)
    table.to_csv(tmp_path / "table.csv", index=False)
    for source in table, tmp_path / "table.csv", dd.from_pandas(table, npartitions=7):
        same(gw.fit(source, **options, **by_name), expected)
    chunks = (1, 0, 402, len(y) - 403)
    same(gw.fit(da.from_array(X, (chunks, 4)), da.from_array(y, 300), **options, **by_value), expected)


def test_a_table_in_many_parts(rng, tmp_path):
    table = pd.DataFrame(rng.standard_normal((300_001, 3)).round(3), columns=["a", "b", "y"])
    table.loc[::1001, "a"] = np.nan
    table.to_csv(tmp_path / "table.csv", index=False)
    used = table.dropna().to_numpy()
    same(gw.fit(tmp_path / "table.csv", cv=7), gw.fit(used[:, :2], used[:, 2], cv=7))


@pytest.mark.parametrize("options", [{"cv": 5}, {"l1": "auto"}, {"l2": "auto"}, {"l1": "auto", "l2": "auto"}], ids=str)
def test_a_cluster_reads_each_partition_once(table, options):
    loads = []
    lazy = dd.from_map(lambda at: loads.append(at) or table[at : at + 400], [0, 400, 800], meta=table[:0])
    gw.fit(lazy, **options)
    assert sorted(loads) == [0, 400, 800]


def test_as_many_labels_as_folds_hold_out_one_each(table):
    labels = np.array(["north", "south", "east"])[table.pop("site") % 3]
    errors = [
        gw.fit(table[labels != label]).predict(table[labels == label]) - table.y[labels == label]
        for label in set(labels)
    ]
    assert gw.fit(table, cv=3, groups=labels).held_out.loss == pytest.approx((pd.concat(errors) ** 2).mean())


def test_groups_stop_copies_of_a_row_from_vouching_for_it(rng):
    X, y = rng.standard_normal((40, 30)).repeat(5, axis=0), rng.standard_normal(40).repeat(5)
    assert gw.fit(X, y, cv=5).held_out.r2 > 0.5
    assert gw.fit(X, y, cv=5, groups=np.arange(200) // 5).held_out.r2 < 0


def test_groups_need_folds_and_enough_labels(table):
    with pytest.raises(ValueError, match="give cv"):
        gw.fit(table, groups="site")
    with pytest.raises(ValueError, match="5 folds need as many groups, and groups has 3"):
        gw.fit(table, l1="auto", groups=table.site % 3)


@pytest.mark.parametrize(
    "options", [{"cv": 4}, {"l1": "auto"}, {"l2": "auto"}, {"l1": "auto", "impute": True}], ids=str
)
@pytest.mark.parametrize("missing", [False, True])
def test_categories_on_a_cluster_with_an_empty_partition(table, options, missing):
    table["site"] = "s" + table.site.astype(str)
    table.loc[5, "site"] = "only here"
    if missing:
        table.loc[::50, "a"] = np.nan
    lazy = dd.from_map(lambda rows: table[rows], [slice(0, 300), slice(0, 0), slice(300, None)], meta=table[:0])
    on_cluster, local = gw.fit(lazy, **options), gw.fit(table, **options)
    assert on_cluster.held_out == pytest.approx(local.held_out, rel=1e-7)


def test_rows_of_no_weight_take_no_place_among_the_sampled_residuals(rng):
    table = pd.DataFrame(rng.standard_normal((60_000, 2)), columns=["a", "y"]).assign(
        w=1.0 * (rng.random(60_000) < 0.5)
    )
    options = {"y": "y", "sample_weight": "w", "l2": 0.1, "cv": 3}
    ours, theirs = gw.fit(table, **options), gw.fit(dd.from_pandas(table, 3), **options)
    new = {"a": [0.0], "w": [1.0]}
    assert np.ravel(ours.predict_interval(new)) == pytest.approx(np.ravel(theirs.predict_interval(new)), rel=1e-7)

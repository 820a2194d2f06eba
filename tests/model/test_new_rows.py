"""New rows of every kind are read alike, with their targets and weights. All the data is generated."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import gradwalk as gw
from gradwalk._cli import main


@pytest.fixture
def table(rng):
    table = pd.DataFrame({"x": rng.normal(size=60), "z": rng.normal(size=60), "w": rng.uniform(1, 9, 60)})
    return table.assign(y=np.exp(table.x - table.z + rng.normal(size=60) / np.sqrt(table.w)))


@pytest.fixture
def model(table):
    return gw.fit(table, formula="log(y) ~ x + z", sample_weight="w")


def test_a_weight_may_come_from_any_column_or_from_beside_any_rows(model, table, tmp_path):
    expected, X = model.predict_interval(table), table[["x", "z"]]
    renamed = table.rename(columns={"w": "precision"})
    renamed.to_csv(tmp_path / "new.csv", index=False)
    for rows, weights in [
        (renamed, "precision"),
        (tmp_path / "new.csv", "precision"),
        (tmp_path / "new.csv", table.w),
        (dd.from_pandas(renamed, npartitions=3), "precision"),
        (table.assign(w=1), table.w),
        (X.to_numpy(), list(table.w)),
        (sparse.csr_array(X.to_numpy()), table.w),
    ]:
        assert_allclose([np.asarray(ends) for ends in model.predict_interval(rows, sample_weight=weights)], expected)


def test_one_number_is_the_weight_of_every_row(model, table):
    expected, X = np.array(model.predict_interval(table.assign(w=4))), table[["x", "z"]]
    for rows in (X, X.to_numpy(), da.from_array(X.to_numpy(), 25)):
        assert_allclose([np.asarray(ends) for ends in model.predict_interval(rows, sample_weight=4)], expected)
    assert model.predict_interval(dict(X.iloc[0]), sample_weight=4) == pytest.approx(tuple(expected[:, 0]))


def test_no_interval_assumes_a_weight(model, table, tmp_path):
    model.save(tmp_path / "model.json")
    X = table[["x", "z"]]
    for each in (model, gw.load(tmp_path / "model.json"), gw.fit(X.to_numpy(), table.y, sample_weight=table.w)):
        for rows in (X, X.to_numpy()):
            with pytest.raises(ValueError, match=r"needs each new row's weight.*sample_weight"):
                each.predict_interval(rows)


@pytest.mark.parametrize(
    ("weights", "message"), [([1, 2], "lengths differ"), ("mass", "no column 'mass'"), (-1, "negative")]
)
def test_bad_weights_are_refused(model, table, weights, message):
    with pytest.raises(ValueError, match=message):
        model.predict_interval(table, sample_weight=weights)


def test_the_shell_asks_for_the_weights_too(model, table, tmp_path, capsys):
    model.save(tmp_path / "model.json")
    table.rename(columns={"w": "precision"}).to_csv(tmp_path / "new.csv", index=False)
    command = ["predict", str(tmp_path / "model.json"), str(tmp_path / "new.csv"), "--interval"]
    assert main(command) == 1
    out, err = capsys.readouterr()
    assert (out, "--sample-weight" in err) == ("", True)
    assert main([*command, "--sample-weight", "precision"]) == 0
    first = capsys.readouterr().out.splitlines()[1]
    assert float(first.split(",")[2]) == pytest.approx(model.predict_interval(table)[1][0])


def test_a_file_of_version_2_keeps_its_intervals_for_weight_1(root):
    folder = root / "tests/fixtures/version-2"
    model, rows = gw.load(folder / "every-column.json"), pd.read_csv(folder / "rows.csv", dtype=str)[2:4]
    assert_allclose(model.predict_interval(rows.drop(columns="w")), model.predict_interval(rows.assign(w=1)))


def test_every_kind_of_rows_has_the_same_score(model, table):
    X, lazy = table[["x", "z"]], dd.from_pandas(table, npartitions=3)
    lazy_arrays = da.from_array(X.to_numpy(), 25), da.from_array(table.y.to_numpy(), 25)
    for data in [(X, table.y), (X.to_numpy(), table.y), (lazy,), (lazy[["x", "z"]], lazy.y), lazy_arrays]:
        assert model.score(*data) == pytest.approx(model.score(table))


def test_imputing_is_suggested_only_where_it_would_give_predictions(model, table, tmp_path):
    with pytest.warns(gw.DataWarning, match="no prediction for 1 row.*impute=True"):
        model.predict({"x": np.nan, "z": 1})
    gw.fit(table[["x", "z"]].to_numpy(), table.y).save(tmp_path / "arrays.json")
    with pytest.warns(gw.DataWarning, match=r"no prediction for 1 row\(s\): a missing value in 'x1' \(1\)$"):
        gw.load(tmp_path / "arrays.json").predict({"x1": np.nan, "x2": 1})


@pytest.mark.parametrize("method", ["explain", "influence"])
def test_a_lazy_table_reads_every_partition_in_one_order_of_day_and_month(method):
    days = ["2024-01-01", "2024-02-01", "2024-03-01", "2024-04-01"]
    measure = getattr(gw.fit({"day": days, "y": [0, 30, 62, 90]}, formula="y ~ day"), method)
    new = pd.DataFrame({"day": ["02/02/2024", "01/02/2024", "01/13/2024", "01/14/2024"], "y": [32, 1, 12, 13]})
    assert_allclose(measure(dd.from_pandas(new, 2)).compute(), measure(new))

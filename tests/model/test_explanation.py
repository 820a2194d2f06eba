"""`explain`, from each kind of source and in the shell. All the data is generated."""

import io

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse

import gradwalk as gw
from gradwalk._cli import main

FORMULA = "log(y) ~ spline(x, 3) + z*shop"


@pytest.fixture
def table(rng):
    table = pd.DataFrame({"x": rng.normal(size=300), "z": rng.normal(9, 1, 300), "shop": rng.choice(list("abc"), 300)})
    y = np.sin(table.x) + table.z * (table.shop == "a") / 9 + rng.normal(size=300) / 9
    return table.assign(y=np.exp(y)).set_axis(range(1000, 700, -1))


@pytest.mark.parametrize("options", [{}, {"l1": 0.01}, {"loss": "huber"}, {"fit_bias": False}, {"impute": True}])
def test_each_row_adds_up_to_its_prediction_on_the_fitted_scale(table, options):
    model = gw.fit(table, formula=FORMULA, **options)
    explained = model.explain(table)
    assert list(explained) == ["(average)", "spline(x, 3)", "z", "shop", "z:shop"]
    assert explained.index.equals(table.index)
    assert_allclose(explained.sum(axis=1), np.log(model.predict(table)), atol=1e-10)
    assert explained.iloc[:, 1:].std(ddof=0).to_dict() == pytest.approx(model.importance().to_dict(), abs=1e-9)


def test_files_partitions_and_one_example_are_explained_alike(table, tmp_path):
    model = gw.fit(table := table.reset_index(drop=True), formula=FORMULA)
    table.to_csv(tmp_path / "rows.csv", index=False)
    expected = model.explain(table)
    assert_frame_equal(model.explain(tmp_path / "rows.csv"), expected)
    assert_frame_equal(model.explain(dd.from_pandas(table, npartitions=3)).compute(), expected)
    assert_frame_equal(model.explain(table.iloc[0].to_dict()), expected[:1])
    assert_frame_equal(model.explain(table[:0]), expected[:0])


@pytest.mark.parametrize("trainer", [gw.fit, gw.train])
def test_each_feature_of_an_array_is_a_term(rng, trainer):
    X = rng.normal(1, 1, (60, 3))
    model = trainer(X, X @ [1, -2, 3] + rng.normal(size=60))
    expected = np.column_stack([np.full(60, model.predict(X).mean()), (X - X.mean(axis=0)) * model.weights])
    assert_allclose(model.explain(X), expected, atol=1e-12)
    assert_allclose(model.explain(sparse.csr_array(X)), expected, atol=1e-12)
    assert_allclose(model.explain(da.from_array(X, (25, 2))).compute(), expected, atol=1e-12)
    assert_allclose(model.explain(X[0]), expected[:1], atol=1e-12)


def test_a_row_with_no_prediction_has_no_parts_and_an_imputed_one_adds_up(table):
    new = table[:3].assign(shop=["a", "new", "b"], x=[0, 0, np.nan])
    with pytest.warns(gw.DataWarning, match="no prediction for 2 row"):
        assert gw.fit(table, formula=FORMULA).explain(new).isna().sum(axis=1).tolist() == [0, 5, 5]
    model = gw.fit(table, formula=FORMULA, impute=True)
    assert_allclose(model.explain(new).sum(axis=1), np.log(model.predict(new)))


def test_the_shell_writes_the_parts_after_the_prediction(table, tmp_path, capsys):
    (model := gw.fit(table, formula=FORMULA)).save(tmp_path / "m.json")
    table.to_csv(tmp_path / "rows.csv", index=False)
    main(["predict", str(tmp_path / "m.json"), str(tmp_path / "rows.csv"), "--interval", "--explain", "--keep", "z"])
    written, expected = pd.read_csv(io.StringIO(capsys.readouterr().out)), model.explain(table)
    assert list(written) == ["z_input", "prediction", "low", "high", *expected]
    assert_allclose(written[list(expected)], expected)


def test_parts_stay_moderate_in_corners_that_no_training_row_reached(rng):
    table = pd.DataFrame({"sky": rng.integers(1, 4, 3000), "damp": rng.random(3000), "g": [*"abcd"] * 750})
    table.loc[:3, ["sky", "damp"]] = [[4, 0.79], [4, 0.9], [4, 0.93], [4, 0.95]]
    y = table.sky * table.damp * (table.g == "a") + rng.normal(size=3000)
    formula = "y ~ smooth(sky):smooth(damp, 5) + smooth(sky, 2):smooth(damp, 2):g"
    model = gw.fit(table.assign(y=y), formula=formula, l2=1e-3)
    assert model.explain(table.assign(sky=4)).abs().max().max() < np.ptp(y)

"""`impute=True`, against the same steps taken by hand."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import line

import gradwalk as gw


@pytest.fixture
def frame(rng):
    frame = pd.DataFrame({"a": rng.normal(5, 1, 300), "b": rng.normal(size=300), "k": rng.choice([*"pqr"], 300)})
    frame["w"] = rng.integers(0, 4, 300)
    frame["y"] = frame.a + 2 * (frame.k == "q") + rng.normal(size=300)
    return frame.mask((rng.random(frame.shape) < 0.1) & frame.columns.isin(["a", "k"]))


@pytest.mark.parametrize("source", ["frame", "file", "dask"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_means_indicators_and_a_blank_level(source, weight, frame, tmp_path):
    frame.loc[:9, "y"] = np.nan
    frame.to_csv(tmp_path / "table.csv", index=False)
    table = {"frame": frame, "file": tmp_path / "table.csv", "dask": dd.from_pandas(frame, 3)}[source]
    with pytest.warns(gw.DataWarning, match=r"10 of 300 rows for missing values in 'y' \(10\)$"):
        model = gw.fit(table, features=["a", "b", "k"], impute=True, sample_weight=weight, l2=0.1)
    assert model.features == ("a", "b", "k=p", "k=q", "k=r", "k=(missing)", "a=(missing)")
    used = frame[10:]
    s = used.w if weight else pd.Series(1, used.index)
    mean = np.average(used.a.dropna(), weights=s[used.a.notna()])
    X = np.column_stack([used.a.fillna(mean), used.b, *(used.k == k for k in "pqr"), used.k.isna(), used.a.isna()])
    assert_allclose(line(model), line(gw.fit(X, used.y, sample_weight=s, l2=0.1)), rtol=1e-9)
    assert_allclose(model.predict(used), model.predict(X))


@pytest.mark.parametrize("formula", ["y ~ b + k", "y ~ b*k", "y ~ k*C(w) + b", "y ~ 0 + k + b"])
def test_an_unseen_level_gets_the_average_effect(formula, frame, tmp_path):
    gw.fit(frame, formula=formula, impute=True).save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    average = model.predict(frame.assign(b=2, w=1)).mean()
    assert model.predict({"b": 2, "w": 1, "k": "new"}) == pytest.approx(average)
    low, high = model.predict_interval({"b": 2, "w": 1, "k": "new"})
    assert (low + high) / 2 == pytest.approx(average)


def test_what_training_never_missed(frame):
    complete = frame.dropna()
    model = gw.fit(complete, impute=True, drop="w")
    assert model.features == gw.fit(complete, drop="w").features
    assert model.predict({"a": None, "b": "NA", "k": ""}) == pytest.approx(complete.y.mean())


def test_one_level_beside_blanks_is_a_feature():
    model = gw.fit({"pool": ["yes", None, None, "yes"], "y": [5, 1, 2, 6]}, impute=True)
    assert_allclose(model.predict({"pool": ["yes", None]}), [5.5, 1.5])


def test_ames_from_raw_table_to_prices(datasets):
    model = gw.fit(datasets / "tables/ames-train.csv", formula="log(SalePrice) ~ .", impute=True, l1="auto")
    with pytest.warns(gw.DataWarning, match=r"^doubtful predictions: 'GarageYrBlt' [^,]* in 1 row\(s\)$"):  # in 2207
        prices = model.predict(datasets / "tables/ames-test.csv")
    assert (model.rows, len(prices), "Id" in model.left_out) == (1460, 1459, True)
    assert 20_000 < prices.min() < prices.max() < 2_000_000
    assert model.held_out.rmse < 1.03 * 0.146

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import noisy
from sklearn.metrics import r2_score

import gradwalk as gw


@pytest.fixture
def shops(rng):
    frame = pd.DataFrame({"size": rng.uniform(1, 9, 40), "region": ["north", "south"] * 20})
    return frame.assign(sales=3 * frame["size"] + 5 * (frame.region == "south") + rng.standard_normal(40))


def test_a_model_is_immutable_even_after_pickling(shops):
    for model in gw.fit(shops), pickle.loads(pickle.dumps(gw.train(shops))):
        with pytest.raises(AttributeError):
            model.bias = 0
        with pytest.raises(ValueError, match="read-only"):
            model.weights[0] = 0


def test_a_model_holds_no_rows(rng):
    assert len(pickle.dumps(gw.fit(*noisy(rng, 100_000, 2)))) < 3000


def test_every_form_of_one_example(shops):
    model = gw.fit(shops)
    expected = model.weights @ [2, 1] + model.bias
    row = {"Region": "SOUTH", "size": 2}
    assert model.features == ("size", "region=south")
    for example in row, pd.Series(row), [2, 1]:
        assert model.predict(example) == pytest.approx(expected)
        assert type(model.predict(example)) is type(model.predict_interval(example)[0]) is float
    assert_allclose(model.predict(pd.DataFrame([row])), [expected])


def test_a_series_is_a_column_for_one_feature(shops):
    model = gw.fit(shops["size"], shops.sales)
    assert (model.features, model.target) == (("size",), "sales")
    assert_allclose(model.predict(shops["size"]), model.predict(shops["size"].to_numpy()))


def test_unusable_rows_give_nan_and_a_warning(shops):
    new = pd.DataFrame({"size": [1, np.nan, 3], "region": ["north", "north", "east"]})
    with pytest.warns(gw.DataWarning, match=r"2 row.*missing value in 'size'.*unseen category in 'region'"):
        assert np.isnan(gw.fit(shops).predict(new)).tolist() == [False, True, True]


def test_gaps_in_training_are_counted_and_reported(shops):
    shops.loc[[3, 4], "size"] = np.nan
    with pytest.warns(gw.DataWarning, match="2 of 40"):
        model = gw.fit(shops)
    assert (model.rows, model.rows_dropped) == (38, 2)
    assert "38 used, 2 dropped for missing values in size" in model.summary()


@pytest.mark.parametrize("make", [gw.fit, gw.train, gw.hill_climb, lambda table: gw.fit(table, loss="huber", l1=0.1)])
def test_scores_match_scikit_learn(make, shops):
    model = make(shops)
    predicted = model.predict(shops)
    levels = [name.removeprefix("region=") for name in model.features[1:]]
    X = np.column_stack([shops["size"], *(shops.region == level for level in levels)])
    scores = (
        model.r2,
        model.score(shops),
        model.score(shops, "sales"),
        model.score(shops, shops.sales),
        model.score(X, shops.sales),
    )
    assert_allclose(scores, r2_score(shops.sales, predicted), rtol=1e-12)
    assert model.rmse == pytest.approx(np.sqrt(np.mean((predicted - shops.sales) ** 2)))


def test_names_stay_text(shops):
    model = gw.fit(shops.rename(columns={"size": "<b>\x1b[2J", "sales": "<i>"}))
    assert "\x1b" not in repr(model)
    assert "<b>" not in model._repr_html_()
    assert "&lt;i&gt;" in model._repr_html_()


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_a_file_in_many_parts_equals_its_frame(loss, tmp_path, rng):
    X, y = noisy(rng, 300_000, 3)
    frame = pd.DataFrame(X.round(3), columns=[*"abc"]).assign(kind="old", y=y.round(3))
    frame.loc[len(frame) - 50 :, "kind"] = "young"
    frame.loc[::1000, "b"] = np.nan
    frame.to_csv(tmp_path / "big.csv", index=False)
    streamed, whole = gw.fit(tmp_path / "big.csv", loss=loss), gw.fit(frame, loss=loss)
    assert (streamed.features, streamed.rows_dropped) == (("a", "b", "c", "kind=young"), 300)
    assert_allclose(streamed.weights, whole.weights, rtol=1e-9)

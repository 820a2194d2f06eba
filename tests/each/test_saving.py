"""The models of `fit_each` as one file, in Python and in the shell. The data is generated."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import gradwalk as gw
from gradwalk._cli import main

pytestmark = pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
DAYS = pd.date_range("2024-01-01", periods=4)
LABELS = {
    "text": ["b", "007", 'a "c"', "é"],
    "whole": [3, 1, 2**60 + 1, -7],
    "real": [0.5, 1.0, 2.25, -1.0],
    "truth": [True, False, True, False],
    "date": list(DAYS.date),
    "time": list(DAYS + pd.Timedelta("90min")),
    "zoned": list(DAYS.tz_localize("Europe/Paris")),
    "duration": list(DAYS - DAYS[0]),
}


@pytest.fixture
def sales(rng):
    sales = pd.DataFrame({"shop": np.tile([*"abcd"], 30), "x": rng.normal(size=120), "z": rng.normal(size=120)})
    sales.loc[sales.shop == "b", "z"] = 1  # so its model is not one of the plain lines
    return sales.assign(size=rng.choice([*"SML"], 120), y=sales.x + rng.normal(size=120))


def saved_and_loaded(models):
    models.save(stream := io.BytesIO())
    return gw.load(io.BytesIO(stream.getvalue()))


def assert_alike(loaded, models, *rows):
    assert (list(loaded), repr(loaded), dict(loaded.failed)) == (list(models), repr(models), dict(models.failed))
    assert all(loaded[key].summary() == models[key].summary() for key in models)
    for statistic in ("estimate", "p"):
        assert_frame_equal(loaded.coefficients(statistic), models.coefficients(statistic), rtol=1e-9)
    assert_array_equal(loaded.predict(*rows), models.predict(*rows))


@pytest.mark.parametrize("labels", LABELS)
def test_groups_come_back_with_their_keys(sales, labels):
    sales["shop"] = LABELS[labels] * 30
    models = gw.fit_each(sales, "y", by="shop", features=["x", "z"])
    assert_alike(saved_and_loaded(saved_and_loaded(models)), models, sales)
    assert np.isfinite(models.predict(sales)).all()


def test_groups_with_their_own_levels_and_failures_come_back(sales):
    sales.loc[(sales.shop == "c") & (sales["size"] == "L"), "size"] = "M"
    sales.loc[0, "shop"] = "tiny"
    models = gw.fit_each(sales, "y", by="shop")
    assert list(models.failed) == ["tiny"]
    assert_alike(saved_and_loaded(models), models, sales)
    assert_alike(pickle.loads(pickle.dumps(saved_and_loaded(models))), models, sales)


def test_arrays_and_targets_come_back(sales):
    X, labels = sales[["x", "z"]].to_numpy(), np.arange(120) % 5
    groups = gw.fit_each(X, sales.y, by=labels)
    assert_alike(saved_and_loaded(groups), groups, X, labels)
    for models, rows in [(gw.fit_each(X, X**2), X), (gw.fit_each(sales, ["y", "x"]), sales)]:
        assert_alike(saved_and_loaded(models), models, rows)


@pytest.mark.parametrize("junk", [None, 3, "x", [], [[]], {}, [{}], {"date": "soon"}])
def test_damage_is_survived_or_named(sales, junk):
    gw.fit_each(sales, "y", by="shop", features=["x", "z"]).save(stream := io.StringIO())
    document = json.loads(stream.getvalue())
    for node in (document, document["by"], *document["models"][:2]):
        for key in node.keys() & {"by", "recipe", "models", "name", "column", "failed", "key", "label", "weights"}:
            node[key], original = junk, node[key]
            try:
                outcome = repr(gw.load(io.StringIO(json.dumps(document))))
            except ValueError as error:
                outcome = str(error)
            assert "models, one for each" in outcome or "damaged" in outcome
            node[key] = original


def test_the_shell_saves_shows_and_applies_the_groups(sales, tmp_path, capfd, monkeypatch):
    def run(*arguments, code=0):
        assert main(list(arguments)) == code
        return capfd.readouterr()

    monkeypatch.chdir(tmp_path)
    sales.to_csv("sales.csv", index=False)
    sales.rename(columns={"shop": "outlet"}).to_csv("new.csv", index=False)
    table = run("fit", "sales.csv", "--by", "shop", "--save", "shops.json").out
    assert run("show", "shops.json").out == table
    assert list(json.loads(run("show", "shops.json", "--json").out)) == [*"abcd"]
    assert gw.load(io.StringIO(run("fit", "sales.csv", "--by", "shop", "--save", "-").out)).keys() == {*"abcd"}
    written = pd.read_csv(io.StringIO(run("predict", "shops.json", "sales.csv", "--keep", "shop").out))
    assert written.shop.equals(sales.shop)
    assert_allclose(written.prediction, gw.fit_each(sales, by="shop").predict(sales))
    renamed = pd.read_csv(io.StringIO(run("predict", "shops.json", "new.csv", "--by", "outlet").out))
    assert renamed.prediction.equals(written.prediction)
    assert "--interval is for one model" in run("predict", "shops.json", "sales.csv", "--interval", code=1).err

    (targets := gw.fit_each(sales, ["y", "z"])).save("targets.json")
    written = pd.read_csv(io.StringIO(run("predict", "targets.json", "sales.csv", "--keep", "y").out))
    assert list(written) == ["y_input", "y", "z"]
    assert_allclose(written[["y", "z"]], targets.predict(sales))

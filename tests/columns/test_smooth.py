"""Penalised curves and surfaces, and a term's own penalty."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gradwalk as gw

pytestmark = pytest.mark.filterwarnings("ignore:doubtful predictions")

GRID = {"x": np.linspace(0.2, 5.8, 200)}


def wave(rows=600):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, rows)
    return pd.DataFrame({"x": x, "y": np.sin(x) + 0.2 * rng.normal(size=rows)})


def error(model):
    return np.sqrt(np.mean((model.predict(GRID) - np.sin(GRID["x"])) ** 2))


@pytest.mark.parametrize("options", [{}, {"l2": "auto"}, {"l2": "auto", "standardize": False}, {"loss": "huber"}])
def test_it_finds_the_curve(options):
    assert error(gw.fit(wave(), formula="y ~ smooth(x)", **options)) < 0.05


@pytest.mark.parametrize("standardize", [False, True])
def test_l2_makes_it_smoother_until_it_is_flat(standardize):
    models = [gw.fit(wave(), formula="y ~ smooth(x)", l2=l2, standardize=standardize) for l2 in (0, 1e-3, 0.1, 10, 1e6)]
    roughness = [np.sum(np.diff(model.predict(GRID), 2) ** 2) for model in models]
    assert (np.diff(roughness) < 0).all()
    assert_allclose(models[-1].predict(GRID), wave().y.mean(), atol=1e-5)


def test_neither_the_unit_nor_standardizing_matters():
    table = wave()
    plain = gw.fit(table, formula="y ~ smooth(x)", l2=0.01).predict(table)
    moved = table.assign(x=1e6 * table.x - 3e7)
    assert_allclose(gw.fit(moved, formula="y ~ smooth(x)", l2=0.01, standardize=True).predict(moved), plain, atol=1e-9)


def test_it_is_flat_beyond_the_training_range():
    table = wave()
    model = gw.fit(table, formula="y ~ smooth(x)", l2="auto")
    assert_allclose(model.predict({"x": [-1e9, 1e9]}), model.predict({"x": [table.x.min(), table.x.max()]}))


def test_few_values_each_get_their_mean():
    table = wave().assign(x=lambda rows: rows.x.round() ** 3)
    model = gw.fit(table, formula="y ~ smooth(x)")
    assert_allclose(model.predict(table), table.groupby("x").y.transform("mean"), atol=1e-10)


def test_ties_and_an_outlier_leave_knots_for_the_rest():
    table = pd.concat([wave(), pd.DataFrame({"x": [0.0] * 5000 + [1e9], "y": 0.0})])
    assert error(gw.fit(table, formula="y ~ smooth(x)", l2="auto")) < 0.05


def test_dates_and_imputed_values():
    table = wave()
    dated = table.assign(x=pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * table.x, "D"))
    expected = gw.fit(table, formula="y ~ smooth(x)").predict(table)
    assert_allclose(gw.fit(dated, formula="y ~ smooth(x)").predict(dated), expected, atol=1e-6)
    table.loc[:59, ["x", "y"]] = np.nan, 5
    model = gw.fit(table, formula="y ~ smooth(x)", impute=True)
    assert error(model) < 0.05
    assert model.predict({"x": np.nan}) == pytest.approx(5)


@pytest.mark.parametrize("l2", [0, "auto"])
def test_a_surface_brings_its_margins(l2):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"a": rng.random(3000), "b": rng.random(3000), "g": rng.choice([*"uvw"], 3000)})
    for terms, truth in {
        "smooth(a):smooth(b)": np.sin(4 * table.a) * table.b + 3 * table.b,
        "smooth(a):g": np.sin(4 * table.a) * (table.g == "v") + 3 * (table.g == "w"),
    }.items():
        model = gw.fit(table.assign(y=truth + 0.1 * rng.normal(size=3000)), formula=f"y ~ {terms}", l2=l2)
        assert np.std(model.predict(table) - truth) < 0.03


def test_a_terms_own_penalty_is_a_ridge_on_its_scaled_column():
    table = wave().assign(z=lambda rows: rows.x**2)
    own = gw.fit(table, formula="y ~ ridge(x, 100) + z", l2=0.01)
    scaled = gw.fit(table.assign(x=table.x / 10), formula="y ~ x + z", l2=0.01)
    assert_allclose(own.weights, scaled.weights / [10, 1])
    by_group = gw.fit_each(table.assign(g=1), by="g", formula="y ~ ridge(x, 100) + z", l2=0.01)
    assert_allclose(by_group[1].weights, own.weights)


def test_it_is_saved(tmp_path):
    model = gw.fit(wave(), formula="y ~ ridge(smooth(x, 7), 0.5)")
    model.save(tmp_path / "model.json")
    loaded = gw.load(tmp_path / "model.json")
    assert loaded.recipe == model.recipe
    assert_allclose(loaded.predict(GRID), model.predict(GRID), rtol=0)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("smooth(x, 0)", "whole number from 1"),
        ("smooth(x) - 1", "needs an intercept"),
        ("smooth(I(0 * x))", "two distinct values"),
        ("ridge(x, -1)", "needs a factor"),
        ("ridge(x + I(x^2), 2)", "takes one term"),
    ],
)
def test_refusals(terms, message):
    with pytest.raises(ValueError, match=message):
        gw.fit(wave(), formula=f"y ~ {terms}")


@pytest.mark.parametrize("loss", ["huber", gw.Quantile(0.5)])
@pytest.mark.parametrize(("unit", "outlier"), [(1, 0), (1e4, 0), (1, 30)])
def test_a_robust_loss_finds_its_smoothness_in_a_few_steps(loss, unit, outlier):
    table = wave()
    table.loc[::40, "y"] += outlier
    model = gw.fit(table.assign(y=unit * table.y), formula="y ~ smooth(x)", l2="auto", loss=loss)
    assert_allclose(model.predict(GRID) / unit, np.sin(GRID["x"]), atol=0.12)
    assert len(model.penalty_search.l2) <= (10 if outlier else 4)

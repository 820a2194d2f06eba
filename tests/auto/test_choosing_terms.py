"""`auto(…)` in a formula, on generated tables whose right terms are known."""

import os
import runpy
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradwalk as gw
from gradwalk._auto import sample
from gradwalk.sklearn import GradientDescentRegressor

pytestmark = pytest.mark.filterwarnings("ignore:doubtful predictions")
NOISE = 0.3


def numbers(rows, names="abcd", seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.uniform(-2, 2, rows) for name in names}), rng


def shaped(rows=2000, seed=0):
    """A curve in a, a line in b whose slope depends on g, a code in store, and nothing in c or d."""
    table, rng = numbers(rows, seed=seed)
    table = table.assign(g=rng.choice([*"uvw"], rows), store=rng.integers(0, 20, rows))
    truth = np.sin(2 * table.a) + table.b * (1 + (table.g == "v")) + np.sin(table.store**2)
    return table.assign(y=truth + NOISE * rng.normal(size=rows))


def terms(model):
    return [term.name for term in model.recipe.terms]


def subjects(model):
    return {frozenset(name for factor in term.factors for name in factor.columns) for term in model.recipe.terms}


def rmse(model, table):
    return np.sqrt(np.mean((model.predict(table) - table.y) ** 2))


@pytest.fixture(scope="module")
def model():
    return gw.fit(shaped(), formula="auto")


def test_it_finds_curves_codes_and_interactions(model):
    assert subjects(model) == set(map(frozenset, [["a"], ["b"], ["store"], ["b", "g"]]))
    assert "C(store)" in model.formula
    assert rmse(model, shaped(seed=1)) < 1.05 * NOISE
    assert model.held_out.rmse == pytest.approx(NOISE, rel=0.05)
    assert set(model.left_out) == {"c", "d"}


def test_refitting_its_formula_gives_the_same_model(model):
    again = gw.fit(shaped(), formula=model.formula, l2="auto", impute=True)
    assert_array_equal(again.weights, model.weights)
    at_that_l2 = gw.fit(shaped(), formula=model.formula, l2=model.objective.l2, standardize=True, impute=True)
    assert_allclose(at_that_l2.weights, model.weights, atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_linear_data_gets_a_straight_line(seed):
    table, rng = numbers(1000, seed=seed)
    table["b"] = np.exp(1.5 * rng.normal(size=1000))
    table["y"] = 2 * table.a - table.b + rng.normal(size=1000)
    assert gw.fit(table, formula="auto").formula == "y ~ a + b"


def test_an_exact_line():
    table, _ = numbers(200)
    model = gw.fit(table.assign(y=3 * table.a - table.c + 1), formula="auto")
    assert model.formula == "y ~ a + c"
    assert_allclose(model.weights, [3, -1], rtol=1e-6)


def test_many_weak_lines_on_few_rows_are_all_kept():
    table, rng = numbers(150, [f"x{j}" for j in range(100)])
    table["y"] = table @ rng.normal(size=100) / 4 + rng.normal(size=150)
    assert gw.fit(table, formula="auto").held_out.r2 > 0.4


def test_numbered_levels_are_a_category():
    table, rng = numbers(200, "a")
    answer = rng.choice(["1. Yes", "2. No"], 200)
    model = gw.fit(table.assign(answer=answer, y=(answer == "2. No") + NOISE * rng.normal(size=200)), formula="auto")
    assert terms(model) == ["answer"]


@pytest.mark.parametrize(("rows", "columns"), [(40, 3), (150, 100), (2000, 12)])
def test_pure_noise_is_not_flattered(rows, columns):
    scores = []
    for seed in range(4):
        table, rng = numbers(rows, [f"x{j}" for j in range(columns)], seed)
        table = table.assign(g=rng.integers(0, 9, rows).astype(str), y=rng.normal(size=rows))
        scores.append(gw.fit(table, formula="auto").held_out.r2)
    assert np.mean(scores) < 2 / rows


def test_an_interaction_with_no_main_effects_and_one_of_three():
    table, rng = numbers(4000)
    table["y"] = table.a * table.b * (1 + table.c / 2) + NOISE * rng.normal(size=4000)
    model = gw.fit(table, formula="auto")
    assert frozenset("abc") in subjects(model)
    assert model.held_out.rmse < 1.1 * NOISE


def test_it_keeps_the_users_terms_and_searches_only_its_own_columns():
    model = gw.fit(shaped(), formula="y ~ d + I(c^2) + auto(a, b) | store")
    assert model.formula.startswith("y ~ d + I(c^2) + ")
    assert model.formula.endswith(" | store")
    assert subjects(model) == set(map(frozenset, [["a"], ["b"], ["c"], ["d"], ["store"]]))
    for formula in ("y ~ auto(. - a)", "y ~ auto(.) - a"):
        assert frozenset("a") not in subjects(gw.fit(shaped(500), formula=formula))


def test_options_that_are_given_stand():
    table = shaped(500)
    table.loc[:9, "a"] = np.nan
    assert gw.fit(table, formula="auto").rows == 500
    with pytest.warns(gw.DataWarning, match="10 "):
        model = gw.fit(table, formula="auto", impute=False, l2=0.01)
    assert (model.rows, model.objective.l2, model.held_out) == (490, 0.01, None)


def test_being_missing_may_be_all_that_matters():
    table, rng = numbers(500)
    table["y"] = 2 * (table.b > 1) + NOISE * rng.normal(size=500)
    table = table.assign(a=table.a.where(table.b <= 1)).drop(columns="b")
    assert rmse(gw.fit(table, formula="auto"), table) < 1.1 * NOISE


def test_prose_and_ids_are_left_out_and_rare_levels_shrunk():
    table, rng = numbers(1500, "a")
    towns = np.minimum(rng.zipf(1.4, 1500), 600)
    effects = rng.normal(size=601)
    table = table.assign(id=range(1500), note=[f"row {i} was fine" for i in range(1500)], town=[f"t{i}" for i in towns])
    table["y"] = table.a + effects[towns] + rng.normal(size=1500)
    model = gw.fit(table, formula="auto")
    assert subjects(model) == {frozenset("a"), frozenset(["town"])}
    lone = table[~table.town.duplicated(keep=False)]
    assert np.std(model.predict(lone) - lone.a) < 0.7 * np.std(lone.y - lone.a)


def test_awkward_names_survive_the_formula():
    names = {"a": "size (m²)", "b": "it`s + b", "g": "2019", "store": "auto", "y": "the ~ target"}
    table = shaped(800).rename(columns=names)
    model = gw.fit(table, formula="auto")
    assert_array_equal(gw.fit(table, formula=model.formula, l2="auto", impute=True).weights, model.weights)
    assert len(subjects(model)) == 4


def test_an_outlier_in_a_new_row_does_no_harm():
    table, rng = numbers(1000, "ab")
    table["a"] = np.exp(2 * table.a)
    model = gw.fit(table.assign(y=np.log(table.a) + table.b + NOISE * rng.normal(size=1000)), formula="auto")
    assert "smooth(b, 1)" in terms(model)
    assert model.predict({"a": 1e9, "b": 1e9}) == pytest.approx(4 + 2, abs=0.3)


def test_rows_of_no_weight_choose_nothing():
    table, rng = numbers(2000)
    counts = np.arange(2000) % 2
    table["y"] = np.where(counts, table.a, 9 * np.sin(3 * table.b)) + NOISE * rng.normal(size=2000)
    assert gw.fit(table, formula="auto", sample_weight=counts * 1e6).formula == "y ~ a"


def test_groups_keep_out_what_only_names_a_group():
    table, rng = numbers(2000, "a")
    site = rng.integers(0, 40, 2000)
    table = table.assign(site=site, height=rng.random(40)[site])
    table["y"] = table.a + rng.normal(size=40)[site] + NOISE * rng.normal(size=2000)
    assert gw.fit(table, formula="auto").held_out.rmse < 0.4
    assert gw.fit(table, formula="auto", groups="site").formula == "y ~ a"


def test_calendar_parts_and_a_trend_predict_the_future():
    when = pd.date_range("2021-01-01", periods=24 * 120, freq="h", tz="Europe/Rome")
    truth = np.sin(when.hour / 2) * (1 + (when.day_of_week > 4)) + np.minimum(np.arange(len(when)) / 1000, 2)
    table = pd.DataFrame({"when": when, "y": truth + NOISE * np.random.default_rng(0).normal(size=len(when))})
    model = gw.fit(table[:2400].sample(frac=1, random_state=0), formula="auto", time="when")
    assert "hour(when):weekday(when)" in terms(model)
    assert rmse(model, table[2400:]) < 1.15 * NOISE


def test_every_source_gives_one_model_from_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 700)
    table = shaped()
    table.to_csv(tmp_path / "rows.csv", index=False)
    stream = pa.Table.from_pandas(table).to_reader(300)
    model = gw.fit(table, formula="auto")
    assert model.rows == len(table)
    for source in (table, tmp_path / "rows.csv", stream, dd.from_pandas(table, npartitions=3)):
        other = gw.fit(source, formula="auto")
        assert other.formula == model.formula
        assert_allclose(other.predict(table), model.predict(table), atol=1e-7)


def test_other_losses_use_the_terms_of_squared_loss():
    table = shaped(300)
    assert gw.fit(table, formula="auto", loss="huber").formula == gw.fit(table, formula="auto").formula


@pytest.mark.parametrize("options", [{}, {"l2": 0.001}])
def test_each_group_and_each_target_has_its_own_terms(options):
    table, rng = numbers(1000, "ab")
    table = table.assign(u=table.a + NOISE * rng.normal(size=1000), v=table.b + NOISE * rng.normal(size=1000))
    by_target = gw.fit_each(table, ["u", "v"], formula="auto", **options)
    assert [each.formula for each in by_target.values()] == ["u ~ a", "v ~ b"]
    stacked = table.melt(["a", "b"], value_name="y")
    by_group = gw.fit_each(stacked, by="variable", formula="auto", **options)
    assert [each.formula for each in by_group.values()] == ["y ~ a", "y ~ b"]
    assert np.std(by_group.predict(stacked) - stacked.y) < 1.1 * NOISE


def test_the_estimator_and_a_saved_model(model, tmp_path):
    X, y = shaped().drop(columns="y"), shaped().y
    assert_allclose(GradientDescentRegressor(formula="auto").fit(X, y).predict(X), model.predict(X))
    model.save(tmp_path / "model.json")
    loaded = gw.load(tmp_path / "model.json")
    assert loaded.formula == model.formula
    assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ auto(a):g", "stands alone"),
        ("y ~ log(auto(a))", "auto"),
        ("y ~ auto(log(a))", "takes columns"),
        ("y ~ auto(a, nope)", "nope"),
        ("y ~ auto(a, y)", "cannot be a feature"),
        ("y ~ auto(.) - 1", "needs an intercept"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(ValueError, match=message):
        gw.fit(shaped(100), formula=formula)


def test_a_descent_refuses_it():
    with pytest.raises(ValueError, match="use fit"):
        gw.train(shaped(100), formula="auto")


# The test RMSE of scikit-learn 1.9's HistGradientBoostingRegressor, on the logarithm of each target.
TREES = {
    "ames": 0.128,
    "california": 0.231,
    "insurance": 0.366,
    "diamonds": 0.092,
    "bikes": 0.376,
    "stores": 0.220,
    "melbourne": 0.198,
}


@pytest.mark.skipif("GRADWALK_DATASETS" not in os.environ, reason="needs the public data sets")
def test_as_accurate_as_boosted_trees():
    splits = runpy.run_path(Path(os.environ["GRADWALK_DATASETS"], "shapes", "splits.py"))["splits"]
    ratios = []
    for name, training, test, target, date in splits():
        model = gw.fit(training, formula=f"log({target}) ~ auto(.)", time=date)
        ratios.append(np.sqrt(np.mean(np.log(model.predict(test) / test[target]) ** 2)) / TREES[name])
    assert max(ratios) < 1.1
    assert np.exp(np.mean(np.log(np.maximum(ratios, 0.9)))) < 0.98


@pytest.mark.parametrize("name", ["h", 7])
def test_the_baseline_of_a_column_that_is_left_out_is_ignored(name):
    table, rng = numbers(200, "a")
    table[name] = rng.choice(["p", "q"], 200)
    model = gw.fit(table, table.a + NOISE * rng.normal(size=200), formula="auto", baseline={name: "q"})
    assert str(name) in model.left_out

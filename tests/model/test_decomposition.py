"""Importance, the parts of a prediction, and the intervals of imputed rows. All the data is generated."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gradwalk as gw


def sales(rng, shops=4, rows=3000):
    table = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows), "w": rng.uniform(1, 3, rows)})
    shop, day = rng.integers(0, shops, rows), rng.integers(0, 3, rows)
    table["x"] += day / 2
    y = 2 * table.x + table.z + rng.normal(size=shops)[shop] * (1 + table.x / 3 + day / 4) + table.x * table.z / 3
    return table.assign(shop=[f"s{each}" for each in shop], day=np.array(list("abc"))[day], y=y + rng.normal(size=rows))


def parts(model, table):
    return model.explain(table).to_numpy()[:, 1:]


FORMULAS = ["y ~ x*z + shop", "y ~ x*shop", "y ~ shop*day + x", "y ~ x*z*day", "y ~ poly(x, 2)*day + shop"]


@pytest.mark.parametrize("shops", [4, 100])
@pytest.mark.parametrize("formula", FORMULAS)
def test_no_baseline_origin_or_coding_changes_the_importance(rng, formula, shops):
    table = sales(rng, shops)
    expected = gw.fit(table, formula=formula).importance().to_dict()
    baseline = {name: level for name, level in {"shop": "s2", "day": "b"}.items() if name in formula}
    moved = gw.fit(table.assign(x=table.x + 2000, z=table.z - 122), formula=formula, baseline=baseline)
    assert moved.importance().to_dict() == pytest.approx(expected, rel=2e-5)
    assert gw.fit(table, formula=formula, l2=1e-11).importance().to_dict() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("shops", [4, 100])
def test_an_interaction_has_the_spread_of_what_its_lower_terms_cannot_fit(rng, shops):
    table = sales(rng, shops)
    model = gw.fit(table, formula="y ~ x*shop", sample_weight="w")
    additive = gw.fit(table.assign(y=model.predict(table)), formula="y ~ x + shop", sample_weight="w")
    assert model.importance().to_dict() == pytest.approx({"x:shop": additive.rmse, **additive.importance()})


@pytest.mark.parametrize("shops", [4, 100])
@pytest.mark.parametrize("formula", FORMULAS)
def test_the_saved_parts_add_up_and_have_the_importances_as_their_spreads(rng, formula, shops, tmp_path):
    table = sales(rng, shops)
    gw.fit(table, formula=formula).save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    each = parts(model, table)
    assert_allclose(each.sum(axis=1) + table.y.mean(), model.predict(table), atol=1e-8)
    assert_allclose(each.mean(axis=0), 0, atol=1e-9)
    assert_allclose(np.sort(each.std(axis=0))[::-1], model.importance(), rtol=1e-7)


def test_partitions_give_the_same_importance(rng):
    table = sales(rng, 100)
    lazy, whole = (gw.fit(each, formula="y ~ x*z + shop") for each in (dd.from_pandas(table, npartitions=3), table))
    assert lazy.importance().to_dict() == pytest.approx(whole.importance().to_dict())


@pytest.mark.parametrize(
    ("formula", "unknown"),
    [
        ("y ~ x + z + shop", {"x": np.nan}),
        ("y ~ x + z + shop", {"shop": "new"}),
        ("y ~ x*shop + z", {"shop": "new"}),
        ("y ~ x*z + shop", {"x": np.nan}),
    ],
)
def test_the_interval_of_an_imputed_row_covers_as_it_says(rng, formula, unknown, tmp_path):
    table = sales(rng, 30)
    table["y"] += 3 * rng.normal(size=30)[table.shop.str[1:].astype(int)]
    gw.fit(table, formula=formula, impute=True).save(tmp_path / "model.json")
    with pytest.warns(gw.DataWarning, match="doubtful"):
        low, high = gw.load(tmp_path / "model.json").predict_interval(table.assign(**unknown))
    assert 0.92 < np.mean((low < table.y) & (table.y < high)) < 0.99


def test_the_interval_covers_where_the_filled_in_mean_is_no_typical_value_or_columns_move_together(rng):
    x = rng.uniform(-1, 1, 4000)
    table = pd.DataFrame({"x": x, "z": x + rng.normal(size=4000) / 9, "y": 30 * x * x + rng.normal(size=4000)})
    for formula, y in (("y ~ poly(x, 2)", table.y), ("y ~ x + z", 9 * (x + table.z) + rng.normal(size=4000))):
        model = gw.fit(table.assign(y=y), formula=formula, impute=True)
        with pytest.warns(gw.DataWarning, match="doubtful"):
            low, high = model.predict_interval(table.assign(x=np.nan, z=np.nan))
        assert np.mean((low < y) & (y < high)) > 0.93


def test_only_the_imputed_rows_are_widened(rng):
    table = sales(rng)[["x", "shop", "y"]]
    new = pd.DataFrame({"x": [1, np.nan], "shop": "s1"})
    assert_allclose(
        np.array(gw.fit(table, impute=True).predict_interval(new))[:, :1], gw.fit(table).predict_interval(new[:1])
    )


@pytest.mark.parametrize("formula", ["y ~ spline(x, 4)*day", "y ~ x*z + x*shop", "y ~ spline(x, 3)*spline(z, 3)"])
def test_large_terms_split_as_a_full_gram_matrix_does(rng, formula):
    table = sales(rng, 1100, 12_000)
    model = gw.fit(table, formula=f"{formula} + shop", l2=1e-9, sample_weight="w")
    explained = model.explain(table).iloc[:, 1:]
    spreads = np.sqrt(np.average(explained**2, axis=0, weights=table.w))
    assert_allclose(spreads, model.importance()[explained.columns], rtol=1e-6)
    highest = explained[max(explained.columns, key=lambda name: name.count(":"))]
    assert_allclose(np.average(highest * table.x, weights=table.w), 0, atol=1e-7)


def test_a_number_that_fixed_slopes_absorb_keeps_its_own_part(rng):
    table = sales(rng, 100)
    fixed, spelt_out = (gw.fit(table, formula=each) for each in ("y ~ x | shop[x] + day", "y ~ shop*x + day"))
    assert fixed.importance().to_dict() == pytest.approx(spelt_out.importance().to_dict())


@pytest.mark.parametrize("shops", [6, 1200])
@pytest.mark.parametrize(
    "formula", ["y ~ size*x + shop", "y ~ size*x | shop", "y ~ region*x + shop", "y ~ age*x | shop + day"]
)
def test_under_a_penalty_no_origin_changes_the_importance_of_what_categories_absorb(rng, formula, shops):
    table = sales(rng, shops, 6000)
    shop = table.shop.str[1:].astype(int)
    table["size"], table["region"] = rng.normal(5, 1, shops)[shop], np.array(["north", "south"])[shop % 2]
    table["age"] = table["size"] + (table.day == "a")
    table["y"] += table.x * (table["size"] / 3 + shop % 2)
    expected = gw.fit(table, formula=formula).importance().to_dict()
    for origin in (0, 50):
        moved = gw.fit(table.assign(x=table.x + origin), formula=formula, l2=1e-12)
        assert moved.importance().to_dict() == pytest.approx(expected, rel=1e-3, abs=1e-4)


def test_a_category_that_a_lasso_drops_absorbs_nothing(rng):
    table = sales(rng, 6).assign(size=lambda rows: rows.shop.str[1:].astype(float))
    model = gw.fit(table.assign(y=table["size"] * (3 + table.x)), formula="y ~ size*x + shop", l1=0.1)
    assert model.importance()["shop"] == 0 < model.importance()["size"]

"""A level that a fold's training rows lack, against a model of those rows that meets it for the first time."""

import numpy as np
import pandas as pd
import pytest

import gradwalk as gw
from gradwalk._selection.folds import Folds

ROWS, FOLDS = 240, 3


def sales(rare):
    """One row has a shop of its own, and another a kind."""
    rng = np.random.default_rng(0)
    shop, kind = rng.integers(0, 3, ROWS), rng.integers(0, 2, ROWS)
    year = rng.uniform(1990, 2020, ROWS)
    y = (1 + shop + kind) * (year - 2005) + 5 * shop * kind + rng.standard_normal(ROWS)
    table = pd.DataFrame({"year": year, "shop": np.array([*"mno"])[shop], "kind": np.array([*"pq"])[kind], "y": y})
    table.loc[7, "shop"] = table.loc[11, "kind"] = rare
    return table


def refitted_loss(table, **options):
    folds = Folds(FOLDS).dealt(0, ROWS)
    models = [gw.fit(table[folds != fold], impute=True, **options) for fold in range(FOLDS)]
    errors = [model.predict(table[folds == fold]) - table.y[folds == fold] for fold, model in enumerate(models)]
    return np.mean(np.square(errors))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rare", ["a", "z"])  # the baseline, or not
@pytest.mark.parametrize("l2", [0, 1e-6])
@pytest.mark.parametrize(
    "terms", ["year*shop", "shop + shop:year", "0 + shop*poly(year, 1)", "year*shop + year*kind", "shop*kind + year"]
)
def test_it_is_averaged_in_every_term(terms, l2, rare):
    table = sales(rare) if "*kind +" not in terms else sales(rare).assign(kind=sales("p").kind)
    options = {"formula": f"y ~ {terms}", "l2": l2}
    held_out = gw.fit(table, cv=FOLDS, **options).held_out
    assert held_out.loss == pytest.approx(refitted_loss(table, **options), rel=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rare", ["a", "z"])
@pytest.mark.parametrize("terms", ["kind/shop", "shop:kind", "kind + shop + kind:year + shop:year"])
def test_a_baseline_may_lie_in_a_term_that_is_coded_otherwise(terms, rare):
    table, formula = sales(rare).assign(kind=sales("p").kind), f"y ~ {terms}"
    held_out = gw.fit(table, cv=FOLDS, formula=formula).held_out
    assert held_out.loss == pytest.approx(refitted_loss(table, formula=formula), rel=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rare", ["a", "z"])
@pytest.mark.parametrize("terms", ["year:shop", "year + year:shop"])
def test_a_category_that_has_only_slopes(terms, rare):
    table, formula = sales(rare), f"y ~ {terms}"
    held_out = gw.fit(table, cv=FOLDS, formula=formula).held_out
    assert held_out.loss == pytest.approx(refitted_loss(table, formula=formula), rel=1e-3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rare", ["2020-01-15", "2020-12-15"])
def test_a_computed_category_with_no_other_beside_it(rare):
    table = sales("m")
    table["day"] = pd.to_datetime(table.shop.map({"m": "2020-03-15", "n": "2020-04-15", "o": "2020-05-15"}))
    table.loc[7, "day"] = pd.Timestamp(rare)
    held_out = gw.fit(table, cv=FOLDS, formula="y ~ year + month(day)").held_out
    named = gw.fit(table.assign(month=table.day.dt.month), cv=FOLDS, formula="y ~ year + C(month)").held_out
    assert held_out.loss == pytest.approx(named.loss, rel=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "terms",
    [
        "i(shop, year, ref='n')",
        "i(shop, year, ref='n') + i(kind, year, ref='q')",
        "C(era) + i(era, year, ref=c(1, 3))",
        "i(shop, year, ref='n') | shop + kind",
    ],
)
def test_an_event_study_has_no_term_for_its_reference(terms):
    table, formula = sales("m").assign(kind=sales("p").kind, era=np.arange(ROWS) % 5), f"y ~ {terms}"
    held_out = gw.fit(table, cv=FOLDS, formula=formula).held_out
    assert held_out.loss == pytest.approx(refitted_loss(table, formula=formula), rel=1e-6)
    table.loc[7, ["shop", "era"]] = "z", 9
    assert np.isfinite(gw.fit(table, cv=FOLDS, formula=formula).held_out.loss)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rare", ["a", "z"])
def test_slopes_after_the_bar_are_eliminated_in_folds_too(rare):
    table, formula = sales(rare).assign(kind=sales("p").kind), "y ~ kind | shop[year]"
    model = gw.fit(table, cv=FOLDS, formula=formula)
    assert model.solver == gw.fit(table, formula=formula).solver == "block elimination"
    assert model.held_out.loss == pytest.approx(refitted_loss(table, formula=formula), rel=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rare_rows", [0, 1, 2, 3])
def test_a_search_eliminates_few_slopes_only_if_a_fold_cannot_decide_them(rare_rows, rng):
    table = pd.DataFrame(rng.standard_normal((90, 3)), columns=["x", "z", "y"]).assign(g=np.arange(90) % 4)
    table.loc[: rare_rows - 1, "g"] = 9
    options = {"formula": "y ~ x | g[z]", "cv": 3, "standardize": True}
    model = gw.fit(table, l1="auto", **options)
    assert model.held_out == pytest.approx(gw.fit(table, l1=model.objective.l1, **options).held_out, rel=1e-6)
    assert rare_rows or model.solver != "block elimination"

"""Tests of type II, against refits with dummy columns. All the data are generated."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.anova import anova_lm

import gradwalk as gw


def make_trial(rng, sites=5, rows=700):
    trial = pd.DataFrame({"dose": rng.choice([*"abc"], rows), "soil": rng.choice([*"pq"], rows)})
    site = rng.permutation(rows) % sites
    trial = trial.assign(site=[f"s{j:03}" for j in site], x=rng.normal(5, 1, rows), w=rng.uniform(0.5, 2, rows))
    effect = (trial.dose == "b") * (trial.soil == "q") + 0.2 * trial.x * (site % 2)
    return trial.assign(height=rng.normal(size=sites)[site], y=effect + rng.normal(size=rows))


def by_refitting(table, terms):
    """Each term's sum of squares and degrees of freedom, with a column for every cell of every term."""
    root = np.sqrt(table.w.to_numpy())

    def columns(term):
        factors = term.split(":")
        numbers = table[[name for name in factors if table[name].dtype == float]].prod(axis=1)
        cells = table.assign(one=1).groupby(["one", *(name for name in factors if table[name].dtype != float)]).ngroup()
        return np.eye(cells.max() + 1)[cells] * numbers.to_numpy()[:, None]

    def refit(chosen):
        X = np.column_stack([np.ones(len(table)), *map(columns, chosen)]) * root[:, None]
        weights, _, rank, _ = np.linalg.lstsq(X, table.y * root, rcond=1e-10)
        return np.array([np.square(table.y * root - X @ weights).sum(), -rank])

    others = {term: [each for each in terms if not {*term.split(":")} <= {*each.split(":")}] for term in terms}
    return np.array([refit(rest) - refit([*rest, term]) for term, rest in others.items()])


def assert_as_refitted(table, formula, tmp_path):
    gw.fit(table, formula=formula, sample_weight="w").save(tmp_path / "model.json")
    found = gw.load(tmp_path / "model.json").anova()
    sum_sq, df = by_refitting(table, list(found.index)).T
    assert found.df.tolist() == df.tolist()
    assert_allclose(found.sum_sq, np.where(df > 0, sum_sq, np.nan), rtol=1e-6)
    assert found.F.isna().tolist() == (df == 0).tolist()


@pytest.mark.parametrize("sites", [5, 110])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ dose*soil*x + site",
        "y ~ site*soil + x",
        "y ~ site*x",
        "y ~ height + site + dose",
        "y ~ height*soil + site",
        "y ~ site + site:soil + height + x",
        "y ~ dose/soil + site",
    ],
)
def test_each_term_is_tested_after_those_that_do_not_contain_it(formula, sites, rng, tmp_path):
    assert_as_refitted(make_trial(rng, sites), formula, tmp_path)


def test_a_confounded_interaction_has_no_test_and_leaves_the_others_theirs(rng, tmp_path):
    n, p, k = (np.tile(np.arange(8) >> bit & 1, 3) for bit in range(3))
    plots = pd.DataFrame({"n": n, "p": p, "k": k, "block": np.arange(24) // 8 * 2 + (n + p + k) % 2}).map("v{}".format)
    plots = plots.assign(w=1.0, y=rng.normal(size=24))
    assert_as_refitted(plots, "y ~ block + n*p*k", tmp_path)
    assert gw.fit(plots, formula="y ~ block + n*p*k").anova().F.isna().tolist() == [False] * 7 + [True]


@pytest.mark.parametrize("empty", [("a", "p"), ("a", "q"), ("c", "q")])
def test_an_empty_cell_costs_the_interaction_one_degree_of_freedom(empty, rng, tmp_path):
    trial = make_trial(rng)
    assert_as_refitted(trial[(trial.dose != empty[0]) | (trial.soil != empty[1])], "y ~ dose*soil", tmp_path)


@pytest.mark.parametrize("formula", ["y ~ x + site + day", "y ~ height + dose + site + day"])
def test_each_of_two_large_categories_has_its_test(formula, rng, tmp_path):
    trial = make_trial(rng, 1500, 6000).assign(day=[f"d{j}" for j in rng.integers(0, 1200, 6000)])
    model = gw.fit(trial, formula=formula, sample_weight="w")
    model.save(tmp_path / "model.json")
    for term in ("site", "day"):
        without = gw.fit(trial, formula=formula.replace(f" + {term}", ""), sample_weight="w")
        sum_sq = (without.rmse**2 - model.rmse**2) * trial.w.sum()
        df = without.coefficient_covariance.df - model.coefficient_covariance.df
        assert_allclose(gw.load(tmp_path / "model.json").anova().loc[term, ["sum_sq", "df"]], [sum_sq, df], 1e-7)


@pytest.mark.parametrize("kind", ["HC1", "HC3"])
@pytest.mark.parametrize(("formula", "sites"), [("y ~ dose*soil*x", 5), ("y ~ site*soil + x", 110)])
def test_robust_tests_match_statsmodels(formula, sites, kind, rng):
    trial = make_trial(rng, sites, 1320)
    trial["soil"] = np.where(trial.groupby("site").cumcount() % 2, "p", "q")
    expected = anova_lm(smf.ols(formula, trial).fit(), typ=2, robust=kind.lower()).F.dropna()
    assert_allclose(gw.fit(trial, formula=formula, errors=kind).anova().F[expected.index], expected, 1e-6)


@pytest.mark.parametrize("sites", [25, 110])
@pytest.mark.parametrize(
    "options",
    [{"errors": "HC1"}, {"cluster": "site"}, {"errors": "HC1", "loss": gw.Huber(1)}],
)
def test_no_test_depends_on_a_baseline_or_an_origin(options, sites, rng):
    trial, formula = make_trial(rng, sites), "y ~ dose*soil + height*x + site"
    first = gw.fit(trial, formula=formula, sample_weight="w", **options).anova()
    moved = trial.assign(x=trial.x - 50, height=trial.height + 7)
    second = gw.fit(moved, formula=formula, sample_weight="w", baseline={"dose": "c", "soil": "q"}, **options).anova()
    assert first.F[["dose", "soil", "x", "dose:soil", "height:x"]].notna().all()
    assert_allclose(second, first, 1e-5)

"""A slope for each level of a large category, against dense least squares on columns that are centred in each level."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gradwalk as gw
from gradwalk._solvers import select
from gradwalk._solvers.levels import model as levels_model

LEVELS = 110
OFFSETS = {"plain": (0, 1), "years": (2000, 5), "timestamps": (1.7e9, 1000)}


def panel(numbers="plain", rows=1500, undecided=False):
    rng = np.random.default_rng(0)
    offset, spread = OFFSETS[numbers]
    a, b = np.arange(rows) % LEVELS, rng.integers(0, 6, rows)
    t, u, z = rng.standard_normal((3, rows))
    if undecided:
        a[-3:], t[a == 7] = [LEVELS, LEVELS + 1, LEVELS + 1], 0.3  # one row, two rows, and a constant
    intercepts, slopes = rng.standard_normal((2, LEVELS + 2))
    z += slopes[a] * t
    y = 2 * z + intercepts[a] + slopes[a] * t + 0.1 * b + rng.standard_normal(rows) * (1 + (b > 2))
    columns = {"t": offset + spread * t, "u": u, "z": z, "s": rng.uniform(0.5, 2, rows), "y": y}
    return pd.DataFrame(columns | {"a": a, "b": b, "c": rng.integers(0, 300, rows), "g": rng.integers(0, 30, rows)})


def dummies(codes):
    return pd.get_dummies(codes).to_numpy(float)


def columns_of(table, terms):
    """z first, and then columns that span the terms: 1, a category, or a number by a, which is centred beside a."""
    columns = [table[["z"]].to_numpy()]
    for term in terms.split():
        if ":" in term:
            number = table[term[0]]
            number = number - number.groupby(table.a).transform("first") if "a" in terms.split() else number
            columns.append(dummies(table.a) * (number / number.abs().max()).to_numpy()[:, None])
        else:
            columns.append(np.ones((len(table), 1)) if term == "1" else dummies(table[term]))
    return np.hstack(columns)


class Dense:
    def __init__(self, table, terms):
        root = np.sqrt(table.s.to_numpy())
        X = columns_of(table, terms) * root[:, None]
        self.inverse = np.linalg.pinv(X, rcond=1e-10)
        self.weights = self.inverse @ (table.y * root)
        self.fitted, self.leverage = X @ self.weights / root, np.einsum("ij,ji->i", X, self.inverse)
        self.df = len(X) - round(self.leverage.sum())
        self.residuals = (table.y - self.fitted).to_numpy() * root
        self.noise = self.residuals @ self.residuals / self.df
        self.errors = np.sqrt(self.noise * np.square(self.inverse).sum(axis=1))


@pytest.fixture(params=["few features", "many features"])
def any_size(request, monkeypatch):
    """Past a number of features, errors come from each level's own block and further categories are absorbed."""
    if request.param == "many features":
        monkeypatch.setattr(select, "ALL_ERRORS", 0)
        monkeypatch.setattr(levels_model, "ALL_ERRORS", 0)


FORMULAS = {
    "y ~ z + t*C(a)": "a t:a",
    "y ~ z + C(a) + t:C(a)": "a t:a",
    "y ~ 0 + z + C(a) + C(a):t": "a t:a",
    "y ~ z + C(b) + (t + u)*C(a)": "b a t:a u:a",
    "y ~ z + t*C(a) + C(c)": "a t:a c",
}


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("undecided", [False, True])
@pytest.mark.parametrize("numbers", OFFSETS)
@pytest.mark.parametrize("formula", FORMULAS)
def test_the_fit_and_its_errors_are_those_of_dense_columns(formula, numbers, undecided):
    table = panel(numbers, undecided=undecided)
    model, dense = gw.fit(table, formula=formula, sample_weight="s"), Dense(table, FORMULAS[formula])
    assert model.converged
    assert model.residual_df == dense.df
    assert_allclose(model.predict(table), dense.fitted, atol=1e-6)
    assert_allclose(model.coefficients().loc["z"].iloc[:2], [dense.weights[0], dense.errors[0]], rtol=1e-7)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    "formula",
    [*list(FORMULAS)[:4], "y ~ z + t:C(a)", "y ~ z + t + t:C(a)", "y ~ z + poly(t, 2)*C(a)", "y ~ z + C(a)*poly(t, 2)"],
)
def test_each_level_has_the_errors_and_intervals_of_one_gram_matrix(formula, monkeypatch, tmp_path):
    table = panel("years")
    gw.fit(table, formula=formula, sample_weight="s").save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    monkeypatch.setattr(select, "LARGE_LEVELS", 1000)
    dense = gw.fit(table, formula=formula, sample_weight="s")
    assert (model.solver, dense.solver) == ("block elimination", "direct")
    assert_allclose(model.coefficients().iloc[:, :2], dense.coefficients().iloc[:, :2], rtol=1e-5)
    new = table[:200].assign(t=table.t + 3)
    assert_allclose(
        model.predict_interval(new, sample_weight="s"), dense.predict_interval(new, sample_weight="s"), atol=1e-6
    )


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("numbers", OFFSETS)
def test_a_slope_that_the_rows_leave_open_has_no_estimate(numbers):
    model = gw.fit(panel(numbers, undecided=True), formula="y ~ z + C(a) + t:C(a)")
    estimates = model.coefficients().estimate
    assert estimates.index[estimates.isna()].tolist() == ["t:a=7", f"t:a={LEVELS}"]


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("numbers", ["plain", "timestamps"])
def test_a_number_that_the_slopes_explain_is_absorbed(numbers):
    table = panel(numbers)
    table["trend"] = (table.t - table.t.mean()) * (table.a % 5) + table.a
    model, without = (gw.fit(table, formula=f"y ~ z {trend} + C(a) + t:C(a)") for trend in ("+ trend", ""))
    assert np.isnan(model.coefficients().estimate["trend"])
    assert model.residual_df == without.residual_df
    assert_allclose(model.coefficients().loc["z"].iloc[:2], without.coefficients().loc["z"].iloc[:2], rtol=1e-7)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("formula", ["y ~ z + t*C(a)", "y ~ z + t:C(a)", "y ~ z + t*C(a) + C(c)"])
@pytest.mark.parametrize(
    "options",
    [
        {"errors": "HC1"},
        {"errors": "HC3"},
        {"cluster": "g"},
        {"cluster": ["g", "c"]},
        {"l2": 1e-3},
        {"l1": 1e-3},
        {"loss": gw.Huber(1), "errors": "HC1"},
        {"loss": gw.Quantile(0.3)},
    ],
    ids=str,
)
def test_other_errors_losses_and_penalties_agree_with_one_gram_matrix(formula, options, monkeypatch):
    if options.get("errors") == "HC3" and "C(c)" in formula:
        options = {"errors": "HC0"}  # leverage takes one large category
    table = panel("years", rows=3000)
    model = gw.fit(table, formula=formula, sample_weight="s", **options)
    monkeypatch.setattr(select, "LARGE_LEVELS", 1000)
    dense = gw.fit(table, formula=formula, sample_weight="s", **options)
    assert model.converged
    assert model.loss == pytest.approx(dense.loss, rel=1e-6)
    assert_allclose(model.coefficients().loc["z"].iloc[:2], dense.coefficients().loc["z"].iloc[:2], rtol=1e-3)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("options", [{}, {"loss": gw.Huber(100)}], ids=str)
def test_trends_that_another_category_repeats_count_once(options):
    table = panel(rows=3000).assign(t=lambda table: 19_000.0 + table.c, u=lambda table: table.c**2)
    model = gw.fit(table, formula="y ~ z | a[t, u] + c", sample_weight="s", errors="HC0", **options)
    dense = Dense(table, "a t:a u:a c")
    assert model.converged
    assert model.coefficient_covariance.residual_df == dense.df
    assert_allclose(model.predict(table), dense.fitted, atol=1e-6)


@pytest.mark.usefixtures("any_size")
def test_files_and_dask_give_the_same_fit(tmp_path):
    table, options = panel("timestamps", undecided=True), {"formula": "y ~ z + t*C(a) + C(c)", "cluster": "g"}
    table.to_parquet(tmp_path / "panel.parquet")
    expected = gw.fit(table, **options).coefficients().loc["z"]
    for source in (tmp_path / "panel.parquet", dd.from_pandas(table, npartitions=5)):
        assert_allclose(gw.fit(source, **options).coefficients().loc["z"].iloc[:2], expected.iloc[:2], rtol=1e-7)


def visits(rng, levels):
    """Generated start and end times a few seconds apart, with a rate for each level."""
    level = np.repeat(np.arange(levels), 20)
    start, length = 1.7e9 + rng.uniform(0, 3e7, len(level)), rng.uniform(0, 10, len(level))
    y = rng.normal(size=levels)[level] * length + 0.01 * rng.normal(size=len(level))
    return {"f": level, "s": start, "e": start + length, "y": y}


@pytest.mark.parametrize("formula", ["y ~ 1 | f[s, e]", "y ~ (s + e)*C(f)"])
def test_nearly_equal_slopes_are_told_apart(formula, rng):
    model = gw.fit(visits(rng, 110), formula=formula)
    assert model.rmse == pytest.approx(0.01 * np.sqrt(17 / 20), rel=0.05)
    assert model.residual_df == 110 * 17
    assert "rmse" in model.summary().lower()


def test_thousands_of_nearly_equal_slopes_are_told_apart_and_equal_ones_are_not(rng):
    table = visits(rng, 1500)
    model, plain = (gw.fit(table, formula=f"y ~ 1 | f[s, {second}]") for second in ("e", "I(e - s)"))
    assert plain.rmse < 0.01
    assert (model.converged, model.residual_df) == (True, 1500 * 17)
    assert_allclose(model.predict(table), plain.predict(table), atol=1e-5)
    assert gw.fit(table | {"e": table["s"] / 3}, formula="y ~ 1 | f[s, e]").residual_df == 1500 * 18
    few = {"f": np.arange(5000) // 2, **{name: rng.normal(2000, 5, 5000) for name in "yabc"}}
    few["f"][:100] = 0
    assert gw.fit(few, formula="y ~ 1 | f[a, b, c]").residual_df == 96

"""Terms after a formula's bar, against pyfixest, R's fixest, and fits to what the fixed effects leave."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gradwalk as gw

ERRORS = {
    "iid": {},
    "hetero": {"errors": "HC1"},
    "~g": {"cluster": "g"},
    "~a": {"cluster": "a"},
    "~a+g": {"cluster": ["a", "g"]},
}


def panel(levels, rows=6000):
    rng = np.random.default_rng(0)
    a, b, (x, z, t, u) = np.arange(rows) % levels, rng.integers(0, 5, rows), rng.standard_normal((4, rows))
    x += np.cos(a)
    y = x + t * np.sin(a) + 3 * np.cos(a) + b + rng.standard_normal(rows) * (1 + b)
    categories = {"a": a, "b": b, "c": rng.integers(0, 300, rows), "g": rng.integers(0, 30, rows)}
    return pd.DataFrame({"y": y, "x": x, "z": z, "t": t, "u": u} | categories)


def found(table, formula, errors):
    return gw.fit(table, formula=formula, **ERRORS[errors]).coefficients()[["estimate", "std_error", "p"]]


@pytest.mark.parametrize("errors", ERRORS)
@pytest.mark.parametrize(("levels", "effects"), [(25, "b"), (25, "a + b"), (25, "a^b"), (2500, "a + c + b")])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_table_is_pyfixests(levels, effects, errors):
    pyfixest = pytest.importorskip("pyfixest")
    table, formula = panel(levels), f"y ~ z + x | {effects}"
    theirs = pyfixest.feols(formula, table, vcov={"CRV1": errors[1:]} if "~" in errors else errors).tidy()
    ours = found(table, formula, errors)
    assert ours.index.tolist() == theirs.index.tolist()
    assert_allclose(ours, theirs[["Estimate", "Std. Error", "Pr(>|t|)"]], rtol=1e-4, atol=1e-12)


@pytest.mark.parametrize("effects", ["a[t]", "a[t, u] + b", "c + a[t]", "b + a[[t]]"])
def test_the_table_beside_slopes_is_fixests(effects, tmp_path):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    table, formula = panel(1000), f"y ~ z + x | {effects}"
    table.to_csv(tmp_path / "panel.csv")
    kinds = ", ".join(errors if "~" in errors else f"'{errors}'" for errors in ERRORS)
    script = f"""if (requireNamespace('fixest')) for (kind in list({kinds})) write.table(fixest::coeftable(
        fixest::feols({formula}, read.csv('panel.csv'), vcov = kind, fixef.tol = 1e-9))[, -3], col.names = FALSE)"""
    if not (output := subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, check=True).stdout):
        pytest.skip("R lacks fixest")
    theirs = pd.read_csv(io.BytesIO(output), sep=" ", header=None, index_col=0)
    assert_allclose(pd.concat(found(table, formula, errors) for errors in ERRORS), theirs, rtol=1e-5, atol=1e-12)


def test_each_takes_one_line_and_no_row(tmp_path):
    table = panel(5).assign(size=lambda table: table.a**2)
    gw.fit(table, formula="y ~ x + size | a[t] + b").save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    assert model.coefficients().index.tolist() == model.covariance().index.tolist() == ["x", "size"]
    assert np.isnan(model.coefficients().estimate["size"])
    lines = [line.partition(", weights")[0] for line in model.summary().splitlines()[-3:]]
    assert lines == ["a: fixed effect, 5 levels", "b: fixed effect, 5 levels", "a:t: fixed effect, 5 slopes"]
    assert_allclose(model.predict(table), gw.fit(table, formula="y ~ x + t*C(a) + C(b)").predict(table), atol=1e-10)


@pytest.mark.parametrize("options", [*ERRORS.values(), {"errors": "HAC"}], ids=str)
def test_errors_beside_slopes_are_saved(options, tmp_path):
    table = panel(50, 1000)
    model = gw.fit(table, formula="y ~ x | a[t] + b", **options)
    model.save(tmp_path / "model.json")
    loaded = gw.load(tmp_path / "model.json")
    assert_allclose(loaded.coefficients(), model.coefficients())
    assert_allclose(loaded.predict_interval(table), model.predict_interval(table))


@pytest.mark.parametrize("loss", [gw.Huber(1), gw.Quantile(0.5)], ids=str)
def test_a_bias_alone_has_the_error_of_a_column_of_ones(loss):
    table = panel(50, 999).assign(one=1.0)
    alone, ones = (gw.fit(table, formula=each, loss=loss, cluster="g") for each in ("y ~ 1", "y ~ 0 + one"))
    assert_allclose(alone.coefficients(), ones.coefficients(), rtol=1e-5)


def test_a_penalty_is_chosen_for_a_bias_alone():
    table = panel(50, 999)
    assert_allclose(gw.fit(table, formula="y ~ 1", loss=gw.Quantile(0.5), l2="auto").bias, table.y.median())


def test_intervals_where_one_effect_absorbs_all_else():
    table = panel(50, 500).assign(state=lambda table: table.a % 7)
    nested, alone = (gw.fit(table, formula=each, impute=True) for each in ("y ~ 1 | a + state", "y ~ 1 | a"))
    assert_allclose(nested.predict_interval(table[1:9]), alone.predict_interval(table[1:9]))


def test_a_row_of_no_weight_has_an_open_interval_for_a_log_target():
    table = panel(5, 100).assign(y=lambda table: np.exp(table.y), s=np.arange(100) % 3)
    low, high = gw.fit(table, formula="log(y) ~ x | a", sample_weight="s").predict_interval(table)
    assert (low[0], high[0]) == (0, np.inf)


def test_robust_intervals_beside_slopes_differ_by_the_other_coefficients_alone():
    table = panel(50)
    classical, robust = (gw.fit(table, formula="y ~ x | a[t]", **ERRORS[errors]) for errors in ("iid", "hetero"))
    within = table.x - gw.fit(table, formula="x ~ 1 | a[t]").predict(table)
    variances = [
        np.square(np.subtract(*each.predict_interval(table)) / 2 / stats.t.ppf(0.975, each.residual_df))
        for each in (robust, classical)
    ]
    errors = [each.coefficients().std_error["x"] for each in (robust, classical)]
    assert_allclose(np.subtract(*variances), within**2 * np.subtract(*np.square(errors)), atol=1e-10)


@pytest.mark.parametrize("levels", [5, 2500])
@pytest.mark.parametrize(
    "options",
    [{"l2": 0.5}, {"l1": 0.3}, {"l1": 0.1, "l2": 0.1}, {"bounds": (0, 0.5)}],
    ids=str,
)
def test_no_penalty_shrinks_them(levels, options):
    table = panel(levels)
    within = table[["y", "x", "z"]] - table.groupby("a")[["y", "x", "z"]].transform("mean")
    model = gw.fit(table, formula="y ~ x + z | a", **options)
    assert model.converged
    assert "standardized" not in model.summary()
    assert_allclose(model.coefficients().estimate, gw.fit(within, "y", **options).weights, atol=1e-9)


@pytest.mark.parametrize("levels", [5, 800])
@pytest.mark.parametrize(
    "options",
    [{"l2": "auto"}, {"l1": "auto"}, {"l1": 0.1, "standardize": True}, {"l1": 0.1, "loss": gw.Huber(50)}],
    ids=str,
)
def test_every_levels_residuals_add_up_to_zero_under_any_penalty(levels, options):
    table = panel(levels, 4000)
    model = gw.fit(
        table, formula="y ~ x + z | a[t] + b", **options, **({"cv": 2} if "auto" in options.values() else {})
    )
    residuals = table.y - model.predict(table)
    assert model.converged
    assert_allclose(residuals.groupby(table.a).mean(), 0, atol=1e-6)
    assert_allclose((residuals * table.t).groupby(table.a).mean(), 0, atol=1e-6)


@pytest.mark.parametrize("parts", [1, 3])
@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
def test_age_year_and_cohort_share_a_trend_in_each_connected_part(parts, rng):
    rows = 30_000
    part, age, year = (rng.integers(0, count, rows) for count in (parts, 700 // parts, 600 // parts))
    effects = pd.DataFrame({"age": age, "year": year, "cohort": year - age}).add(10_000 * part, axis=0)
    table = effects.assign(x=rng.normal(size=rows), y=rng.normal(size=rows))
    rank = 1 + effects.nunique().sum() - 3 * parts  # a part loses two constants and a trend
    assert gw.fit(table, formula="y ~ x | age + year + cohort").residual_df == rows - rank

"""The figures of a fit, its residuals and the line's own interval, against statsmodels'."""

import json

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import gradwalk as gw
from gradwalk._cli import main

FIGURES = ("residual_sd", "residual_df", "adjusted_r2", "within_r2", "aic", "bic")


@pytest.fixture
def frame(rng):
    n = 800
    frame = pd.DataFrame({"x": rng.uniform(1, 3, n), "g": rng.choice([*"abc"], n), "w": rng.uniform(0.5, 2, n)})
    frame = frame.assign(firm=rng.permutation(n) % 110, other=rng.permutation(n) % 101, town=rng.integers(0, 25, n))
    return frame.assign(y=np.exp(frame.x + np.sin(frame.firm) + rng.normal(size=n)))


def saved(model, tmp_path):
    model.save(tmp_path / "model.json")
    return gw.load(tmp_path / "model.json")


@pytest.mark.parametrize("options", [{}, {"errors": "HC0"}, {"cluster": "town"}], ids=str)
@pytest.mark.parametrize("fixed", ["", "C(firm)", "C(firm) + C(other)"])
def test_figures_match_statsmodels(fixed, options, frame, tmp_path):
    terms = "x + g" + (f" + {fixed}" if fixed else "")
    model = saved(gw.fit(frame, formula=f"log(y) ~ {terms}", sample_weight="w", **options), tmp_path)
    peer = smf.wls(f"np.log(y) ~ {terms}", frame, weights=frame.w).fit()
    within = 1 - peer.ssr / smf.wls(f"np.log(y) ~ {fixed}", frame, weights=frame.w).fit().ssr if fixed else None
    expected = [peer.scale**0.5, peer.df_resid, peer.rsquared_adj, within, peer.aic, peer.bic]
    assert [getattr(model, name) for name in FIGURES] == [each and pytest.approx(each, rel=1e-9) for each in expected]
    assert f"{model.residual_sd:.10g} on {model.residual_df} degrees" in model.summary()
    assert ("within R²" in model.summary()) == bool(fixed)
    assert_allclose(model.residuals(frame), peer.resid, atol=1e-9)


@pytest.mark.parametrize("options", [{"l2": 0.1}, {"loss": "huber"}, {"loss": gw.Quantile(0.3)}], ids=str)
def test_any_model_has_residuals_but_only_least_squares_has_the_figures(options, frame):
    model = gw.fit(frame, formula="y ~ x + g", **options)
    assert {getattr(model, name) for name in FIGURES} == {None}
    assert_allclose(model.residuals(frame), frame.y - model.predict(frame))


def test_the_shell_gives_the_figures_and_the_interval_of_the_line(frame, tmp_path, capsys):
    frame.to_csv(data := str(tmp_path / "data.csv"), index=False)
    assert main(["fit", data, "--formula", "y ~ x + C(firm)", "--json", "--save", str(tmp_path / "m.json")]) == 0
    result, model = json.loads(capsys.readouterr().out), gw.load(tmp_path / "m.json")
    assert [result[name] for name in FIGURES] == [getattr(model, name) for name in FIGURES]
    assert main(["predict", str(tmp_path / "m.json"), data, "--kind", "mean"]) == 0
    bounds = np.loadtxt(capsys.readouterr().out.splitlines()[1:], delimiter=",")[:, 1:]
    assert_allclose(bounds.T, model.predict_interval(frame, kind="mean"))


def test_r2_near_one_shows_the_digits_that_differ_from_one(rng):
    x = np.arange(100.0)
    model = gw.fit(x, x + 1e-4 * rng.normal(size=100))
    shown = next(line for line in model.summary().splitlines() if line.startswith("R²")).split()[1]
    assert 1 - float(shown) == pytest.approx(1 - model.r2, rel=0.01, abs=0)


def test_residuals_keep_the_rows_order_from_any_source(frame, tmp_path):
    model = gw.fit(frame, formula="log(y) ~ x + g")
    expected = np.log(frame.y / model.predict(frame))
    frame.to_parquet(tmp_path / "rows.parquet")
    assert_allclose(model.residuals(tmp_path / "rows.parquet"), expected)
    assert_allclose(model.residuals(dd.from_pandas(frame, 3)).compute(), expected)
    assert_allclose(model.residuals(frame[["x", "g"]], frame.y), expected)
    assert model.residuals(frame.iloc[0].to_dict()) == pytest.approx(expected[0])
    with pytest.warns(gw.DataWarning, match="no prediction for 1 row"):
        residuals = model.residuals(frame.assign(x=frame.x.mask(frame.index == 1), y=frame.y.mask(frame.index == 3)))
    assert_allclose(residuals, expected.mask(frame.index.isin([1, 3])))
    with pytest.raises(ValueError, match="no column 'y'"):
        model.residuals(frame[["x", "g"]])


def test_dask_arrays_have_lazy_residuals(frame):
    X, y = frame[["x", "w"]].to_numpy(), frame.y.to_numpy()
    model = gw.fit(X, y)
    for targets in (y, da.from_array(y, 300)):
        assert_allclose(model.residuals(da.from_array(X, (250, 2)), targets).compute(), y - model.predict(X))


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ x + C(firm)"])
@pytest.mark.parametrize("kind", ["nonrobust", "HC2", "cluster"])
def test_intervals_of_the_line_and_of_its_coefficients_take_a_level(kind, formula, frame, tmp_path):
    options = {"nonrobust": {}, "HC2": {"errors": "HC2"}, "cluster": {"cluster": "town"}}[kind]
    model = saved(gw.fit(frame, formula=formula, sample_weight="w", **options), tmp_path)
    groups = {"groups": frame.town} if kind == "cluster" else None
    peer = smf.wls(formula, frame, weights=frame.w).fit(cov_type=kind, cov_kwds=groups, use_t=True)
    assert_allclose(model.coefficients(level=0.9).loc["x", ["low", "high"]], peer.conf_int(0.1).loc["x"], rtol=1e-8)
    line = peer.get_prediction(frame)
    margin = line.se_mean * stats.t.ppf(0.95, 25 - 1 if groups else peer.df_resid)
    found = model.predict_interval(frame.drop(columns="w"), 0.9, kind="mean")
    assert_allclose(found, [line.predicted_mean - margin, line.predicted_mean + margin], atol=1e-8)


def test_a_robust_line_has_an_interval_though_its_observations_have_none(frame):
    model = gw.fit(frame[["x"]].to_numpy(), frame.y, loss="huber", errors="HC1")
    assert_allclose(model.predict_interval(0, kind="mean"), model.coefficients().loc["(bias)", ["low", "high"]])
    with pytest.raises(ValueError, match="kind must be observation or mean"):
        model.predict_interval(0, kind="line")
    with pytest.raises(ValueError, match="level must lie"):
        gw.fit(frame[["x", "y"]], l2=1).coefficients(level=90)


@pytest.mark.parametrize(
    "options", [{}, {"fit_bias": False}, {"sample_weight": "w"}, {"loss": "half_squared"}, {"l2": 1}], ids=str
)
@pytest.mark.parametrize("statistic", ["std_error", "p", "low"])
def test_stacked_groups_have_the_statistics_of_their_own_models(statistic, options, frame):
    models = gw.fit_each(frame, "y", by="town", features=["x", "firm"], **options)
    own = [model.coefficients(level=0.8).get(statistic, np.nan * model.estimates.values) for model in models.values()]
    assert_allclose(models.coefficients(statistic, level=0.8), own, rtol=1e-9)


def test_a_notebook_shows_the_table_of_many_models(frame):
    models = gw.fit_each(frame.assign(g=frame.g.replace("a", "<a>")), by="g", formula="y ~ x")
    html = models._repr_html_()
    assert f"<td>{models['b'].weights[0]:.6g}</td>" in html
    assert "&lt;a&gt;" in html
    assert "<a>" not in html

"""Newey and West's errors against statsmodels', from every source."""

from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.signal import lfilter

import gradwalk as gw
from gradwalk._cli import main
from gradwalk.sklearn import GradientDescentRegressor


def series(rng, n):
    a, b, noise = lfilter([1], [1, -0.7], rng.normal(size=(3, n)))
    return pd.DataFrame({"a": a + 5, "b": b, "y": 1 + a + noise * (1 + abs(b))})


def newey_west(peer, lags):
    return peer.fit(cov_type="HAC", cov_kwds={"maxlags": lags, "use_correction": True}, use_t=True)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize("lags", [0, 1, 2, 6, 7, 100])
def test_weighted_rows_in_order_match_statsmodels(lags, fit_bias, storage, rng):
    frame, s = series(rng, 200), rng.integers(0, 4, 200) / 2
    X, y = frame[["a", "b"]].to_numpy(), frame.y.to_numpy()
    peer = newey_west(sm.WLS(y[s > 0], (sm.add_constant(X) if fit_bias else X)[s > 0], s[s > 0]), lags)
    model = gw.fit(storage(X), y, errors="HAC", lags=lags, sample_weight=s, fit_bias=fit_bias)
    assert_allclose(model.covariance(), peer.cov_params(), rtol=1e-8)
    assert_allclose(model.coefficients()[["low", "high"]], peer.conf_int(), rtol=1e-8)
    assert model.errors == "HAC"


@pytest.mark.parametrize(("rows", "lags"), [(50, 3), (100, 4), (1000, 6), (300_000, 23)])
def test_the_usual_rule_chooses_the_lags(rows, lags, rng, tmp_path):
    frame = series(rng, rows)
    gw.fit(frame, errors="hac").save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    assert_allclose(model.covariance(), newey_west(smf.ols("y ~ a + b", frame), lags).cov_params(), rtol=1e-8)
    assert f"to lag {lags})" in model.summary()


@pytest.mark.parametrize("large", [False, True])
def test_windows_reach_across_files_and_partitions_shorter_than_they_are(large, rng, tmp_path):
    frame = series(rng, 600).assign(firm=rng.permutation(600) % 110)
    formula = "y ~ a + b" + " + C(firm)" * large
    errors = newey_west(smf.ols(formula, frame), 9).bse
    errors = [*errors[["Intercept", "a", "b"]], *errors.filter(like="firm")]
    edges = [0, 3, 4, 250, 255, 257, 596, 600]
    parts = [frame[start:stop] for start, stop in pairwise(edges)]
    for number, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{number}.parquet")
    for source in (frame, tmp_path, dd.from_map(lambda part: part, parts, meta=frame[:0])):
        model = gw.fit(source, formula=formula, errors="HAC", lags=9)
        assert_allclose(model.coefficients().std_error, errors, rtol=1e-8)
    if not large:
        chunks = tuple(np.diff([0, *edges]))  # the first is empty
        X, y = da.from_array(frame[["a", "b"]].to_numpy(), (chunks, 2)), da.from_array(frame.y.to_numpy(), (chunks,))
        assert_allclose(gw.fit(X, y, errors="HAC", lags=9).coefficients().std_error, errors, rtol=1e-8)


def test_time_orders_shuffled_rows(rng, tmp_path, capsys):
    frame = series(rng, 300).assign(day=pd.date_range("2020-01-01", periods=300))
    peer = newey_west(smf.ols("y ~ a + b", frame), 5)
    shuffled, options = frame.sample(frac=1, random_state=0), {"formula": "y ~ a + b", "errors": "HAC", "time": "day"}
    estimator = GradientDescentRegressor(errors="HAC", lags=5).fit(shuffled[["a", "b"]], shuffled.y, time=shuffled.day)
    models = [gw.fit(source, **options) for source in (shuffled, dd.from_pandas(shuffled, 4, sort=False))]
    for model in (*models, estimator.model_):
        assert_allclose(model.coefficients()[["std_error", "p"]].T, [peer.bse, peer.pvalues], rtol=1e-8)
    shuffled.to_csv(path := str(tmp_path / "days.csv"), index=False)
    assert main(["fit", path, "--formula", "y ~ a + b", "--errors", "HAC", "--lags", "5", "--time", "day"]) == 0
    assert f"{peer.bse['b']:.6g}" in capsys.readouterr().out


def test_rows_of_one_time_are_one_step(rng):
    frame = series(rng, 4400).assign(firm=np.arange(4400) % 110, t=np.arange(4400) // 110)
    by_time = {"time": frame.t.to_numpy(), "maxlags": 2, "use_correction": "hac"}
    peer = smf.ols("y ~ a + C(firm)", frame).fit(cov_type="hac-groupsum", cov_kwds=by_time, use_t=True)
    model = gw.fit(frame.sample(frac=1, random_state=0), formula="y ~ a + C(firm)", errors="HAC", lags=2, time="t")
    found = model.coefficients().loc[["a", "firm=9"]]
    assert_allclose(found.std_error, peer.bse[["a", "C(firm)[T.9]"]], rtol=1e-8)
    assert_allclose(found.p, 2 * stats.t.sf(abs(found.t), 40 - 1), rtol=1e-7)


def test_each_group_is_a_series_of_its_own(rng):
    frame = series(rng, 400).assign(g=np.arange(400) % 2, t=np.arange(400))
    for rows, time in ((frame, None), (frame.sample(frac=1, random_state=0), "t")):
        errors = gw.fit_each(rows, by="g", formula="y ~ a", errors="HAC", time=time).coefficients("std_error")
        assert_allclose(errors.loc[1], newey_west(smf.ols("y ~ a", frame[frame.g == 1]), 4).bse, rtol=1e-8)


@pytest.mark.parametrize("loss", ["squared", "huber", gw.Quantile(0.5)])
def test_with_no_lags_they_are_hc1(loss, rng):
    frame = series(rng, 300)
    white, serial = (gw.fit(frame, loss=loss, **kind) for kind in ({"errors": "HC1"}, {"errors": "HAC", "lags": 0}))
    assert_allclose(serial.covariance(), white.covariance(), rtol=1e-8)


@pytest.mark.parametrize("time", [None, np.arange(200)])
def test_a_weight_that_one_row_identifies_has_no_error(time, rng):
    frame = series(rng, 200).assign(strike=(np.arange(200) == 50) * 1.0)
    errors = gw.fit(frame, formula="y ~ a + strike", errors="HAC", time=time).coefficients().std_error
    assert np.isnan(errors["strike"])
    assert_allclose(errors["a"], newey_west(smf.ols("y ~ a + strike", frame), 4).bse["a"], rtol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 2}, "lags is for errors="),
        ({"errors": "HC1", "lags": 2}, "lags is for errors="),
        ({"errors": "HAC", "lags": -1}, "whole number"),
        ({"errors": "HAC", "lags": 1.5}, "whole number"),
        ({"errors": "HAC", "lags": 50}, "less than the number of rows, 50"),
        ({"errors": "HAC", "time": np.zeros(50)}, "two times or more"),
        ({"errors": "HAC", "cluster": np.arange(50)}, "takes no clusters"),
    ],
)
def test_bad_requests_are_refused(options, message, rng):
    with pytest.raises(ValueError, match=message):
        gw.fit(series(rng, 50), **options)


def test_few_times_are_warned_of(rng):
    with pytest.warns(gw.DataWarning, match="only 5 times"):
        gw.fit(series(rng, 50), errors="HAC", time=np.arange(50) % 5)


@pytest.mark.parametrize("lags", [0, 1, 2, 199])
def test_any_lags_beside_fixed_effects(lags, rng):
    frame = series(rng, 200).assign(firm=np.arange(200) % 10)
    peer = newey_west(smf.ols("y ~ a + C(firm)", frame), lags)
    model = gw.fit(frame, formula="y ~ a | firm", errors="HAC", lags=lags)
    assert_allclose(model.coefficients().std_error, peer.bse[["a"]], rtol=1e-8)
    assert_allclose(model.predict_interval(frame, kind="mean"), peer.get_prediction().conf_int().T, rtol=1e-8)

"""Folds in time, against scikit-learn's forward splits."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, QuantileRegressor, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import TimeSeriesSplit

import gradwalk as gw
from gradwalk.sklearn import GradientDescentRegressor

ROWS = 203
RNG = np.random.default_rng(0)
STEP = RNG.permutation(ROWS)
X = RNG.normal(size=(ROWS, 3))
Y = X @ [1, -2, 0.5] + (STEP / 60) ** 2 + RNG.normal(size=ROWS)
DATES = pd.Series(pd.Timestamp("2021-11-20") + pd.to_timedelta(STEP, "D"))
TABLE = pd.DataFrame(X, columns=list("abc")).assign(y=Y)


def forward(peer, folds=5, weights=None):
    """The held-out rows and their predictions."""
    order, weights = STEP.argsort(), np.ones(ROWS) if weights is None else weights
    splits = [(order[past], order[future]) for past, future in TimeSeriesSplit(folds).split(X)]
    predictions = [peer.fit(X[past], Y[past], weights[past]).predict(X[future]) for past, future in splits]
    return np.concatenate([future for _, future in splits]), np.concatenate(predictions)


def rmse(peer):
    rows, predictions = forward(peer)
    return np.sqrt(np.mean((Y[rows] - predictions) ** 2))


EXPECTED = pytest.approx(rmse(LinearRegression()), rel=1e-9)
FORMS = {
    "numbers": STEP,
    "list": (STEP / 7 - 3).tolist(),
    "datetimes": DATES,
    "zoned": DATES.dt.tz_localize("Asia/Tokyo"),
    "dates": DATES.dt.date,
    "periods": DATES.dt.to_period("D"),
    "durations": DATES - DATES.min(),
    "iso": DATES.dt.strftime("%Y-%m-%d"),
    "day first": DATES.dt.strftime("%d/%m/%Y"),
    "named months": DATES.dt.strftime("%b %d, %Y"),
    "numerals": STEP.astype(str),
    "categorical": pd.Categorical(DATES.dt.strftime("%m/%d/%Y")),
}


@pytest.mark.parametrize("form", FORMS)
def test_times_in_any_form_order_the_folds(form):
    times = FORMS[form]
    assert gw.fit(X, Y, cv=5, time=times).held_out.rmse == EXPECTED
    assert gw.fit(TABLE, "y", cv=5, time=times).held_out.rmse == EXPECTED
    assert gw.fit(TABLE.assign(t=times), formula="y ~ a + b + c", cv=5, time="t").held_out.rmse == EXPECTED


def test_every_source_has_the_same_folds(tmp_path):
    import dask.array as da
    import dask.dataframe as dd

    table = TABLE.assign(date=DATES.dt.strftime("%d%m%Y"))
    table.to_csv(tmp_path / "t.csv", index=False)
    frame = dd.from_pandas(TABLE.assign(t=DATES), npartitions=3)
    models = [
        gw.fit(tmp_path / "t.csv", formula="y ~ a + b + c", cv=5, time="date", date_format="%d%m%Y"),
        gw.fit(sparse.csr_array(X), Y, cv=5, time=STEP),
        gw.fit(frame, "y", cv=5, time="t"),
        gw.fit(frame[list("abcy")], "y", cv=5, time=frame.t),
        gw.fit(da.from_array(X, (50, 3)), da.from_array(Y, 50), cv=5, time=da.from_array(STEP, 50)),
        gw.fit_each(X, np.c_[Y, -Y], cv=5, time=STEP)[0],
        gw.fit_each(pd.concat([TABLE.assign(t=DATES, g=g) for g in "uv"]), "y", by="g", cv=5, time="t")["v"],
        GradientDescentRegressor(cv=5, time="t").fit(TABLE[list("abc")].assign(t=DATES), Y).model_,
    ]
    assert [model.held_out.rmse for model in models] == [EXPECTED] * len(models)
    assert GradientDescentRegressor(cv=5).fit(X, Y, time=DATES).held_out_.rmse == EXPECTED


def test_weighted_scores_pool_only_the_held_out_rows():
    weights = np.random.default_rng(1).uniform(0.1, 3, ROWS)
    rows, predictions = forward(LinearRegression(), 3, weights)
    held_out = gw.fit(X, Y, cv=3, time=STEP, sample_weight=weights).held_out
    assert held_out.folds == 3
    assert held_out.r2 == pytest.approx(r2_score(Y[rows], predictions, sample_weight=weights[rows]))


def test_other_losses_train_on_earlier_rows():
    held_out = gw.fit(X, Y, cv=5, time=STEP, loss=gw.Quantile(0.3)).held_out
    assert held_out.rmse == pytest.approx(rmse(QuantileRegressor(quantile=0.3, alpha=0)), rel=1e-4)


def test_a_search_trains_on_earlier_rows():
    model = gw.fit(X, Y, l2="auto", standardize=False, time=STEP)

    class MeanRidge(Ridge):
        def fit(self, X, y, weights):
            return Ridge(model.objective.l2 * len(y)).fit(X, y)

    assert model.held_out.rmse == pytest.approx(rmse(MeanRidge()))


def test_rows_with_one_time_stay_together():
    times = np.repeat([0, 1, 2], [180, 3, 20])
    errors = [Y[times == t] - gw.fit(X[times < t], Y[times < t]).predict(X[times == t]) for t in (1, 2)]
    expected = np.sqrt(np.mean(np.concatenate(errors) ** 2))
    assert gw.fit(X, Y, cv=2, time=times).held_out.rmse == pytest.approx(expected)


def test_the_time_is_a_feature_by_the_usual_rules():
    assert "t" in gw.fit(TABLE.assign(t=STEP), "y", cv=5, time="t").features
    assert "t" not in gw.fit(TABLE.assign(t=DATES), "y", cv=5, time="t").features
    assert "t" in gw.fit(TABLE.assign(t=DATES), formula="y ~ a + t", cv=5, time="t").features
    assert len(gw.fit(TABLE.assign(t=STEP // 20), formula="y ~ C(t)", cv=5, time="t").features) == 10


def test_a_row_with_no_time_is_left_out_even_when_imputing():
    with pytest.warns(gw.DataWarning, match="left out 1 of"):
        model = gw.fit(TABLE.assign(t=np.where(STEP == 9, np.nan, STEP)), "y", cv=5, time="t", impute=True)
    assert model.rows == ROWS - 1


def test_clusters_leave_the_folds_to_the_time():
    assert gw.fit(X, Y, cv=5, time=STEP, cluster=STEP % 40).held_out.rmse == EXPECTED


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": STEP, "groups": STEP % 9}, "not both"),
        ({"time": STEP % 5}, "5 folds in time need 6 distinct times"),
        ({"time": np.where(STEP % 2, "early", "late")}, "needs dates or numbers"),
        ({"time": DATES.where(np.arange(ROWS) != 4)}, "missing value at row 4"),
        ({"time": [*FORMS["iso"][:-1], "soon"]}, "soon"),
        ({"time": STEP[1:]}, "each of the 203 rows"),
    ],
)
def test_bad_times_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gw.fit(X, Y, cv=5, **options)

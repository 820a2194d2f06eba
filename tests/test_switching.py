"""Each row of docs/switching.md: on generated data, the call here gives what the other library's call does."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.outliers_influence import variance_inflation_factor

import gradwalk as gw
from gradwalk.sklearn import GradientDescentRegressor

ROWS, ALPHA, RATIO = 600, 0.1, 0.3
EXACT = {"tol": 1e-12}
PATIENT = {"tol": None, "max_iter": 300, "random_state": 0}

rng = np.random.default_rng(0)
X = rng.normal(size=(ROWS, 2)) @ [[1, 0.5], [0, 2]]
firm, year = np.divmod(np.arange(ROWS), 20)
y = X @ [2, -1] + np.sin(firm) + 0.1 * year + rng.standard_t(5, ROWS)
s = rng.uniform(0.5, 2, ROWS)
df = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "firm": firm, "year": year, "s": s, "y": y})
SLOPES = ["a", "b"]


def assert_same_line(model, estimator, atol=1e-6):
    assert_allclose([*model.weights, model.bias], np.append(estimator.coef_, estimator.intercept_), atol=atol)


def assert_same_slopes(model, estimates, std_errors):
    ours = model.coefficients().loc[SLOPES]
    assert_allclose(ours.estimate, estimates[SLOPES], rtol=1e-6)
    assert_allclose(ours.std_error, std_errors[SLOPES], rtol=1e-6)


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (linear_model.LinearRegression(), {}),
        (linear_model.LinearRegression(fit_intercept=False), {"fit_bias": False}),
        (linear_model.LinearRegression(positive=True), {"bounds": (0, None)}),
        (linear_model.Ridge(50), {"l2": 50 / s.sum()}),
        (linear_model.Lasso(ALPHA, **EXACT), {"l1": 2 * ALPHA}),
        (linear_model.ElasticNet(ALPHA, l1_ratio=RATIO, **EXACT), {"l1": 2 * ALPHA * RATIO, "l2": ALPHA * (1 - RATIO)}),
        (linear_model.QuantileRegressor(quantile=0.8, alpha=ALPHA), {"loss": gw.Quantile(0.8), "l1": ALPHA}),
    ],
)
def test_scikit_learn_estimators(estimator, options):
    assert_same_line(gw.fit(X, y, sample_weight=s, **options), estimator.fit(X, y, sample_weight=s))


@pytest.mark.parametrize("weights", [np.ones(ROWS), 3 * s], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("theirs", "l1", "l2", "loss"),
    [
        ({}, 0, 1, "squared"),
        ({"penalty": "l1"}, 2, 0, "squared"),
        ({"penalty": "elasticnet", "l1_ratio": RATIO}, 2 * RATIO, 1 - RATIO, "squared"),
        ({"loss": "huber", "epsilon": 1.0}, 0, 1 / 2, gw.Huber(1.0)),
    ],
)
def test_scikit_learn_sgd_heads_for_the_same_minimum(theirs, l1, l2, loss, weights):
    estimator = linear_model.SGDRegressor(alpha=ALPHA, eta0=0.01 / weights.mean(), **theirs, **PATIENT)
    alpha = ALPHA * ROWS / weights.sum()
    model = gw.fit(X, y, sample_weight=weights, loss=loss, l1=l1 * alpha, l2=l2 * alpha)
    assert_same_line(model, estimator.fit(X, y, sample_weight=weights), atol=0.03)


def test_scikit_learn_huber():
    estimator = linear_model.HuberRegressor(epsilon=1.5, alpha=20, **EXACT).fit(X, y)
    scale = estimator.scale_
    assert_same_line(gw.fit(X, y, loss=gw.Huber(1.5 * scale), l2=20 * scale / (2 * ROWS)), estimator, atol=1e-4)


def test_scikit_learn_scaler():
    pipeline = make_pipeline(StandardScaler(), linear_model.Lasso(ALPHA, **EXACT)).fit(X, y)
    assert_allclose(gw.fit(X, y, l1=2 * ALPHA, standardize=True).predict(X), pipeline.predict(X), atol=1e-6)


@pytest.mark.parametrize(
    ("search", "options"),
    [
        (linear_model.LassoCV(), {"l1": "auto"}),
        (linear_model.RidgeCV(), {"l2": "auto"}),
        (linear_model.ElasticNetCV(), {"l1": "auto", "l2": "auto"}),
    ],
)
def test_scikit_learn_searches_choose_a_near_line(search, options):
    pipeline = make_pipeline(StandardScaler(), search).fit(X, y)
    assert np.std(gw.fit(X, y, **options).predict(X) - pipeline.predict(X)) < 0.02 * y.std()


def test_scikit_learn_imputer_and_encoder():
    table = df[["a", "firm"]].assign(a=df.a.mask(year == 3))
    columns = make_column_transformer(
        (SimpleImputer(add_indicator=True), ["a"]), (OneHotEncoder(drop="first", sparse_output=False), ["firm"])
    )
    pipeline = make_pipeline(columns, linear_model.LinearRegression()).fit(table, y)
    assert_allclose(gw.fit(table, y, impute=True, categorical="firm").predict(table), pipeline.predict(table))


def test_scikit_learn_imputer_on_an_array():
    holes = np.where((year == 3)[:, None] & [True, False], np.nan, X)
    pipeline = make_pipeline(SimpleImputer(add_indicator=True), linear_model.LinearRegression()).fit(holes, y)
    assert_allclose(GradientDescentRegressor(impute=True).fit(holes, y).predict(holes), pipeline.predict(holes))
    assert_allclose(gw.fit(pd.DataFrame(holes), y, impute=True).predict(pd.DataFrame(holes)), pipeline.predict(holes))
    with pytest.raises(ValueError, match="table"):
        gw.fit(holes, y, impute=True)


def test_scikit_learn_encoder_with_a_penalty():
    table = df[["firm", "a"]]
    columns = make_column_transformer((OneHotEncoder(sparse_output=False), ["firm"]), remainder="passthrough")
    pipeline = make_pipeline(columns, linear_model.Ridge(50)).fit(table, y)
    assert_same_line(gw.fit(table, y, categorical="firm", l2=50 / ROWS), pipeline[-1])


def test_scikit_learn_held_out_rows():
    labels = firm % 5
    predicted = cross_val_predict(linear_model.LinearRegression(), X, y, groups=labels, cv=LeaveOneGroupOut())
    assert gw.fit(X, y, cv=5, groups=labels).held_out.loss == pytest.approx(np.mean((predicted - y) ** 2))


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({}, {}),
        *(({"cov_type": kind}, {"errors": kind}) for kind in ("HC0", "HC1", "HC2", "HC3")),
        ({"cov_type": "HAC", "cov_kwds": {"maxlags": 4, "use_correction": True}}, {"errors": "HAC", "lags": 4}),
        ({"cov_type": "cluster", "cov_kwds": {"groups": firm}}, {"cluster": "firm"}),
    ],
)
def test_statsmodels_errors(theirs, ours):
    result, model = smf.ols("y ~ a + b", df).fit(use_t=True, **theirs), gw.fit(df, formula="y ~ a + b", **ours)
    assert_same_slopes(model, result.params, result.bse)
    table = model.coefficients().loc[SLOPES]
    assert_allclose(table[["low", "high"]], result.conf_int().loc[SLOPES])
    assert_allclose(table.p, result.pvalues[SLOPES], rtol=1e-6)
    assert_allclose(model.covariance().loc[SLOPES, SLOPES], result.cov_params().loc[SLOPES, SLOPES])


def test_statsmodels_arithmetic_in_a_formula():
    formula = "y ~ a + b + I(a**2)"
    result = smf.ols(formula, df).fit()
    assert_same_slopes(gw.fit(df, formula=formula), result.params, result.bse)


def test_statsmodels_weights():
    result = smf.wls("y ~ a + b", df, weights=df.s).fit()
    assert_same_slopes(gw.fit(df, formula="y ~ a + b", sample_weight="s"), result.params, result.bse)


def test_statsmodels_zero_weights():
    table = df.assign(s=df.s.where(year > 0, 0))
    result = smf.wls("y ~ a + b", table[table.s > 0], weights=table.s[table.s > 0]).fit()
    assert_same_slopes(gw.fit(table, formula="y ~ a + b", sample_weight="s"), result.params, result.bse)


def test_statsmodels_weighted_intervals():
    theirs = smf.wls("y ~ a + b", df, weights=s).fit().get_prediction(df, weights=s).conf_int(obs=True)
    model = gw.fit(df, formula="y ~ a + b", sample_weight="s")
    assert_allclose(np.transpose(model.predict_interval(df)), theirs)
    assert_allclose(np.transpose(model.predict_interval(df[SLOPES], sample_weight=s)), theirs)


def test_statsmodels_clusters_beside_a_nested_category():
    formula = "y ~ a + b + C(firm)"
    result = smf.ols(formula, df).fit(cov_type="cluster", cov_kwds={"groups": firm}, use_t=True)
    k, m = len(result.params), firm.max()
    factor = np.sqrt((ROWS - k + m) / (ROWS - k))
    assert_same_slopes(gw.fit(df, formula=formula, cluster="firm"), result.params, result.bse / factor)


def test_statsmodels_anova_with_an_interaction():
    formula = "y ~ C(year)*a + b"
    theirs, ours = anova_lm(smf.ols(formula, df).fit(), typ=2), gw.fit(df, formula=formula).anova()
    assert_allclose(np.sort(ours.F), np.sort(theirs.F.dropna()))


def test_statsmodels_robust_lines():
    huber, quantile = smf.rlm("y ~ a + b", df).fit(), smf.quantreg("y ~ a + b", df).fit(q=0.8)
    assert_allclose(gw.fit(X, y, loss="huber").weights, huber.params[SLOPES], atol=1e-3)
    assert_allclose(gw.fit(X, y, loss=gw.Quantile(0.8)).weights, quantile.params[SLOPES], atol=1e-3)


def test_statsmodels_checks():
    formula = "y ~ C(year) + a + b"
    result, model = smf.ols(formula, df).fit(), gw.fit(df, formula=formula)
    intervals = result.get_prediction(df).conf_int(obs=True)
    assert_allclose(np.transpose(model.predict_interval(df)), intervals)
    assert_allclose(model.anova().F, anova_lm(result, typ=2).F[:-1])
    assert_allclose(model.vif()["b"], variance_inflation_factor(result.model.exog, result.model.exog.shape[1] - 1))
    theirs, ours = result.get_influence(), model.influence(df)
    assert_allclose(ours.leverage, theirs.hat_matrix_diag)
    assert_allclose(ours.cooks_distance, theirs.cooks_distance[0])
    assert_allclose(ours.studentized, theirs.resid_studentized_external)


SD, WEIGHTED_SD = y.std(), np.sqrt(np.cov(y, aweights=s, ddof=0))


@pytest.mark.parametrize(
    ("options", "theirs"),
    [
        ({"l1": 2 * ALPHA}, [0.964449975057, 1.93140283992, -1.00947684161]),
        ({"l2": ALPHA / SD}, [0.967180813915, 1.97837484802, -1.03045611753]),
        ({"l1": 2 * ALPHA, "bounds": (0, None)}, [0.952847086841, 1.4056895162, 0]),
        (
            {"l1": 2 * ALPHA * RATIO, "l2": ALPHA * (1 - RATIO) / SD},
            [0.966385869834, 1.96470403894, -1.02435666234],
        ),
        (
            {"l1": 2 * ALPHA * RATIO, "l2": ALPHA * (1 - RATIO) / SD, "standardize": False},
            [0.966494203396, 1.97575379024, -1.05111226476],
        ),
        (
            {"l1": 2 * ALPHA * RATIO, "l2": ALPHA * (1 - RATIO) / WEIGHTED_SD, "sample_weight": s},
            [1.00196545812, 1.98747599668, -1.04232929236],
        ),
    ],
)
def test_glmnet(options, theirs):
    """The figures are from glmnet 5.0 in R, with lambda = ALPHA, alpha = 1, 0 or RATIO, and thresh = 1e-20."""
    model = gw.fit(X, y, **{"standardize": True} | options)
    assert_allclose([model.bias, *model.weights], theirs, rtol=1e-8)


def test_glmnet_cross_validation():
    """Against cv.glmnet(X, y, foldid = firm %% 5 + 1), whose grid has other steps and ends sooner."""
    path = gw.fit(X, y, l1="auto", cv=5, groups=firm % 5).penalty_path
    best = path.loc[path.loss.idxmin()]
    assert path.l1[0] / 2 == pytest.approx(1.65591279521, rel=1e-5)
    assert (best.loss, best.std_error) == pytest.approx((2.4083123482, 0.20803242998), rel=0.01)
    assert path.l1[path.loss <= best.loss + best.std_error].max() / 2 == pytest.approx(0.257606403193, rel=0.1)


@pytest.mark.parametrize(
    ("options", "theirs"),
    [
        ({}, [2.02517595581, 0.0577980904068, 4.01984070585e-142]),
        ({"errors": "HC1"}, [2.02517595581, 0.0627085936406, 5.06911733827e-129]),
        ({"cluster": "firm"}, [2.02517595581, 0.0675541228855, 2.24236018841e-23]),
        ({"cluster": ["firm", "year"]}, [2.02517595581, 0.0563957933965, 6.28682635915e-19]),
        ({"sample_weight": "s"}, [2.02660721018, 0.0573537465447, 1.62774942393e-143]),
    ],
)
def test_fixest(options, theirs):
    """The figures are from fixest 0.14.2 in R, for feols(y ~ a + b | firm + year)."""
    table = gw.fit(df, formula="y ~ a + b + C(firm) + C(year)", **options).coefficients()
    assert_allclose(table.loc["a", ["estimate", "std_error", "p"]], theirs, rtol=1e-8)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"vcov": "iid"}, {}),
        ({"vcov": "hetero"}, {"errors": "HC1"}),
        ({"vcov": {"CRV1": "firm"}}, {"cluster": "firm"}),
        ({"vcov": "iid", "weights": "s"}, {"sample_weight": "s"}),
    ],
)
def test_pyfixest_fixed_effects(theirs, ours):
    result = pytest.importorskip("pyfixest").feols("y ~ a + b | firm + year", df, **theirs)
    assert_same_slopes(gw.fit(df, formula="y ~ a + b | firm + year", **ours), result.coef(), result.se())


def test_pyfixest_two_way_clusters():
    pf = pytest.importorskip("pyfixest")
    result = pf.feols("y ~ a + b | firm + year", df, vcov={"CRV1": "firm+year"}, ssc=pf.ssc(G_df="conventional"))
    model = gw.fit(df, formula="y ~ a + b + C(firm) + C(year)", cluster=["firm", "year"])
    assert_same_slopes(model, result.coef(), result.se())


def test_pyfixest_several_models():
    feols = pytest.importorskip("pyfixest").feols
    halves = df.assign(half=firm // 15)
    theirs = [result.coef()["a"] for result in feols("y ~ a", halves, split="half").to_list()]
    assert_allclose(gw.fit_each(halves, formula="y ~ a", by="half").coefficients().a, theirs)
    theirs = [result.coef()["a"] for result in feols("y + b ~ a", df).to_list()]
    assert_allclose(gw.fit_each(df, ["y", "b"], features="a").coefficients().a, theirs)

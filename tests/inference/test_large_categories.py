"""Inference beside a category that the solver eliminates, against dummy columns."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import OLSInfluence

import gradwalk as gw

LEVELS = 120


def make_sales(rng, rows=1200, stores=LEVELS):
    store = rng.permutation(rows) % stores
    price = rng.standard_normal(stores)[store] + rng.standard_normal(rows) + 5
    frame = pd.DataFrame({"price": price, "store": [f"s{j:05}" for j in store], "day": rng.choice([*"abc"], rows)})
    noise = rng.standard_normal(rows) * price / 5
    return frame.assign(w=rng.uniform(0.5, 2, rows), units=rng.standard_normal(stores)[store] / 3 - price + noise)


def dummies(frame, model):
    columns = pd.get_dummies(frame[["price", "store", "day"]], prefix_sep="=", dtype=float)[list(model.features)]
    return (sm.add_constant(columns) if model.fit_bias else columns).to_numpy()


@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize("kind", ["classical", "HC1", "HC3"])
def test_errors_tests_and_intervals_match_statsmodels(kind, fit_bias, rng, tmp_path):
    sales = make_sales(rng)
    gw.fit(sales, sample_weight="w", errors=kind, fit_bias=fit_bias).save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    assert model.coefficient_covariance.design.absorbed
    design, names = dummies(sales, model), model.coefficients().index
    peer = sm.WLS(sales.units, design, sales.w).fit(cov_type=kind.replace("classical", "nonrobust"), use_t=True)
    assert_allclose(model.coefficients().std_error, peer.bse, rtol=1e-8)
    covariance = pd.DataFrame(peer.cov_params().to_numpy(), names, names)
    listed = model.covariance().index
    assert_allclose(model.covariance(), covariance.loc[listed, listed], rtol=1e-7)
    for term, test in model.anova()[["F", "df", "p"]].iterrows():
        expected = peer.f_test(np.eye(len(names))[names.str.startswith(term)])
        assert_allclose(test, [expected.fvalue, expected.df_num, expected.pvalue], rtol=1e-6)
    bounds = peer.get_prediction(design[:50], weights=sales.w[:50]).conf_int(obs=True)
    assert_allclose(model.predict_interval(sales[:50]), bounds.T, rtol=0, atol=1e-8)
    assert f"{peer.aic:.2f}" in model.summary()


def test_influence_and_inflation(rng):
    sales = make_sales(rng).drop(columns="w")
    model = gw.fit(sales)
    design = dummies(sales, model)
    peer = OLSInfluence(sm.OLS(sales.units.to_numpy(), design).fit())
    for table in (model.influence(sales), model.influence(design[:, 1:], sales.units)):
        assert_allclose(table[["leverage", "cooks_distance"]].T, [peer.hat_matrix_diag, peer.cooks_distance[0]], 1e-7)
    unexplained = 1 - sm.OLS(design[:, 1], np.delete(design, 1, axis=1)).fit().rsquared
    assert model.vif()["price"] == pytest.approx(1 / unexplained)


def test_an_absorbed_column_has_no_estimate_and_takes_the_levels_errors_with_it(rng):
    sales = make_sales(rng).drop(columns="w")
    sales.insert(0, "area", 80.0 + 40 * (sales.store >= "s00100"))
    model, without = gw.fit(sales), gw.fit(sales.drop(columns="area"))
    table = model.coefficients()
    assert table.loc["area"].isna().all()
    assert "Absorbed by the categories, which leave nothing to estimate: area." in model.summary()
    decided = table.dropna().index  # the stores as large as the baseline still differ from it by what is theirs alone
    assert list(decided) == ["price", *(f"store=s{j:05}" for j in range(1, 100)), "day=b", "day=c"]
    assert_allclose(table.loc[decided], without.coefficients().loc[decided], rtol=1e-7)
    assert_allclose(model.predict_interval(sales), without.predict_interval(sales), rtol=0, atol=1e-8)
    with pytest.warns(gw.DataWarning, match="area"):
        assert np.isnan(model.predict_interval(sales[:1].assign(area=100))).all()


def test_an_unseen_level_has_no_interval(rng):
    sales = make_sales(rng).drop(columns="w")
    with pytest.warns(gw.DataWarning, match="no interval for 1 row"):
        low, _ = gw.fit(sales, impute=True).predict_interval(sales[:2].assign(store=["s00001", "new"]))
    assert np.isnan(low).tolist() == [False, True]


def test_huber_errors_equal_those_of_dummy_columns(rng):
    sales = make_sales(rng).drop(columns="w")
    model = gw.fit(sales, loss=gw.Huber(1.5), errors="HC1")
    plain = gw.fit(dummies(sales, model)[:, 1:], sales.units, loss=gw.Huber(1.5), errors="HC1")
    assert_allclose(model.coefficients().std_error, plain.coefficients().std_error, rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"errors": "HC1"}, {"cluster": "store", "categorical": ["store"]}])
def test_the_file_grows_with_the_levels(options, rng, tmp_path):
    gw.fit(make_sales(rng, 20_000, 4000), sample_weight="w", **options).save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 4000 * 300


def test_beside_two_large_categories_the_numbers_keep_their_errors(rng, tmp_path):
    from scipy import sparse
    from scipy.sparse.linalg import lsmr

    sales = make_sales(rng, 40_000, 3000).drop(columns=["w", "day"])
    sales.insert(2, "buyer", [f"b{j}" for j in rng.permutation(40_000) % 2500])
    levels = [
        sparse.csr_array((np.ones(40_000), (sales.index, pd.factorize(sales[name])[0]))) for name in ("store", "buyer")
    ]
    effects = sparse.hstack(levels)
    x, y = (
        sales[name] - effects @ lsmr(effects, sales[name], atol=1e-14, btol=1e-14)[0] for name in ("price", "units")
    )
    scores, df = x * (y - x * (x @ y) / (x @ x)), 40_000 - 5500
    by_store = scores.groupby(sales.store).sum()
    for options, variance in [
        ({}, ((y @ y) - (x @ y) ** 2 / (x @ x)) / df * (x @ x)),
        ({"errors": "HC1"}, scores @ scores * 40_000 / df),
        ({"cluster": "store", "categorical": ["store"]}, by_store @ by_store * 3000 / 2999 * 39_999 / (df + 2999)),
    ]:
        gw.fit(sales, **options).save(tmp_path / "model.json")
        model = gw.load(tmp_path / "model.json")
        assert model.coefficients().std_error.dropna().to_dict() == pytest.approx({"price": variance**0.5 / (x @ x)})
        assert "No standard errors for the bias" in model.summary()
    with pytest.raises(ValueError, match="too many levels"):
        model.predict_interval(sales)
    with pytest.raises(ValueError, match="one large category"):
        gw.fit(sales, errors="HC3")


def test_a_third_category_is_compared_with_both_the_others(rng):
    """Firms, states by year and industries by year. The last repeats both the industries and the years."""
    firm, year = np.divmod(np.arange(1600 * 12), 12)
    state, industry = rng.integers(0, 30, 1600)[firm], rng.integers(0, 25, 1600)[firm]
    panel = pd.DataFrame({"firm": firm, "state": state * 12 + year, "industry": industry * 12 + year})
    panel = panel.assign(x=rng.normal(size=len(firm)), y=np.sin(panel.industry) + rng.normal(size=len(firm)))
    model = gw.fit(panel, formula="y ~ x + C(firm) + C(state) + C(industry)")
    parameters = 1 + 1600 + (30 * 12 - 30) + (25 * 12 - 25 - 12 + 1)
    assert f" and {len(firm) - parameters:,} degrees of freedom" in model.summary()
    assert_allclose((panel.y - model.predict(panel)).groupby(panel.industry).mean(), 0, atol=1e-8)

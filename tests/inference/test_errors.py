import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse
from statsmodels.stats.outliers_influence import OLSInfluence, variance_inflation_factor

import gradwalk as gw
from gradwalk._cli import main


def uneven(rng, n=200):
    X = rng.standard_normal((n, 3)) @ [[1, 0.5, 0], [0, 1, 0.5], [0, 0, 1]] + 3
    return X, X @ [1, -2, 0.1] + 4 + rng.standard_normal(n) * np.abs(X[:, 0] - 3)


def as_table(peer):
    return np.column_stack([peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int()])


@pytest.fixture
def shops(rng):
    frame = pd.DataFrame({"area": rng.uniform(1, 9, 300), "region": rng.choice([*"abcd"], 300), "age": rng.random(300)})
    noise = rng.standard_normal(300) * frame.area
    return frame.assign(w=rng.uniform(0.5, 2, 300), sales=3 * frame.area + 2 * (frame.region == "c") + noise)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("kind", ["classical", "HC0", "HC1", "HC2", "HC3"])
def test_each_kind_matches_statsmodels(kind, weighted, fit_bias, storage, rng):
    X, y = uneven(rng)
    s = rng.integers(0, 4, len(y)) / 2 if weighted else np.ones(len(y))
    design = sm.add_constant(X) if fit_bias else X
    peer = sm.WLS(y[s > 0], design[s > 0], s[s > 0]).fit(cov_type=kind.replace("classical", "nonrobust"), use_t=True)
    model = gw.fit(storage(X), y, errors=kind, fit_bias=fit_bias, sample_weight=s if weighted else None)
    assert_allclose(model.coefficients(), as_table(peer), rtol=1e-8)
    assert_allclose(model.covariance(), peer.cov_params(), rtol=1e-8)
    bounds = peer.get_prediction(design, weights=np.ones(len(y))).conf_int(obs=True)
    assert_allclose(model.predict_interval(storage(X), sample_weight=1), bounds.T, rtol=0, atol=1e-8)
    assert model.errors == kind
    for fact in (kind, f"{peer.aic:.2f}", f"{peer.bic:.2f}", f"{float(peer.fvalue):.6g} on 3 and {peer.df_resid:.0f}"):
        assert fact in model.summary()
    assert not fit_bias or f"{peer.rsquared_adj:.6f}" in model.summary()


@pytest.mark.parametrize("kind", ["HC1", "HC3"])
def test_robust_errors_keep_their_digits_on_awkward_columns(kind, rng):
    """Many blocks; a timestamp; two columns that nearly agree; and targets whose fourth powers would overflow."""
    X, y = uneven(rng, 120_000)
    X = (X * 1024).round() / 1024  # so that the awkward columns are exact
    awkward = np.column_stack([X[:, 0] + 2**30, X[:, 1], X[:, 1] + X[:, 2] / 2**20])
    peer = sm.OLS(y, sm.add_constant(X)).fit(cov_type=kind)
    assert_allclose(gw.fit(awkward, y * 1e100, errors=kind).coefficients().t.iloc[[1, 3]], peer.tvalues[[1, 3]], 1e-7)
    assert_allclose(gw.fit(X, y * 1e100, errors=kind).coefficients().t, peer.tvalues, 1e-9)


@pytest.mark.parametrize("kind", ["classical", "HC1", "HC3"])
def test_anova_tests_each_term_by_the_models_own_errors(kind, shops):
    model = gw.fit(shops, "sales", sample_weight="w", errors=kind)
    peer = smf.wls("sales ~ area + region + age", shops, weights=shops.w)
    peer = peer.fit(cov_type=kind.replace("classical", "nonrobust"), use_t=True).wald_test_terms(scalar=True).table
    table = model.anova()
    assert (list(table.index), list(table)) == (
        ["area", "region", "age"],
        ["F", "df", "p"] + ["sum_sq"] * (kind == "classical"),
    )
    assert_allclose(
        table.iloc[:, :3], peer.loc[table.index, ["statistic", "df_constraint", "pvalue"]].astype(float), 1e-8
    )


def test_a_dependent_term_has_no_test_and_spoils_no_other(shops):
    table = gw.fit(shops.assign(months=12 * shops.age), "sales", errors="HC1").anova()
    assert table.F[["age", "months"]].isna().all()
    assert_allclose(table.loc[["area", "region"]], gw.fit(shops, errors="HC1").anova().loc[["area", "region"]], 1e-8)


@pytest.mark.parametrize("kind", ["classical", "HC1"])
def test_a_partly_dependent_term_is_tested_on_what_it_adds(kind, shops):
    shops = shops.drop(columns="w").assign(coast=1000.0 * (shops.region > "b"))
    model = gw.fit(shops, "sales", errors=kind)
    shops = shops.assign(b=1.0 * (shops.region == "b"), d=1.0 * (shops.region == "d"))
    peer = smf.ols("sales ~ area + age + coast + b + d", shops).fit(cov_type=kind.replace("classical", "nonrobust"))
    assert_allclose(model.anova().loc["region", ["F", "df"]], [peer.f_test("b, d").fvalue, 2], 1e-8)
    assert f"{float(peer.fvalue):.6g} on 5 and" in model.summary()


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_variance_inflation(loss, rng):
    X, y = uneven(rng)
    expected = [variance_inflation_factor(sm.add_constant(X), j) for j in (1, 2, 3)]
    assert_allclose(gw.fit(X, y, loss=loss).vif(), expected, 1e-9)
    padded = np.column_stack([X, 2 * X[:, 2], np.ones(len(y))])
    assert_allclose(gw.fit(padded, y, loss=loss).vif(), [*expected[:2], np.inf, np.inf, np.nan], 1e-9)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weighted", [True, False])
def test_influence_matches_statsmodels(weighted, storage, rng):
    X, y = uneven(rng, 60)
    s = rng.uniform(0.5, 2, 60) if weighted else None
    root = np.sqrt(s) if weighted else np.ones(60)
    peer = OLSInfluence(sm.OLS(y * root, sm.add_constant(X) * root[:, None]).fit())
    table = gw.fit(storage(X), y, sample_weight=s, errors="HC1").influence(storage(X), y, sample_weight=s)
    assert list(table) == ["residual", "leverage", "studentized", "cooks_distance"]
    expected = [peer.resid / root, peer.hat_matrix_diag, peer.resid_studentized_external, peer.cooks_distance[0]]
    assert_allclose(table.T, expected, rtol=1e-8)


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
def test_influence_keeps_a_tables_rows_in_order(shops, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    shops = shops.drop(columns="w").set_axis(range(1000, 1300))
    shops.loc[1003, "area"] = shops.loc[1007, "sales"] = np.nan
    shops.to_csv(tmp_path / "shops.csv", index=False)
    model = gw.fit(shops)
    table = model.influence(shops)
    assert table.index.equals(shops.index)
    assert table.loc[[1003, 1007]].isna().all(axis=None)
    assert table.leverage.sum() == pytest.approx(6)
    assert_allclose(model.influence(tmp_path / "shops.csv"), table, 1e-9)
    assert_allclose(model.influence(shops.drop(columns="sales"), shops.sales), table, 1e-9)
    assert_allclose(model.influence(dd.from_pandas(shops, 3)).compute(), table, 1e-9)
    with pytest.raises(ValueError, match="299"):
        model.influence(shops, shops.sales.to_numpy()[1:])


def test_a_row_that_the_line_must_pass_through_has_no_studentized_residual(rng):
    X, y = uneven(rng, 30)
    X = np.column_stack([X, np.arange(30) == 4])
    model = gw.fit(X, y, errors="HC3")
    assert_allclose(model.influence(X, y).loc[4], [0, 1, np.nan, np.nan], atol=1e-9)
    assert model.coefficients().std_error.isna().tolist() == [False] * 4 + [True]


@pytest.mark.parametrize("loss", ["huber", gw.Quantile(0.5), gw.Quantile(0.8)])
def test_intervals_of_robust_losses_cover_under_uneven_noise(loss):
    from scipy.stats import norm

    rng, shift = np.random.default_rng(1), norm.ppf(getattr(loss, "q", 0.5))
    covered = []
    for _ in range(300):
        X = rng.uniform(0, 2, (400, 2))
        y = 1 + X @ [2, -1] + (0.5 + X[:, 0]) * (rng.standard_normal(400) - shift)
        table = gw.fit(X, y, loss=loss, errors="HC1").coefficients()
        covered.append((table.low <= [1, 2, -1]) & (table.high >= [1, 2, -1]))
    assert 0.93 <= np.mean(covered) <= 0.97


def test_huber_errors_are_the_sandwich(rng):
    X, y = uneven(rng)
    s, design = rng.uniform(0.5, 2, len(y)), sm.add_constant(X)
    model = gw.fit(X, y, loss=gw.Huber(0.7), sample_weight=s, errors="HC1")
    r = y - model.predict(X)
    moves = (design * (s * r.clip(-0.7, 0.7))[:, None]) @ np.linalg.inv(design.T * s * (abs(r) <= 0.7) @ design)
    assert_allclose(model.covariance(), moves.T @ moves * 200 / 196, rtol=1e-6)


def test_a_quantile_among_ties_has_no_errors(rng):
    model = gw.fit(rng.standard_normal((300, 2)), rng.random(300) < 0.1, loss=gw.Quantile(0.5), errors="HC1")
    assert "No standard errors: too few distinct residuals" in model.summary()


@pytest.mark.parametrize("kind", ["classical", "HC1", "HC3"])
def test_an_exact_fit_has_errors_of_zero(kind):
    model = gw.fit(np.arange(8.0), 2 * np.arange(8.0), errors=kind)
    assert_allclose(model.coefficients().std_error, 0, atol=1e-14)
    assert "The fit is exact" in model.summary()
    assert len(model.anova()) == 1


def test_a_penalised_fit_gives_none_and_says_why(rng):
    X, y = uneven(rng)
    model = gw.fit(X, y, l2=0.1, errors="HC1")
    assert (model.errors, list(model.coefficients())) == (None, ["estimate"])
    assert "No standard errors: a penalty" in model.summary()
    for method in (model.covariance, model.anova, model.vif, lambda: model.influence(X, y)):
        with pytest.raises(ValueError, match="penalty"):
            method()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"errors": "HC4"}, "must be"),
        ({"errors": True}, "must be"),
        ({"errors": "HC3", "loss": "huber"}, "squared loss"),
    ],
)
def test_bad_requests_are_refused(options, message, rng):
    with pytest.raises(ValueError, match=message):
        gw.fit(*uneven(rng), **options)


@pytest.mark.parametrize("options", [{}, {"errors": "HC3"}, {"errors": "HC1", "loss": gw.Quantile(0.3)}])
def test_everything_survives_saving(options, shops, tmp_path):
    model = gw.fit(shops.assign(flat=3), "sales", sample_weight="w", **options)
    model.save(tmp_path / "model.json")
    loaded = gw.load(tmp_path / "model.json")
    assert loaded.summary() == model.summary()
    for method in ("coefficients", "covariance", "anova", "vif"):
        assert getattr(loaded, method)().equals(getattr(model, method)())


def test_the_shell_prints_errors_and_shows_a_saved_model(shops, tmp_path, capsys):
    shops.assign(flat=3).to_csv(path := tmp_path / "shops.csv", index=False)
    model, saved = gw.fit(path, "sales", errors="HC3"), str(tmp_path / "model.json")
    main(["fit", str(path), "--target", "sales", "--errors", "hc3", "--json", "--save", saved])
    result = json.loads(capsys.readouterr().out)
    assert result["errors"] == "HC3"
    assert result["coefficients"]["area"] == model.coefficients().loc["area"].to_dict()
    assert result["coefficients"]["flat"]["std_error"] is None
    main(["show", saved])
    assert capsys.readouterr().out == model.summary() + "\n"
    main(["show", saved, "--json"])
    assert json.loads(capsys.readouterr().out) == result


@pytest.mark.parametrize("dtype", ["string", "Int64", "category"])
def test_labels_of_pandas_own_types(dtype, rng):
    import dask.array as da

    X, y = uneven(rng)
    labels = pd.Series(np.arange(200) % 25).astype(dtype)
    on_cluster = gw.fit(da.from_array(X, (70, 3)), da.from_array(y, 70), cluster=labels.array)
    assert_allclose(on_cluster.covariance(), gw.fit(X, y, cluster=labels).covariance())
    labels[7] = None
    with pytest.raises(ValueError, match="cluster has a missing value at row 7"):
        gw.fit(X, y, cluster=labels)


def test_influence_never_guesses_a_weighted_fits_weights(rng):
    X, y = uneven(rng)
    table = pd.DataFrame(X, columns=[*"abc"]).assign(w=rng.uniform(1, 3, 200), y=y)
    with pytest.raises(ValueError, match="give sample_weight"):
        gw.fit(X, y, sample_weight=table.w).influence(X, y)
    model = gw.fit(table, sample_weight="w")
    with pytest.raises(ValueError, match="give sample_weight"):
        model.influence(table.drop(columns="w"))
    assert model.influence(table.rename(columns={"w": "v"}), sample_weight="v").equals(model.influence(table))
    assert model.influence(table).leverage.sum() == pytest.approx(4)
    with pytest.raises(ValueError, match="no column 'v'"):
        model.influence(table, sample_weight="v")


def test_a_quantiles_errors_hold_where_many_rows_lie_on_the_line(rng):
    """Each level puts a row there, and those must not narrow the kernel."""
    estimates = []
    for _ in range(20):
        x, firm = rng.standard_normal(600), np.arange(600) % 120
        rows = {"x": x, "firm": firm, "y": x + np.sin(firm) + rng.standard_normal(600)}
        model = gw.fit(rows, categorical="firm", loss=gw.Quantile(0.5), errors="HC1")
        estimates.append(model.coefficients().loc["x"])
    estimates = pd.DataFrame(estimates)
    assert estimates.std_error.between(0.5 * estimates.estimate.std(), 2 * estimates.estimate.std()).all()


@pytest.mark.parametrize("fit_bias", [True, False])
def test_nearly_equal_columns_of_a_large_sparse_matrix_keep_their_errors_digits(fit_bias, rng):
    """Adding one column to another changes neither the other's weight nor its error."""
    X = sparse.random_array((120_000, 300), density=0.02, format="csc", random_state=rng)
    X.data = rng.integers(1, 2**20, X.nnz).astype(float)
    X.data[X.indptr[-4] :] %= 30
    added, y = sparse.hstack([X[:, :-3], X[:, -3:] + X[:, :3]]), rng.normal(size=120_000)
    found, expected = (gw.fit(each.tocsr(), y, fit_bias=fit_bias).coefficients().std_error for each in (added, X))
    assert_allclose(found[-3:], expected[-3:], rtol=1e-10)


def test_leverages_keep_their_order_over_many_blocks(rng):
    X, y = uneven(rng, 150_001)
    expected = np.square(np.linalg.qr(sm.add_constant(X)).Q).sum(axis=1)
    assert_allclose(gw.fit(X, y).influence(X, y).leverage, expected)


def test_a_target_in_trillions_has_a_covariance(rng):
    X, y = uneven(rng)
    assert_allclose(gw.fit(X, y * 1e12).covariance(), gw.fit(X, y).covariance() * 1e24)


@pytest.mark.parametrize(
    ("loss", "variance"), [(gw.Huber(0.5), 1.26), (gw.Quantile(0.5), np.pi / 2), (gw.Quantile(0.8), 2.04)], ids=str
)
@pytest.mark.parametrize("options", [{"errors": "HC1"}, {"cluster": "f"}, {"cluster": "g", "sample_weight": "w"}])
@pytest.mark.parametrize(("formula", "levels"), [("y ~ a | f", 40), ("y ~ a + C(f)", 400)])
def test_a_level_of_few_rows_has_a_fair_interval(formula, levels, options, loss, variance, rng):
    """It may have no row near the line, or one on it. The variances are each loss's, for one row of normal noise."""
    from scipy.stats import norm

    f, (a, noise) = np.arange(6 * levels) // 6, rng.standard_normal((2, 6 * levels))
    truth = a + np.sin(f)
    y = truth + noise - norm.ppf(getattr(loss, "q", 0.5))
    table = pd.DataFrame({"a": a, "f": f, "g": rng.integers(0, 40, len(f)), "w": 1e3, "y": y})
    low, high = gw.fit(table, formula=formula, loss=loss, **options).predict_interval(table, kind="mean")
    ratios = (high - low) / (2 * 1.96 * np.sqrt(variance / 6))
    assert 0.75 < np.median(ratios) < 1.5
    assert ratios.max() < 8
    assert np.mean((low < truth) & (truth < high)) > 0.8


@pytest.mark.parametrize("levels", [60, 300])
def test_levels_with_no_row_on_the_line_leave_a_slope_its_error(levels, rng):
    """Nine of ten rows lie below each level's line. Over simulated fits, the slope's deviation is about 2.1 / √n."""
    f, errors = np.arange(10 * levels) // 10, []
    for a, noise in rng.standard_normal((10, 2, len(f))):
        table = pd.DataFrame({"a": a, "f": f, "y": a + np.sin(f) + noise})
        errors.append(gw.fit(table, formula="y ~ a | f", loss=gw.Quantile(0.9), errors="HC1").coefficients().std_error)
    assert 0.7 < np.mean(errors) * np.sqrt(len(f)) / 2.1 < 1.3

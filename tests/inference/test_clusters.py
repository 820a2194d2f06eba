import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse

import gradwalk as gw
from gradwalk._cli import main

NUMBERS = ["tenure", "hours"]


def make_panel(rng, rows=900, firms=40, years=22):
    firm, year = rng.integers(0, firms, rows), rng.integers(0, years, rows)
    tenure = rng.standard_normal(firms)[firm] + rng.standard_normal(years)[year] + rng.standard_normal(rows) + 9
    shocks = rng.standard_normal(firms)[firm] * tenure / 9 + rng.standard_normal(years)[year]
    frame = pd.DataFrame({"tenure": tenure, "hours": rng.random(rows), "firm": firm, "year": 2000 + year})
    return frame.assign(w=rng.uniform(0.5, 2, rows), wage=2 * tenure + shocks + rng.standard_normal(rows))


@pytest.fixture
def panel(rng):
    return make_panel(rng)


def clustered(peer, frame, ways):
    groups = frame[ways].to_numpy().squeeze()
    return peer.fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("ways", [["firm"], ["firm", "year"]])
def test_arrays_match_statsmodels(ways, weighted, fit_bias, storage, panel):
    s = panel.w.where((panel.firm != 3) & (panel.index % 7 > 0), 0) if weighted else 1 + 0 * panel.w
    X, y, used = panel[NUMBERS].to_numpy(), panel.wage.to_numpy(), s > 0
    peer = clustered(
        sm.WLS(y[used], (sm.add_constant(X) if fit_bias else X)[used], s[used].to_numpy()), panel[used], ways
    )
    labels = panel[ways].to_numpy().squeeze()
    model = gw.fit(storage(X), y, fit_bias=fit_bias, sample_weight=s if weighted else None, cluster=labels)
    expected = np.column_stack([peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int()])
    assert_allclose(model.coefficients(), expected, rtol=1e-8)
    assert_allclose(model.covariance(), peer.cov_params(), rtol=1e-8)


@pytest.mark.parametrize("ways", [["firm"], ["firm", "year"]])
@pytest.mark.parametrize("order", ["firm", "hours"])
def test_every_source_agrees(ways, order, rng, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    panel = make_panel(rng, 120_000, 500).sort_values(order, ignore_index=True)
    peer = clustered(smf.wls("wage ~ tenure + hours", panel, weights=panel.w), panel, ways)
    panel = panel.assign(firm="firm " + panel.firm.astype(str))
    panel.to_csv(tmp_path / "panel.csv", index=False)
    for table in (panel, tmp_path / "panel.csv", dd.from_pandas(panel, 5)):
        model = gw.fit(table, "wage", features=NUMBERS, sample_weight="w", cluster=ways)
        assert model.errors == f"clustered by {' and '.join(ways)}"
        assert_allclose(model.coefficients().std_error, peer.bse, rtol=1e-8)


def test_the_ways_to_give_clusters(panel):
    table = panel[[*NUMBERS, "wage"]]
    one = gw.fit(panel.drop(columns=["year", "w"]), cluster="firm")
    assert one.features == tuple(NUMBERS)
    assert "clustered by firm (40 clusters)" in one.summary()
    for labels in (panel.firm, panel.firm.tolist(), [panel.firm], panel[["firm"]], "f" + panel.firm.astype(str)):
        assert_allclose(gw.fit(table, cluster=labels, errors="HC1").covariance(), one.covariance(), rtol=1e-10)
    two = gw.fit(panel.drop(columns="w"), cluster=("firm", "year"))
    for labels in (panel[["firm", "year"]], [panel.firm, panel.year], (panel.year.to_numpy(), panel.firm.tolist())):
        assert_allclose(gw.fit(table, cluster=labels).covariance(), two.covariance(), rtol=1e-10)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
@pytest.mark.parametrize("firms", [40, 120])
@pytest.mark.parametrize("ways", [["firm"], ["year"], ["firm", "year"], ["region"]])
def test_a_nested_category_is_not_counted(ways, firms, rng, tmp_path):
    panel = make_panel(rng, 2000, firms).assign(region=lambda frame: frame.firm % 20)
    peer = clustered(smf.wls("wage ~ tenure + hours + C(firm) + C(year)", panel, weights=panel.w), panel, ways)
    nested = {"firm": firms - 1, "region": firms - 1, "year": 21}
    factor = np.sqrt(peer.df_resid / (peer.df_resid + sum(nested[way] for way in ways)))
    columns = {"features": [*NUMBERS, "firm", "year"], "categorical": ["firm", "year"]}
    gw.fit(panel, "wage", **columns, sample_weight="w", cluster=ways).save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    errors = model.coefficients().std_error
    assert_allclose(errors[NUMBERS], peer.bse[NUMBERS] * factor, rtol=1e-8)
    for name in ("firm", "year"):
        levels = errors.filter(like=f"{name}=")
        if name in ways or (name, ways) == ("firm", ["region"]):
            assert levels.isna().all()
            assert np.isnan(model.anova().F[name])
        else:
            assert_allclose(levels, peer.bse.filter(like=f"C({name})") * factor, rtol=1e-7)
    assert "each level lies within one cluster" in model.summary()


@pytest.mark.parametrize("firms", [80, 1200])
def test_features_are_counted_however_the_nested_categories_overlap(firms, rng):
    """Each town's firms add up to its years, so the categories share more than the regions' dummies."""
    panel = make_panel(rng, 30 * firms, firms, years=3).eval("town = firm // 2").eval("region = town % 20")
    formula = "wage ~ tenure + hours + size | firm + town^year"
    model = gw.fit(panel.eval("size = firm ** 2"), formula=formula, cluster="region")
    within = panel[["wage", *NUMBERS]]
    for effect in ["firm", ["town", "year"]] * 30:
        within = within - within.join(panel[["firm", "town", "year"]]).groupby(effect).transform("mean")[within.columns]
    peer = clustered(smf.ols("wage ~ tenure + hours", within), panel, ["region"])
    assert_allclose(model.coefficients().std_error[NUMBERS], peer.bse[NUMBERS], rtol=1e-7)


@pytest.mark.parametrize("firms", [80, 2400])
@pytest.mark.parametrize("nested", ["firm + town", "firm + town^year", "firm + town^year + town^shift"])
@pytest.mark.parametrize("ways", [["region"], ["region", "town"]])
def test_a_further_category_is_counted_beside_nested_ones_that_overlap(ways, nested, firms, rng):
    """As in fixest, k is the two numbers, the bias and 29 products."""
    panel = make_panel(rng, 12 * firms, firms, years=3).eval("town = firm // 4").eval("region = town % 20")
    panel = panel.assign(product=rng.integers(0, 30, len(panel)), shift=rng.integers(0, 2, len(panel)))
    panel = pd.concat([panel, panel], ignore_index=True)  # so that no row is alone in a level
    effects = f"{nested} + product"
    within = {name: gw.fit(panel, formula=f"{name} ~ 1 | {effects}").residuals(panel) for name in ["wage", *NUMBERS]}
    peer = clustered(smf.ols("wage ~ 0 + tenure + hours", pd.DataFrame(within)), panel, ["region"])
    model = gw.fit(panel, formula=f"wage ~ tenure + hours | {effects}", cluster=ways)
    assert_allclose(model.coefficients().std_error, peer.bse * np.sqrt((len(panel) - 2) / (len(panel) - 32)), rtol=1e-7)


def test_terms_are_tested_on_the_clusters_degrees_of_freedom(panel):
    peer = clustered(smf.ols("wage ~ tenure + C(year)", panel), panel, ["firm"]).wald_test_terms(scalar=True).table
    model = gw.fit(panel, "wage", features=["tenure", "year"], categorical=["year"], cluster="firm")
    expected = peer.loc[["tenure", "C(year)"], ["statistic", "df_constraint", "pvalue"]].astype(float)
    assert_allclose(model.anova(), expected, rtol=1e-7)
    assert "on 22 and 39 degrees of freedom" in model.summary()


@pytest.mark.parametrize("loss", ["huber", gw.Quantile(0.5)])
def test_clustered_intervals_of_robust_losses_cover(loss):
    rng, firm, covered = np.random.default_rng(2), np.repeat(np.arange(100), 6), []
    for _ in range(300):
        X = rng.standard_normal((100, 2))[firm] + rng.standard_normal((600, 2))
        noise = (rng.standard_normal(100)[firm] + rng.standard_normal(600)) * (1 + np.abs(X[:, 0]) / 2)
        table = gw.fit(X, 1 + X @ [2, -1] + noise, loss=loss, cluster=firm).coefficients()
        covered.append((table.low <= [1, 2, -1]) & (table.high >= [1, 2, -1]))
    assert 0.93 <= np.mean(covered) <= 0.97


def test_few_clusters_warn_and_one_is_refused(panel):
    with pytest.warns(gw.DataWarning, match="only 5 clusters in firm"):
        model = gw.fit(panel.assign(firm=panel.firm % 5), categorical=["year"], cluster="firm")
    assert np.isnan(model.anova().F["year"])
    with pytest.raises(ValueError, match="two clusters or more"):
        gw.fit(panel.assign(firm=1), cluster="firm")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "firm", "errors": "HC3"}, "leave it out"),
        ({"cluster": "plant"}, "plant"),
        ({"cluster": ["firm", "year", "hours"]}, "cluster"),
        ({"cluster": np.arange(5)}, "cluster"),
    ],
)
def test_bad_clusters_are_refused(options, message, panel):
    with pytest.raises(ValueError, match=message):
        gw.fit(panel, **options)


@pytest.mark.parametrize("flags", [["--cluster", "firm,year"], ["--cluster", "firm", "--cluster", "year"]])
def test_the_shell_clusters(flags, panel, tmp_path, capsys):
    panel.to_csv(tmp_path / "panel.csv", index=False)
    assert main(["fit", str(tmp_path / "panel.csv"), *flags, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    expected = gw.fit(panel, cluster=["firm", "year"]).coefficients().std_error["tenure"]
    assert result["errors"] == "clustered by firm and year"
    assert result["coefficients"]["tenure"]["std_error"] == pytest.approx(expected)

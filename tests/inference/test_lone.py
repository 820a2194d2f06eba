"""Coefficients that one row or cluster identifies, and levels seen once. All the data are generated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gradwalk as gw

LOSSES = ["squared", gw.Huber(1.5), gw.Quantile(0.5)]


def make_towns(rng, towns=30, years=8):
    town, year = np.divmod(np.arange(towns * years), years)
    panel = pd.DataFrame({"town": town, "year": year, "x": rng.normal(size=len(town))})
    panel = panel.assign(w=rng.uniform(0.5, 2, len(town)), y=rng.normal(size=towns)[town] + rng.normal(size=len(town)))
    return panel.assign(pilot=1.0 * (town == 3) * (year >= years // 2))


def no_errors(model):
    errors = model.coefficients().std_error
    return list(errors.index[errors.isna()])


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("effects", "towns", "years"),
    [("1", 30, 8), ("C(town) + C(year)", 30, 8), ("C(town) + C(year)", 120, 8), ("C(year)", 21, 110)],
)
def test_one_treated_town_has_no_clustered_error_and_four_have(effects, towns, years, loss, rng, tmp_path):
    panel, formula = make_towns(rng, towns, years), f"y ~ x + pilot + {effects}"
    options = {"formula": formula, "cluster": "town", "sample_weight": "w", "loss": loss}
    gw.fit(panel, **options).save(tmp_path / "model.json")
    model = gw.load(tmp_path / "model.json")
    assert [name for name in no_errors(model) if "town" not in name and name != "(bias)"] == ["pilot"]
    assert model.covariance().pilot.isna().all()
    assert model.anova().F[["x", "pilot"]].isna().tolist() == [False, True]
    assert "No standard errors for pilot: one cluster alone identifies" in model.summary()
    four = panel.assign(pilot=1.0 * (panel.town < 4) * (panel.year >= years // 2))
    assert "pilot" not in no_errors(gw.fit(four, **options))


@pytest.mark.parametrize(("towns", "years"), [(30, 8), (1300, 1100)])
def test_a_number_that_changes_in_only_one_town(towns, years, rng):
    panel = make_towns(rng, towns).assign(year=lambda frame: rng.integers(0, years, len(frame)))
    panel["tax"] = rng.normal(size=towns)[panel.town] + panel.pilot
    missing = no_errors(gw.fit(panel, formula="y ~ x + tax + C(town) + C(year)", cluster="town"))
    assert ("tax" in missing, "x" in missing) == (True, False)
    panel["tax"] = rng.normal(size=towns)[panel.town] + (panel.index == 5)
    missing = no_errors(gw.fit(panel, formula="y ~ x + tax + C(town) + C(year)", errors="HC1"))
    assert ("tax" in missing, "x" in missing) == (True, False)


def test_the_untreated_town_may_be_the_lone_one(rng):
    panel = make_towns(rng).assign(pilot=lambda frame: 1.0 * (frame.town != 3))
    X = panel[["x", "pilot"]].to_numpy()
    assert no_errors(gw.fit(X, panel.y, cluster=panel.town)) == ["(bias)", "x2"]


def test_either_way_of_clustering_may_hold_the_lone_cluster(rng):
    panel = make_towns(rng, 30, 25).assign(strike=lambda frame: frame.x**2 * (frame.year == 4))
    assert no_errors(gw.fit(panel, formula="y ~ x + pilot + strike", cluster=["town", "year"])) == ["pilot", "strike"]


@pytest.mark.filterwarnings("ignore:only 5 clusters")
def test_more_weights_than_clusters_keep_their_errors(rng):
    assert no_errors(gw.fit(make_towns(rng, 5, 12), formula="y ~ x + C(year)", cluster="town")) == []


@pytest.mark.parametrize(("errors", "loss"), [*(("HC1", loss) for loss in LOSSES), ("HC3", "squared")])
@pytest.mark.parametrize("towns", [5, 120])
def test_what_one_row_identifies_has_no_robust_error(towns, errors, loss, rng):
    panel = make_towns(rng, towns, 30).assign(fire=lambda frame: 1.0 * (frame.index == 40))
    panel.loc[0, "town"] = 999
    options = {"formula": "y ~ x + fire + C(town)", "errors": errors, "loss": loss, "sample_weight": "w"}
    model = gw.fit(panel, **options)
    assert no_errors(model) == ["fire", "town=999"]
    assert model.anova().F.isna().tolist() == [False, True, True]
    assert "No standard errors for fire, town=999: one row alone identifies" in model.summary()
    assert gw.fit(panel, baseline={"town": "999"}, **options).coefficients().std_error.dropna().index.tolist() == ["x"]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("options", [{"errors": "HC1"}, {"cluster": "town"}, {"cluster": ["town", "year"]}])
@pytest.mark.parametrize("singletons", [20, 150])
def test_levels_seen_once_change_no_error(singletons, options, loss, rng):
    panel = make_towns(rng, 22, 21)
    once = panel[:singletons].assign(town=100 + np.arange(singletons), y=rng.normal(size=singletons))
    unweighted = once.assign(w=0.0)  # a second row of no weight does not count
    options = options | {"formula": "y ~ x + C(town)", "sample_weight": "w", "loss": loss}
    found, expected = (gw.fit(each, **options) for each in (pd.concat([once, panel, unweighted]), panel))
    assert_allclose(found.coefficients().loc["x"], expected.coefficients().loc["x"], rtol=1e-4)


@pytest.mark.parametrize("vcov", ["HC1", {"CRV1": "worker"}])
@pytest.mark.filterwarnings("ignore:.*singleton")
def test_singletons_go_round_by_round_as_in_fixest(vcov, rng):
    pyfixest = pytest.importorskip("pyfixest")
    jobs = pd.DataFrame({"worker": rng.integers(0, 300, 900), "firm": rng.integers(0, 150, 900)})
    jobs = jobs.assign(x=rng.normal(size=900), y=rng.normal(size=900))
    peer = pyfixest.feols("y ~ x | worker + firm", jobs, vcov=vcov, demeaner=pyfixest.LsmrDemeaner())
    options = {"errors": "HC1"} if vcov == "HC1" else {"cluster": "worker"}
    found = gw.fit(jobs, formula="y ~ x + C(worker) + C(firm)", **options).coefficients().loc["x"]
    assert_allclose(found[["std_error", "p"]], [peer.se()["x"], peer.pvalue()["x"]], rtol=1e-5)


def test_every_source_finds_the_same(rng, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    panel = make_towns(rng, 120).sample(frac=1, random_state=0, ignore_index=True)
    panel.loc[panel.x.idxmax(), "town"] = 999
    panel.to_csv(tmp_path / "panel.csv", index=False)
    for options in ({"cluster": "town"}, {"errors": "HC1"}):
        tables = (panel, tmp_path / "panel.csv", dd.from_pandas(panel, 3))
        first, *others = (gw.fit(each, formula="y ~ x + pilot + C(town)", **options).coefficients() for each in tables)
        for other in others:
            assert_allclose(other, first, rtol=1e-7)


def test_an_interval_allows_for_the_noise_of_a_level_seen_once(rng):
    panel = make_towns(rng)
    panel.loc[0, "town"] = 999
    robust, classical = (gw.fit(panel, formula="y ~ C(town)", errors=kind) for kind in ("HC1", "classical"))
    assert_allclose(robust.predict_interval({"town": 999}), classical.predict_interval({"town": 999}))


@pytest.mark.parametrize(("loss", "variance"), [("huber", 1.05), (gw.Quantile(0.5), np.pi / 2)])
@pytest.mark.parametrize(("unit", "weight"), [(1e-4, 1), (1e4, 1), (1, 1e4)])
def test_the_floor_of_a_robust_lines_interval_is_its_own_classical_variance(loss, variance, unit, weight, rng):
    """Each level is one cluster, so the sandwich sees no noise in it. Neither the units nor an outlier may matter."""
    level, (x, noise) = np.arange(21 * 301) % 21, rng.standard_normal((2, 21 * 301))
    noise[0] = 1e4
    table = pd.DataFrame({"x": x, "level": level, "y": unit * (x + noise), "w": weight})
    model = gw.fit(table, formula="y ~ x | level", loss=loss, cluster="level", sample_weight="w")
    low, high = model.predict_interval({"x": np.zeros(21), "level": np.arange(21)}, kind="mean")
    assert np.mean(high - low) / 2 == pytest.approx(2.086 * unit * np.sqrt(variance / 301), rel=0.15)

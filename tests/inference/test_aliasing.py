"""Estimates that the data cannot decide, beside small and large categories. All the data are generated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gradwalk as gw


def make_panel(rng, workers):
    worker = np.repeat(np.arange(workers), 7)
    panel = pd.DataFrame({"worker": [f"w{j:04}" for j in worker], "x": rng.normal(size=len(worker))})
    panel = panel.assign(schooling=rng.uniform(8, 18, workers)[worker], w=rng.uniform(0.5, 2, len(worker)))
    panel = panel.assign(region=[f"r{j % 3}" for j in worker], shift=rng.choice([*"abc"], len(worker)))
    return panel.assign(y=0.1 * panel.schooling + panel.x + rng.normal(size=len(worker)))


@pytest.mark.parametrize("workers", [5, 110])
@pytest.mark.parametrize("loss", ["squared", gw.Huber(1), gw.Quantile(0.4)])
@pytest.mark.parametrize("bias", ["1", "0"])
def test_what_a_category_absorbs_gives_way_to_it(bias, loss, workers, rng, tmp_path):
    panel, options = make_panel(rng, workers), {"loss": loss, "sample_weight": "w", "errors": "HC1"}
    gw.fit(panel, formula=f"y ~ {bias} + schooling + x + worker + region", **options).save(tmp_path / "model.json")
    model, without = gw.load(tmp_path / "model.json"), gw.fit(panel, formula=f"y ~ {bias} + x + worker", **options)
    table, expected = model.coefficients(), without.coefficients()
    assert list(table.index[table.estimate.isna()]) == ["schooling", "region=r1", "region=r2"]
    assert "leave nothing to estimate: schooling, region=r1, region=r2." in model.summary()
    assert "Linearly dependent" not in model.summary()
    assert_allclose(table.estimate.dropna(), expected.estimate, atol=1e-5)
    assert_allclose(table.loc["x"], expected.loc["x"], rtol=1e-3)
    assert_allclose(model.predict(panel), without.predict(panel), atol=1e-5)


@pytest.mark.parametrize("workers", [5, 110])
def test_only_what_is_arbitrary_is_blank(workers, rng):
    panel = make_panel(rng, workers)
    panel = panel.assign(twice=2 * panel.x, tenure=panel.x + panel.schooling, pay=1.0 * (panel["shift"] == "b"))

    def blank(terms):
        model = gw.fit(panel, formula=f"y ~ x + worker + {terms}")
        assert np.isfinite(model.weights).all()
        estimates = model.coefficients().estimate
        return list(dict.fromkeys(name.split("=")[0] for name in estimates.index[estimates.isna()]))

    assert blank("twice + schooling") == ["x", "twice", "schooling"]
    assert blank("tenure") == ["(bias)", "x", "worker", "tenure"]
    assert blank("shift + pay") == ["pay"]


def test_a_large_category_within_another_gives_way_too(rng):
    panel = make_panel(rng, 2400)
    panel["plant"] = [f"p{int(name[1:]) // 2}" for name in panel.worker]
    estimates = gw.fit(panel, formula="y ~ x + worker + plant").coefficients().estimate
    assert_allclose(estimates.dropna(), gw.fit(panel, formula="y ~ x + worker").coefficients().estimate, atol=1e-7)


@pytest.mark.parametrize("workers", [8, 2400])
def test_levels_that_no_row_links_to_the_baseline_are_blank(workers, rng):
    panel = make_panel(rng, workers)
    is_apart = panel.index >= len(panel) // 2
    panel["plant"] = [f"p{j:04}" for j in rng.integers(0, workers // 4, len(panel)) + is_apart * workers]
    estimates = gw.fit(panel, formula="y ~ x + worker + plant").coefficients().estimate
    assert estimates.filter(like="worker").isna().tolist() == [j >= workers // 2 for j in range(1, workers)]


def test_a_penalty_decides_every_estimate(rng):
    x = rng.normal(size=30)
    X = np.column_stack([x, x, np.ones(30), rng.normal(size=30)])
    assert gw.fit(X, x + X[:, 3] ** 2).coefficients().estimate.isna().tolist() == [True] * 4 + [False]
    assert gw.fit(X, x, l2=0.1).coefficients().estimate.notna().all()


@pytest.mark.parametrize("features", [30, 2100, 5000])
def test_more_features_than_rows_leave_every_estimate_blank(features, rng):
    X, y = rng.normal(size=(12, features)), rng.normal(size=12)
    model = gw.fit(X, y)
    assert model.coefficients().estimate.isna().all()
    assert_allclose(model.predict(X), y, atol=1e-6)

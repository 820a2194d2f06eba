"""`cv=`, against fitting each fold's rows separately."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gradwalk as gw
from gradwalk._selection.folds import Folds


def make(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1))) * rng.uniform(0.1, 10, columns) + 5
    return X, X[:, :3] @ [1.0, -2.0, 0.5] + rng.standard_normal(rows)


def refitted_residuals(X, y, folds, s=None, **options):
    residuals = np.empty(len(y))
    for fold in np.unique(folds):
        held, rest = folds == fold, folds != fold
        model = gw.fit(X[rest], y[rest], sample_weight=None if s is None else s[rest], **options)
        residuals[held] = model.predict(X[held]) - y[held]
    return residuals


def test_folds_are_fixed_and_even():
    assert Folds(5).dealt(0, 15).tolist() == [4, 0, 1, 2, 3, 2, 3, 4, 0, 1, 0, 1, 2, 3, 4]
    folds = Folds(7).dealt(0, 7000)
    assert (np.bincount(folds) == 1000).all()
    assert (Folds(7).dealt(1234, 100) == folds[1234:1334]).all()
    assert np.bincount(folds[::7]).min() > 100  # a weekly pattern is spread over all the folds


@pytest.mark.parametrize("shape", [(60, 4), (9000, 12), (40, 300)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{"l2": 0.5}, {"l1": 0.3, "fit_bias": False}, {"l2": 0.1, "bounds": (0, None)}])
def test_squared_loss_is_pooled_over_weighted_rows(shape, form, options):
    X, y = make(*shape)
    s = np.random.default_rng(1).integers(0, 4, len(y)).astype(float)
    model = gw.fit(form(X), y, cv=5, sample_weight=s, **options)
    error = np.average(refitted_residuals(X, y, Folds(5).dealt(0, len(y)), s, **options) ** 2, weights=s)
    assert model.held_out.loss == pytest.approx(error, rel=1e-6)
    assert model.held_out.rmse == pytest.approx(error**0.5, rel=1e-6)
    assert model.held_out.r2 == pytest.approx(1 - error / np.cov(y, aweights=s, ddof=0), rel=1e-6)
    assert model.weights == pytest.approx(gw.fit(X, y, sample_weight=s, **options).weights, abs=1e-7)


@pytest.mark.parametrize("loss", ["half_squared", "huber", gw.Huber(0.5), gw.Quantile(0.83)])
def test_every_loss(loss):
    X, y = make(201, 4)
    model = gw.fit(X, y, cv=3, loss=loss)
    residuals = refitted_residuals(X, y, Folds(3).dealt(0, len(y)), loss=loss)
    assert model.held_out.loss == pytest.approx(model.objective.row_loss.value(residuals).mean(), rel=1e-5)
    assert model.held_out.rmse == pytest.approx(np.sqrt(np.mean(residuals**2)), rel=1e-5)


def test_as_many_folds_as_rows_leave_one_out():
    X, y = make(30, 3)
    design = np.column_stack([X, np.ones(30)])
    hat = design @ np.linalg.pinv(design)
    assert gw.fit(X, y, cv=30).held_out.loss == pytest.approx(np.mean(((y - hat @ y) / (1 - hat.diagonal())) ** 2))


def test_a_nearly_exact_fit_keeps_its_digits():
    X, _ = make(20_000, 3)
    y = X @ [1.0, 2.0, 3.0] + 1e-8 * np.random.default_rng(2).standard_normal(len(X))
    assert gw.fit(X, y, cv=5).held_out.rmse == pytest.approx(1e-8, rel=0.03)


@pytest.mark.parametrize("rare", ["a", "z"])  # the baseline, or not
def test_a_level_that_training_lacks_gets_the_average_effect(rare):
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"x": rng.standard_normal(90), "shop": rng.choice(["m", "n", "o"], 90)})
    table["y"] = table.x + table.shop.map({"m": 0, "n": 10, "o": 50}) + rng.standard_normal(90)
    table.loc[7, "shop"] = rare
    folds, squares = Folds(5).dealt(0, 90), 0
    for fold in range(5):
        training, held = table[folds != fold], table[folds == fold]
        model = gw.fit(training)
        known = held[held.shop.isin(training.shop)]
        squares += ((model.predict(known) - known.y) ** 2).sum()
        if len(known) < len(held):
            squares += (model.predict(training.assign(x=table.x[7])).mean() - table.y[7]) ** 2
    assert gw.fit(table, cv=5).held_out.loss == pytest.approx(squares / 90)


def test_the_summary_shows_it_and_the_file_keeps_it(tmp_path):
    model = gw.fit(*make(50, 3), cv=4)
    model.save(tmp_path / "m.json")
    assert gw.load(tmp_path / "m.json").held_out == model.held_out
    assert f"{model.held_out.r2:.6f}" in model.summary()
    assert model.penalty_path is None
    assert gw.fit(*make(50, 3)).held_out is None


@pytest.mark.parametrize("cv", [0, 1, True, 2.5, "5", -3, float("nan"), 10**9])
def test_bad_counts_are_refused(cv):
    with pytest.raises(ValueError, match="number of folds"):
        gw.fit(*make(20, 3), cv=cv)


def test_too_few_rows_and_bad_values_are_named():
    X, y = make(20, 3)
    with pytest.raises(ValueError, match="21 folds need as many rows"):
        gw.fit(X, y, cv=21)
    with pytest.raises(ValueError, match="every fold but one"):
        gw.fit(X, y, cv=2, sample_weight=np.arange(20) == 3)
    X[13, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 13, column 1"):
        gw.fit(X, y, cv=5)


@pytest.mark.parametrize("loss", [gw.Huber(0.3), gw.Quantile(0.5)], ids=str)
@pytest.mark.parametrize("levels", [30, 600])
def test_held_out_rows_do_not_choose_among_equally_good_lines(levels, loss, rng):
    store, fold = np.divmod(np.arange(3 * levels), 3)  # two training rows leave a store a range of best effects
    table = pd.DataFrame({"x": rng.normal(size=len(store)), "store": pd.Categorical(store)})
    table["y"] = table.x + rng.normal(size=len(store))
    errors = [gw.fit(table[fold != k], loss=loss).predict(table[fold == k]) - table.y[fold == k] for k in range(3)]
    held_out = gw.fit(table, loss=loss, cv=3, groups=fold).held_out
    assert held_out.rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-4)


@pytest.mark.parametrize(
    "options", [{"loss": gw.Huber(1), "l2": 1e-3, "max_iterations": 1}, {"loss": gw.Quantile(0.5), "l2": 1000}], ids=str
)
@pytest.mark.filterwarnings("ignore::gradwalk.ConvergenceWarning")
def test_a_ridge_fold_that_stops_early_or_has_a_range_of_biases_has_not_seen_its_rows(options):
    X, y = make(90, 6)
    residuals = refitted_residuals(X, y, Folds(3).dealt(0, len(y)), **options)
    assert gw.fit(X, y, cv=3, **options).held_out.rmse == pytest.approx(np.sqrt(np.mean(residuals**2)), rel=1e-6)


@pytest.mark.parametrize("cluster", ["site", ["visit", "site"]])
def test_with_no_groups_the_clusters_stay_together(cluster, rng):
    table = pd.DataFrame({"x": rng.normal(size=120), "site": np.arange(120) // 4, "visit": np.arange(120) // 2})
    table["y"] = table.x + rng.normal(size=30)[table.site]
    options = {"formula": "y ~ x", "cv": 4}
    assert gw.fit(table, cluster=cluster, **options).held_out == gw.fit(table, groups="site", **options).held_out
    by_visit = gw.fit(table, groups="visit", **options).held_out
    assert gw.fit(table, cluster=cluster, groups="visit", **options).held_out == by_visit
    with pytest.raises(ValueError, match="31 folds need as many groups, and cluster has 30"):
        gw.fit(table, formula="y ~ x", cluster=cluster, cv=31)


def test_too_many_folds_are_refused_before_the_rows_are_read():
    with pytest.raises(ValueError, match="5,000 folds need as many rows, and there are 50"):
        gw.fit(np.full((50, 4000), np.nan), np.ones(50), cv=5000, l2=1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("loss", ["squared", "huber", gw.Quantile(0.5)], ids=str)
@pytest.mark.parametrize("effects", ["f", "f + k", "f[x]"])
def test_folds_leave_a_fit_with_fixed_effects_as_it_is(effects, loss, rng, tmp_path):
    table = pd.DataFrame(rng.standard_normal((600, 3)), columns=[*"xzy"])
    table = table.assign(f=rng.integers(0, 120, 600), k=rng.integers(0, 4, 600))
    options = {"formula": f"y ~ z | {effects}", "loss": loss, "cluster": "f"}
    plain, validated = gw.fit(table, **options), gw.fit(table, cv=3, **options)
    validated.save(tmp_path / "model.json")
    for model in (validated, gw.load(tmp_path / "model.json")):
        assert model.solver == plain.solver
        pd.testing.assert_frame_equal(model.coefficients(), plain.coefficients(), rtol=1e-6)

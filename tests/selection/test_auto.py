"""Penalties chosen by cross-validation, against scikit-learn and against one fit for each penalty."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge, enet_path

import gradwalk as gw
from gradwalk._selection.folds import Folds
from gradwalk._solvers.paths.screened import LARGEST_GRAM


def make(rows, columns, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1))
    y = X[:, :4] @ [2.0, -2.0, 1.0, 0.5] + noise * rng.standard_normal(rows) + 7
    return X * 10 ** rng.uniform(-2, 2, columns) + 3, y


def peer_losses(X, y, fit):
    """Each fold's mean squared errors. `fit` takes centred rows, and gives a column of weights for each penalty."""
    Z, folds = X / X.std(axis=0), Folds(5).dealt(0, len(y))
    for fold in range(5):
        rest, held = folds != fold, folds == fold
        centre, level = Z[rest].mean(axis=0), y[rest].mean()
        weights = fit(Z[rest] - centre, y[rest] - level)
        yield np.mean(((Z[held] - centre) @ weights + level - y[held, None]) ** 2, axis=0)


@pytest.mark.parametrize("shape", [(200, 10), (300, 120), (50, 100), (50, 700)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_lasso_path_is_scikit_learns(shape, form):
    X, y = make(*shape)
    path = gw.fit(form(X), y, l1="auto").penalty_path

    def lasso(Z, target):
        return enet_path(Z, target, l1_ratio=1, alphas=path.l1.to_numpy()[:70] / 2, tol=1e-10, max_iter=10**6)[1]

    losses = np.array(list(peer_losses(X, y, lasso)))
    assert len(path) >= 100
    assert path.loss[:70].to_numpy() == pytest.approx(losses.mean(axis=0), rel=1e-4)
    assert path.std_error[:70].to_numpy() == pytest.approx(losses.std(axis=0, ddof=1) / 5**0.5, rel=1e-3)
    counts = np.count_nonzero(lasso((X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()), axis=0)
    assert path.nonzero[:70].tolist() == counts.tolist()


@pytest.mark.parametrize("shape", [(200, 10), (50, 100), (50, 700)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_ridge_path_is_scikit_learns(shape, form):
    X, y = make(*shape)
    path = gw.fit(form(X), y, l2="auto").penalty_path

    def ridge(Z, target):
        targets = np.tile(target[:, None], len(path))
        return Ridge(path.l2.to_numpy() * len(Z), solver="svd", fit_intercept=False).fit(Z, targets).coef_.T

    assert path.loss.to_numpy() == pytest.approx(np.mean(list(peer_losses(X, y, ridge)), axis=0), rel=1e-4)
    assert (path.nonzero == shape[1]).all()


TALL, WIDE = (80, 6), (30, 300)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        (TALL, {"l1": "auto", "l2": "auto"}),
        (TALL, {"l1": "auto", "l2": 0.1, "fit_bias": False}),
        (TALL, {"l1": 0.05, "l2": "auto"}),
        (TALL, {"l1": "auto", "bounds": (-0.5, 1)}),
        (TALL, {"l1": "auto", "bounds": (0.01, None)}),
        (TALL, {"l2": "auto", "bounds": (0, None)}),
        (TALL, {"l2": "auto", "fit_bias": False, "loss": "half_squared"}),
        (TALL, {"l1": "auto", "loss": gw.Huber(1)}),
        (TALL, {"l2": "auto", "loss": gw.Quantile(0.3)}),
        (WIDE, {"l1": "auto", "l2": 0.1}),
        (WIDE, {"l1": "auto", "bounds": (0, None), "fit_bias": False}),
        (WIDE, {"l2": "auto", "fit_bias": False}),
        (WIDE, {"l2": "auto", "loss": gw.Huber(1)}),
        (WIDE, {"l1": "auto", "loss": gw.Huber(1)}),
        (WIDE, {"l1": "auto", "loss": gw.Quantile(0.4)}),
    ],
    ids=str,
)
def test_each_penalty_scores_as_it_would_alone(shape, options):
    X, y = make(*shape)
    options = options | {"sample_weight": np.random.default_rng(1).uniform(0.5, 2, len(y)), "cv": 3}
    model = gw.fit(X, y, **options)
    path = model.penalty_path
    best = path.loss.idxmin()
    assert (model.objective.l1, model.objective.l2, model.held_out.loss) == tuple(path.loc[best, ["l1", "l2", "loss"]])
    for row in (10, 60, best):
        alone = gw.fit(X, y, **options | {"l1": path.l1[row], "l2": path.l2[row], "standardize": True})
        assert path.loss[row] == pytest.approx(alone.held_out.loss, rel=2e-3)
    assert model.predict(X) == pytest.approx(alone.predict(X), abs=1e-6)


def test_huber_chooses_its_delta_too():
    X, y = make(150, 6)
    y[::15] += 80
    model = gw.fit(X, y, l1="auto", loss="huber")
    again = gw.fit(X, y, l1=model.objective.l1, loss="huber", standardize=True, cv=5)
    assert model.held_out == pytest.approx(again.held_out)
    assert model.weights == pytest.approx(again.weights)
    assert np.median(np.abs(model.predict(X) - y)) < 1


@pytest.mark.parametrize("name", ["l1", "l2"])
def test_the_path_is_extended_until_the_best_is_inside_it(name):
    path = gw.fit(*make(100, 40, noise=1e-4), **{name: "auto"}).penalty_path
    assert 100 < path.loss.idxmin() < len(path) - 1
    assert path[name].is_monotonic_decreasing


@pytest.mark.parametrize("name", ["l1", "l2"])
@pytest.mark.parametrize("shape", [(100, 5), (30, 400)])
def test_targets_with_no_signal_or_no_noise(name, shape):
    X, y = make(*shape, noise=0)
    assert gw.fit(X, y, **{name: "auto"}).converged
    assert not gw.fit(X, np.full(len(y), 3.0), **{name: "auto"}).weights.any()
    assert not gw.fit(np.ones_like(X), y, **{name: "auto"}).weights.any()


@pytest.mark.parametrize("name", ["l1", "l2"])
def test_units_do_not_matter_unless_asked_to(name):
    X, y = make(120, 8)
    units = 10.0 ** np.arange(-4, 4)
    model = gw.fit(X, y, **{name: "auto"})
    assert gw.fit(X * units, y, **{name: "auto"}).weights * units == pytest.approx(model.weights, rel=1e-6)
    raw = gw.fit(X, y, standardize=False, **{name: "auto"})
    assert raw.weights == pytest.approx(gw.fit(X, y, **raw.objective.options).weights)
    assert not raw.objective.standardize
    assert raw.held_out.rmse < 1.2 * model.held_out.rmse


@pytest.mark.parametrize("shape", [(3000, 150), (60, 3000)])
@pytest.mark.parametrize("name", ["l1", "l2"])
def test_threads_do_not_change_the_bits(shape, name, monkeypatch):
    X, y = make(*shape)
    models = []
    for threads in "13":
        monkeypatch.setenv("GRADWALK_THREADS", threads)
        models.append(gw.fit(X, y, **{name: "auto"}))
    assert models[0].penalty_path.equals(models[1].penalty_path)
    assert (models[0].weights == models[1].weights).all()


def test_all_of_it_is_saved(tmp_path):
    model = gw.fit(*make(60, 5), l1="auto", bounds={"x1": (None, 0.5)})
    model.save(tmp_path / "m.json")
    loaded = gw.load(tmp_path / "m.json")
    assert loaded.penalty_path.equals(model.penalty_path)
    assert loaded.summary() == model.summary()
    assert loaded.objective.penalty.value(loaded.weights) == model.objective.penalty.value(model.weights)
    assert loaded.objective.bounds.upper.tolist() == [0.5, *[np.inf] * 4]


def test_only_fit_takes_auto():
    with pytest.raises(ValueError, match='a number or "auto"'):
        gw.fit(*make(20, 4), l1="best")
    with pytest.raises(ValueError, match="must be a number"):
        gw.train(*make(20, 4), l1="auto")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"fit_bias": False, "bounds": (-0.01, None)}], ids=str)
def test_crowded_paths(form, options):
    X, y = make(40, 1500)
    X = np.where(X > 3, X, 0)
    options = options | {"l2": 30, "cv": 3, "sample_weight": np.random.default_rng(1).integers(0, 3, 40)}
    path = gw.fit(form(X), y, l1="auto", **options).penalty_path
    assert path.nonzero.iloc[-1] > LARGEST_GRAM
    for row in path.index[[20, -20, -1]]:
        alone = gw.fit(X, y, l1=path.l1[row], standardize=True, **options)
        assert path.loss[row] == pytest.approx(alone.held_out.loss, rel=1e-3)


@pytest.mark.parametrize("name", ["l1", "l2"])
@pytest.mark.parametrize("levels", [30, 2500])
def test_paths_beside_levels_that_some_folds_lack(name, levels):
    rng = np.random.default_rng(0)
    shop = (levels * rng.random(4 * levels) ** 3).astype(int)
    table = pd.DataFrame({"x": rng.standard_normal(len(shop)), "shop": shop})
    table["y"] = table.x + 3 * rng.standard_normal(levels)[shop] + rng.standard_normal(len(shop))
    model = gw.fit(table, categorical=["shop"], **{name: "auto"})
    folds, squares = Folds(5).dealt(0, len(table)), 0
    scaled = table.assign(x=table.x / table.x.std(ddof=0))
    for fold in range(5):
        training, held = scaled[folds != fold], scaled[folds == fold]
        alone = gw.fit(training, categorical=["shop"], impute=True, l1=model.objective.l1, l2=model.objective.l2)
        with warnings.catch_warnings(action="ignore"):
            squares += ((alone.predict(held) - held.y) ** 2).sum()
    assert model.held_out.loss == pytest.approx(squares / len(table), rel=2e-3)


def customers(rows=20_000, levels=1700):
    """Many rows to a level, with a number far from zero, a copy of one, and one that each level decides."""
    rng = np.random.default_rng(0)
    who, kind, x = (levels * rng.random(rows) ** 1.5).astype(int), rng.integers(0, 3, rows), rng.normal(size=rows)
    effects, ages = rng.normal(size=(2, levels))
    table = pd.DataFrame(
        {"x": x + effects[who], "far": 1e6 + rng.normal(size=rows), "age": ages[who], "day": x.argsort()}
    )
    table = table.assign(twin=table.x, who=who.astype(str), kind=kind.astype(str), shop=rng.integers(0, 400, rows))
    return table.assign(y=x + 0.01 * (table.far - 1e6) + table.age + kind + effects[who] + rng.normal(size=rows))


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
@pytest.mark.parametrize("name", ["l1", "l2"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + who + far + age + kind", {}),
        ("y ~ x + who + twin", {"time": "day"}),
        ("y ~ x + who - 1", {"sample_weight": np.arange(20_000) % 3}),
        ("y ~ x + twin + far + age + kind | who", {"sample_weight": np.arange(20_000) % 3}),
        ("y ~ x + far | who + shop + kind", {"time": "day"}),
        ("y ~ x + far + kind | shop", {"bounds": {"x": (None, 0.5)}}),
    ],
    ids=lambda each: each if isinstance(each, str) else "".join(each),
)
def test_penalties_beside_a_large_category_score_as_they_would_alone(name, formula, options):
    table, options = customers(), options | {"formula": formula, "cv": 3, "standardize": True}
    model = gw.fit(table, **{name: "auto"}, **options)
    path = model.penalty_path
    for row in (5, 40, path.loss.idxmin()):
        alone = gw.fit(table, **{name: path[name][row]}, **options)
        assert path.loss[row] == pytest.approx(alone.held_out.loss, rel=1e-4)
    assert model.held_out == pytest.approx(alone.held_out, rel=1e-4)
    assert model.predict(table) == pytest.approx(alone.predict(table), abs=1e-5, nan_ok=True)


@pytest.mark.parametrize(("formula", "levels"), [("y ~ x | who", 600), ("y ~ x + C(who)", 600), ("y ~ x | who", 120)])
def test_held_out_scores_keep_their_digits_where_levels_dwarf_the_noise(formula, levels, rng):
    who, (x, noise) = np.arange(14 * levels) // 14, rng.normal(size=(2, 14 * levels))
    table = pd.DataFrame({"x": x, "who": who, "y": x + 1e7 * np.sin(who) + noise})
    model = gw.fit(table, formula=formula, l2="auto", cv=3)
    alone = gw.fit(table, formula=formula, l2=model.objective.l2, cv=3, standardize=True)
    assert model.held_out == pytest.approx(alone.held_out, rel=1e-4)


def test_curves_take_long_steps_where_fixed_effects_cannot_be_partialled_out(rng):
    """The curves are nearly dependent, so each penalty costs a whole fit for each fold."""
    x, z, noise = rng.normal(size=(3, 3000))
    table = pd.DataFrame({"x": x, "near": x + 1e-6 * z, "who": np.arange(3000) % 600, "y": np.sin(x) + noise})
    model = gw.fit(table, formula="y ~ smooth(x) + near | who", l2="auto", cv=3)
    assert len(model.penalty_path) < 30


def test_quantile_loss_on_more_features_than_a_gram_matrix_holds():
    model = gw.fit(*make(12, 4200), l2="auto", loss=gw.Quantile(0.5), cv=2)
    assert model.converged
    assert model.objective.l2 == model.penalty_path.l2[model.penalty_path.loss.idxmin()]


def test_ames_holds_as_well_as_scikit_learns_pipeline(datasets):
    """That has a held-out RMSE of 0.146 on these folds."""
    options = {"formula": "log(SalePrice) ~ .", "impute": True, "l1": "auto"}
    model = gw.fit(datasets / "tables/ames-train.csv", groups=np.arange(1460) % 5, **options)
    assert (model.rows, model.held_out.rmse < 1.03 * 0.146) == (1460, True)
    with warnings.catch_warnings(action="ignore"):
        prices = model.predict(datasets / "tables/ames-test.csv")
    assert len(prices) == 1459
    assert ((prices > 20_000) & (prices < 2_000_000)).all()


@pytest.mark.parametrize("unit", [2.0**300, 2.0**-300])
def test_the_paths_standard_errors_follow_the_targets_unit(unit, rng):
    X = rng.normal(size=(60, 2))
    y = X @ [1, 2] + rng.normal(size=60)
    plain, scaled = (gw.fit(X, targets, l1="auto").penalty_path.std_error[:50] for targets in (y, y * unit))
    np.testing.assert_allclose(scaled / unit**2, plain, rtol=1e-6)


def test_a_sparse_column_far_from_zero_leaves_a_crowded_path_as_it_was():
    X, y = make(40, 1500)
    X = np.where(X > 3, X, 0)
    X[:, 0] = np.round(y)
    near = gw.fit(sparse.csr_array(X), y, l1="auto", l2=30, cv=3).penalty_path
    X[:, 0] += 1e9
    far = gw.fit(sparse.csr_array(X), y, l1="auto", l2=30, cv=3).penalty_path
    assert near.nonzero.iloc[-1] > LARGEST_GRAM
    assert far.loss[:100].to_numpy() == pytest.approx(near.loss[:100], rel=1e-3)


def test_rows_of_no_weight_do_not_move_a_wide_ridge_path():
    X, y = make(40, 300)
    s = np.arange(40) % 3
    clean = gw.fit(X, y, l2="auto", sample_weight=s)
    X[s == 0] = 1e12
    model = gw.fit(X, y, l2="auto", sample_weight=s)
    assert model.penalty_path.loss.to_numpy() == pytest.approx(clean.penalty_path.loss, rel=1e-9)
    assert model.weights == pytest.approx(clean.weights)


def test_a_quantile_path_on_few_rows_ends_in_the_method_that_fit_takes():
    X, y = make(24, 150)
    options = {"loss": gw.Quantile(0.8), "standardize": True}
    model = gw.fit(X, y, l1="auto", cv=2, **options)
    alone = gw.fit(X, y, l1=model.objective.l1, **options)
    assert model.solver == alone.solver == "interior point"
    assert model.weights == pytest.approx(alone.weights, abs=1e-6)


def hidden_slope(origin, levels=4, rows=400):
    """One level has a slope on a number far from zero, so the slope's feature is nearly that level's own."""
    rng = np.random.default_rng(0)
    x, t, g = rng.normal(size=rows), rng.integers(-15, 15, rows), rng.integers(0, levels, rows)
    y = 2 * x + 0.1 * t * (g == 2) + 0.2 * rng.normal(size=rows)
    return pd.DataFrame({"x": x, "t": origin + t, "g": g.astype(str), "y": y})


@pytest.mark.parametrize("origin", [2005, 200_000])
@pytest.mark.parametrize(
    "options",
    [
        {"l1": "auto"},
        {"l2": "auto"},
        {"l1": "auto", "l2": "auto"},
        {"l1": "auto", "l2": 1e-14},
        {"l1": "auto", "loss": gw.Huber(0.3)},
        {"l2": "auto", "loss": "huber"},
        {"l1": "auto", "loss": gw.Quantile(0.5)},
    ],
    ids=str,
)
def test_a_path_goes_on_past_a_plateau(origin, options):
    model = gw.fit(hidden_slope(origin), formula="y ~ x + t*C(g)", cv=2, **options)
    assert model.held_out.rmse < 0.23  # the noise is 0.2, and the plateau is at 0.45


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
def test_a_slow_path_that_ends_early_may_be_best_at_its_start():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=12), "z": rng.normal(size=12), "f": range(12), "y": rng.normal(size=12)})
    model = gw.fit(table, formula="y ~ x + z | f", loss="huber", l2="auto")
    assert model.objective.l2 == model.penalty_path.l2[model.penalty_path.loss.argmin()]


@pytest.mark.parametrize("shape", [(50, 60), (50, 100), (30, 120)])
def test_rounding_does_not_lower_the_end_of_a_wide_ridge_path(shape):
    def interpolated(Z, target):
        return np.linalg.lstsq(Z, target[:, None], rcond=1e-10)[0]

    ends = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal(shape)
        y = X @ rng.standard_normal(shape[1]) + 0.1 * rng.standard_normal(shape[0])
        last = gw.fit(X, y, l2="auto").penalty_path.iloc[-1]
        if last.l2 < 1e-9:
            ends += 1
            assert last.loss == pytest.approx(np.mean(list(peer_losses(X, y, interpolated))), rel=1e-6)
    assert ends

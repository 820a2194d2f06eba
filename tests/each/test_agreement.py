"""`fit_each` and the estimator against `fit`, on generated tables with seeded options and sources."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import gradwalk as gw
from gradwalk.sklearn import GradientDescentRegressor

pytestmark = pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")

ROWS = 150
OBJECTIVES = [
    *[{}] * 3,
    {"l2": 0.1},
    {"l2": 1e-6},
    {"l1": 0.05},
    {"l2": 0.1, "standardize": True},
    {"l2": "auto"},
    {"cv": 3},
    {"bounds": (0, None)},
    {"loss": "half_squared"},
    {"loss": gw.Huber(1.0)},
    {"errors": "HC3"},
]
READINGS = [
    *[{}] * 2,
    {"missing": 99},
    {"missing": 0},
    {"impute": True},
    {"categorical": "k"},
    {"formula": "~ a*b"},
    {"formula": "~ spline(a, 3) + k"},
    {"formula": "log(y) ~ a + b"},
]


def drawn(seed):
    """A table, its sample weights or None, and options."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.normal(size=ROWS), "b": rng.normal(1e3, 5, ROWS), "k": rng.integers(1, 4, ROWS)})
    noise = rng.choice([1, 1e-4]) * rng.normal(size=(2, ROWS))
    table = table.assign(y=50 + table.a + table.k + noise[0], z=0.1 * table.b - table.a + noise[1])
    options = rng.choice(OBJECTIVES) | rng.choice(READINGS) | {"fit_bias": rng.random() < 0.8}
    if rng.random() < 0.4:
        table.loc[rng.integers(0, ROWS, 5), rng.choice(["a", "z"])] = options.get("missing", np.nan)
    return rng, table, rng.uniform(0.5, 2, ROWS) if rng.random() < 0.3 else None, options


def stored(table, rng, tmp_path):
    kind = rng.choice(["pandas", "pandas", "polars", "dict", "csv", "parquet", "dask"])
    if kind in ("csv", "parquet"):
        getattr(table, f"to_{kind}")(path := tmp_path / f"table.{kind}", index=False)
        return path
    if kind == "dask":
        return dd.from_pandas(table, 2)
    return pl.from_pandas(table) if kind == "polars" else table.to_dict("list") if kind == "dict" else table


def assert_same(model, expected):
    assert (model.features, model.errors) == (expected.features, expected.errors)
    assert (model.rows, model.rows_dropped) == (expected.rows, expected.rows_dropped)
    assert_allclose([model.loss, model.rmse, model.r2], [expected.loss, expected.rmse, expected.r2], rtol=1e-6)
    columns = ["estimate", "std_error"] if expected.errors else ["estimate"]
    assert_allclose(model.coefficients()[columns], expected.coefficients()[columns], rtol=1e-5, atol=1e-9)
    assert_allclose(model.held_out or (), expected.held_out or (), rtol=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_groups(seed, tmp_path):
    rng, table, s, options = drawn(seed)
    table, labels = table.drop(columns="z"), rng.choice([["north", "south"], [7, 30]][seed % 2], ROWS)
    table.loc[labels == labels[0], "b"] *= rng.random() < 0.8 or "formula" in options or "missing" in options
    named = rng.random() < 0.5
    source = stored(table.assign(shop=labels) if named else table, rng, tmp_path)
    models = gw.fit_each(source, "y", by="shop" if named else labels, sample_weight=s, **options)
    assert list(models) == sorted(set(labels))
    predicted = models.predict(table, by=labels)
    for key, model in models.items():
        rows = labels == key
        expected = gw.fit(table[rows], "y", sample_weight=None if s is None else s[rows], **options)
        assert_same(model, expected)
        assert_allclose(predicted[rows], expected.predict(table[rows]), rtol=1e-7)
        estimates = expected.coefficients().estimate
        assert_allclose(models.coefficients().loc[key, estimates.index], estimates, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("seed", range(100, 130))
def test_targets(seed, tmp_path):
    rng, table, s, options = drawn(seed)
    named = rng.random() < 0.5 and "log" not in options.get("formula", "")
    features = table.drop(columns=["y", "z"])
    source = stored(table if named else features, rng, tmp_path)
    models = gw.fit_each(source, ["z", "y"] if named else table[["z", "y"]], sample_weight=s, **options)
    for column, (name, model) in zip(models.predict(features).T, models.items(), strict=True):
        assert_same(model, expected := gw.fit(features, table[name], sample_weight=s, **options))
        assert model.target == expected.target
        assert_allclose(column, expected.predict(features), rtol=1e-7)


@pytest.mark.parametrize("seed", range(200, 220))
def test_arrays(seed):
    rng, table, s, _ = drawn(seed)
    table, options, labels = table.fillna(1), rng.choice(OBJECTIVES), np.arange(ROWS) % 3
    X, Y = table[["a", "b", "k"]].to_numpy(), table[["y", "z"]].to_numpy()
    source = [X, sparse.csr_array(X), da.from_array(X, (80, 3))][seed % 3]
    expected = gw.fit(X[1::3], Y[1::3, 0], sample_weight=None if s is None else s[1::3], **options)
    assert_same(gw.fit_each(source, Y[:, 0], by=labels, sample_weight=s, **options)[1], expected)
    expected = gw.fit(X, Y[:, 1], sample_weight=s, **options)
    assert_same(gw.fit_each(source, Y, sample_weight=s, **options)[1], expected)


@pytest.mark.parametrize("seed", range(300, 340))
def test_the_estimator(seed):
    rng, table, s, options = drawn(seed)
    fit_bias = options.pop("fit_bias")
    table = table if options.keys() & {"missing", "impute", "categorical", "formula"} else table.fillna(1)
    X = table[["a", "b", "k"]]
    expected = gw.fit(X, table.y, sample_weight=s, fit_bias=fit_bias, **options)
    X = pl.from_pandas(X) if rng.random() < 0.3 else X
    for y, column in (table.y, ...), (table[["z", "y"]].fillna(1).replace(0, 1), 1):
        estimator = GradientDescentRegressor(fit_intercept=fit_bias, **options).fit(X, y, s)
        assert_allclose(estimator.coef_[column], expected.weights, rtol=1e-5, atol=1e-9)
        assert_allclose(estimator.predict(X).T[column], expected.predict(X), rtol=1e-7)
        assert_allclose(np.asarray(estimator.l2_)[column], expected.objective.l2)


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
@pytest.mark.parametrize("options", [{}, {"fit_bias": False}, {"sample_weight": "weight"}, {"l2": 0.1}], ids=str)
def test_a_tiny_group_fails_only_if_its_own_fit_has_no_row_to_spare(rng, options):
    rows = 300
    table = pd.DataFrame(rng.integers(0, 2, (rows, 3)), columns=["a", "b", "c"]) + np.array([0, 0.1, 1e9])
    table = table.assign(shop=rng.integers(0, 100, rows), weight=rng.integers(0, 4, rows), y=rng.normal(size=rows))
    options = {**options, "features": ["a", "b", "c"]}
    models = gw.fit_each(table, "y", by="shop", **options)
    expected = {}
    for shop, group in table.groupby("shop"):
        try:
            own = gw.fit(group, "y", **options)
        except ValueError as error:
            expected[shop] = str(error)
            continue
        coefficients = 3 + own.fit_bias
        if own.rows < coefficients and not (own.errors or "l2" in options):
            expected[shop] = f"{own.rows} row(s) for {coefficients} coefficients"
    assert list(models.failed.items()) == list(expected.items())
    assert len(models) + len(expected) == table.shop.nunique()

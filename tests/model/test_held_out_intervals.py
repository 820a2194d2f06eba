"""Intervals from held-out residuals, for models that have no classical ones. All data is generated."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gradwalk as gw


def rows(count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((count, 4))
    return X, X @ [1, -2, 0, 0.5] + rng.exponential(size=count)


def covered(y, interval):
    low, high = interval
    return np.mean((low <= y) & (y <= high))


X, Y = rows(3000)
NEW_X, NEW_Y = rows(20_000, 1)
OPTIONS = [
    {"l2": "auto"},
    {"l1": "auto"},
    {"l1": 0.1, "cv": 3},
    {"bounds": (0, None), "cv": 3},
    {"loss": "huber", "cv": 3},
    {"loss": gw.Quantile(0.3), "l1": "auto"},
    {"l2": "auto", "time": np.arange(3000) // 7},
    {"l2": "auto", "groups": np.arange(3000) // 7},
]


@pytest.mark.parametrize("options", OPTIONS)
def test_they_cover_new_rows_at_any_level(options):
    model = gw.fit(X, Y, **options)
    for level in (0.5, 0.83, 0.95, 0.99):
        assert covered(NEW_Y, model.predict_interval(NEW_X, level)) == pytest.approx(level, abs=0.02)


@pytest.mark.parametrize(
    ("shape", "penalty"), [((400, 4), "l1"), ((400, 4), "l2"), ((90, 300), "l2"), ((90, 300), "l1")]
)
def test_they_are_the_quantiles_of_the_folds_own_residuals(shape, penalty):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape)
    y, folds = X[:, 0] + rng.standard_normal(len(X)), np.arange(len(X)) % 3
    model = gw.fit(X, y, cv=3, groups=folds, standardize=False, **{penalty: "auto"})
    strength = {penalty: getattr(model.objective, penalty)}
    residuals = [gw.fit(X[folds != k], y[folds != k], **strength).residuals(X, y)[folds == k] for k in range(3)]
    expected = np.quantile(np.concatenate(residuals), [0.1, 0.9], method="weibull")
    assert np.array(model.predict_interval(X[0], 0.8)) - model.predict(X[0]) == pytest.approx(expected, abs=0.03)


def test_they_keep_widening_beyond_the_rows():
    model = gw.fit(X[:50], Y[:50], l2="auto")
    widths = [np.ptp(model.predict_interval(X[0], level)) for level in (0.9, 0.99, 0.999, 0.99999)]
    assert np.all(np.diff(widths) > 0)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(X, 95)


def test_classical_intervals_come_first():
    assert np.allclose(gw.fit(X, Y, cv=5).predict_interval(X), gw.fit(X, Y).predict_interval(X))


def test_without_folds_the_refusal_says_what_to_do():
    with pytest.raises(ValueError, match="cv=5"):
        gw.fit(X, Y, l2=1).predict_interval(X)


def test_every_source_samples_the_same_rows_and_a_file_keeps_only_quantiles(tmp_path):
    import dask.array as da

    X, y = rows(50_000)
    model = gw.fit(X, y, l2="auto")
    model.save(tmp_path / "m.json")
    others = [
        gw.load(tmp_path / "m.json"),
        gw.fit(sparse.csr_array(X), y, l2="auto"),
        gw.fit(da.from_array(X, (9000, 4)), da.from_array(y, 9000), l2="auto"),
    ]
    assert (tmp_path / "m.json").stat().st_size < 30_000
    assert covered(NEW_Y, model.predict_interval(NEW_X)) == pytest.approx(0.95, abs=0.006)
    for other in others:
        assert np.allclose(other.predict_interval(X[:5]), model.predict_interval(X[:5]))


def test_a_heavier_row_has_a_narrower_interval():
    rng = np.random.default_rng(0)
    s = rng.choice([0.04, 4], 3000)
    y = X[:, 0] + rng.standard_normal(3000) / np.sqrt(s)
    model = gw.fit(X, y, l2="auto", sample_weight=s)
    for weight in (0.04, 4):
        new_y = NEW_X[:, 0] + rng.standard_normal(len(NEW_X)) / np.sqrt(weight)
        assert covered(new_y, model.predict_interval(NEW_X, sample_weight=weight)) == pytest.approx(0.95, abs=0.015)
    with pytest.raises(ValueError, match="each new row's weight"):
        model.predict_interval(NEW_X)


@pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")
@pytest.mark.parametrize(("target", "inverse"), [("log(y)", np.exp), ("I(-log(y))", np.exp)])
def test_transformed_targets_and_imputed_rows_are_covered(target, inverse):
    table, new = (pd.DataFrame(values, columns=list("abcd")) for values in (X, NEW_X))
    model = gw.fit(table.assign(y=inverse(Y)), formula=f"{target} ~ .", l2="auto", impute=True)
    assert covered(inverse(NEW_Y), model.predict_interval(new)) == pytest.approx(0.95, abs=0.015)
    assert covered(inverse(NEW_Y), model.predict_interval(new.assign(b=np.nan))) > 0.94

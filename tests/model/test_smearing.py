"""`predict(mean=True)`, against Duan's estimate written out in full. All data is generated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gradwalk as gw

INVERSES = {
    "log(y)": np.exp,
    "log1p(y)": np.expm1,
    "sqrt(y)": lambda z: np.maximum(z, 0) ** 2,
    "log10(y + 1)": lambda z: 10**z - 1,
    "I(y^(1/3))": lambda z: np.maximum(z, 0) ** 3,
    "I(y/100)": lambda z: 100 * z,
}


def table(rows):
    rng = np.random.default_rng(0)
    x = rng.random(rows)
    y = np.exp(5 + x / 2 + rng.uniform(-1, 1, rows))
    return pd.DataFrame({"x": x, "y": y, "s": rng.choice([0, 1, 5], rows), "g": np.arange(rows) % 3})


def duan(model, training, inverse, weights=None):
    fitted = model.bias + model.weights[0] * training.x.to_numpy()[:5]
    return np.average(inverse(fitted[:, None] + np.asarray(model.residuals(training))), axis=1, weights=weights)


@pytest.mark.parametrize("rows", [7, 300, 20_000])
@pytest.mark.parametrize("target", INVERSES)
def test_it_is_duans_estimate(target, rows):
    training = table(rows)
    model = gw.fit(training, formula=f"{target} ~ x")
    assert model.predict(training[:5], mean=True) == pytest.approx(duan(model, training, INVERSES[target]), rel=1e-9)


@pytest.mark.parametrize("options", [{}, {"l2": "auto"}, {"loss": gw.Quantile(0.2)}])
def test_it_is_weighted_and_saved(options, tmp_path):
    training = table(500)
    model = gw.fit(training, formula="log(y) ~ x", sample_weight="s", **options)
    model.save(tmp_path / "m.json")
    expected = duan(model, training, np.exp, training.s)
    assert gw.load(tmp_path / "m.json").predict(training[:5], mean=True) == pytest.approx(expected, rel=1e-9)
    assert model.predict({"x": training.x[0]}, mean=True) == pytest.approx(expected[0], rel=1e-9)


def test_an_exact_fit_or_no_transform_needs_no_correction():
    training = table(50)
    for model in (gw.fit(training, formula="y ~ x", loss="huber"), gw.fit(training.assign(y=7), formula="log(y) ~ x")):
        assert model.predict(training, mean=True) == pytest.approx(model.predict(training), rel=1e-12)


def test_dask_and_groups_give_the_same():
    import dask.dataframe as dd

    training = table(900)
    own = training[training.g == 1]
    expected = gw.fit(own, formula="log(y) ~ x", sample_weight="s").predict(own, mean=True)
    lazy = dd.from_pandas(own, npartitions=3)
    models = gw.fit_each(training, formula="log(y) ~ x", by="g", sample_weight="s")
    assert models[1].predict(own, mean=True) == pytest.approx(expected, rel=1e-9)
    assert models.predict(own, mean=True) == pytest.approx(expected, rel=1e-9)
    predicted = gw.fit(lazy, formula="log(y) ~ x", sample_weight="s").predict(lazy, mean=True)
    assert np.asarray(predicted.compute()) == pytest.approx(expected, rel=1e-9)


def test_the_shell_corrects_the_predictions_and_not_the_intervals(tmp_path, capfd):
    from gradwalk._cli import main

    training = table(200)
    training.to_csv(tmp_path / "t.csv", index=False)
    model = gw.fit(training, formula="log(y) ~ x", l2="auto")
    model.save(tmp_path / "m.json")
    main(["predict", str(tmp_path / "m.json"), str(tmp_path / "t.csv"), "--mean", "--interval"])
    written = np.loadtxt(capfd.readouterr().out.splitlines(), delimiter=",", skiprows=1).T
    assert np.allclose(written, [model.predict(training, mean=True), *model.predict_interval(training)])


def test_an_older_file_is_refused():
    model = gw.load(Path(__file__).parents[1] / "fixtures/version-2/every-term.json")
    with pytest.raises(ValueError, match="fit it again"):
        model.predict(np.zeros((1, len(model.weights))), mean=True)

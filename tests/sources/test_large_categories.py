"""Large categories through the public names: from frames, files and Dask, against statsmodels on dummy columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gradwalk as gw

pytestmark = pytest.mark.filterwarnings("error::gradwalk.ConvergenceWarning")


def panel(rows, workers, firms=None):
    """Generated. Workers and firms fall into two groups that never meet."""
    rng = np.random.default_rng(0)
    worker = rng.permutation(rows) % workers
    effect = rng.normal(size=workers)[worker]
    frame = pd.DataFrame({"x": rng.normal(size=rows) + effect, "worker": [f"w{k}" for k in worker]})
    if firms:
        frame["firm"] = [f"f{k}" for k in rng.integers(0, firms // 2, rows) * 2 + worker % 2]
    frame["year"] = rng.choice(["first", "second", "third"], rows)
    frame["size"] = rng.uniform(0.5, 2, rows)
    frame["y"] = 2 * frame.x + effect + rng.standard_t(4, rows)
    return frame


def test_errors_and_intervals_are_those_of_dummy_columns():
    sm = pytest.importorskip("statsmodels.api")
    frame = panel(1200, 150)
    model = gw.fit(frame, "y", sample_weight="size")
    dummies = sm.add_constant(pd.get_dummies(frame[["x", "worker", "year"]], prefix_sep="=", dtype=float))
    dummies = dummies[["const", *model.features]]
    oracle = sm.WLS(frame.y, dummies, frame["size"]).fit()
    table = model.coefficients()
    assert_allclose(table.estimate, oracle.params, atol=1e-10)
    assert_allclose(table.std_error, oracle.bse, 1e-9)
    bounds = oracle.get_prediction(dummies[:5], weights=1).conf_int(obs=True)
    assert_allclose(
        np.column_stack(model.predict_interval(frame[:5].drop(columns="size"), sample_weight=1)), bounds, 1e-9
    )


def test_two_large_categories_against_alternating_projections():
    frame = panel(20_000, 2500, 300)
    model = gw.fit(frame, "y", drop="size")
    within = frame[["x", "y"]]
    for _ in range(60):
        for category in ("worker", "firm", "year"):
            within = within - within.groupby(frame[category]).transform("mean")
    slope = within.x @ within.y / (within.x @ within.x)
    residual_df = 20_000 - 1 - (2500 + 300 - 2) - 2
    error = np.sqrt(((within.y - slope * within.x) ** 2).sum() / residual_df / (within.x @ within.x))
    assert_allclose(model.coefficients().loc["x", ["estimate", "std_error"]], [slope, error], 1e-9)


@pytest.mark.parametrize(
    "options", [{}, {"l2": 1e-4}, {"l1": 1e-4}, {"loss": "huber"}, {"loss": gw.Quantile(0.5)}], ids=str
)
def test_every_source_gives_one_model(tmp_path, options):
    dask = pytest.importorskip("dask.dataframe")
    frame = panel(12_000, 2100, 300)
    for k in range(4):
        frame[k * 3000 : (k + 1) * 3000].to_csv(tmp_path / f"{k}.csv", index=False)
    sources = frame, tmp_path, dask.from_pandas(frame, npartitions=5)
    first, *others = (gw.fit(each, "y", sample_weight="size", **options) for each in sources)
    for model in others:
        assert model.solver == "block elimination"
        assert_allclose([model.loss, model.weights[0]], [first.loss, first.weights[0]], 1e-6)


def test_the_file_grows_with_the_levels_and_the_summary_does_not(tmp_path):
    sizes = []
    for workers in (500, 2000):
        frame = panel(4 * workers, workers)
        model = gw.fit(frame, "y")
        model.save(tmp_path / "model.json")
        sizes.append((tmp_path / "model.json").stat().st_size)
        assert len(str(model.summary()).splitlines()) < 40
        assert_allclose(gw.load(tmp_path / "model.json").predict_interval(frame[:3]), model.predict_interval(frame[:3]))
    assert sizes[1] < 4.5 * sizes[0]

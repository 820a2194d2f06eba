"""Memory grows with the values in a row, and not with the features. All inputs are generated."""

import tracemalloc

import pandas as pd
import pytest

import gradwalk as gw

pytestmark = pytest.mark.filterwarnings("ignore::gradwalk.DataWarning")


def peak_megabytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def panel(rng, rows, levels):
    table = pd.DataFrame(
        {"x": rng.normal(size=rows), "a": rng.integers(0, levels, rows), "b": rng.integers(0, 12, rows)}
    )
    return table.assign(y=table.x + rng.normal(size=levels)[table.a] + rng.normal(size=rows))


@pytest.mark.parametrize("formula", ["y ~ x*C(a)", "y ~ x + C(a)*C(b)"])
def test_unseen_levels_cost_no_more_than_seen_ones(rng, formula):
    table = panel(rng, 100_000, 5000)
    model = gw.fit(table, formula=formula, impute=True, l2=1e-4)
    assert peak_megabytes(lambda: model.predict(table[:1000].assign(a=-1))) < 50


@pytest.mark.parametrize("formula", ["y ~ x + C(a)", "y ~ x*C(a)", "y ~ spline(x, 3)*C(b) + C(a)"])
def test_their_intervals_and_explanations_cost_no_more_either(rng, formula):
    table = panel(rng, 50_000, 3000)
    model, new = gw.fit(table, formula=formula, impute=True), table[:5000].assign(a=-1)
    assert peak_megabytes(lambda: model.explain(new)) < 20
    assert peak_megabytes(lambda: model.predict_interval(new)) < 20


def test_an_interaction_of_splines_is_built_a_little_at_a_time(rng):
    table = pd.DataFrame(rng.normal(size=(20_000, 3)), columns=["x", "z", "y"])
    assert peak_megabytes(lambda: gw.fit(table, formula="y ~ spline(x, 30)*spline(z, 30)")) < 200


def test_many_targets_take_memory_in_proportion(rng):
    X, Y = rng.normal(size=(500, 5)), rng.normal(size=(500, 5000))  # Y is 19 MB
    assert peak_megabytes(lambda: gw.fit_each(X, Y)) < 100


def test_too_many_folds_are_refused_before_the_work(rng):
    X = rng.normal(size=(50, 4000))

    def refused():
        with pytest.raises(ValueError, match="folds"):
            gw.fit(X, X[:, 0], cv=5000, l2=1)

    assert peak_megabytes(refused) < 50

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracles import noisy

import gradwalk as gw


def test_notes_come_above_the_coefficients_and_bounds_are_labelled(rng):
    X, y = noisy(rng, 30, 2)
    model = gw.fit(X * [1, 0], y)
    for text in model.summary(), model._repr_html_():
        assert text.index("Constant, so") < text.index("estimate") < text.index("95% low") < text.index("95% high")


@pytest.mark.parametrize("levels", [[300], [40] * 7])
def test_levels_never_hide_a_numeric_column(levels, rng):
    frame = pd.DataFrame({f"c{j}": rng.integers(0, count, 4000).astype(str) for j, count in enumerate(levels)})
    frame = ("L" + frame).assign(price=rng.random(4000), y=rng.random(4000))
    lines = gw.fit(frame).summary().splitlines()
    assert sum(line.startswith("price ") for line in lines) == 1
    assert sum(line.startswith("c0") for line in lines) == 1
    assert f"c0: {levels[0]} levels" in "".join(lines)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (gw.train, "only fit"),
        (lambda X, y: gw.fit(X, y, l1=0.1), "a penalty"),
        (lambda X, y: gw.fit(X, y, loss="huber"), 'Huber and quantile fits have them only with errors="HC1"'),
        (lambda X, y: gw.fit(X[:3], y[:3]), "there are no more rows"),
    ],
)
def test_it_says_why_there_are_no_errors(make, reason, rng):
    assert f"No standard errors: {reason}" in make(*noisy(rng, 30, 2)).summary()


@pytest.mark.parametrize("q", [0.1, 0.5, 0.9])
def test_a_quantile_fit_is_judged_as_one(q, rng):
    X, y = noisy(rng, 501, 2)
    y[0] = 1e4
    model = gw.fit(X, y, loss=gw.Quantile(q))
    facts = dict(line.split("  ", 1) for line in model.summary().split("\n\n")[0].splitlines())
    assert "R²" not in facts
    peer = sm.QuantReg(y, sm.add_constant(X)).fit(q)
    assert float(facts["pseudo-R²"].split()[0]) == pytest.approx(peer.prsquared, abs=1e-5)
    assert facts["below the line"].strip() == f"{np.mean(y < model.predict(X) - 1e-5):.1%} of rows, and 0.6% on it"


def test_nor_do_slopes_for_each_level(rng):
    frame = pd.DataFrame(rng.random((3000, 3)), columns=[*"aby"]).assign(shop=np.arange(3000) % 250)
    summary = gw.fit(frame, formula="y ~ a:C(shop) + a:b").summary()
    assert "\na:b " in summary
    assert "a:shop: 250 features" in summary


def test_a_lasso_lists_the_weights_that_it_kept(rng):
    X = rng.standard_normal((400, 300))
    summary = gw.fit(X, 5 * X[:, 280], l1=2).summary()
    assert "x281" in summary
    assert "299 weights are zero" in summary


def test_with_no_bias_it_says_which_r2(rng):
    assert "centred" in gw.fit(*noisy(rng, 30, 2), fit_bias=False).summary()


def test_a_constant_that_bounds_keep_from_zero_is_not_said_to_be_zero(rng):
    X = rng.normal(size=(20, 2)) * [1, 0] + 1
    model = gw.fit(X, rng.normal(size=20), bounds=(1, 2))
    assert model.weights[1] == 1
    assert "Constant, so given the weight nearest 0 that the bounds allow: x2." in model.summary()

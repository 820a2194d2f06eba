"""The advice of a descent that falls short, tested by following it."""

import itertools
import re
from ast import literal_eval

import numpy as np
import pytest

import gradwalk as gw
from gradwalk._cli import main

pytestmark = pytest.mark.filterwarnings("ignore::gradwalk.ConvergenceWarning")
OPTIMIZERS = [None, gw.Momentum(), gw.Momentum(0.5, nesterov=True), gw.Adam()]


@pytest.fixture(scope="module")
def tables(root):
    """The pizzeria, and generated rows whose columns are even, uneven, correlated or far from zero."""
    rng = np.random.default_rng(0)
    Z = rng.standard_normal((200, 4))
    y = Z @ [3, -2, 1, 0] + 5 + rng.standard_normal(200)
    return {
        "pizzeria": tuple(gw.read(root / "data" / "pizzeria.txt").to_numpy(float).T),
        "even": (Z, y),
        "uneven": (Z * [100, 1, 0.1, 5] + [300, 3, 0, 0], y),
        "correlated": (Z + 3 * Z[:, :1], y),
        "years": (2000 + 10 * Z[:, 0], y),
    }


def changes(advice):
    """The options that a message names, with their values."""
    return {name: literal_eval(value) for name, value in re.findall(r"(\w+)=([\w.+-]*\w)", advice)}


def attempt(data, options):
    """The final loss, and the advice if there is any."""
    try:
        model = gw.train(*data, **options)
    except gw.DivergenceError as error:
        return np.inf, str(error).partition(", or use fit")[0]
    return model.loss, "" if model.converged else model.stop_reason


@pytest.mark.parametrize("loss", ["squared", gw.Huber(1), gw.Quantile(0.5)], ids=str)
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=str)
def test_following_the_advice_lowers_the_loss(tables, optimizer, loss):
    followed, failed = 0, []
    settings = itertools.product(tables, [1e-7, 1e-4, 1e-3, 0.01, 0.1, 1], [None, 1, 8], [False, True], [30, 1000])
    for name, lr, batch_size, standardize, iterations in settings:
        options = {"lr": lr, "batch_size": batch_size, "standardize": standardize, "iterations": iterations}
        options |= {"optimizer": optimizer, "loss": loss}
        before, advice = attempt(tables[name], options)
        if advice:
            followed += 1
            after, _ = attempt(tables[name], options | changes(advice))
            if not after < before:
                failed.append((name, before, after, advice))
    assert followed > 200
    # A run that ends among batches' noise or at a corner may be lucky, and no advice can promise to beat that.
    if not isinstance(loss, gw.Quantile):
        assert [each for each in failed if "batches" not in each[-1]] == []
    assert len(failed) <= (0.01 if loss == "squared" else 0.04) * followed, failed


def test_a_crawl_is_told_to_raise_the_rate(tables):
    options = {"optimizer": gw.Adam(), "batch_size": 8, "standardize": True}
    reason = gw.train(*tables["pizzeria"], lr=0.001, **options).stop_reason
    assert "raise the rate" in reason
    assert gw.train(*tables["pizzeria"], **options | changes(reason)).predict(20) == pytest.approx(35.91, abs=0.5)


def test_noise_is_told_to_lower_it_in_epochs_if_those_were_given(tables):
    reason = gw.train(*tables["even"], lr=0.1, batch_size=2, epochs=10).stop_reason
    assert "rattles" in reason
    assert changes(reason) == {"lr": 0.01, "epochs": 200}


def test_a_run_that_left_the_minimum_is_told_where_it_was(tables):
    options = {"optimizer": gw.Adam(), "standardize": True, "lr": 1}
    reasons = (gw.train(*tables["even"], iterations=count, **options).stop_reason for count in range(2000, 9000, 50))
    reason = next(reason for reason in reasons if "has left" in reason)
    assert gw.train(*tables["even"], **options | changes(reason)).converged


def test_a_run_of_no_updates_is_told_to_make_some(tables):
    assert list(changes(gw.train(*tables["even"], iterations=0, lr=1e-6).stop_reason)) == ["iterations"]


def test_decay_is_stretched_with_the_run(tables):
    options = {"iterations": 100, "decay": 1.0}
    before, advice = attempt(tables["correlated"], options)
    assert changes(advice)["decay"] < 1
    assert attempt(tables["correlated"], options | changes(advice))[0] < before


@pytest.mark.parametrize("lr", [1e-9, 1e-7, 1e-3, 1])
@pytest.mark.parametrize("name", ["pizzeria", "years"])
def test_one_column_has_no_uneven_scales(tables, name, lr):
    x, y = tables[name]
    for data, fit_bias in [((x, y), True), ((np.column_stack([np.ones(len(x)), x]), y), False)]:
        _, advice = attempt(data, {"lr": lr, "fit_bias": fit_bias})
        assert changes(advice)
        assert "uneven" not in advice


def test_a_penalised_run_is_not_told_to_change_its_objective(tables):
    assert "standardize" not in gw.train(*tables["uneven"], l2=1).stop_reason


def test_the_shell_names_flags_and_saves_keywords(root, tmp_path, capsys):
    saved = tmp_path / "model.json"
    main(["train", str(root / "data" / "pizzeria.txt"), "--lr", "1e-4", "--save", str(saved)])
    assert re.search(r"raise the rate: try --lr 0\.00\d+,", capsys.readouterr().out)
    assert "try lr=0.00" in gw.load(saved).stop_reason


@pytest.mark.parametrize("standardize", [False, True])
def test_a_run_that_bounces_on_a_corner_is_told_to_lower_the_rate(tables, standardize):
    options = {"loss": gw.Quantile(0.5), "optimizer": gw.Adam(), "lr": 0.01, "standardize": standardize}
    before, advice = attempt(tables["even"], options)
    assert "rattles" in advice
    assert attempt(tables["even"], options | changes(advice))[0] < before

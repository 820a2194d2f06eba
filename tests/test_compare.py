import numpy as np
import pytest
from oracles import noisy

import gradwalk as gw
from gradwalk import _compare


@pytest.mark.parametrize("options", [{}, {"loss": gw.Huber(2), "l1": 0.1, "sample_weight": range(30)}])
def test_both_sides_agree(options, root):
    result = gw.compare(root / "data/pizzeria.txt", iterations=300, **options)
    assert result.max_difference < 1e-12
    assert result.speedup == result.reference_seconds / result.native_seconds
    assert (result.rows, result.iterations, result.note) == (30, 300, "")
    assert "Pizzas" in repr(result)
    assert "<table>" in result._repr_html_()


def test_an_exact_fit_still_agrees(rng):
    assert gw.compare(*noisy(rng, 20, 2, noise=0), iterations=500).max_difference < 1e-9


def test_a_difference_shows(rng, monkeypatch):
    honest = gw.reference.train
    monkeypatch.setattr(gw.reference, "train", lambda X, y, **options: honest(X, [v * 1.01 for v in y], **options))
    assert gw.compare(*noisy(rng, 20, 2), iterations=50).max_difference == pytest.approx(0.02, rel=0.05)


def test_large_input_is_cut_for_both_and_says_so(rng, monkeypatch):
    monkeypatch.setattr(_compare, "PASS_BUDGET", 800)
    monkeypatch.setattr(_compare, "WALK_BUDGET", 8000)
    result = gw.compare(*noisy(rng, 300_000, 2))
    assert "the first 100 of 300,000 rows and 10 of 1,000 iterations" in repr(result)
    assert result.max_difference < 1e-12


@pytest.mark.parametrize("optimizer", [None, gw.Momentum(), gw.Adam()])
def test_both_sides_take_the_same_batches(optimizer, root):
    options = {"batch_size": 4, "epochs": 10, "seed": 5, "decay": 0.01, "standardize": True, "l2": 0.1}
    result = gw.compare(root / "data/pizzeria.txt", optimizer=optimizer, **options)
    assert result.iterations == 80
    assert result.max_difference < 1e-12


def test_a_start_in_any_shape_that_train_takes(rng):
    start = np.ones((2, 1)), np.array([2.0])
    assert gw.compare(*noisy(rng, 20, 2), iterations=5, start=start).max_difference < 1e-12


@pytest.mark.parametrize("start", [None, ([], 2.0)])
def test_a_bias_alone_is_compared(start):
    result = gw.compare({"y": [1.0, 2, 6]}, formula="y ~ 1", iterations=5, lr=0.1, start=start)
    assert (result.rows, result.iterations) == (3, 5)
    assert result.max_difference < 1e-12

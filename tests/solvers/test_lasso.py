"""The active set, on features too nearly dependent for a plain solve on their Gram matrix."""

import numpy as np
import pytest

import gradwalk as gw


@pytest.mark.parametrize("l1", [1e-3, 1e-6, 1e-9])
def test_of_two_near_twins_the_cheaper_takes_all_the_weight(l1, rng):
    """The second is a millionth longer, so it makes the same predictions for less penalty."""
    x, z = rng.standard_normal((2, 50))
    y = 2 * x - z + rng.standard_normal(50)
    model = gw.fit(np.column_stack([x, x * (1 + 1e-6), z]), y, l1=l1)
    alone = gw.fit(np.column_stack([x * (1 + 1e-6), z]), y, l1=l1)
    assert model.weights[0] == 0
    assert model.weights[1:] == pytest.approx(alone.weights, rel=1e-9)


def test_unbounded_dependent_features_do_not_run_away(rng):
    start = 1.7e9 + rng.integers(0, 10**8, 80)
    duration = rng.integers(0, 20, 80)
    X = np.column_stack([rng.standard_normal(80), start, start + duration, np.eye(4)[np.arange(80) % 4]])
    y = X[:, 0] + duration + rng.standard_normal(80)
    model = gw.fit(X, y, bounds={0: (0, None)})
    plain = gw.fit(np.column_stack([X[:, :2], duration, X[:, 4:]]), y)
    assert model.loss == pytest.approx(plain.loss, rel=1e-6)
    assert np.abs(model.weights).max() < 100

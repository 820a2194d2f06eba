"""The interior-point method in the rows' space, against the methods that `fit` has for those problems."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import noisy

import gradwalk as gw
from gradwalk._objective.losses import as_loss
from gradwalk._objective.penalties import Bounds, Penalty
from gradwalk._rows.blocks import Block
from gradwalk._rows.line import Line
from gradwalk._rows.moments import moments
from gradwalk._solvers.interior_point import solve_in_row_space
from gradwalk._solvers.state import SolverState
from gradwalk._sources.memory import InMemory


@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize("bounds", [None, (-0.1, 0.5)])
@pytest.mark.parametrize("loss", ["squared", gw.Huber(0.3), gw.Quantile(0.8)], ids=str)
def test_it_takes_any_loss_and_bounds(loss, bounds, fit_bias, rng):
    X, y = noisy(rng, 15, 40)
    s, d = rng.uniform(-0.2, 2, len(y)).clip(0), 40
    source = InMemory(Block.of(X, y, s))
    penalty = Penalty(0.1, 0, bounds and Bounds(*(np.full(d, side) for side in bounds)))
    state = SolverState(source, moments(source), as_loss(loss), penalty, fit_bias, Line.zero(d))
    with np.errstate(all="ignore"):
        solve_in_row_space(state)

    expected = gw.fit(X, y, loss=loss, l1=0.1, bounds=bounds, fit_bias=fit_bias, sample_weight=s)
    assert state.converged
    assert state.value == pytest.approx(expected.loss, rel=1e-7)
    assert_array_equal(state.point.weights == 0, expected.weights == 0)

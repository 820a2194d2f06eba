"""The interior-point method on each dense quadratic model, against the methods that `fit` has for those problems."""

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
from gradwalk._solvers.corners import own_curvatures
from gradwalk._solvers.gathered import GatheredRows
from gradwalk._solvers.gram import GramModel, whiten
from gradwalk._solvers.interior_point import InteriorPoint
from gradwalk._solvers.row_space import RowSpaceModel
from gradwalk._solvers.state import SolverState
from gradwalk._sources.memory import InMemory


def gram_model(state, curvature, own):
    return GramModel(state, state.moments, curvature, whiten(state, own / curvature))


@pytest.mark.parametrize("fit_bias", [True, False])
@pytest.mark.parametrize("bounds", [None, (-0.1, 0.5)])
@pytest.mark.parametrize("loss", ["squared", gw.Huber(0.3), gw.Quantile(0.8)], ids=str)
@pytest.mark.parametrize(("model", "shape"), [(gram_model, (200, 12)), (RowSpaceModel.plain, (15, 40))])
def test_it_runs_on_any_model(model, shape, loss, bounds, fit_bias, rng):
    X, y = noisy(rng, *shape)
    s, d = rng.uniform(-0.2, 2, len(y)).clip(0), shape[1]
    source = InMemory(Block.of(X, y, s))
    penalty = Penalty(0.1, 0, bounds and Bounds(*(np.full(d, side) for side in bounds)))
    state = SolverState(source, as_loss(loss), penalty, fit_bias, moments(source), Line.zero(d))
    rows = GatheredRows(state)
    with np.errstate(all="ignore"):
        InteriorPoint(model(state, 1.0, own_curvatures(state, 1.0)), rows).solve()

    expected = gw.fit(X, y, loss=loss, l1=0.1, bounds=bounds, fit_bias=fit_bias, sample_weight=s)
    assert state.converged
    assert state.value == pytest.approx(expected.loss, rel=1e-7)
    assert_array_equal(state.point.weights == 0, expected.weights == 0)

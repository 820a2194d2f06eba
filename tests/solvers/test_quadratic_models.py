"""A quadratic model's step, against a dense solve with the Hessian written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import noisy

from gradwalk._objective.losses import HALF_SQUARED
from gradwalk._objective.penalties import Penalty
from gradwalk._rows.blocks import Block
from gradwalk._rows.line import Line
from gradwalk._rows.moments import moments
from gradwalk._solvers.row_space import RowSpaceModel
from gradwalk._solvers.state import SolverState
from gradwalk._sources.memory import InMemory


@pytest.mark.parametrize("fit_bias", [True, False])
def test_a_step_with_given_curvatures(fit_bias, rng):
    X, y = noisy(rng, 12, 20)
    s, of_rows, of_weights = rng.uniform(1, 2, 12), rng.lognormal(0, 2, 12), rng.lognormal(0, 2, 20)
    s[3], of_weights[5] = 0, np.inf
    source, zero = InMemory(Block.of(X, y, s)), Line.zero(20)
    state = SolverState(source, moments(source), HALF_SQUARED, Penalty(l2=0.1), fit_bias, zero)
    model = RowSpaceModel.plain(state).with_curvatures(of_rows, of_weights)
    step = model.step(zero, model.recentred(state.measure(HALF_SQUARED, zero).gradient))

    free = np.append(of_weights < np.inf, fit_bias)
    design, shares = np.column_stack([X, np.ones(12)])[:, free], s / s.sum()
    hessian = design.T * (shares * of_rows) @ design + np.diag(np.append(of_weights, 0)[free])
    downhill = (shares * y) @ design
    assert_allclose(step.move.vector[free], np.linalg.solve(hessian, downhill), rtol=1e-8)
    assert not step.move.vector[~free].any()
    assert step.gain == pytest.approx(downhill @ step.move.vector[free] / 2)

"""Squared loss by a direct solve on the moments, then iterative refinement on the rows.

The first step lands on the minimum but for rounding. If that may matter, Newton steps follow on a gradient
measured in double-double, until they stop shrinking. See Björck, Numerical Methods for Least Squares Problems, on
the corrected seminormal equations.
"""

import math

import numpy as np

from .._linalg.rank import GRAM_CONDITION
from .._objective.losses import SQUARED
from .._rows.line import Line
from .._rows.moments import Moments
from .._rows.questions import mean_loss
from .._rows.source import Source
from .gram import GramModel, whiten
from .lasso import LassoModel
from .quadratic import QuadraticModel
from .row_space import RowSpaceModel
from .state import VALUE_ROUNDING, SolverState

# Each of these trades digits for a pass over the rows.
NEGLIGIBLE_NEXT_STEP, NEGLIGIBLE_GAIN = 1e-3, 1e-9  # below both, a step is not checked by another
COARSE_LINE = 1e-6  # rounding, beside the target's spread, from which the bias makes up for that of the weights
ROW_SPACE_GAP = 1e-20  # relative: the weights then have ten digits, and each further step reads the rows five times
MOST_REFINEMENTS = 50  # two or three are usual


def solve(state: SolverState) -> None:
    """Minimise squared loss on the Gram matrix."""
    least_squares(plain_model(state))


def solve_in_row_space(state: SolverState) -> None:
    """Ridge on fewer rows than features. It has no moments to judge the direct step by, so it always measures it."""
    model = RowSpaceModel.plain(state)
    direct_step(model)
    refine(model, ROW_SPACE_GAP)


def plain_model(state: SolverState) -> QuadraticModel:
    """The model of squared loss on the rows as they are. A whitening that the state has already serves."""
    curvature = state.plain_curvature
    if state.penalty.smooth:
        state.whitening = state.whitening or whiten(state, state.penalty.ridge(curvature))
        return GramModel(state, state.moments, curvature, state.whitening)
    model = LassoModel(state, state.moments, curvature)
    model.factorise_if_needed()
    return model


def least_squares(model: QuadraticModel) -> None:
    """Move to the minimum of squared loss by the direct step, and refine that if need be."""
    if model.state.out_of_iterations or not lands(model):
        refine(model)


def lands(model: QuadraticModel) -> bool:
    """Take the direct step, and return whether it needs no refinement. On few rows, refining is cheaper than asking."""
    direct_step(model)
    state = model.state
    if (state.source.small and not state.tol) or (value := model.trusted_value()) is None:
        return False
    state.value, state.gap = value, 0.0
    return True


def direct_step(model: QuadraticModel) -> None:
    """Go to the minimum of the plain model. Only a lasso gains from a start; from zero, nothing cancels."""
    state = model.state
    if state.out_of_iterations:
        return
    base, before = state.point, _first_value(state)
    if state.warm and (state.penalty.smooth or model.condition > GRAM_CONDITION):
        base = Line.of(state.penalty.within_bounds(np.zeros(state.source.columns)), 0)
    point = base + model.step_by_moments(base).move
    state.advance(before, Line.of(state.penalty.within_bounds(point.weights), point.bias))


def _first_value(state: SolverState) -> float:
    """The objective where the fit starts, with no pass if the moments give it."""
    if state.loss.kernel.high == math.inf and not np.count_nonzero(state.point.vector):
        return float(state.loss.curvature / 2 * state.moments.y.mean_square)
    if state.loss.quadratic and state.moments.full:
        return state.value_by_moments()
    return state.measure(state.loss, state.point).value


def mean_squared_error(source: Source, moments: Moments, point: Line) -> float:
    """The mean squared residual: from the moments, unless too many of its digits would cancel."""
    if moments.full and (error := float(moments.residual(point.vector).trusted_mean_square())) >= 0:
        return error
    return mean_loss(source, SQUARED, point).value


def _largest_term(state: SolverState, line: Line) -> float:
    terms = abs(line.vector * state.sizes)
    return terms.item(terms.argmax())


def refine(model: QuadraticModel, enough: float = 0.0) -> None:
    """Take Newton steps on an exact gradient, until they stop shrinking or the relative gap is `enough`."""
    state, enough = model.state, max(enough, model.state.tol)
    condition = state.whitening.condition if state.whitening else math.inf
    previous_length = math.inf
    if state.residual_rounding() > COARSE_LINE * math.sqrt(state.moments.y.variance):
        state.use_exact_passes()
    for left in reversed(range(MOST_REFINEMENTS)):
        state.value, gradient = state.measure(state.loss, state.point, exact=True)
        move, state.gap = model.step(state.point, gradient)
        point = state.moved(move)
        length = _largest_term(state, move)
        stalled = length > previous_length / 2 and state.gap <= VALUE_ROUNDING * state.value + state.exact_fit_value()
        if stalled or state.gap <= enough * state.value or not np.count_nonzero(point.vector != state.point.vector):
            return
        if state.out_of_iterations or not left:
            return
        value, gain = state.value, state.gap
        state.advance(value, point)
        # The next step would be ε·condition times this one. If that is below rounding, save the pass.
        size = _largest_term(state, point)
        if length * condition < NEGLIGIBLE_NEXT_STEP * size and gain < NEGLIGIBLE_GAIN * value:
            state.value, state.gap = value - gain, 0.0
            return
        previous_length = length

"""The n×n system of `dual`, by conjugate gradients on whole columns: one pass a step, and no matrix or copy.

With a bias, every step keeps Σ u = 0, which also centres the features. The system's residual gives the duality gap,
and so the end. See Gould, Hribar and Nocedal (2001) for the projection.
"""

import numpy as np

from .._rows.line import Line
from .._runtime.numbers import Floats
from .by_columns import ByColumns
from .conjugate_gradients import LIKELY_GAP, TRIAL_ROUNDING, is_too_slow
from .select import dual_steps
from .state import SolverState


def trial(state: SolverState) -> None:
    ridge = state.penalty.ridge(state.loss.curvature)
    assert ridge is not None
    if state.gradient_rounding > TRIAL_ROUNDING or not state.varying.any():
        return
    at_zero = _value(state, state.moments.y.mean_square)
    state.value = start_value = state.measure(state.loss, state.point).value if state.warm else at_zero
    scale = state.varying / ridge
    columns = ByColumns(state.source, scale)
    if state.out_of_iterations or (u := _iterate(state, columns, float(state.variance @ scale))) is None:
        return
    # The recurrences drift from the truth, so the value and the gap are measured afresh.
    w = columns.dots(u) * scale
    misses = columns.y - columns.kernel_product(u)
    bias = float(columns.shares @ misses) * state.fit_bias
    misses -= bias
    left = misses - _over(u, columns.shares)
    state.advance(start_value, Line.of(w, bias))
    state.value = _value(state, float(columns.shares @ misses**2)) + state.penalty.value(w)
    state.gap = _value(state, float(columns.shares @ left**2))


def _value(state: SolverState, mean_square: float) -> float:
    return state.loss.curvature / 2 * mean_square


def _over(u: Floats, shares: Floats) -> Floats:
    """A row with no weight has no u either."""
    quotient = np.zeros(len(u))
    np.divide(u, shares, out=quotient, where=shares > 0)
    return quotient


def _iterate(state: SolverState, columns: ByColumns, typical_diagonal: float) -> Floats | None:
    """u, or None if forming the matrix would be quicker."""
    shares = columns.shares
    jacobi = shares / (shares * typical_diagonal + 1)
    bias_weights = jacobi / jacobi.sum() * state.fit_bias
    y = columns.y - bias_weights @ columns.y
    u, left = np.zeros(len(y)), y.copy()
    direction = jacobi * left
    squared = float(left @ direction)
    gaps: list[float] = []
    for steps_left in reversed(range(dual_steps(state.source.rows, state.source.stored))):
        gaps.append(float(shares @ left**2))
        goal = (state.tol or LIKELY_GAP) * float(u @ y)  # u·y is the dual objective, in the gap's units
        if gaps[-1] <= goal:
            return u
        if is_too_slow(gaps, steps_left, goal):
            break
        product = columns.kernel_product(direction) + _over(direction, shares)
        product -= bias_weights @ product
        length = squared / float(direction @ product)
        u += length * direction
        left -= length * product
        left -= bias_weights @ left
        preconditioned = jacobi * left
        previous, squared = squared, float(left @ preconditioned)
        direction = preconditioned + squared / previous * direction
    return None

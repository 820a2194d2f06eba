"""Ridge regression on fewer rows than features, in its n×n dual form.

The weights are w = Xᵀu / ridge, where (X·Xᵀ / ridge + diag(1 / shares))·u + b = y. What a trial u leaves of that
equation gives the duality gap exactly, and is solved for again until that is negligible. See Saunders, Gammerman
and Vovk (1998).
"""

import math

import numpy as np

from .few_rows import FewRows, bordered_solver
from .state import SolverState

NEGLIGIBLE_GAP = 1e-20  # relative: the weights then have ten digits
USEFUL_FALL = 100  # in the gap, which earns another refinement


def solve(state: SolverState) -> None:
    ridge, half_curvature = state.penalty.ridge(state.loss.curvature), state.loss.curvature / 2
    assert ridge is not None
    rows = FewRows.of(state)
    matrix = rows.kernel(1 / ridge)
    matrix.flat[:: len(matrix) + 1] += 1 / rows.shares
    solve_for = bordered_solver(matrix, state.fit_bias)

    u, w, bias = np.zeros(len(rows.y)), np.zeros(state.source.columns), 0.0
    left = rows.y
    at_zero = state.moments.y.mean_square * half_curvature
    value = state.measure(state.loss, state.point).value if state.warm else at_zero
    gap = math.inf
    while not state.out_of_iterations:
        change, bias_change = solve_for(left, 0)
        u += change
        w = w + change @ rows.X / ridge
        bias += bias_change
        misses = rows.y - rows.X @ w - bias
        left = misses - u / rows.shares
        previous, gap = gap, half_curvature * float(rows.shares @ left**2)
        state.advance(value, rows.line(state, w, bias))
        value = half_curvature * float(rows.shares @ misses**2) + state.penalty.value(w)
        state.value, state.gap = value, gap
        if not max(state.tol, NEGLIGIBLE_GAP) * value < gap < previous / USEFUL_FALL:
            return

"""The minimum of a quadratic plus an l1 penalty, with exact zeros.

Coordinate sweeps find which weights are non-zero and their signs. With signs fixed the penalty is linear, so
one solve finishes what, on correlated features, sweeps alone would approach only slowly.
"""

from functools import partial

import numpy as np

from .._kernels import native
from .._runtime.numbers import EPSILON, Floats
from .._runtime.threads import interruptibly

KKT_MARGIN = 1e-10  # by which a gradient may pass l1, relatively, before it counts as a violation
ROUNDS = 100  # two or three are usual; callers measure again and go on from wherever this ends


def lasso(hessian: Floats, l1: Floats, start: Floats, gradient: Floats, enough: float) -> Floats:
    """Minimise gradient·Δ + ΔᵀHΔ/2 + Σ l1·|start + Δ|, where H has a unit diagonal. Returns start + Δ.

    If sweeps alone bring every KKT violation below `enough`, no solve follows.
    """
    w, gradient = start.copy(), gradient.copy()
    noise = 8 * EPSILON * np.abs(gradient).max(initial=0)
    for _ in range(ROUNDS):
        if native.sweep(hessian, l1, w, gradient, enough, 40 + len(w) // 8):  # about what one solve costs
            break
        while not _solve_keeping_signs(hessian, l1, w, gradient):
            pass
        # The KKT conditions: no weight at zero has a gradient larger than its l1.
        if (np.abs(gradient) <= l1 * (1 + KKT_MARGIN) + noise)[w == 0].all():
            break
    return w


def _solve_keeping_signs(hessian: Floats, l1: Floats, w: Floats, gradient: Floats) -> bool:
    """Move the non-zero weights to their optimum. False if some reached zero on the way, and stay there."""
    active = np.flatnonzero(w)
    now, rows = w[active], hessian[active]
    block = rows[:, active]
    block.flat[:: len(active) + 1] += 4 * EPSILON * len(active)  # solvable even with dependent features
    total = gradient[active] + l1[active] * np.sign(now)
    step = -interruptibly(partial(np.linalg.solve, b=total), block)
    crossing = (now + step) * np.sign(now) < 0
    if crossing.any():
        reach = np.full(len(active), np.inf)
        reach[crossing] = -now[crossing] / step[crossing]
        # Stopping at the first zero is sure to help. Zeroing all that cross often helps more.
        moves = np.where(reach == reach.min(), -now, reach.min() * step), np.where(crossing, -now, step)
        step = min(moves, key=lambda move: float(move @ (total + block @ move / 2)))
    w[active] += step
    gradient += step @ rows
    return not crossing.any()

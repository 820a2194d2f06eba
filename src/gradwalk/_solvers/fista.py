"""Restarted FISTA: proximal gradient steps with momentum, for l1 or Huber loss without a d×d matrix.

It stops on the duality gap or, where the penalty is too weak to give one, once the gradient is all rounding.
See Beck and Teboulle (2009), and for the restarts O'Donoghue and Candès (2015).
"""

import math

import numpy as np

from .._linalg.lanczos import largest_eigenvalue
from .._objective.losses import RowLoss
from .._rows.line import Line
from .._rows.questions import ValueAndGradient
from .._runtime.numbers import EPSILON
from .jacobi import Jacobi
from .solution import CONVERGED
from .state import VALUE_ROUNDING, SolverState

CHECK_EVERY = 10  # steps between tests of the gap, which cost a pass each
DEFAULT_GAP = 1e-10  # relative. The gap shrinks only as fast as the distance does, so less costs many steps
MOST_STALLS = 10  # checks with no progress, after which the rest of a small gap is put down to rounding
LIPSCHITZ_MARGIN = 1.01  # as Lanczos iteration estimates from below
GRADIENT_ROUNDING = 30 * EPSILON  # beside the terms of a residual
BIAS_FLATNESS = 1e6  # the dual point is feasible only where the bias's gradient is zero: what its square may cost


class Fista:
    def __init__(self, state: SolverState, curvature: float) -> None:
        self.state, self.jacobi = state, Jacobi(state, curvature)
        lipschitz = largest_eigenvalue(self.jacobi.hessian_product, len(state.point.vector)) or 1
        self.curvature = curvature
        self.rate = 1 / (LIPSCHITZ_MARGIN * curvature * lipschitz)

    def minimise(self, loss: RowLoss, enough: float, *, reported: RowLoss | None = None, share: float = 0) -> None:
        """As for Newton, but by the gap."""
        state = self.state
        speed = 1.0
        momentum = Line.zero(state.source.columns)
        lowest = math.inf
        stalls = 0
        while True:
            here = state.measure(loss, state.point)
            state.value, state.gap = here.value, self._gap(here)
            if lowest == math.inf:
                enough = max(enough, share * state.gap)
            if state.value < lowest * (1 - VALUE_ROUNDING):
                lowest, stalls = state.value, 0
            else:
                stalls += 1
            if stalls > MOST_STALLS and state.gap <= CONVERGED * state.value:
                return
            if stalls > MOST_STALLS and state.gradient_rounding > GRADIENT_ROUNDING:
                state.use_exact_passes()
            goal = max(enough, (state.tol or DEFAULT_GAP) * state.value, state.exact_fit_value())
            if state.gap <= goal or state.out_of_iterations:
                return
            for _ in range(CHECK_EVERY):
                ahead = state.point + momentum
                there = state.measure(loss, ahead)
                point = self._proximal_step(ahead, there.gradient)
                moved = point - state.point
                state.advance(state.measure(reported, ahead).value if reported else there.value, point)
                if self.jacobi.coordinates(point - ahead) @ self.jacobi.coordinates(moved) < 0:  # uphill: restart
                    previous = speed = 1.0
                else:
                    previous, speed = speed, (1 + math.sqrt(1 + 4 * speed**2)) / 2
                momentum = moved * ((previous - 1) / speed)
                if state.out_of_iterations:
                    break

    def _proximal_step(self, point: Line, of_loss: Line) -> Line:
        penalty, unit = self.state.penalty, self.jacobi.unit
        gradient = self.jacobi.gradient(of_loss, penalty.smooth_gradient(point.weights))
        move = Line(-self.rate * unit.vector * gradient)
        w = penalty.proximal_step(point.weights + move.weights, self.rate * unit.weights**2)
        return Line.of(w, point.bias + move.bias - self.state.centre @ (w - point.weights))

    def _gap(self, here: ValueAndGradient) -> float:
        """The least of the bounds on the distance to the minimum. The rows' gradients are the dual point."""
        state, penalty, w = self.state, self.state.penalty, self.state.point.weights
        gradient = here.gradient.weights * state.varying
        of_bias = BIAS_FLATNESS * here.gradient.bias**2 * state.fit_bias
        gaps = [of_bias if self._is_stationary(here) else here.value]
        primal = penalty.value(w) + of_bias
        if penalty.l2:
            best = penalty.proximal_step(-gradient / (2 * penalty.l2_strength), 1 / (2 * penalty.l2_strength))
            gaps.append(primal + float(gradient @ (w - best)) - penalty.value(best))
        if penalty.l1 and not penalty.bounds:  # scale the dual point down until it is feasible
            scale = 1 / max(float((np.abs(gradient) / penalty.l1_strength).max()), 1)
            loss = here.value - penalty.value(w)
            gaps.append(primal + float(scale * (w @ gradient) + (1 - scale) * loss))
        return max(min(gaps), 0)

    def _is_stationary(self, here: ValueAndGradient) -> bool:
        state = self.state
        move = self._proximal_step(state.point, here.gradient) - state.point
        gradient = Line(self.jacobi.coordinates(move)).weights / self.rate
        of_targets = min(math.sqrt(state.moments.y.variance), state.loss.kernel.high)
        terms = math.sqrt(state.moments.x.variance @ state.point.weights**2) + of_targets
        return float(np.linalg.norm(gradient)) <= GRADIENT_ROUNDING * self.curvature * terms

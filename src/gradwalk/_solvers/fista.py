"""Restarted FISTA: proximal gradient steps with momentum, for any smooth loss and any convex penalty.

It needs no matrix, and knows a penalty only by its value and its proximal step.

It stops on the duality gap or, where the penalty is too weak to give one, once the gradient is all rounding.
See Beck and Teboulle (2009), and for the restarts O'Donoghue and Candès (2015).
"""

import math
from bisect import bisect_left

import numpy as np

from .._linalg.lanczos import largest_eigenvalue
from .._objective.losses import HALF_SQUARED, RowLoss
from .._rows.line import Line
from .._rows.questions import ValueAndGradient
from .._runtime.numbers import EPSILON, Floats
from . import huber
from .solution import CONVERGED
from .state import VALUE_ROUNDING, SolverState

CHECK_EVERY = 10  # steps between tests of the gap, which cost a pass each
DEFAULT_GAP = 1e-10  # relative. The gap shrinks only as fast as the distance does, so less costs many steps
MOST_STALLS = 10  # checks with no progress, after which the rest of a small gap is put down to rounding
LIPSCHITZ_MARGIN = 1.01  # as Lanczos iteration estimates from below
GRADIENT_ROUNDING = 30 * EPSILON  # beside the terms of a residual
BIAS_FLATNESS = 1e6  # the dual point is feasible only where the bias's gradient is zero: what its square may cost
LEAST_UNIT = 1e-3  # beside a feature's natural one: with less, its steps round away before its gradient does
SHORTFALLS = [0.0, *np.geomspace(EPSILON, 1, 255).tolist()]  # by which a dual point may be scaled down


def solve(state: SolverState) -> None:
    """Minimise squared or Huber loss. The second starts from a rough minimum of the first."""
    fista, loss = Fista(state), state.loss
    if loss.quadratic:
        fista.minimise(loss, 0)
        return
    if not state.warm:
        state.loss = HALF_SQUARED
        fista.minimise(HALF_SQUARED, 0, share=huber.STAGE_SHARE)
        state.loss = loss
    huber.solve(state, fista)


class Fista:
    """Proximal steps along the centred features, each in a `unit` that evens out their curvatures."""

    def __init__(self, state: SolverState) -> None:
        self.state, self.curvature = state, state.loss.curvature
        ridge = state.penalty.ridge(self.curvature)
        self.spread = np.sqrt(state.variance if ridge is None else state.variance + ridge) * state.varying
        self.unit = Line.of(_units(state, self.spread), state.fit_bias).vector
        self.free = Line.of(state.varying.astype(float), state.fit_bias).vector
        moving = self.unit * self.free

        def times(v: Floats) -> Floats:
            return state.hessian_product(Line(v * moving), ridge).vector * moving

        lipschitz = LIPSCHITZ_MARGIN * self.curvature * (largest_eigenvalue(times, len(moving)) or 1)
        self.steps = Line(self.unit**2 / lipschitz)  # what multiplies each gradient

    def minimise(self, loss: RowLoss, enough: float, *, share: float = 0) -> None:
        """Descend until the duality gap is under `enough`, or under `share` of the first.

        The history records the state's own loss, where `loss` is only a stand-in for it.
        """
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
                state.advance((there if loss is state.loss else state.measure(state.loss, ahead)).value, point)
                if self._coordinates(point - ahead) @ self._coordinates(moved) < 0:  # uphill: restart
                    previous = speed = 1.0
                else:
                    previous, speed = speed, (1 + math.sqrt(1 + 4 * speed**2)) / 2
                momentum = moved * ((previous - 1) / speed)
                if state.out_of_iterations:
                    break

    def _coordinates(self, move: Line) -> Floats:
        """A move for the centred features, in their units."""
        centred = Line.of(move.weights, move.bias + self.state.centre @ move.weights).vector
        return np.divide(centred, self.unit, out=np.zeros(len(centred)), where=self.unit > 0)

    def _proximal_step(self, point: Line, of_loss: Line) -> Line:
        penalty = self.state.penalty
        gradient = Line(of_loss.vector * self.free)
        gradient.weights += penalty.smooth_gradient(point.weights)
        move = Line(-self.steps.vector * gradient.vector)
        w = penalty.proximal_step(point.weights + move.weights, self.steps.weights)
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
        if not penalty.smooth and (shortfall := self._shortfall(gradient)) < 1:
            loss = here.value - penalty.value(w)
            gaps.append(primal + float((1 - shortfall) * (w @ gradient) + shortfall * loss))
        return max(min(gaps), 0)

    def _shortfall(self, gradient: Floats) -> float:
        """The share by which the dual point must shrink to be feasible, or 1 if no less will do.

        It is feasible once its gradient cannot move the weights off zero, as the penalty's conjugate is then zero.
        """
        steps = self.steps.weights

        def is_feasible(shortfall: float) -> bool:
            return not self.state.penalty.proximal_step((shortfall - 1) * steps * gradient, steps).any()

        return SHORTFALLS[bisect_left(SHORTFALLS, True, hi=len(SHORTFALLS) - 1, key=is_feasible)]

    def _is_stationary(self, here: ValueAndGradient) -> bool:
        """Whether what is left of the gradient is no more than its rounding, on every feature."""
        state = self.state
        spread = self.spread[state.varying]
        if (spread * self.unit[:-1][state.varying] < LEAST_UNIT).any():
            return False
        move = self._proximal_step(state.point, here.gradient) - state.point
        gradient = move.weights[state.varying] / self.steps.weights[state.varying] / spread
        of_targets = min(math.sqrt(state.moments.y.variance), state.loss.kernel.high)
        terms = math.sqrt(state.moments.x.variance @ state.point.weights**2) + of_targets
        return float(np.linalg.norm(gradient)) <= GRADIENT_ROUNDING * self.curvature * terms


def _units(state: SolverState, spread: Floats) -> Floats:
    """The inverse of each feature's spread. But a penalty that ties weights together needs one unit for all scale·w."""
    if state.penalty.elastic_net:
        return state.varying / np.where(state.varying, spread, 1)
    scale = np.ones(len(spread)) * state.penalty.scale
    return 1 / scale / (float((spread / scale).max()) or 1)

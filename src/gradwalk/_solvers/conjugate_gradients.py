"""Squared loss with a smooth penalty and no matrix: conjugate gradients, at one pass a step.

It stops on a bound on the gap, from l2. With too little of that, a small gradient proves nothing, as a flat
direction could hide any error behind it. It then stops once a whole run, from a gradient measured in double-double
down to the residuals' rounding, gains next to nothing. The recurrences drift from the truth, so it measures again and
restarts before believing them.
"""

import math

import numpy as np

from .._linalg.conjugate_gradients import conjugate_gradients
from .._rows.line import Line
from .._runtime.numbers import Floats
from .state import SolverState

LIKELY_GAP, CERTAIN_GAP = 1e-11, 1e-7  # relative: the estimate and the bound at which to stop. Less costs steps
SLACK = 4  # allowed when measuring again, so that rounding alone causes no restart
VANISHED, BARELY_VANISHED = 1e-11, 0.03  # the range of falls in the gradient after which it is mostly rounding
USEFUL_RESTART = 100  # the fall in a run's gain that earns another
FAINTEST_GRADIENT = 1e-15  # beside the residuals: a direction with less is all rounding
EXACT_MARGIN = 1e4  # how far below an exact fit to go
TRIAL_ROUNDING = 1e-13  # of a gradient. On larger offsets, a matrix gets more digits
PACE_STEPS, PACE_PARTS = 3, 4  # a pace is judged over so many steps, or one such part of a run. More is surer but later


def solve(state: SolverState) -> None:
    """Minimise, unless this is a trial and a method with a matrix would be quicker or more accurate."""
    if not state.is_trial or state.gradient_rounding <= TRIAL_ROUNDING:
        MatrixFreeRidge(state).run()


class MatrixFreeRidge:
    """Restarted runs of conjugate gradients, on vectors of the weights and the prediction at the features' centre."""

    def __init__(self, state: SolverState) -> None:
        self.state = state
        self.curvature = state.loss.curvature
        self.ridge = state.penalty.ridge(self.curvature)
        self.free = Line.of(state.varying.astype(float), state.fit_bias).vector
        self.jacobi = Line.of(_inverse_diagonal(state), 1).vector  # the preconditioner
        self.vanished = min(max(VANISHED, 100 * state.gradient_rounding), BARELY_VANISHED)

    def run(self) -> None:
        """Move the state to the minimum, or as near as restarts keep helping."""
        state = self.state
        if state.fit_bias and not state.warm:  # a far target's mean would swamp the digits of every sum
            state.point = Line.of(state.point.weights, state.moments.y.mean)
        last_gain, gradient = math.inf, self._measure()
        while not (state.out_of_iterations or self._is_done(gradient)):
            if last_gain < math.inf and not state.exact and state.gap > CERTAIN_GAP * state.value:
                state.use_exact_passes()  # no bound will end it
                gradient = self._measure()
            gain, is_complete = self._iterate(gradient)
            if state.trouble:
                return
            gradient = self._measure()
            if is_complete and state.exact:
                state.gap = min(state.gap, gain)
                if gain <= (state.tol or LIKELY_GAP) * state.value:
                    return
            if not gain < last_gain / USEFUL_RESTART:
                return
            last_gain = gain

    def _measure(self) -> Floats:
        """The gradient at the point, from a pass that also sets the state's value and gap."""
        state = self.state
        state.value, gradient = state.measure(state.loss, state.point)
        gradient.weights += state.penalty.smooth_gradient(state.point.weights)
        gradient.vector *= self.free
        state.gap = self._bound(gradient.vector)
        return gradient.vector

    def _bound(self, gradient: Floats) -> float:
        """An upper bound on the gap: l2 alone gives each weight some curvature."""
        if self.ridge is None:
            return math.inf
        of = Line(gradient)
        return float(of.weights @ (of.weights / self.ridge) + of.bias**2) / (2 * self.curvature)

    def _is_done(self, gradient: Floats) -> bool:
        if self.state.value <= self.state.exact_fit_value() / EXACT_MARGIN:
            return True
        return self._is_bounded(gradient, float(gradient @ (self.jacobi * gradient)) / (2 * self.curvature), SLACK)

    def _is_bounded(self, gradient: Floats, likely: float, slack: float = 1) -> bool:
        """Whether both the likely gap and the bound on it are small enough."""
        goal = (self.state.tol or LIKELY_GAP) * slack * self.state.value
        return likely <= goal and self._bound(gradient) <= max(goal, CERTAIN_GAP * slack * self.state.value)

    def _hessian_product(self, direction: Floats) -> Floats:
        """The Hessian times a direction, over the curvature."""
        return self.state.hessian_product(Line(direction), self.ridge).vector * self.free

    def _iterate(self, gradient: Floats) -> tuple[float, bool]:
        """Step until the recurrences claim the end. Returns the gain, and whether only rounding is left to follow."""
        state = self.state
        squared, is_complete = float(gradient @ (self.jacobi * gradient)), False
        falls: list[float] = []  # in the objective
        for step in conjugate_gradients(self._hessian_product, self.jacobi.__mul__, -gradient, tolerance=self.vanished):
            length, value = float(step.length) / self.curvature, state.value
            falls.append(length * squared / 2)
            state.advance(value, state.point + state.uncentred(Line(step.direction)) * length)
            state.value, squared = max(value - falls[-1], 0), float(step.squared)
            is_complete = squared <= 2 * self.curvature * state.value * FAINTEST_GRADIENT**2
            if state.out_of_iterations or is_complete or self._is_bounded(step.residual, _likely_gap(falls, 0)):
                break
            at_the_limit = _likely_gap(falls, state.max_iterations - len(state.history))
            if state.is_trial and len(falls) > PACE_STEPS and at_the_limit > CERTAIN_GAP * state.value:
                state.trouble = "another method looks the quicker"  # and the value is only the recurrences' guess
                break
        return sum(falls), is_complete or not squared


def _inverse_diagonal(state: SolverState) -> Floats:
    """The inverse of the Hessian's diagonal, with zero for the features that do not vary.

    But with few dense rows most directions share the ridge's curvature, which that scaling would spread. The n others
    then share the Hessian's trace.
    """
    ridge = state.penalty.ridge(state.loss.curvature)
    source, curvature = state.source, state.variance
    if ridge is not None and source.rows < source.columns and source.stored == source.rows * source.columns:
        curvature = np.full(source.columns, np.sum(state.variance / ridge) / source.rows) * ridge
    return state.varying / np.where(state.varying, curvature if ridge is None else curvature + ridge, 1)


def _likely_gap(falls: list[float], further: float) -> float:
    """The gap after so many further steps, were the objective's falls to go on shrinking at their latest pace."""
    steps = max(PACE_STEPS, len(falls) // PACE_PARTS)
    pace = (falls[-1] / falls[-1 - steps]) ** (1 / steps) if len(falls) > steps else 1
    return falls[-1] * pace ** (further + 1) / (1 - pace) if pace < 1 else math.inf

"""Squared loss with a smooth penalty and no matrix: conjugate gradients, at one pass a step.

It stops on a bound on the gap, from l2. With too little of that, a small gradient proves nothing, as a flat
direction could hide any error behind it. It then stops once a whole run, from a gradient measured in double-double
down to the residuals' rounding, gains next to nothing. The recurrences drift from the truth, so it measures again and
restarts before believing them.
"""

import math
from typing import NamedTuple

import numpy as np

from .._linalg.conjugate_gradients import conjugate_gradients, least_curvature
from .._rows.line import Line
from .._runtime.numbers import Floats
from .state import SolverState

LIKELY_GAP, CERTAIN_GAP = 1e-11, 1e-7  # relative: the estimate and the bound at which to stop. Less costs steps
SLACK = 4  # allowed when measuring again, so that rounding alone causes no restart
LEAST_CURVATURE = 1e-14  # beside the preconditioner's: anything less is rounding
VANISHED, BARELY_VANISHED = 1e-11, 0.03  # the range of falls in the gradient after which it is mostly rounding
USEFUL_RESTART = 100  # the fall in a run's gain that earns another
FAINTEST_GRADIENT = 1e-15  # beside the residuals: a direction with less is all rounding
LANCZOS_STEPS = 512  # from which the least curvature is estimated: the cost grows with their cube
EXACT_MARGIN = 1e4  # how far below an exact fit to go
TRIAL_ROUNDING = 1e-13  # of a gradient. On larger offsets, a matrix gets more digits
PACE_STEPS = 3  # over which a trial's pace is judged. More judges better, but wastes more on a hopeless one


class ConjugateRun(NamedTuple):
    """What the steps between two measurements came to."""

    gain: float  # the fall in the objective
    complete: bool = False  # whether it ended with no gradient left that the data could hold
    too_slow: bool = False  # whether a trial left off, as it would not end within its limit


def solve(state: SolverState) -> None:
    MatrixFreeRidge(state).run()


def trial(state: SolverState) -> None:
    """Solve, unless a method with a matrix would be quicker or more accurate."""
    if state.gradient_rounding <= TRIAL_ROUNDING:
        MatrixFreeRidge(state, hurried=True).run()


class MatrixFreeRidge:
    """Restarted runs of conjugate gradients. A `hurried` one leaves off if it would not end within its limit.

    Vectors have shape (d + 1,): the weights, and the prediction at the features' centre.
    """

    def __init__(self, state: SolverState, *, hurried: bool = False) -> None:
        self.state, self.hurried = state, hurried
        self.curvature = state.loss.curvature
        self.ridge = state.penalty.ridge(self.curvature)
        self.free = Line.of(state.varying.astype(float), state.fit_bias).vector
        self.jacobi = Line.of(_inverse_diagonal(state), 1).vector  # the preconditioner
        self.vanished = min(max(VANISHED, 100 * state.gradient_rounding), BARELY_VANISHED)
        self.least_curvature = 1.0  # met so far

    def run(self) -> None:
        """Move the state to the minimum, or as near as restarts keep helping."""
        state = self.state
        if state.fit_bias and not state.warm:  # a far target's mean would swamp the digits of every sum
            state.point = Line.of(state.point.weights, state.moments.y.mean)
        last = ConjugateRun(math.inf)
        gradient = self._measure()
        while not (state.out_of_iterations or self._is_done(gradient)):
            if last.gain < math.inf and not state.exact and state.gap > CERTAIN_GAP * state.value:
                state.use_exact_passes()  # no bound will end it
                gradient = self._measure()
            run = self._iterate(gradient)
            if run.too_slow:
                state.trouble = "another method looks the quicker"  # and the value is only the recurrences' guess
                return
            gradient = self._measure()
            if run.complete and state.exact:
                state.gap = min(state.gap, run.gain)
                if run.gain <= (state.tol or LIKELY_GAP) * state.value:
                    return
            if not run.gain < last.gain / USEFUL_RESTART:
                return
            last = run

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
        return self._is_bounded(gradient, float(gradient @ (self.jacobi * gradient)), SLACK)

    def _is_bounded(self, gradient: Floats, squared: float, slack: float = 1) -> bool:
        """Whether both the likely gap and the bound on it are small enough."""
        goal = (self.state.tol or LIKELY_GAP) * slack * self.state.value
        likely = squared / (2 * self.curvature * self.least_curvature)
        return likely <= goal and self._bound(gradient) <= max(goal, CERTAIN_GAP * slack * self.state.value)

    def _hessian_product(self, direction: Floats) -> Floats:
        """The Hessian times a direction, over the curvature."""
        return self.state.hessian_product(Line(direction), self.ridge).vector * self.free

    def _iterate(self, gradient: Floats) -> ConjugateRun:
        """Take steps until the recurrences say that the end has come."""
        state = self.state
        lengths: list[float] = []
        squares = [float(gradient @ (self.jacobi * gradient))]
        falls: list[float] = []  # in the objective
        for step in conjugate_gradients(self._hessian_product, self.jacobi.__mul__, -gradient, tolerance=self.vanished):
            lengths.append(float(step.length))
            falls.append(lengths[-1] * squares[-1] / (2 * self.curvature))
            squares.append(float(step.squared))
            value = state.value
            state.advance(value, state.point + state.uncentred(Line(step.direction)) * (lengths[-1] / self.curvature))
            state.value = max(value - falls[-1], 0)
            if state.out_of_iterations or self._is_all_rounding(squares[-1]):
                break
            if self._is_bounded(step.residual, squares[-1]):
                self._note_curvature(lengths, squares)  # a flatter direction may put the end off
                if self._is_bounded(step.residual, squares[-1]):
                    break
            if self.hurried and _is_too_slow(falls, state.steps_left, CERTAIN_GAP * state.value):
                return ConjugateRun(sum(falls), too_slow=True)
        self._note_curvature(lengths, squares)
        return ConjugateRun(sum(falls), complete=self._is_all_rounding(squares[-1]))

    def _is_all_rounding(self, squared: float) -> bool:
        return squared <= 2 * self.curvature * self.state.value * FAINTEST_GRADIENT**2

    def _note_curvature(self, lengths: list[float], squares: list[float]) -> None:
        if count := min(len(lengths), LANCZOS_STEPS):
            met = least_curvature(lengths[:count], squares[:count])
            self.least_curvature = min(self.least_curvature, max(met, LEAST_CURVATURE))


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


def _is_too_slow(errors: list[float], steps_left: float, goal: float) -> bool:
    """Whether, at the pace of the last few steps, the limit would come before the error is down to the goal."""
    if len(errors) <= PACE_STEPS:
        return False
    pace = min(errors[-1] / errors[-1 - PACE_STEPS], 1) ** (1 / PACE_STEPS)
    return bool(errors[-1] * pace**steps_left > goal)

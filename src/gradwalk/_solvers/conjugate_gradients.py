"""Preconditioned conjugate gradients: squared loss with a smooth penalty, at one pass a step.

It stops on a bound on the gap, from l2. With too little of that, a small gradient proves nothing, as a flat
direction could hide any error behind it. It then stops once a whole run, from a gradient measured in double-double
down to the residuals' rounding, gains next to nothing. The recurrences drift from the truth, so it measures again and
restarts before believing them. See Hestenes and Stiefel (1952).
"""

import math
from typing import NamedTuple

from .._linalg.lanczos import tridiagonal_eigenvalues
from .._rows.line import Line
from .._rows.questions import hessian_product
from .._runtime.numbers import Floats
from .preconditioners import Preconditioner, diagonal, sampled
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


class Run(NamedTuple):
    """The steps between two measurements."""

    gain: float
    complete: bool = False  # whether it ended with no gradient left that the data could hold
    too_slow: bool = False  # whether a trial left off, as it would not end within its limit


def solve(state: SolverState) -> None:
    ConjugateGradients(state, diagonal(state)).run()


def trial(state: SolverState) -> None:
    if state.gradient_rounding <= TRIAL_ROUNDING:
        ConjugateGradients(state, diagonal(state), hurried=True).run()


def sampled_trial(state: SolverState) -> None:
    if state.gradient_rounding <= TRIAL_ROUNDING and (preconditioner := sampled(state)):
        ConjugateGradients(state, preconditioner, hurried=True).run()


class ConjugateGradients:
    """Vectors have shape (d + 1,): the weights, and the prediction at the features' centre."""

    def __init__(self, state: SolverState, preconditioner: Preconditioner, *, hurried: bool = False) -> None:
        self.state, self.preconditioner, self.hurried = state, preconditioner, hurried
        self.curvature = state.loss.curvature
        self.ridge = state.penalty.ridge(self.curvature)
        self.free = Line.of(state.varying.astype(float), state.fit_bias).vector
        self.vanished = min(max(VANISHED, 100 * state.gradient_rounding), BARELY_VANISHED) ** 2
        self.least_curvature = 1.0  # met so far

    def run(self) -> None:
        state = self.state
        if state.fit_bias and not state.warm:  # a far target's mean would swamp the digits of every sum
            state.point = Line.of(state.point.weights, state.moments.y.mean)
        last = Run(math.inf)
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
        state = self.state
        state.value, gradient = state.measure(state.loss, state.point)
        gradient.weights += state.penalty.smooth_gradient(state.point.weights)
        gradient.vector *= self.free
        state.gap = self._bound(gradient.vector)
        return gradient.vector

    def _bound(self, gradient: Floats) -> float:
        """On the gap: l2 alone gives each weight some curvature."""
        if self.ridge is None:
            return math.inf
        of = Line(gradient)
        return float(of.weights @ (of.weights / self.ridge) + of.bias**2) / (2 * self.curvature)

    def _precondition(self, gradient: Floats) -> Floats:
        of = Line(gradient)
        return Line.of(self.preconditioner(of.weights), of.bias).vector

    def _is_done(self, gradient: Floats) -> bool:
        if self.state.value <= self.state.exact_fit_value() / EXACT_MARGIN:
            return True
        return self._is_bounded(gradient, float(gradient @ self._precondition(gradient)), SLACK)

    def _is_bounded(self, gradient: Floats, squared: float, slack: float = 1) -> bool:
        goal = (self.state.tol or LIKELY_GAP) * slack * self.state.value
        likely = squared / (2 * self.curvature * self.least_curvature)
        return likely <= goal and self._bound(gradient) <= max(goal, CERTAIN_GAP * slack * self.state.value)

    def _hessian_product(self, direction: Floats) -> tuple[Line, Floats]:
        """The move that a direction stands for, and the Hessian times it, over the curvature."""
        state, centred = self.state, Line(direction)
        move = Line.of(centred.weights, centred.bias - state.centre @ centred.weights)
        product = hessian_product(state.source, move).centred(state.centre)
        if self.ridge is not None:
            product.weights += self.ridge * move.weights
        return move, product.vector * self.free

    def _iterate(self, gradient: Floats) -> Run:
        state = self.state
        direction = -self._precondition(gradient)
        squared = -float(gradient @ direction)
        rounding = self.vanished * squared
        gain = 0.0

        def is_complete() -> bool:
            return squared <= 2 * self.curvature * state.value * FAINTEST_GRADIENT**2

        def has_ended() -> bool:
            spent = not squared > rounding or state.out_of_iterations
            return spent or is_complete() or self._is_bounded(gradient, squared)

        # The step lengths are a Lanczos matrix in disguise, whose eigenvalues are curvatures met.
        on_diagonal: list[float] = []
        beside: list[float] = []
        carried = 0.0
        falls: list[float] = []
        while True:
            move, product = self._hessian_product(direction)
            if not (curvature := float(direction @ product)) > 0:  # the direction is all rounding
                return Run(gain, is_complete())
            length = squared / curvature
            value = state.value
            state.advance(value, state.point + move * (length / self.curvature))
            falls.append(length * squared / (2 * self.curvature))
            gain += falls[-1]
            state.value = max(value - falls[-1], 0)
            gradient += length * product
            preconditioned = self._precondition(gradient)
            previous, squared = squared, float(gradient @ preconditioned)
            direction *= squared / previous
            direction -= preconditioned

            on_diagonal.append(1 / length + carried)
            if (ended := has_ended()) or len(on_diagonal) == LANCZOS_STEPS:
                if len(on_diagonal) <= LANCZOS_STEPS:  # a flatter direction may put the end off
                    met = float(tridiagonal_eigenvalues(on_diagonal, beside).min())
                    self.least_curvature = min(self.least_curvature, max(met, LEAST_CURVATURE))
                if ended and has_ended():
                    return Run(gain, is_complete())
            steps_left = state.max_iterations - len(state.history)
            if self.hurried and is_too_slow(falls, steps_left, CERTAIN_GAP * state.value):
                return Run(gain, too_slow=True)
            beside.append(math.sqrt(squared / previous) / length)
            carried = squared / previous / length


def is_too_slow(errors: list[float], steps_left: float, goal: float) -> bool:
    """Whether, at the pace of the last few steps, the limit would come before the error is down to the goal."""
    if len(errors) <= PACE_STEPS:
        return False
    pace = min(errors[-1] / errors[-1 - PACE_STEPS], 1) ** (1 / PACE_STEPS)
    return bool(errors[-1] * pace**steps_left > goal)

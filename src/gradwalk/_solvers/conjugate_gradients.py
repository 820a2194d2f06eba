"""Preconditioned conjugate gradients: squared loss with a smooth penalty, at one pass a step and no d×d matrix.

It stops on a bound on the gap, from l2. With too little of that, a small gradient proves nothing, as a flat
direction could hide any error behind it. It then stops once a whole run, from a gradient measured in double-double
down to the residuals' rounding, gains next to nothing. The recurrences drift from the truth, so it measures again and
restarts before believing them. See Hestenes and Stiefel (1952).
"""

import math
from typing import NamedTuple

import numpy as np

from .._rows.line import Line
from .._runtime.numbers import Floats
from .jacobi import Jacobi
from .lanczos import tridiagonal_eigenvalues
from .state import SolverState

LIKELY_GAP, CERTAIN_GAP = 1e-11, 1e-7  # relative: the estimate and the bound at which to stop. Less costs steps
SLACK = 4  # allowed when measuring again, so that rounding alone causes no restart
LEAST_CURVATURE = 1e-14  # beside the diagonal: anything less is rounding
VANISHED, BARELY_VANISHED = 1e-11, 0.03  # the range of falls in the gradient after which it is mostly rounding
USEFUL_RESTART = 100  # the fall in a run's gain that earns another
FAINTEST_GRADIENT = 1e-15  # beside the residuals: a direction with less is all rounding
LANCZOS_STEPS = 512  # from which the least curvature is estimated: the cost grows with their cube
EXACT_MARGIN = 1e4  # how far below an exact fit to go
TRIAL_ROUNDING = 1e-13  # of a gradient. On larger offsets, a matrix gets more digits


class Run(NamedTuple):
    """The steps between two measurements."""

    gain: float
    complete: bool  # whether it ended with no gradient left that the data could hold


def attempt(state: SolverState) -> None:
    if state.gradient_rounding <= TRIAL_ROUNDING:
        solve(state)


def solve(state: SolverState) -> None:
    ConjugateGradients(state).run()


class ConjugateGradients:
    def __init__(self, state: SolverState) -> None:
        self.state, self.curvature = state, state.loss.curvature
        self.jacobi = Jacobi(state, self.curvature)
        # Each weight's own l2 term gives its axis at least this share of its curvature.
        assured = self.jacobi.ridge * self.jacobi.unit.weights**2
        self.assured = Line.of(np.where(assured == 0, 1, assured), 1).vector
        self.vanished = min(max(VANISHED, 100 * state.gradient_rounding), BARELY_VANISHED) ** 2
        self.least_curvature = 1.0  # met so far

    def run(self) -> None:
        state = self.state
        last = Run(math.inf, complete=False)
        gradient = self._measure()
        while not (state.out_of_iterations or self._is_done(gradient)):
            if last.gain < math.inf and not state.exact and state.gap > CERTAIN_GAP * state.value:
                state.use_exact_passes()  # no bound will end it
                gradient = self._measure()
            run = self._iterate(gradient)
            gradient = self._measure()
            if run.complete and state.exact:
                state.gap = min(state.gap, run.gain)
                if run.gain <= (state.tol or LIKELY_GAP) * state.value:
                    return
            if not run.gain < last.gain / USEFUL_RESTART:
                return
            last = run

    def _is_done(self, gradient: Floats) -> bool:
        return self.state.value <= self.state.exact_fit_value() / EXACT_MARGIN or self._is_bounded(gradient, SLACK)

    def _measure(self) -> Floats:
        state = self.state
        state.value, of_loss = state.measure(state.loss, state.point)
        gradient = self.jacobi.gradient(of_loss, state.penalty.smooth_gradient(state.point.weights))
        state.gap = self._bound(gradient)
        return gradient

    def _bound(self, gradient: Floats) -> float:
        """On the gap."""
        if not self.state.penalty.l2:
            return math.inf
        return float(gradient @ (gradient / self.assured)) / (2 * self.curvature)

    def _is_bounded(self, gradient: Floats, slack: float = 1) -> bool:
        goal = (self.state.tol or LIKELY_GAP) * slack * self.state.value
        likely = float(gradient @ gradient) / (2 * self.curvature * self.least_curvature)
        return likely <= goal and self._bound(gradient) <= max(goal, CERTAIN_GAP * slack * self.state.value)

    def _iterate(self, gradient: Floats) -> Run:
        state = self.state
        squared = float(gradient @ gradient)
        rounding = self.vanished * squared
        gain = 0.0

        def is_complete() -> bool:
            return squared <= 2 * self.curvature * state.value * FAINTEST_GRADIENT**2

        def has_ended() -> bool:
            return not squared > rounding or is_complete() or state.out_of_iterations or self._is_bounded(gradient)

        direction = -gradient
        # The step lengths are a Lanczos matrix in disguise, whose eigenvalues are curvatures met.
        diagonal: list[float] = []
        beside: list[float] = []
        carried = 0.0
        while True:
            product = self.jacobi.hessian_product(direction)
            if not (curvature := float(direction @ product)) > 0:  # the direction is all rounding
                return Run(gain, is_complete())
            length = squared / curvature
            value = state.value
            state.advance(value, state.point + self.jacobi.move(direction * (length / self.curvature)))
            fall = length * squared / (2 * self.curvature)
            gain += fall
            state.value = max(value - fall, 0)
            gradient += length * product
            previous, squared = squared, float(gradient @ gradient)
            direction *= squared / previous
            direction -= gradient

            diagonal.append(1 / length + carried)
            if len(diagonal) == LANCZOS_STEPS or (len(diagonal) < LANCZOS_STEPS and has_ended()):
                met = float(tridiagonal_eigenvalues(diagonal, beside).min())  # a flatter one may put the end off
                self.least_curvature = min(self.least_curvature, max(met, LEAST_CURVATURE))
            if has_ended():
                return Run(gain, is_complete())
            beside.append(math.sqrt(squared / previous) / length)
            carried = squared / previous / length

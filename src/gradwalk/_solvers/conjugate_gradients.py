"""Preconditioned conjugate gradients: squared loss with a smooth penalty, at one pass a step and no d×d matrix.

It stops on a bound on the gap: from l2 if there is one, else from the least curvature met. The recurrences drift
from the truth, so it measures again and restarts before believing them. See Hestenes and Stiefel (1952).
"""

import math

import numpy as np

from .._rows.line import Line
from .._runtime.numbers import Floats
from .jacobi import FLATTEST, Jacobi
from .lanczos import tridiagonal_eigenvalues
from .state import SolverState

LIKELY_GAP, CERTAIN_GAP = 1e-11, 1e-7  # relative: the estimate and the bound at which to stop. Less costs steps
SLACK = 4  # allowed when measuring again, so that rounding alone causes no restart
LEAST_CURVATURE = 1e-14  # beside the diagonal: anything less is rounding
VANISHED, BARELY_VANISHED = 1e-11, 0.03  # the range of falls in the gradient after which it is mostly rounding
USEFUL_RESTART = 100  # the fall in the squared gradient that earns another
LANCZOS_STEPS = 512  # from which the least curvature is estimated: the cost grows with their cube
EXACT_MARGIN = 1e4  # how far below an exact fit to go
TRIAL_ROUNDING = 1e-13  # of a gradient. On larger offsets, a matrix gets more digits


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
        state, previous = self.state, math.inf
        while True:
            state.value, of_loss = state.measure(state.loss, state.point)
            gradient = self.jacobi.gradient(of_loss, state.penalty.smooth_gradient(state.point.weights))
            squared = float(gradient @ gradient)
            state.gap = self._gap(gradient, squared)
            exact = state.value <= state.exact_fit_value() / EXACT_MARGIN
            if exact or state.out_of_iterations or self._is_done(gradient, squared, SLACK):
                return
            if not 0 < squared < previous / USEFUL_RESTART:
                return
            previous = squared
            self._iterate(gradient, squared)

    def _gap(self, gradient: Floats, squared: float) -> float:
        bound = float(gradient @ (gradient / self.assured)) if self.state.penalty.l2 else math.inf
        return min(bound, FLATTEST * squared / self.least_curvature) / (2 * self.curvature)

    def _is_done(self, gradient: Floats, squared: float, slack: float = 1) -> bool:
        goal = (self.state.tol or LIKELY_GAP) * slack * self.state.value
        likely = squared / (2 * self.curvature * self.least_curvature)
        return likely <= goal and self._gap(gradient, squared) <= max(goal, CERTAIN_GAP * slack * self.state.value)

    def _iterate(self, gradient: Floats, squared: float) -> None:
        state, rounding = self.state, self.vanished * squared

        def has_ended() -> bool:
            return not squared > rounding or state.out_of_iterations or self._is_done(gradient, squared)

        direction = -gradient
        # The step lengths are a Lanczos matrix in disguise, whose eigenvalues are curvatures met.
        diagonal: list[float] = []
        beside: list[float] = []
        carried = 0.0
        while True:
            product = self.jacobi.hessian_product(direction)
            if not (curvature := float(direction @ product)) > 0:  # the direction is all rounding
                return
            length = squared / curvature
            state.advance(state.value, state.point + self.jacobi.move(direction * (length / self.curvature)))
            state.value = max(state.value - length * squared / (2 * self.curvature), 0)
            gradient += length * product
            previous, squared = squared, float(gradient @ gradient)
            direction *= squared / previous
            direction -= gradient

            diagonal.append(1 / length + carried)
            if len(diagonal) == LANCZOS_STEPS or (len(diagonal) < LANCZOS_STEPS and has_ended()):
                met = float(tridiagonal_eigenvalues(diagonal, beside).min())  # a flatter one may put the end off
                self.least_curvature = min(self.least_curvature, max(met, LEAST_CURVATURE))
            if has_ended():
                return
            beside.append(math.sqrt(squared / previous) / length)
            carried = squared / previous / length

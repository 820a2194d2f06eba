"""A descent in the kernels, with the arrays that it writes to."""

import math

import numpy as np

from .._kernels import native
from .._linalg.rank import GRAM_CONDITION
from .._plain.plan import DescentPlan
from .._plain.terms import Adam, Momentum, Optimizer
from .._rows.line import Line
from .._rows.questions import ValueAndGradient, mean_loss
from .._solvers.solution import Solution, path_length
from .._solvers.whitening import by_cholesky, gram
from .problem import DescentProblem

WORK_A_CALL = 10_000_000  # multiplications between looks at Ctrl-C and the progress bar
THINNING = 48  # the path's points are the updates so far over this apart: more gives a smoother, longer path


def _update_rule(optimizer: Optimizer, features: int) -> native.Optimizer | None:
    match optimizer:
        case Momentum(beta, nesterov):
            return native.MomentumStep(beta, nesterov, np.zeros(features + 1))
        case Adam(beta1, beta2, eps):
            return native.AdamStep(beta1, beta2, eps, np.zeros(features + 1), np.zeros(features + 1))
    return None


def _thinning(iterations: int, points: int) -> int:
    """The thinning of the path: `THINNING`, or less where so few points would not otherwise reach the end."""
    if iterations <= points:
        return THINNING
    return max(1, min(THINNING, int(points / (2 + math.log(iterations)))))


class DescentRun:
    """A descent by some plan, from a start in the user's units."""

    def __init__(self, problem: DescentProblem, plan: DescentPlan, start: Line, lr: float) -> None:
        self.problem, self.plan, self.lr = problem, plan, lr
        points = path_length(problem.features) + 1
        self._history = np.empty(plan.iterations)
        self._path = np.empty((points, problem.features + 1))
        self._path_steps = np.empty(points, np.int64)
        self._trace = native.Trace(self._history, self._path, self._path_steps, _thinning(plan.iterations, points))
        settings = (lr, problem.objective.l1, problem.l2, problem.fit_bias)
        rule, scaling = _update_rule(plan.optimizer, problem.features), problem.kernel_scaling
        self.descent = native.Descent(problem.point(start).vector, settings, plan.decay, rule, scaling, self._trace)

    def line(self) -> Line:
        """The line that it has reached, in the user's units."""
        line = Line.zero(self.problem.features)
        self.descent.write_line(line.vector)
        return line

    def measure(self) -> ValueAndGradient:
        """The loss and the gradient of that line, on all the rows."""
        return mean_loss(self.problem.source, self.problem.loss, self.line())

    def step_on_all_rows(self) -> None:
        """Make an update by all the rows; or, after the last, find the final objective."""
        loss, gradient = self.measure()
        self.descent.on_gradient(loss, gradient.vector)

    def excess(self, curvature: float, *, whiten: bool) -> tuple[float, float]:
        """The least and the most by which it ended above the minimum, by its last gradient, if ℓ″ ≤ `curvature`.

        `whiten` spends a Cholesky factor on making both exact, where the objective is a quadratic.
        """
        problem, basis = self.problem, None
        moments, penalty = problem.moments, problem.objective.penalty
        if whiten and problem.quadratic and penalty.smooth and moments.full:
            whitening = by_cholesky(gram(moments, problem.fit_bias, penalty.ridge(curvature)))
            basis = whitening.basis if whitening and whitening.condition < GRAM_CONDITION else None
        return self.descent.suboptimality(moments.mean, moments.variance, curvature, basis)

    def solution(self, solver: str) -> Solution:
        """The end of the descent and its path, not yet judged."""
        done, kept = self.descent.done, self._trace.kept
        return Solution(
            solver=solver,
            objective=self.problem.in_users_units,
            fit_bias=self.problem.fit_bias,
            point=self.line(),
            value=self.descent.value,
            history=self._history if done == len(self._history) else self._history[:done].copy(),
            path=self._path[:kept].copy(),
            path_steps=self._path_steps[:kept].copy(),
            moments=self.problem.found,
        )

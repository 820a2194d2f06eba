"""Whether a descent ended at the minimum and, if not, what would take it there."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._linalg.rank import GRAM_CONDITION
from .._plain.plan import Plan
from .._plain.terms import Adam
from .._rows.moments import Moments
from .._solvers.minimise import minimise
from .._solvers.select import WIDEST
from .._solvers.solution import CONVERGED, Solution
from .._solvers.whitening import by_cholesky, gram
from .problem import DescentProblem
from .run import Run

NEAR_EXACT = 1e-12  # of the targets' mean square: the gradient at a lower loss is mostly rounding
FIRST_TRY = 2  # steps of `fit`, which mostly show that there is better to be had
FIT_TOLERANCE = CONVERGED / 100  # of that fit, so that its own gap cannot sway the verdict
KEPT_FEATURES = 100  # a model keeps the moments of up to so many, which take 80 kB
SETTLED = 5  # e-foldings of the error along the flattest axis, after which what is left is not for want of time


def is_minimum(run: Run, solution: Solution) -> bool:
    """From the last gradient if that can tell, which a corner or a near-exact fit prevents."""
    problem, value = run.problem, solution.value
    moments, loss, penalty = problem.moments, problem.loss, problem.objective.penalty
    if loss.smooth and value > NEAR_EXACT * moments.y.mean_square:
        least, most = run.descent.suboptimality(moments.mean, moments.variance, loss.curvature, None)
        if least <= CONVERGED * value and loss.quadratic and penalty.smooth and moments.full:
            whitening = by_cholesky(gram(moments, problem.fit_bias, penalty.ridge(loss.curvature)))
            if whitening and whitening.condition < GRAM_CONDITION:
                least, most = run.descent.suboptimality(moments.mean, moments.variance, loss.curvature, whitening.basis)
        if least > CONVERGED * (value - least):
            return False
        if most <= CONVERGED * (value - most):
            return True
    return _fit_does_no_better(problem, solution)


def _fit_does_no_better(problem: DescentProblem, solution: Solution) -> bool:
    """Going on from where the descent ended."""
    needs_gram = not problem.smooth
    if needs_gram and problem.features > WIDEST:
        return False
    known = None if needs_gram and not problem.found.full else problem.found
    for limit in (FIRST_TRY, None):
        best = minimise(
            problem.source,
            solution.objective,
            problem.fit_bias,
            start=solution.point,
            tol=FIT_TOLERANCE,
            max_iterations=limit,
            known=known,
        )
        if solution.value > best.value * (1 + CONVERGED) + best.exact_fit_value:
            return False
        if best.converged:
            return True
    return False


def minimum_finder(problem: DescentProblem) -> Callable[[], float] | None:
    """Only plots want the least value of the objective, so it is found when they ask. This holds no rows."""
    known = problem.quadratic and not problem.objective.l1 and problem.moments.full
    if not known or problem.features > KEPT_FEATURES:
        return None
    return partial(_least_value, problem.moments, problem.fit_bias, problem.loss.curvature, problem.l2)


def _least_value(moments: Moments, fit_bias: bool, curvature: float, l2: float) -> float:
    """By the normal equations, scaled to a unit diagonal."""
    x, y = moments.x, moments.y
    hessian = moments.gram(fit_bias) + 2 * l2 / curvature * np.eye(len(x.mean))
    with_target = moments.covariance[:-1, -1] + (0 if fit_bias else x.mean * y.mean)
    scale = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1))
    weights = np.linalg.lstsq(hessian / np.outer(scale, scale), with_target / scale, rcond=None)[0] / scale
    unexplained = y.about_centre(fit_bias) - with_target @ weights
    return curvature / 2 * max(float(unexplained), 0.0)


def stop_reason(problem: DescentProblem, plan: Plan, lr: float, converged: bool) -> str:
    manner = []
    if plan.stochastic:
        epochs = plan.iterations / plan.updates_per_epoch
        count = f"{epochs:,.0f}" if epochs.is_integer() or epochs >= 100 else f"{epochs:.3g}"
        manner.append(f"{count} epoch{'' if epochs == 1 else 's'} in batches of {plan.batch_size:,}")
    if plan.optimizer:
        manner.append(str(plan.optimizer))
    if plan.decay:
        manner.append(f"decay {plan.decay:g}")
    if plan.standardize:
        manner.append("standardized")
    aside = f" ({', '.join(manner)})" if manner else ""
    ending = "at the minimum" if converged else f"short of the minimum: {_remedy(problem, plan, lr)}, or use fit"
    return f"ran {plan.iterations:,} iterations{aside} at rate {lr:g}, and ended {ending}"


def _remedy(problem: DescentProblem, plan: Plan, lr: float) -> str:
    axes = problem.axes()
    adam = isinstance(plan.optimizer, Adam)
    had_time = not adam and lr * plan.duration * axes.flattest / (1 - plan.beta) > SETTLED
    if axes.uneven and not (plan.standardize or had_time):
        return "the columns' scales are uneven, so pass standardize=True"
    if plan.stochastic and (had_time or adam):
        return "batches leave noise, so run more of them with a lower lr or with decay"
    return "run more of them"

"""Whether a descent ended at the minimum and, if not, what would take it there."""

from collections.abc import Callable
from functools import partial

from .._linalg.rank import GRAM_CONDITION
from .._objective.objective import Objective
from .._plain.plan import DescentPlan
from .._plain.terms import Adam
from .._rows.moments import Moments
from .._solvers.minimise import minimise
from .._solvers.select import WIDEST
from .._solvers.solution import CONVERGED, Solution
from .._solvers.sufficient_statistics import SufficientStatistics
from .._solvers.whitening import by_cholesky, gram
from .problem import DescentProblem
from .run import DescentRun

NEAR_EXACT = 1e-12  # of the targets' mean square: the gradient at a lower loss is mostly rounding
FIRST_TRY = 2  # steps of `fit`, which mostly show that there is better to be had
FIT_TOLERANCE = CONVERGED / 100  # of that fit, so that its own gap cannot sway the verdict
KEPT_FEATURES = 100  # a model keeps the moments of up to so many, which take 80 kB
SETTLED = 5  # e-foldings of the error along the flattest axis, after which what is left is not for want of time


def is_minimum(run: DescentRun, solution: Solution) -> bool:
    """Whether the descent ended at the minimum. The last gradient tells, except at a corner or a near-exact fit."""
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
    """Whether `fit`, started from where the descent ended, finds no lower objective."""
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
    """A function that finds the objective's least value from the moments alone. Only plots call it."""
    known = problem.quadratic and not problem.objective.l1 and problem.moments.full
    if not known or problem.features > KEPT_FEATURES:
        return None
    return partial(_least_value, problem.moments, problem.objective, problem.fit_bias)


def _least_value(moments: Moments, objective: Objective, fit_bias: bool) -> float:
    return minimise(SufficientStatistics(moments, None).rows(), objective, fit_bias).value


def stop_reason(problem: DescentProblem, plan: DescentPlan, lr: float, converged: bool) -> str:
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


def _remedy(problem: DescentProblem, plan: DescentPlan, lr: float) -> str:
    axes = problem.axes()
    adam = isinstance(plan.optimizer, Adam)
    had_time = not adam and lr * plan.duration * axes.flattest / (1 - plan.beta) > SETTLED
    if axes.uneven and not (plan.standardize or had_time):
        return "the columns' scales are uneven, so pass standardize=True"
    if plan.stochastic and (had_time or adam):
        return "batches leave noise, so run more of them with a lower lr or with decay"
    return "run more of them"

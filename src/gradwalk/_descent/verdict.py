"""Whether a descent ended at the minimum, and the sentence that says so."""

from collections.abc import Callable
from functools import partial

from .._objective.objective import Objective
from .._plain.plan import DescentPlan
from .._rows.moments import Moments
from .._solvers.minimise import minimise
from .._solvers.select import WIDEST
from .._solvers.solution import CONVERGED, Solution
from .._solvers.sufficient_statistics import SufficientStatistics
from .problem import DescentProblem
from .run import DescentRun

NEAR_EXACT = 1e-12  # of the targets' mean square: the gradient at a lower loss is mostly rounding
FIRST_TRY = 2  # steps of `fit`, which mostly show that there is better to be had
FIT_TOLERANCE = CONVERGED / 100  # of that fit, so that its own gap cannot sway the verdict
KEPT_FEATURES = 100  # a model keeps the moments of up to so many, which take 80 kB


def is_minimum(run: DescentRun, solution: Solution) -> bool:
    """Whether the descent ended at the minimum. The last gradient tells, except at a corner or a near-exact fit."""
    problem, value = run.problem, solution.value
    if problem.smooth and value > NEAR_EXACT * problem.moments.y.mean_square:
        least, most = run.excess(problem.loss.curvature, whiten=False)
        if least <= CONVERGED * value:
            least, most = run.excess(problem.loss.curvature, whiten=True)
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


def stop_reason(plan: DescentPlan, lr: float, advice: str | None) -> str:
    """How the descent ran and ended. Only one that is short of the minimum has advice."""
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
    ending = f"short of the minimum. {advice}, or use fit" if advice else "at the minimum"
    return f"ran {plan.iterations:,} iterations{aside} at rate {lr:g}, and ended {ending}"

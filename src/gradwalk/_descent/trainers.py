"""From the rows and a plan to a finished descent: choose the rate, take the updates, and judge the end."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._objective.objective import LEAST_SQUARES, Objective
from .._plain import rates
from .._plain.plan import DescentPlan
from .._plain.spelling import respelt
from .._plain.terms import ConvergenceWarning, DivergenceError
from .._rows.line import Line
from .._rows.moments import moments
from .._rows.questions import TOO_LARGE
from .._rows.source import Source
from .._runtime.errors import warn
from .._runtime.progress import Progress
from .._solvers.minimise import own_threads
from .._solvers.solution import Solution
from . import full_batch, mini_batch, verdict
from .advice import advise
from .problem import LANCZOS_PASSES, DescentProblem, gram_repays
from .run import DescentRun
from .validation import ValidationScorer

FEW_NUMBERS = 1 << 22  # in X: their d×d moments cost no time that shows, and give the minimum for plots
HOPELESS = 2  # times its start: an end above this needs no test of convergence


class DescentResult(NamedTuple):
    """A finished descent."""

    solution: Solution  # of a divergent run, as far as it was finite
    plan: DescentPlan
    validation: ValidationScorer | None
    minimum: Callable[[], float] | None  # finds the least that the objective can be, if the moments tell
    start_loss: float  # the objective on all the rows, before any update
    divergence: DivergenceError | None


def descend(
    source: Source,
    held_back: Source | None,
    objective: Objective,
    fit_bias: bool,
    start: Line,
    plan: DescentPlan,
    lr: float | None,
) -> DescentResult:
    """The descent of this plan, at the rate `lr` or at one that is chosen for it."""
    with own_threads(source):
        found = moments(source, full=_wants_gram(plan, source, lr))
        plan = plan.for_rows(found.rows)
        problem = DescentProblem(source, found, objective, fit_bias, plan.standardize)
        validation = ValidationScorer(held_back, problem.loss, found.full) if held_back else None
        run = DescentRun(problem, plan, start, lr or rates.automatic_rate(plan, problem))
        with Progress("descent", plan.iterations, " steps") as progress:
            (mini_batch if plan.stochastic else full_batch).advance(run, progress, validation)
        if validation and not plan.iterations:  # no epoch has ended, but the run has
            validation.record(run.line().vector[None], np.zeros(1, np.int64))
        solution = run.solution("mini-batch gradient descent" if plan.stochastic else "gradient descent")
        solution.lr, minimum = run.lr, verdict.minimum_finder(problem)

        has_start = len(solution.history) and not plan.stochastic
        start_loss = baseline = solution.history.item(0) if has_start else problem.value(start)
        if not plan.textbook and start.vector.any():
            # Noise or momentum may well lift it off a good start, but not above the line that is all zeros.
            baseline = max(baseline, problem.value(Line.zero(problem.features)))
        if error := rates.divergence(plan, problem, run.lr, solution.history, solution.value, baseline):
            solution = replace(_finite_part(solution), stop_reason=str(error))
        else:
            _judge(run, solution, baseline, automatic=lr is None)
        return DescentResult(solution, plan, validation, minimum, start_loss, error)


def _judge(run: DescentRun, solution: Solution, baseline: float, *, automatic: bool) -> None:
    """Note in the solution whether it converged and why it stopped, and warn if it ended above the `baseline`."""
    if not math.isfinite(solution.value):
        raise ValueError(TOO_LARGE)
    rose = rates.has_risen(run.plan, run.problem, solution.value, baseline)
    hopeless = rose and solution.value > HOPELESS * baseline
    solution.converged = not hopeless and verdict.is_minimum(run, solution)
    advice = None if solution.converged else advise(run, solution, automatic=automatic, rose=rose)
    solution.stop_reason = verdict.stop_reason(run.plan, run.lr, advice)
    if rose and advice:
        warn(f"the descent ended above its start, at loss {solution.value:.6g}. {respelt(advice)}", ConvergenceWarning)


def _finite_part(solution: Solution) -> Solution:
    """The solution, cut back to the last point of its path whose loss did not overflow."""
    if math.isfinite(solution.value) or not len(solution.history):
        return solution
    kept = int(np.searchsorted(solution.path_steps, len(solution.history)))
    path, path_steps = solution.path[:kept], solution.path_steps[:kept]
    last = path_steps[-1]
    return replace(
        solution,
        point=Line(path[-1].copy()),
        value=float(solution.history[last]),
        history=solution.history[:last],
        path=path,
        path_steps=path_steps,
    )


def climb(source: Source, fit_bias: bool, iterations: int, step: float) -> Solution:
    """The end of a hill climb from zero, by at most so many moves of this size."""
    with own_threads(source):
        found = moments(source, full=gram_repays(source, iterations + LANCZOS_PASSES))
        problem = DescentProblem(source, found, LEAST_SQUARES, fit_bias, standardize=False)
        run = DescentRun(problem, DescentPlan(iterations), Line.zero(source.columns), step)
        run.descent.climb(Line.of(found.x.mean_square, 1).vector)
        with Progress("climb", iterations, " steps") as progress:
            full_batch.advance(run, progress)
        solution = run.solution("hill climbing")
        solution.converged = verdict.is_minimum(run, solution)
        moves = len(solution.history)
        ending = f"no step of {step:g} lowers the loss" if moves < iterations else "that is the limit"
        solution.stop_reason = f"stopped after {moves:,} moves: {ending}"
        return solution


def _wants_gram(plan: DescentPlan, source: Source, lr: float | None) -> bool:
    """Whether the d×d moments are worth making."""
    if plan.batch_size >= min(source.rows, plan.rows):
        return gram_repays(source, (plan.iterations if plan.epochs is None else plan.epochs) + LANCZOS_PASSES)
    # Batches need it only for the Lipschitz constant, and the trace alone mostly clears a rate that suits them.
    return (lr is None or source.stored <= FEW_NUMBERS) and gram_repays(source, LANCZOS_PASSES)

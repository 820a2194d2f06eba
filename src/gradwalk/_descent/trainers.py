"""From the rows and a request to a finished descent: choose the rate, take the updates, and judge the end."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._objective.objective import LEAST_SQUARES, Objective
from .._plain import rates
from .._plain.plan import MOST_ITERATIONS, DescentPlan, DescentRequest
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
    solution: Solution  # of a divergent run, as far as it was finite
    plan: DescentPlan
    validation: ValidationScorer | None
    minimum: Callable[[], float] | None  # finds the least that the objective can be, if the moments tell
    start_loss: float = math.nan  # the objective on all the rows, before any update
    divergence: DivergenceError | None = None


def descend(
    source: Source,
    held_back: Source | None,
    objective: Objective,
    fit_bias: bool,
    start: Line,
    request: DescentRequest,
    lr: float | None,
) -> DescentResult:
    with own_threads(source):
        found = moments(source, full=_wants_gram(request, source, lr))
        plan = request.for_rows(found.rows)
        if plan.iterations > MOST_ITERATIONS:
            raise ValueError(
                f"{request.epochs:,} epochs are {plan.iterations:,} iterations, and the limit is {MOST_ITERATIONS:,}"
            )
        problem = DescentProblem(source, found, objective, fit_bias, plan.standardize)
        validation = ValidationScorer(held_back, problem.loss, found.full) if held_back else None
        automatic, lr = lr is None, lr or rates.automatic_rate(plan, problem)
        run = DescentRun(problem, start, plan.iterations, lr, plan.decay, plan.optimizer)
        with Progress("descent", plan.iterations, " steps") as progress:
            if plan.stochastic:
                mini_batch.advance(run, plan, progress, validation)
            else:
                full_batch.advance(run, progress, validation)
        solution = run.solution("mini-batch gradient descent" if plan.stochastic else "gradient descent")
        solution.lr = lr
        outcome = DescentResult(solution, plan, validation, verdict.minimum_finder(problem))
        return _judge(run, outcome, start, lr, automatic)


def _judge(run: DescentRun, outcome: DescentResult, start: Line, lr: float, automatic: bool) -> DescentResult:
    problem, solution, plan = run.problem, outcome.solution, outcome.plan
    if plan.stochastic or not len(solution.history):
        outcome = outcome._replace(start_loss=problem.value(start))
    else:
        outcome = outcome._replace(start_loss=float(solution.history[0]))
    baseline = outcome.start_loss
    if not plan.textbook and start.vector.any():
        # Noise or momentum may well lift it off a good start, but not above the line that is all zeros.
        baseline = max(baseline, problem.value(Line.zero(problem.features)))
    if limit := rates.broken_limit(plan, problem, lr, solution.value, baseline):
        error = DivergenceError(lr, limit.max_lr, solution.history, limit.sharp, limit.valley)
        return outcome._replace(solution=replace(_finite_part(solution), stop_reason=str(error)), divergence=error)
    if not math.isfinite(solution.value):
        raise ValueError(TOO_LARGE)
    rose = rates.has_risen(plan, problem, solution.value, baseline)
    hopeless = rose and solution.value > HOPELESS * baseline
    solution.converged = not hopeless and verdict.is_minimum(run, solution)
    advice = None if solution.converged else advise(run, plan, solution, lr, automatic=automatic, rose=rose)
    solution.stop_reason = verdict.stop_reason(plan, lr, advice)
    if rose and advice:
        ending = f"the descent ended above its start, at loss {solution.value:.6g}"
        warn(f"{ending}. {respelt(str(advice))}", ConvergenceWarning)
    return outcome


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
    with own_threads(source):
        found = moments(source, full=gram_repays(source, iterations + LANCZOS_PASSES))
        problem = DescentProblem(source, found, LEAST_SQUARES, fit_bias, standardize=False)
        run = DescentRun(problem, Line.zero(source.columns), iterations, step)
        run.descent.climb(Line.of(found.x.mean_square, 1).vector)
        with Progress("climb", iterations, " steps") as progress:
            full_batch.advance(run, progress)
        solution = run.solution("hill climbing")
        solution.converged = verdict.is_minimum(run, solution)
        moves = len(solution.history)
        ending = f"no step of {step:g} lowers the loss" if moves < iterations else "that is the limit"
        solution.stop_reason = f"stopped after {moves:,} moves: {ending}"
        return solution


def _wants_gram(request: DescentRequest, source: Source, lr: float | None) -> bool:
    if not (request.batch_size and request.batch_size < source.rows):
        return gram_repays(source, request.for_rows(1).iterations + LANCZOS_PASSES)
    # Batches need it only for the Lipschitz constant, and the trace alone mostly clears a rate that suits them.
    return (lr is None or source.stored <= FEW_NUMBERS) and gram_repays(source, LANCZOS_PASSES)

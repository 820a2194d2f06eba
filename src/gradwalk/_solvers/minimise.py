"""`fit`: run the method that `select` chooses, and say how it ended."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np

from .._objective.objective import Objective
from .._rows.line import Line
from .._rows.moments import Moments, checked, moments
from .._rows.questions import TOO_LARGE
from .._rows.source import Source
from .._runtime.blas import serial_blas
from .._runtime.text import steps
from . import conjugate_gradients, direct, fista, huber, interior_point, quantile, select, working_set
from .levels import solve as levels
from .levels.sums import Partition, level_sums
from .select import Method
from .solution import CONVERGED, Solution
from .state import VALUE_ROUNDING, SolverState

SERIAL_FEATURES = 48  # BLAS starts no threads for a matrix this small, so it need not be held back
GRAM_ITERATIONS, WIDE_ITERATIONS = 2000, 20_000  # the default limits. Steps with no matrix are cheaper and weaker
LARGEST_ROUNDING = 1e130  # of a residual at the start: beyond it, the residual's square overflows
FAR_START = 100  # times the targets' size: a start with larger terms is worth a pass, to see if it is any good


Solver = Callable[[SolverState], None]
SOLVERS: dict[Method, Solver] = {
    Method.DIRECT: direct.solve,
    Method.COORDINATE_DESCENT: direct.solve,
    Method.NEWTON: huber.solve_by_newton,
    Method.SMOOTHED_NEWTON: quantile.solve,
    Method.CONJUGATE_GRADIENTS: conjugate_gradients.solve,
    Method.WORKING_SET: working_set.solve,
    Method.FISTA: fista.solve,
    Method.DUAL: direct.solve_in_row_space,
    Method.INTERIOR_POINT: interior_point.solve_in_row_space,
}


def own_threads(source: Source) -> AbstractContextManager[None]:
    """Hold BLAS to one thread, unless the problem is too small for it to start any."""
    return nullcontext() if source.columns <= SERIAL_FEATURES else serial_blas()


def minimise(
    source: Source,
    objective: Objective,
    fit_bias: bool = True,
    *,
    start: Line | None = None,
    tol: float = 0.0,
    max_iterations: int | None = None,
    known: Moments | None = None,
) -> Solution:
    """The minimum of the objective. `known` moments are used as they are: a diagonal rules out any d×d matrix."""

    def run(solver: Solver, found: Moments, limit: float, *, is_trial: bool = False) -> SolverState:
        problem = source, found, objective.row_loss, objective.penalty, fit_bias
        state = SolverState(*problem, Line.zero(source.columns), False, tol, limit, is_trial)
        _start(state, start)
        with state.progress, np.errstate(all="ignore"):
            try:
                solver(state)
            except (np.linalg.LinAlgError, ArithmeticError) as error:
                state.trouble = f"the arithmetic broke down ({error}). Rescale the data, or add a little l2"
            _review(state)
        return state

    plan = select.select(objective, select.Size.of(source), known.full if known else None)
    if max_iterations is None:
        max_iterations = GRAM_ITERATIONS if plan.gram and not known else WIDE_ITERATIONS
    with own_threads(source):
        if plan.absorbed:
            sums = level_sums(source, Partition(source.columns, plan.absorbed), first_look=True)
            return conclude(run(partial(levels.solve, sums), checked(sums.moments()), max_iterations), plan.method)
        diagonal = moments(source, full=False) if plan.trials or not (known or plan.gram) else None
        for method, limit in plan.trials:  # their limits are their own, so that the user's never changes the method
            assert diagonal
            trial = run(SOLVERS[method], diagonal, limit, is_trial=True)
            if trial.converged and not trial.out_of_iterations:
                too_long = len(trial.history) > max_iterations
                return conclude(run(SOLVERS[method], diagonal, max_iterations) if too_long else trial, method)
        found = known or (diagonal if diagonal and not plan.gram else moments(source))
        return conclude(run(SOLVERS[plan.method], found, max_iterations), plan.method)


def _start(state: SolverState, start: Line | None) -> None:
    """Move to the user's start, unless it is worse than none, and within the bounds."""
    if start is not None:
        state.point, state.warm = start, True
        if not state.residual_rounding() < LARGEST_ROUNDING:
            raise ValueError(TOO_LARGE)
        constant_part = state.moments.x.mean @ (start.weights * ~state.varying)  # the bias takes it over
        state.point = Line.of(start.weights * state.varying, start.bias + constant_part)
        if not state.out_of_iterations and _is_far(state):
            state.advance(state.measure(state.loss, state.point).value, Line.zero(state.source.columns))
            state.warm = False
    if state.penalty.bounds:
        state.point = Line.of(state.penalty.within_bounds(state.point.weights), state.point.bias)


def _is_far(state: SolverState) -> bool:
    """Whether huge weights fit worse than none. No row corrects them along a direction that the data leave open."""
    terms = np.sqrt(state.variance) @ np.abs(state.point.weights)
    if terms <= FAR_START * math.sqrt(state.moments.y.mean_square):
        return False
    return not state.measure(state.loss, state.point).value <= _flat_bound(state)


def _review(state: SolverState) -> None:
    """Restore the best point that was measured.

    If it beats the solver's by more than the claimed duality gap, discard that gap.
    """
    if not state.value < math.inf:
        state.value = state.measure(state.loss, state.point).value
    if state.history and not state.penalty.bounds and not state.value <= _flat_bound(state) * (1 + CONVERGED):
        state.measure(state.loss, state.flat_line())
    best = state.best
    if best is None or best.loss is not state.loss or state.value <= best.value * (1 + VALUE_ROUNDING):
        return
    excess, reached = state.value - best.value, state.point
    state.point = best.point
    if excess <= (0 if state.exact else state.value_rounding(state.loss, best.value) + state.exact_fit_value()):
        state.point = reached  # values this close cannot tell the better, and the solver's gradients could
        return
    refuted = not excess <= state.gap + CONVERGED * best.value + state.exact_fit_value()
    state.value = best.value
    state.gap = math.inf if refuted else max(state.gap - excess, 0)


def _flat_bound(state: SolverState) -> float:
    """The most that the objective can be with every weight at zero, known with no pass over the rows."""
    y, kernel = state.moments.y, state.loss.kernel
    square: float = y.about_centre(state.fit_bias)
    return square and min(kernel.curvature / 2 * square, max(-kernel.low, kernel.high) * math.sqrt(square))


def conclude(state: SolverState, method: Method) -> Solution:
    """The solution that a solver has reached. Only this decides whether `fit` converged."""
    taken, converged = len(state.history), state.converged
    if not math.isfinite(state.value):
        raise ValueError(TOO_LARGE)
    ending = None if converged else f"did not converge in {steps(taken)}: {_advice(state)}"
    return Solution(
        solver=method.value,
        objective=Objective(state.loss, state.penalty),
        fit_bias=state.fit_bias,
        point=state.point,
        value=state.value,
        history=np.array(state.history),
        path=np.array([*state.path, state.point.vector]),
        path_steps=np.array([*range(len(state.path)), taken], np.int64),
        moments=state.moments,
        converged=converged,
        stop_reason=ending or f"reached the minimum in {steps(taken)}",
        exact_fit_value=state.exact_fit_value() if state.warm else 0.0,
        constant=state.constant,
        whitening=state.whitening,
    )


def _advice(state: SolverState) -> str:
    """Why a solver stopped short, and what to try. It is saved with the model, so it is spelt for Python."""
    if state.trouble:
        return state.trouble
    if state.out_of_iterations:
        return "that is the limit. Raise max_iterations, or add a little l2"
    if state.tol:
        return f"it met tol={state.tol:g} first. Lower tol, or leave it out"
    return "rounding error hides the way down. Drop nearly dependent features, or add a little l2"

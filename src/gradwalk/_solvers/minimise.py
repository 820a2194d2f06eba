"""`fit`: run the method that `select` chooses, and say how it ended."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from .._objective.objective import Objective
from .._rows.line import Line
from .._rows.moments import Moments, moments
from .._rows.question import Source
from .._rows.questions import TOO_LARGE
from .._runtime.text import steps
from .._runtime.threads import serial_blas
from . import conjugate_gradients, direct, huber, quantile, select, working_set
from .select import Method
from .solution import Solution
from .state import SolverState
from .whitening import Whitening

SERIAL_FEATURES = 48  # BLAS starts no threads for a matrix this small, so it need not be held back
GRAM_ITERATIONS, WIDE_ITERATIONS = 2000, 20_000  # the default limits. Steps with no matrix are cheaper and weaker
TRIAL_ITERATIONS = 300  # about what making and factorising the matrix would cost
LARGEST_ROUNDING = 1e130  # of a residual at the start: beyond it, the residual's square overflows

# Each moves the state to the minimum, and returns any whitening of the unweighted Hessian that it made.
SOLVERS: dict[Method, Callable[[SolverState], Whitening | None]] = {
    Method.DIRECT: direct.solve,
    Method.COORDINATE_DESCENT: direct.solve,
    Method.NEWTON: huber.solve_by_newton,
    Method.SMOOTHED_NEWTON: quantile.solve,
    Method.CONJUGATE_GRADIENTS: conjugate_gradients.solve,
    Method.WORKING_SET: working_set.solve,
    Method.FISTA: huber.solve_by_fista,
}
TRIALS: dict[Method, Callable[[SolverState], object]] = {
    Method.CONJUGATE_GRADIENTS: conjugate_gradients.attempt,
    Method.WORKING_SET: working_set.attempt,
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
    """`known` moments are used as they are: with only their diagonal, no d×d matrix is made."""

    def begin(found: Moments, default_limit: int) -> SolverState:
        limit = default_limit if max_iterations is None else max_iterations
        point = Line.zero(source.columns)
        state = SolverState(source, objective.row_loss, objective.penalty, fit_bias, found, point, False, tol, limit)
        if start is not None:
            _warm_start(state, start)
        return state

    size = select.Size(source.rows, source.columns, source.stored)
    plan = select.select(objective, size, known.full if known else None)
    with own_threads(source):
        if plan.trial:
            state = begin(moments(source, full=False), TRIAL_ITERATIONS)
            with state.progress:
                TRIALS[plan.trial](state)
            if state.converged and not state.out_of_iterations:
                return _solution(state, plan.trial, None)
        limit = GRAM_ITERATIONS if plan.gram and not known else WIDE_ITERATIONS
        state = begin(known or moments(source, full=plan.gram), limit)
        with state.progress:
            whitening = SOLVERS[plan.method](state)
        return _solution(state, plan.method, whitening)


def _warm_start(state: SolverState, start: Line) -> None:
    state.point, state.warm = start, True
    if not state.residual_rounding() < LARGEST_ROUNDING:
        raise ValueError(TOO_LARGE)
    constant_part = state.moments.x.mean @ (start.weights * ~state.varying)  # the bias takes it over
    state.point = Line.of(start.weights * state.varying, start.bias + constant_part)


def _solution(state: SolverState, method: Method, whitening: Whitening | None) -> Solution:
    taken, converged = len(state.history), state.converged
    ending = f"did not converge in {steps(taken)}: {_advice(state)}" if not converged else None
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
        exact_fit_value=state.exact_fit_value() if state.warm and math.isfinite(state.value) else 0.0,
        constant=() if state.varying.all() else tuple(np.flatnonzero(~state.varying).tolist()),
        whitening=whitening,
    )


def _advice(state: SolverState) -> str:
    if state.trouble:
        return state.trouble
    if state.out_of_iterations:
        return "that is the limit. Raise max_iterations, or add a little l2"
    if state.tol:
        return f"it met tol={state.tol:g} first. Lower tol, or leave it out"
    return "rounding error hides the way down. Drop nearly dependent features, or add a little l2"

"""`train`, `hill_climb` and `fit`: check the input once, run a solver, and return a Model."""

import math
from typing import Any, Unpack

import numpy as np

from .._columns.options import ColumnOptions
from .._model.inference import Uncertainty
from .._model.model import Model
from .._model.scoring import r_squared
from .._objective.objective import Clip, Objective
from .._rows.arrays import as_weights
from .._runtime.errors import warn
from .._runtime.numbers import Floats, as_count, as_number, require_finite
from .._runtime.options import check_names
from .._runtime.text import steps
from .._solvers import textbook
from .._solvers.least_squares import mean_squared_error
from .._solvers.optimum import optimum
from .._solvers.search import Search
from .._sources.data import Data, open_data
from ..reference import ConvergenceWarning
from .options import TrainingOptions

MOST_ITERATIONS = 1_000_000_000  # the history takes 8 bytes for each


def train(
    X: Any,
    y: Any = None,
    *,
    iterations: int = 1000,
    lr: float | None = None,
    fit_bias: bool = True,
    start: tuple[Any, float] | None = None,
    **options: Unpack[TrainingOptions],
) -> Model:
    """Plain full-batch gradient descent, step for step as in the textbook: no scaling, no early stop.

    From zero or `start` = (weights, bias), it makes exactly `iterations` updates of `lr` times the gradient.
    `lr=None` picks about half the largest stable rate; one above that limit raises `DivergenceError`.
    For a table, `y` may name a column, and defaults to the last.

    Options: `loss`, `sample_weight`, `l1`, `l2`; and for a table `features`, `drop`, `categorical`, `missing`.
    """
    check_names(options, TrainingOptions)
    objective = Objective.checked(**options)
    iterations = as_count(iterations, "iterations", MOST_ITERATIONS)
    lr = None if lr is None else as_number(lr, "lr, the learning rate,", positive=True)
    with open_data(X, y, options) as data:
        point = _start(start, data, fit_bias)
        point = np.zeros(data.source.columns + 1) if point is None else point
        walk, converged, lr = textbook.descend(data.source, objective, bool(fit_bias), point, iterations, lr)
        ending = "at the minimum" if converged else "short of the minimum: run more of them, or use fit"
        reason = f"ran {iterations:,} iterations at rate {lr:g}, and ended {ending}"
        return _model(data, objective, fit_bias, walk, converged, reason, lr=lr)


def hill_climb(
    X: Any,
    y: Any = None,
    *,
    iterations: int = 10_000,
    step: float = 0.01,
    fit_bias: bool = True,
    **options: Unpack[ColumnOptions],
) -> Model:
    """Descent without a gradient: take the first nudge of ±`step` that lowers the mean squared error.

    Each weight is tried in turn, then the bias. It stops when no nudge helps, or after `iterations` moves.
    """
    check_names(options, ColumnOptions)
    iterations = as_count(iterations, "iterations", MOST_ITERATIONS)
    step = as_number(step, "step", positive=True)
    with open_data(X, y, options) as data:
        walk, converged = textbook.climb(data.source, bool(fit_bias), iterations, step)
        moves = len(walk.history)
        ending = f"no step of {step:g} lowers the loss" if moves < iterations else "that is the limit"
        return _model(data, Objective(), fit_bias, walk, converged, f"stopped after {moves:,} moves: {ending}")


def fit(
    X: Any,
    y: Any = None,
    *,
    fit_bias: bool = True,
    start: tuple[Any, float] | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    **options: Unpack[TrainingOptions],
) -> Model:
    """The line that minimises the objective, in the data's own units, with nothing to tune.

    `start` = (weights, bias) warm-starts it. `tol` stops it once the objective is that near its minimum,
    relatively; by default it goes on to about rounding level. A fit that falls short warns.
    For a table, `y` may name a column, and defaults to the last.

    Options: `loss`, `sample_weight`, `l1`, `l2`; and for a table `features`, `drop`, `categorical`, `missing`.
    """
    check_names(options, TrainingOptions)
    objective = Objective.checked(**options, in_fit=True)
    tol = 0.0 if tol is None else as_number(tol, "tol", least=0)
    if max_iterations is not None:
        max_iterations = as_count(max_iterations, "max_iterations", MOST_ITERATIONS)
    with open_data(X, y, options) as data:
        point = _start(start, data, fit_bias)
        search, whitening = optimum(data.source, objective, bool(fit_bias), point, tol, max_iterations)
        history, path = np.array(search.history), np.empty((len(search.path) + 1, len(search.point) + 1))
        path[:, :-1], path[:, -1] = [*search.path, search.point], [*range(len(search.path)), len(history)]
        walk = textbook.Walk(search.point, search.value, history, path, search.moments)
        converged, reason = report_ending(search)
        return _model(
            data,
            search.objective,
            fit_bias,
            walk,
            converged,
            reason,
            basis=whitening.basis if whitening and converged else None,
            _constant=() if search.live.all() else tuple(np.flatnonzero(~search.live).tolist()),
            _dependent=tuple(map(int, whitening.dependent)) if whitening else (),
        )


def report_ending(search: Search) -> tuple[bool, str]:
    """Whether it converged, and why it stopped. Warns if it fell short."""
    taken = steps(len(search.history))
    if search.converged:
        return True, f"reached the minimum in {taken}"
    if search.trouble:
        advice = search.trouble
    elif search.spent:
        advice = "that is the limit. Raise max_iterations, or add a little l2"
    elif search.tol:
        advice = f"it met tol={search.tol:g} first. Lower tol, or leave it out"
    else:
        advice = "rounding error hides the way down. Drop nearly dependent features, or add a little l2"
    warn(f"fit did not converge in {taken}: {advice}", ConvergenceWarning)
    return False, f"did not converge in {taken}: {advice}"


def _start(start: Any, data: Data, fit_bias: bool) -> Floats | None:
    if start is None:
        return None
    if not isinstance(start, tuple | list) or len(start) != 2:
        raise ValueError("start must be the pair (weights, bias)")
    weights = as_weights(start[0], data.source.columns, "starting weight(s)")
    require_finite(weights, "the starting weights")
    if (bias := as_number(start[1], "the starting bias")) and not fit_bias:
        raise ValueError(f"fit_bias=False holds the bias at zero, so it cannot start at {bias:g}")
    return np.append(weights, bias)


def _model(
    data: Data,
    objective: Objective,
    fit_bias: bool,
    walk: textbook.Walk,
    converged: bool,
    reason: str,
    basis: Floats | None = None,
    **more: Any,
) -> Model:
    """`basis` whitens the features. Given it, a least-squares model gets standard errors."""
    uncertainty = None
    if objective.squared and not objective.penalised:
        error = 2 * walk.value / Clip.of(objective.loss).stiffness
        if basis is not None:
            uncertainty = Uncertainty.of(walk.moments, basis, bool(fit_bias), error)
    else:
        error = mean_squared_error(data.source, walk.moments, walk.point)
    table = data.table
    return Model(
        weights=walk.point[:-1],
        bias=float(walk.point[-1]),
        objective=objective,
        loss=walk.value,
        history=walk.history,
        path=walk.path[:, :-1],
        path_steps=walk.path[:, -1].astype(np.int64),
        iterations=len(walk.history),
        converged=converged,
        stop_reason=reason,
        rows=walk.moments.rows,
        rows_dropped=table.rows_dropped if table else 0,
        fit_bias=bool(fit_bias),
        r2=r_squared(error, walk.moments),
        rmse=math.sqrt(error),
        _gaps=tuple(table.gaps.items()) if table else (),
        _uncertainty=uncertainty,
        _recipe=table.recipe if table else None,
        _trained_on=data.path,
        **more,
    )

"""`train` and `hill_climb`: check the input once, walk as the textbook does, and return a Model."""

from typing import Any, Unpack

from .._columns.options import ColumnOptions
from .._model.model import Model
from .._objective.objective import Objective
from .._rows.line import Line
from .._runtime.numbers import as_count, as_number
from .._runtime.options import check_names
from .._solvers import descent
from .._sources.data import open_data
from .assemble import assemble
from .options import TrainingOptions
from .start import MOST_ITERATIONS, as_start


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
        point = as_start(start, data.source.columns, fit_bias) or Line.zero(data.source.columns)
        walk = descent.descend(data.source, objective, bool(fit_bias), point, iterations, lr)
        ending = "at the minimum" if walk.converged else "short of the minimum: run more of them, or use fit"
        walk.stop_reason = f"ran {iterations:,} iterations at rate {walk.lr:g}, and ended {ending}"
        return assemble(data, walk)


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
        walk = descent.climb(data.source, bool(fit_bias), iterations, step)
        moves = len(walk.history)
        ending = f"no step of {step:g} lowers the loss" if moves < iterations else "that is the limit"
        walk.stop_reason = f"stopped after {moves:,} moves: {ending}"
        return assemble(data, walk)

"""`train` and `hill_climb`: check the input once, descend as the textbook does, and return a Model."""

import math
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from .._columns.options import ColumnOptions
from .._descent.trainers import DescentResult, climb, descend
from .._model.model import Model
from .._model.schedule import Schedule, ValidationCurve
from .._objective.objective import LEAST_SQUARES, Objective
from .._plain.numbers import as_count, as_number
from .._plain.plan import MOST_ITERATIONS, DescentPlan
from .._plain.spelling import option
from .._rows.line import Line
from .._runtime.options import check_names
from .._sources.data import Data, is_dask, is_file, open_data
from .._sources.memory import InMemory
from .assemble import assemble
from .chosen_terms import refuse_own_penalties
from .options import TrainOptions
from .start import as_start

# Bytes of numbers. A smaller file is shuffled whole, as an array is. It is fixed, so that a seed means the same on
# every machine.
FITS_IN_MEMORY = 256 << 20


def train(
    X: Any,
    y: Any = None,
    *,
    iterations: int | None = None,
    lr: float | None = None,
    fit_bias: bool = True,
    start: tuple[Any, float] | None = None,
    **options: Unpack[TrainOptions],
) -> Model:
    """Gradient descent, step for step as in the textbook: by default on all the rows, unscaled, with no early stop.

    From zero or `start` = (weights, bias), it makes exactly `iterations` updates (default 1,000) of `lr` times the
    gradient. `lr=None` picks a stable rate; one that is too high raises `DivergenceError`.
    For a table, `y` may name a column, and defaults to the last.

    - `standardize=True` descends on features of zero mean and unit variance. The weights come back in your units.
    - `batch_size` rows make each update, in an order drawn anew each epoch from `seed`, unless `shuffle=False`.
      `epochs` says how long to go on, in place of `iterations`.
    - `optimizer` is `gw.Momentum()` or `gw.Adam()`. `decay=k` makes the rate lr / (1 + k·t) at update t.
    - `validation` is a share of the rows to hold back, or other rows (X, y). See `Model.validation_history`.

    Also `loss`, `sample_weight`, `l1`, `l2`; and for a table the options that choose its columns.
    """
    check_names(options, TrainOptions)
    objective = Objective.checked(**options) if options else LEAST_SQUARES
    plan = as_plan(iterations, options)
    lr = None if lr is None else as_number(lr, "lr, the learning rate,", positive=True)
    validation, in_batches = options.get("validation"), options.get("batch_size") is not None
    if in_batches and is_dask(X):
        raise ValueError(
            f"{option('batch_size')} does not work on Dask, where each batch would wait for the whole cluster: "
            "leave it out, compute() the rows first, or use fit"
        )
    refuse_own_penalties(options)
    with open_data(X, y, options, fit_bias=fit_bias) as data:
        source, held_back = data.source, None
        if in_batches or validation is not None:
            fits = source.itemsize * (source.stored + source.rows) <= FITS_IN_MEMORY
            if fits or not (is_file(X) or is_dask(X)):
                data.source = InMemory(source.collect(by_rows=in_batches and plan.shuffle))
        if validation is not None:
            from .validation import split

            data.source, held_back = split(data, validation, plan.seed)
        point = as_start(start, source.columns, data.fit_bias) or Line.zero(source.columns)
        outcome = descend(data.source, held_back, objective, data.fit_bias, point, plan, lr)
        with np.errstate(all="ignore"):
            model = _model(data, outcome)
    if error := outcome.divergence:
        error.model = model
        raise error
    if not math.isfinite(model.r2 + model.rmse):  # a loss with a bounded gradient stays finite far beyond this
        overflow = "the descent ended so far from the rows that its squared errors overflow"
        raise ValueError(f"{overflow}: lower {option('lr')}")
    return model


def as_plan(iterations: int | None, options: Mapping[str, Any]) -> DescentPlan:
    """The options that shape a descent, checked."""
    return DescentPlan.checked(iterations, *map(options.get, DescentPlan._fields[1:]))


def _model(data: Data, outcome: DescentResult) -> Model:
    plan, validation, solution = outcome.plan, outcome.validation, outcome.solution
    batch_size = plan.batch_size if plan.stochastic else None
    schedule = Schedule(batch_size, plan.optimizer, plan.decay, plan.standardize, outcome.minimum, outcome.start_loss)
    curve = validation and ValidationCurve(*validation.until(len(solution.history)), validation.moments.rows)
    return assemble(data, solution, schedule=schedule, validation=curve)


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
    refuse_own_penalties(options)
    with open_data(X, y, options, fit_bias=fit_bias) as data:
        return assemble(data, climb(data.source, data.fit_bias, iterations, step))

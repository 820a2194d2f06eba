"""`train` and `hill_climb`: check the input once, descend as the textbook does, and return a Model."""

import math
import sys
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from .. import _descent as descent
from .._columns.options import ColumnOptions
from .._model.model import Model
from .._model.schedule import Schedule, ValidationCurve
from .._objective.objective import Objective
from .._plain.plan import MOST_ITERATIONS, DescentRequest
from .._plain.shuffling import WORD
from .._plain.spelling import option
from .._rows.line import Line
from .._runtime.numbers import as_count, as_number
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
    objective = Objective.checked(**options)
    request = as_request(iterations, options)
    lr = None if lr is None else as_number(lr, "lr, the learning rate,", positive=True)
    validation = options.get("validation")
    if request.batch_size and is_dask(X):
        raise ValueError(
            f"{option('batch_size')} does not work on Dask, where each batch would wait for the whole cluster: "
            "leave it out, compute() the rows first, or use fit"
        )
    refuse_own_penalties(options)
    with open_data(X, y, options, fit_bias=fit_bias) as data:
        if request.batch_size or validation is not None:
            source, shuffled = data.source, bool(request.batch_size) and request.shuffle
            fits = source.itemsize * (source.stored + source.rows) <= FITS_IN_MEMORY
            if fits or not (is_file(X) or is_dask(X)):
                data.source = InMemory(source.collect(by_rows=shuffled))
        held_back = None
        if validation is not None:
            from .validation import split

            data.source, held_back = split(data, validation, request.seed)
        point = as_start(start, data.source.columns, data.fit_bias) or Line.zero(data.source.columns)
        outcome = descent.descend(data.source, held_back, objective, data.fit_bias, point, request, lr)
        with np.errstate(all="ignore"):
            model = _model(data, outcome)
    if error := outcome.divergence:
        error.model = model
        raise error
    if not math.isfinite(model.r2 + model.rmse):  # a loss with a bounded gradient stays finite far beyond this
        overflow = "the descent ended so far from the rows that its squared errors overflow"
        raise ValueError(f"{overflow}: lower {option('lr')}")
    return model


def as_request(iterations: int | None, options: Mapping[str, Any]) -> DescentRequest:
    """The options that shape a descent, checked."""
    given = {name: options[name] for name in options if name in DescentRequest._fields and options[name] is not None}
    if iterations is not None:
        given["iterations"] = iterations
    for name, value in given.items():
        if name in ("iterations", "epochs"):
            given[name] = as_count(value, name, MOST_ITERATIONS)
        elif name == "batch_size":
            given[name] = _as_batch_size(value)
        elif name == "seed":
            given[name] = as_count(value, name, WORD - 1)
        elif name == "decay":
            given[name] = as_number(value, name, least=0)
        elif name in ("shuffle", "standardize"):
            given[name] = _as_switch(value, name)
    request = DescentRequest(**given)
    request.refuse_conflicts()
    return request


def _as_batch_size(value: object) -> int:
    size = 0 if isinstance(value, bool) else as_number(value, "batch_size")
    if size < 1 or size != int(size):
        wanted = "a whole number from 1 up, or left out for all the rows"
        raise ValueError(f"{option('batch_size')} must be {wanted}; not {value!r:.60}")
    return min(int(size), sys.maxsize)


def _as_switch(value: object, name: str) -> bool:
    if not isinstance(value, int | np.bool_):
        raise ValueError(f"{option(name)} must be True or False, not {value!r:.60}")
    return bool(value)


def _model(data: Data, outcome: descent.DescentResult) -> Model:
    plan, validation, solution = outcome.plan, outcome.validation, outcome.solution
    batch_size = plan.batch_size if plan.stochastic else None
    schedule = Schedule(batch_size, plan.optimizer, plan.decay, plan.standardize, outcome.minimum, outcome.start_loss)
    curve = None
    if validation:
        steps = validation.steps
        reached = steps <= len(solution.history)  # a divergent run is cut short
        curve = ValidationCurve(validation.losses[reached], steps[reached], validation.moments.rows)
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
        return assemble(data, descent.climb(data.source, data.fit_bias, iterations, step))

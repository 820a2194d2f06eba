"""`fit`: choose the descent that suits the objective and the width of the data."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np

from .._objective.objective import HALF_SQUARED, Clip, Objective
from .._rows.moments import Moments, moments
from .._rows.question import Source
from .._rows.questions import TOO_LARGE
from .._runtime.numbers import Floats
from .._runtime.threads import serial_blas
from ..reference import Huber, Quantile
from .bowl import Bowl
from .conjugate import conjugate_gradients
from .least_squares import land, least_squares
from .momentum import Momentum
from .newton import Newton
from .robust import Descender, huber, huber_with_scale, quantile
from .search import Search
from .whitening import Whitening
from .working_set import by_working_set

WIDEST = 4096  # features for which a d×d matrix is made: 134 MB, and seconds to factorise


def own_threads(source: Source) -> AbstractContextManager[None]:
    """Hold BLAS to one thread, unless the problem is too small for it to start any."""
    return nullcontext() if source.columns <= 48 else serial_blas()


def optimum(
    source: Source,
    objective: Objective,
    fit_bias: bool,
    start: Floats | None,
    tol: float,
    max_iterations: int | None,
    known: Moments | None = None,
) -> tuple[Search, Whitening | None]:
    """The finished search, and the whitening of the plain rows if it made one.

    Given moments are used as they are: with only their diagonal, no d×d matrix is made.
    """
    d = source.columns
    if isinstance(objective.loss, Quantile) and d > WIDEST:
        raise ValueError(f"quantile loss takes at most {WIDEST:,} features, and there are {d:,}")

    def run(found: Moments, budget: int, trial: bool = False) -> tuple[Search, Whitening | None]:
        point = np.zeros(d + 1) if start is None else start.copy()
        limit = budget if max_iterations is None else max_iterations
        search = Search(source, objective, fit_bias, found, point, start is not None, tol, limit)
        if start is not None and not search.rounding() < 1e130:
            raise ValueError(TOO_LARGE)
        if start is not None and not search.live.all():  # the bias takes over from constant features
            point[-1] += found.mean[:-1] @ (point[:-1] * ~search.live)
            point[:-1] *= search.live
        with search.progress:
            if found.full:
                return search, _with_matrix(search)
            _without_matrix(search, trial)
            return search, None

    with own_threads(source):
        if known:
            return run(known, 20_000)
        if d > WIDEST:
            return run(moments(source, full=False), 20_000)
        # Conjugate gradients may be done before a matrix could be factorised. They give no standard
        # errors, so try them only where there would be none. With l1, a far smaller matrix may do.
        conjugate = d**3 > 400 * source.stored and (objective.l2 or source.rows <= d)
        if d > 500 and objective.squared and (objective.l1 or conjugate):
            search, _ = run(moments(source, full=False), 300, trial=True)
            if search.converged and not search.spent:
                return search, None
        return run(moments(source), 2000)


def _with_matrix(search: Search) -> Whitening | None:
    loss = search.objective.loss
    if search.objective.squared:
        plain = Bowl(search, search.moments, Clip.of(loss).stiffness)
        least_squares(search, plain)
        return plain.whitening

    # Start from least squares, scaled so that it weighs about as much against the penalties as the loss does.
    spread = math.sqrt(search.moments.variance[-1]) or 1
    plain = Bowl(search, search.moments, 1 / spread if isinstance(loss, Quantile) else 1)
    if not (search.warm or search.spent):
        at_zero = search.moments.mean_square[-1] / 2  # with no delta yet, "huber" is half squared
        land(search, plain, float(at_zero) if loss == "huber" else search.measure(Clip.of(loss), search.point).value)
    if isinstance(loss, Quantile):
        quantile(search, Newton(search, plain), loss)
    else:
        _huber(search, Newton(search, plain))
    return plain.whitening


def _without_matrix(search: Search, trial: bool) -> None:
    """A `trial` goes on only while it may be quicker than making the matrix."""
    objective = search.objective
    if objective.squared and not objective.l1:
        if not (trial and search.blur > 1e-13):  # on large offsets, a matrix gets more digits
            conjugate_gradients(search)
    elif objective.squared:
        if not (by_working_set(search, WIDEST) or trial):
            loss = Clip.of(objective.loss)
            Momentum(search, loss.stiffness).settle(loss, 0)
    else:
        momentum = Momentum(search, 1)
        if not search.warm:
            search.objective = replace(objective, loss="half_squared")
            momentum.settle(HALF_SQUARED, 0, share=1e-3)
            search.objective = objective
        _huber(search, momentum)


def _huber(search: Search, descender: Descender) -> None:
    if isinstance(search.objective.loss, Huber):
        huber(search, descender, search.objective.loss)
    else:
        huber_with_scale(search, descender)

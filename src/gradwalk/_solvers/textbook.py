"""`train` and `hill_climb`: the textbook's walks, step for step, by the cheapest route to the same iterates.

Squared loss is a quadratic, so after one pass for the moments a step costs d² rather than n·d.
"""

import math
from typing import NamedTuple

import numpy as np

from .._kernels import native
from .._objective.objective import HALF_SQUARED, Clip, Objective
from .._rows.blocks import OWN_PRODUCTS
from .._rows.moments import Moments, moments
from .._rows.question import Source
from .._rows.questions import TOO_LARGE, slope
from .._runtime.errors import warn
from .._runtime.numbers import Floats
from .._runtime.progress import Progress
from ..reference import ConvergenceWarning, DivergenceError, Quantile
from .optimum import WIDEST, optimum, own_threads
from .scaled import largest_eigenvalue
from .search import CONVERGED, path_length
from .whitening import by_cholesky, gram

BATCH = 10_000_000  # multiplications between looks at Ctrl-C and the progress bar


class Walk(NamedTuple):
    point: Floats
    value: float
    history: Floats
    path: Floats  # each row is a point, then the number of the step that reached it
    moments: Moments


def descend(
    source: Source, objective: Objective, fit_bias: bool, start: Floats, iterations: int, lr: float | None
) -> tuple[Walk, bool, float]:
    """The walk, whether it converged, and the learning rate it used."""
    if lr is None and isinstance(objective.loss, Quantile):
        raise ValueError("quantile loss has no curvature to choose a rate from: give lr")
    with own_threads(source):
        found = _moments(source, iterations)
        stiffness = 2 if objective.loss == "squared" else 1
        # Huber and quantile slopes are bounded, so with them only the l2 term can run away.
        runaway = 2 * objective.l2
        if lr is None or objective.squared:
            sharpest = _sharpest(source, found, stiffness, objective.l2, fit_bias, 2 / lr if lr else 0)
            runaway = sharpest if objective.squared else runaway
            lr = lr or (float(f"{0.999 / sharpest:.2g}") if sharpest else 1.0)  # about half the limit
        walk, walker = _walk(source, found, objective, fit_bias, start, iterations, lr, None)
        if lr * runaway > 2:
            raise DivergenceError(lr, 2 / runaway, walk.history)
        if not math.isfinite(walk.value):
            raise ValueError(TOO_LARGE)
        if not objective.squared and iterations and walk.value > walk.history[0]:
            warn(f"the walk ended above its start, at loss {walk.value:.6g}: lower lr", ConvergenceWarning)
            if walk.value > 2 * walk.history[0]:
                return walk, False, lr
        return walk, _is_minimum(walk, walker, source, objective, fit_bias), lr


def climb(source: Source, fit_bias: bool, iterations: int, step: float) -> tuple[Walk, bool]:
    with own_threads(source):
        found = _moments(source, iterations)
        bend = np.append(found.mean_square[:-1], 1)
        walk, walker = _walk(source, found, Objective(), fit_bias, np.zeros(len(bend)), iterations, step, bend)
        return walk, _is_minimum(walk, walker, source, Objective(), fit_bias)


def _moments(source: Source, iterations: int) -> Moments:
    """In full where a d×d matrix repays its making, and the few copies of it are small; else just the diagonal."""
    d = source.columns
    copies = 6 if d <= OWN_PRODUCTS else 15  # at most, at one time
    small = d <= 300 or (d <= WIDEST and copies * 8 * d * d <= 0.05 * source.stored * source.itemsize)
    repaid = small and source.stored >= d * d and 12 * (iterations + 20) >= d
    return moments(source, full=d <= 48 or repaid)


def _sharpest(source: Source, found: Moments, stiffness: int, l2: float, fit_bias: bool, harmless: float) -> float:
    """The Hessian's largest eigenvalue; or anything below `harmless`, if it is."""
    d = source.columns
    trace = stiffness * (sum(found.mean_square[:-1].tolist()) + fit_bias) + 2 * l2
    if trace < harmless:
        return trace
    ridge = np.full(d + 1, 2 * l2)
    ridge[-1] = 0
    if found.full:
        mean = found.mean.copy()
        mean[-1] = fit_bias
        covariance = found.covariance[:-1, :-1]
        # Gershgorin's bound for the covariance, plus the one eigenvalue of the means' product.
        bound = stiffness * float(np.abs(covariance).sum(axis=1).max() + mean @ mean) + 2 * l2
        if bound < harmless:
            return bound
        hessian = np.outer(mean, mean)
        hessian[:-1, :-1] += covariance
        hessian.flat[:: d + 2] += ridge / stiffness
        return stiffness * float(np.linalg.eigvalsh(hessian)[-1])

    def times(v: Floats) -> Floats:
        moving = np.append(v[:-1], v[-1] * fit_bias)
        image: Floats = stiffness * slope(source, HALF_SQUARED, moving, targets=False)[:-1] + ridge * v
        image[-1] *= fit_bias
        return image

    return largest_eigenvalue(times, d + 1, harmless=harmless)


def _walk(
    source: Source,
    found: Moments,
    objective: Objective,
    fit_bias: bool,
    start: Floats,
    iterations: int,
    rate: float,
    bend: Floats | None,
) -> tuple[Walk, native.Walker]:
    d, loss = source.columns, Clip.of(objective.loss)
    work, history, path = np.zeros((8, d + 3)), np.empty(iterations), np.empty((path_length(d) + 1, d + 2))
    point = work[0, : d + 1]
    point[:] = start
    walker = native.Walker(work, history, path, rate, objective.l1, objective.l2, fit_bias, bend)
    measured = None
    with Progress("walk", iterations, " steps") as progress:
        while not walker.finished:
            done = walker.done
            if objective.squared and found.full:
                steps = 1 + BATCH // (d * d + 10)
                lost = walker.on_moments(found.mean, found.covariance, loss.stiffness, steps, measured)
                measured = slope(source, loss, point) if lost else None
            elif block := source.resident:
                walker.on_rows(
                    block.open(block.y, block.s), loss, 1 + BATCH // int(source.stored + source.rows + d + 50)
                )
            else:
                walker.on_slope(slope(source, loss, point))
            progress.advance(walker.done - done)

    history = history if walker.done == iterations else history[: walker.done].copy()
    return Walk(point.copy(), walker.loss, history, path[: walker.marks].copy(), found), walker


def _is_minimum(walk: Walk, walker: native.Walker, source: Source, objective: Objective, fit_bias: bool) -> bool:
    """From the last gradient if that can tell, which a corner or a near-exact fit prevents."""
    found, stiffness = walk.moments, Clip.of(objective.loss).stiffness
    if not isinstance(objective.loss, Quantile) and walk.value > 1e-12 * found.mean_square[-1]:
        least, most = walker.gap(found.mean, found.variance, stiffness, None)
        if least <= CONVERGED * walk.value and objective.squared and not objective.l1 and found.full:
            whitening = by_cholesky(gram(found, fit_bias, 2 * objective.l2 / stiffness))
            if whitening and whitening.condition < 1e6:
                least, most = walker.gap(found.mean, found.variance, stiffness, whitening.basis)
        if least > CONVERGED * (walk.value - least):
            return False
        if most <= CONVERGED * (walk.value - most):
            return True
    return _fit_does_no_better(walk, source, objective, fit_bias)


def _fit_does_no_better(walk: Walk, source: Source, objective: Objective, fit_bias: bool) -> bool:
    """Going on from the walk's end. Two steps mostly show that it does."""
    if isinstance(objective.loss, Quantile) and source.columns > WIDEST:
        return False
    known = None if isinstance(objective.loss, Quantile) and not walk.moments.full else walk.moments
    for budget in (2, None):
        best, _ = optimum(source, objective, fit_bias, walk.point, CONVERGED / 100, budget, known)
        if walk.value > best.value * (1 + CONVERGED) + best.floor():
            return False
        if best.converged:
            return True
    return False

"""`train` and `hill_climb`: the textbook's walks, step for step, by the cheapest route to the same iterates.

Squared loss is a quadratic, so after one pass for the moments a step costs d² rather than n·d.
"""

import math

import numpy as np

from .._kernels import native
from .._objective.objective import LEAST_SQUARES, Objective
from .._rows.blocks import OWN_PRODUCTS
from .._rows.line import Line
from .._rows.moments import Moments, moments
from .._rows.question import Source
from .._rows.questions import TOO_LARGE, hessian_product, mean_loss
from .._runtime.errors import warn
from .._runtime.numbers import Floats
from .._runtime.progress import Progress
from ..reference import ConvergenceWarning, DivergenceError
from .lanczos import largest_eigenvalue
from .minimise import minimise, own_threads
from .select import WIDEST
from .solution import CONVERGED, Solution, path_length
from .whitening import GRAM_CONDITION, by_cholesky, gram

BATCH = 10_000_000  # multiplications between looks at Ctrl-C and the progress bar


def descend(
    source: Source, objective: Objective, fit_bias: bool, start: Line, iterations: int, lr: float | None
) -> Solution:
    loss = objective.row_loss
    if lr is None and not loss.smooth:
        raise ValueError("quantile loss has no curvature to choose a rate from: give lr")
    with own_threads(source):
        found = _moments(source, iterations)
        # Huber and quantile gradients are bounded, so with them only the l2 term can run away.
        runaway = 2 * objective.l2
        if lr is None or loss.quadratic:
            lipschitz = _lipschitz(source, found, loss.curvature, objective.l2, fit_bias, 2 / lr if lr else 0)
            runaway = lipschitz if loss.quadratic else runaway
            lr = lr or (float(f"{0.999 / lipschitz:.2g}") if lipschitz else 1.0)  # about half the limit
        walk, walker = _walk(source, found, objective, fit_bias, start, iterations, lr, None)
        walk.lr = lr
        if lr * runaway > 2:
            raise DivergenceError(lr, 2 / runaway, walk.history)
        if not math.isfinite(walk.value):
            raise ValueError(TOO_LARGE)
        if not loss.quadratic and iterations and walk.value > walk.history[0]:
            warn(f"the walk ended above its start, at loss {walk.value:.6g}: lower lr", ConvergenceWarning)
            if walk.value > 2 * walk.history[0]:
                return walk
        walk.converged = _is_minimum(walk, walker, source)
        return walk


def climb(source: Source, fit_bias: bool, iterations: int, step: float) -> Solution:
    with own_threads(source):
        found = _moments(source, iterations)
        bend = Line.of(found.x.mean_square, 1).vector
        walk, walker = _walk(source, found, LEAST_SQUARES, fit_bias, Line.zero(source.columns), iterations, step, bend)
        walk.converged = _is_minimum(walk, walker, source)
        return walk


def _moments(source: Source, iterations: int) -> Moments:
    """In full where a d×d matrix repays its making, and the few copies of it are small; else just the diagonal."""
    d = source.columns
    copies = 6 if d <= OWN_PRODUCTS else 15  # at most, at one time
    small = d <= 300 or (d <= WIDEST and copies * 8 * d * d <= 0.05 * source.stored * source.itemsize)
    repaid = small and source.stored >= d * d and 12 * (iterations + 20) >= d
    return moments(source, full=d <= 48 or repaid)


def _lipschitz(source: Source, found: Moments, curvature: float, l2: float, fit_bias: bool, harmless: float) -> float:
    """The Hessian's largest eigenvalue; or anything below `harmless`, if it is."""
    d = source.columns
    trace = curvature * (sum(found.x.mean_square.tolist()) + fit_bias) + 2 * l2
    if trace < harmless:
        return trace
    ridge = np.full(d + 1, 2 * l2)
    ridge[-1] = 0
    if found.full:
        mean = found.mean.copy()
        mean[-1] = fit_bias
        covariance = found.gram(True)
        # Gershgorin's bound for the covariance, plus the one eigenvalue of the means' product.
        bound = curvature * float(np.abs(covariance).sum(axis=1).max() + mean @ mean) + 2 * l2
        if bound < harmless:
            return bound
        hessian = np.outer(mean, mean)
        hessian[:-1, :-1] += covariance
        hessian.flat[:: d + 2] += ridge / curvature
        return curvature * float(np.linalg.eigvalsh(hessian)[-1])

    def times(v: Floats) -> Floats:
        direction = Line(v)
        product = hessian_product(source, Line.of(direction.weights, direction.bias * fit_bias))
        image = Line(curvature * product.vector + ridge * v)
        return Line.of(image.weights, image.bias * fit_bias).vector

    return largest_eigenvalue(times, d + 1, harmless=harmless)


def _walk(
    source: Source,
    found: Moments,
    objective: Objective,
    fit_bias: bool,
    start: Line,
    iterations: int,
    rate: float,
    bend: Floats | None,
) -> tuple[Solution, native.Walker]:
    d, loss = source.columns, objective.row_loss
    work, history, path = np.zeros((8, d + 3)), np.empty(iterations), np.empty((path_length(d) + 1, d + 2))
    point = work[0, : d + 1]
    point[:] = start.vector
    walker = native.Walker(work, history, path, rate, objective.l1, objective.l2, fit_bias, bend)
    measured = None

    def measure() -> Floats:
        value, gradient = mean_loss(source, loss, Line(point))
        return np.append(gradient.vector, value)

    with Progress("walk", iterations, " steps") as progress:
        while not walker.finished:
            done = walker.done
            if loss.quadratic and found.full:
                steps = 1 + BATCH // (d * d + 10)
                lost = walker.on_moments(found.mean, found.covariance, loss.curvature, steps, measured)
                measured = measure() if lost else None
            elif block := source.resident:
                walker.on_rows(
                    block.open(block.y, block.s), loss.kernel, 1 + BATCH // int(source.stored + source.rows + d + 50)
                )
            else:
                walker.on_slope(measure())
            progress.advance(walker.done - done)

    history = history if walker.done == iterations else history[: walker.done].copy()
    kept = path[: walker.marks]
    solution = Solution(
        solver="gradient descent" if bend is None else "hill climbing",
        objective=objective,
        fit_bias=fit_bias,
        point=Line(point.copy()),
        value=walker.loss,
        history=history,
        path=kept[:, :-1].copy(),
        path_steps=kept[:, -1].astype(np.int64),
        moments=found,
    )
    return solution, walker


def _is_minimum(walk: Solution, walker: native.Walker, source: Source) -> bool:
    """From the last gradient if that can tell, which a corner or a near-exact fit prevents."""
    found, loss, penalty = walk.moments, walk.objective.row_loss, walk.objective.penalty
    if loss.smooth and walk.value > 1e-12 * found.y.mean_square:
        least, most = walker.gap(found.mean, found.variance, loss.curvature, None)
        if least <= CONVERGED * walk.value and loss.quadratic and penalty.smooth and found.full:
            whitening = by_cholesky(gram(found, walk.fit_bias, penalty.ridge(loss.curvature)))
            if whitening and whitening.condition < GRAM_CONDITION:
                least, most = walker.gap(found.mean, found.variance, loss.curvature, whitening.basis)
        if least > CONVERGED * (walk.value - least):
            return False
        if most <= CONVERGED * (walk.value - most):
            return True
    return _fit_does_no_better(walk, source)


def _fit_does_no_better(walk: Solution, source: Source) -> bool:
    """Going on from the walk's end. Two steps mostly show that it does."""
    needs_gram = not walk.objective.row_loss.smooth
    if needs_gram and source.columns > WIDEST:
        return False
    known = None if needs_gram and not walk.moments.full else walk.moments
    for limit in (2, None):
        best = minimise(
            source,
            walk.objective,
            walk.fit_bias,
            start=walk.point,
            tol=CONVERGED / 100,
            max_iterations=limit,
            known=known,
        )
        if walk.value > best.value * (1 + CONVERGED) + best.exact_fit_value:
            return False
        if best.converged:
            return True
    return False

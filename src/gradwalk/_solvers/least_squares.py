"""Squared loss. The first step, from the moments, lands on the optimum; later ones remove rounding error."""

import math

import numpy as np

from .._kernels import native
from .._objective.objective import SQUARED
from .._rows.moments import Moments
from .._rows.question import Source
from .._rows.questions import ExactSlope, slope
from .._runtime.numbers import EPSILON, Floats, packed
from .bowl import Bowl
from .search import Search


def _error_by_moments(moments: Moments, point: Floats) -> float:
    line = point.copy()
    line[-1] = -1
    miss = float(moments.mean @ line + point[-1])
    return max(float(line @ moments.covariance @ line), 0) + miss * miss


def mean_squared_error(source: Source, moments: Moments, point: Floats) -> float:
    """From the moments, unless it would lose more than five digits to cancellation."""
    if moments.full:
        error = _error_by_moments(moments, point)
        if error > 1e-5 * (moments.variance[:-1] @ point[:-1] ** 2 + moments.variance[-1]):
            return error
    return float(slope(source, SQUARED, point)[-1])


def land(search: Search, bowl: Bowl, value_before: float) -> None:
    """Step to the lowest point of the plain bowl. Only l1 gains from a start; from zero, nothing cancels."""
    base = search.point if search.objective.l1 else np.zeros(len(search.point))
    search.advance(value_before, base + bowl.step_by_moments(base).move)


def least_squares(search: Search, bowl: Bowl) -> None:
    def value() -> float:
        loss = bowl.curvature / 2 * _error_by_moments(search.moments, search.point)
        return loss + search.objective.penalty(search.point[:-1])

    if not search.spent:
        land(search, bowl, value())
        if search.tol or not search.source.small:
            search.value, search.gap = value(), 0.0
            if _accurate(search, bowl):
                return
    _refine(search, bowl)


def _accurate(search: Search, bowl: Bowl) -> bool:
    """Whether the moments' rounding has left the objective 10 digits, and the line 12, or what tol asks."""
    spread, w, bias = np.sqrt(search.moments.variance), search.point[:-1], search.point[-1]
    if not search.fit_bias:
        spread = np.sqrt(search.moments.mean_square)
    size = math.hypot(*(spread[:-1] * w), spread[-1])  # of the terms that cancel in a residual
    if EPSILON * size * size > max(1e-11, search.tol / 100) * search.value:
        return False
    if bowl.whitening is None:  # l1 asks for the objective alone, but a lasso cut short must go on
        return bowl.step_by_moments(search.point).gain <= 1e-13 * search.value
    error = EPSILON * bowl.whitening.condition  # of the weights, relative to that size
    if error * error * size * size <= search.tol * search.value:
        return True
    lever = math.hypot(*(bowl.mean[search.live] / spread[:-1][search.live]))  # magnifies it in the bias
    bias_error = error * size * lever + search.rounding()
    return error < 1e-13 and bias_error <= 1e-12 * max(abs(bias), math.sqrt(search.value))


def exact_slope(search: Search, stiffness: float) -> Floats:
    """A squared loss's gradient on the centred features, then for the bias, then the loss: all by double-double."""
    exact = search.source.reduce(ExactSlope(search.point)).copy()
    if search.fit_bias:  # before rounding, as a large mean would cancel most of the digits
        native.centre_exact_sums(exact, packed(search.moments.origin), packed(search.moments.offset))
    sums = exact[0] + exact[1]
    sums[-2] /= 2
    return np.asarray(sums[:-1] * (stiffness / sums[-1]))


def _refine(search: Search, bowl: Bowl) -> None:
    """Newton steps on a gradient measured in double-double, until they stop shrinking."""
    scale = np.sqrt(search.moments.mean_square)
    scale[-1] = 1
    condition = bowl.whitening.condition if bowl.whitening else math.inf
    previous = math.inf
    for left in reversed(range(50)):
        measured = exact_slope(search, bowl.curvature)
        search.value = float(measured[-1]) + search.objective.penalty(search.point[:-1])
        move, search.gap = bowl.centred_step(search.point[:-1], measured[:-2], float(measured[-2]))
        point = search.point + move
        length, size = float(np.abs(move * scale).max()), float(np.abs(point * scale).max())
        settled = length > previous / 2 and search.gap <= 1e-14 * search.value + search.floor()
        if settled or search.gap <= search.tol * search.value or (point == search.point).all():
            return
        if search.spent or not left:
            if not bowl.whitening and not search.spent:
                search.trouble = "the features are too nearly dependent for so small an l1: raise l1 or add l2"
            return
        search.advance(search.value, point)
        # The next step would be ε·condition times this one. If that is below rounding, save the pass.
        if length * condition < 1e-3 * size and search.gap < 1e-9 * search.value:
            search.value, search.gap = search.value - search.gap, 0.0
            return
        previous = length

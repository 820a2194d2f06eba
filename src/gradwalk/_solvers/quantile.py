"""Quantile loss: round the pinball's corner over a band of width h, and narrow that until the duality gap is small.

At a rounded optimum the rows' gradients are a feasible dual point. Rows outside the band add nothing to its gap,
each within adds at most h/4, and together they add at most 2·h·min(q, 1 − q). The rounded minimum is a lower
bound too, as rounding only lowers the loss. See Chen (2007), A finite smoothing algorithm for quantile regression.

Where the minimum is a vertex, the simplex method takes over as soon as it can, and smoothing goes on only if it fails.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import chain

import numpy as np

from .._objective.losses import QuantileLoss
from .._rows.line import Line
from .continuation import NARROWING, BandLimit, newton_from_least_squares, rms_residual
from .median import first_median_residual
from .newton import Newton
from .solution import CONVERGED
from .state import VALUE_ROUNDING, SolverState
from .vertex import Vertices, has_vertices

# The default relative gaps. Where passes cost next to nothing, go on until the corner is all but certain.
GAP_IF_SMALL, GAP = CONVERGED / 1000, CONVERGED / 4
EXACT = 1e-12  # the same for the simplex method, whose last steps are cheap
WARM_NARROWING = 100  # of the first band, from a given start
TAIL_WIDENING = 10  # a tail under one over this widens the first band, so that its short side still holds rows
GAP_MARGIN = 4  # a stage whose gap is expected within this factor of tol may be the last, so it is finished precisely
PRECISE_SHARE, ROUGH_SHARE = 1e-4, 100  # the gain left: of that from freeing one row, and times less than the gap
SETTLED_MARGIN = 100  # a stage that stalls within this many times its goal has met it
NEAR_LIMIT = 1e4  # bands within this factor of the narrowest are all finished precisely: rounding may spoil the last
MEDIAN_PRECISION = 0.5  # the median residual is only a yardstick here


def solve(state: SolverState) -> None:
    """Minimise quantile loss by smoothing, and by the simplex method where the minimum is a vertex."""
    stages = narrow_the_band(state, newton_from_least_squares(state))
    vertices = Vertices(state) if has_vertices(state.loss, state.penalty, state.source.columns) else None
    # The simplex method is quickest from where it can keep all the rows in the band.
    is_unfinished = vertices and any(rows <= vertices.count for rows in chain([state.moments.counted], stages))
    if vertices and is_unfinished and vertices.minimise(state.tol or EXACT):
        return
    deque(stages, maxlen=0)
    if vertices:
        vertices.minimise(state.tol or EXACT)


def narrow_the_band(state: SolverState, newton: Newton) -> Iterator[float]:
    """Move to the minimum in stages. After each but the last, yield about how many rows the band held."""
    q = -state.loss.kernel.low
    tail = min(q, 1 - q)  # the band reaches only tail·h from the line on one side
    rms, rows = rms_residual(state), state.moments.counted
    if state.warm:  # a start may pass through every row, and yet be far from where the penalty wants it
        rms = max(rms, state.penalty.value(state.point.weights))
    limit = BandLimit(state, rms)
    tol = state.tol or (GAP_IF_SMALL if state.source.small else GAP)
    tail_rows = min(1, rows * tail)
    one_row_gain = tail_rows**2 / rows  # times h, the gain from freeing one row that the band holds
    h = rms / min(1, TAIL_WIDENING * tail)
    if state.warm:
        h /= WARM_NARROWING
    h = max(h, limit.narrowest(rms))
    likely_gap = h * tail
    lower_bound = -math.inf  # on the minimum
    earlier: Line | None = None
    while True:
        # The gap shrinks with h², so the last one tells whether this stage is worth finishing precisely.
        precise = likely_gap <= GAP_MARGIN * tol * min(state.value, rms) or h <= NEAR_LIMIT * limit.narrowest(h)
        enough = PRECISE_SHARE * h * one_row_gain if precise else likely_gap * tail_rows / ROUGH_SHARE
        newton.model = None
        newton.minimise(QuantileLoss(q, h), enough)
        assert newton.model
        in_band = newton.model.moments.weight / state.moments.weight
        band_gap = h * min(in_band / 4, 2 * tail)
        likely_gap = band_gap / NARROWING**2
        rounded, gain = state.value, state.gap
        state.value = state.measure(state.loss, state.point).value
        noise = VALUE_ROUNDING * state.value
        state.gap = abs(state.value - lower_bound) + noise
        if precise and gain <= max(SETTLED_MARGIN * enough, newton.rounding_gain()):
            state.gap = min(state.gap, gain + band_gap, gain + state.value - rounded + noise)
            lower_bound = state.value - state.gap

        done = (precise and h <= limit.narrowest(h)) or state.value == 0
        if not done and state.gap <= tol * state.value:  # one wild row can dominate the objective
            done = state.gap <= tol * first_median_residual(state, rms, MEDIAN_PRECISION)
        if state.out_of_iterations:
            return
        reached = state.point
        if earlier is not None:
            _extrapolate(state, earlier, NARROWING - 1 if done else NARROWING)
        if done:
            return
        yield in_band * rows
        earlier = reached
        h /= NARROWING


def _extrapolate(state: SolverState, earlier: Line, divisor: float) -> None:
    """Follow the line through the last two optima, if that helps.

    Once the same rows stay in the band, it leads to the next stage's optimum or, at the end, to the exact corner.
    """
    move = (state.point - earlier) * (1 / divisor)
    kept_at_zero = np.where(state.point.weights == 0, move.weights, 0)
    ahead = state.moved(Line.of(move.weights - kept_at_zero, move.bias + state.centre @ kept_at_zero))
    value, gap = state.measure(state.loss, ahead).value, state.gap
    if value < state.value:
        state.advance(state.value, ahead)
        state.value, state.gap = value, gap

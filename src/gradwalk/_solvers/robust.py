"""Huber and quantile losses: a run of problems that are each easy from where the last one ended."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import count
from typing import Protocol

import numpy as np

from .._objective.objective import Clip
from .._runtime.numbers import EPSILON
from ..reference import Huber, Quantile
from .least_squares import mean_squared_error
from .median import median_residual, typical_target
from .newton import Newton
from .search import CONVERGED, Search

DELTA_PER_MEDIAN = 1.345 / 0.6744897501960817  # 1.345 standard deviations, were the residuals normal
NARROWING = 5  # of the band, a stage. More means fewer stages, but more steps in each


class Descender(Protocol):
    def settle(self, loss: Clip, enough: float, *, reported: Clip | None = None, share: float = 0) -> None: ...


def _rms_residual(search: Search) -> float:
    return math.sqrt(mean_squared_error(search.source, search.moments, search.point))


def _narrowest(search: Search, first: float) -> Callable[[float], float]:
    """For a band that narrows from `first`: the least width that rounding leaves any meaning, given the current.

    Mostly-zero targets put the line at zero, where residuals never round. The other targets then set the scale.
    """
    typical = cache(partial(typical_target, search.source))
    return lambda width: 4 * max(search.rounding(), EPSILON * typical() if width < 1e-6 * first else 0, 1e-150)


def _enough(search: Search, delta: float, rms: float) -> float:
    """Judged against the band, not the objective, which a single wild row can dominate."""
    return (search.tol or 1e-22) * min(delta, rms) ** 2 / 10


def huber(search: Search, descender: Descender, loss: Huber) -> None:
    """A band much narrower than the residuals holds too few rows to steer by, so narrow it in stages."""
    rms = _rms_residual(search)
    width = 0 if search.warm else rms / NARROWING
    while width > NARROWING * max(loss.delta, search.rounding()) and not search.spent:
        descender.settle(Clip.of(Huber(width)), 0, reported=Clip.of(loss), share=1e-3)
        width /= NARROWING
    descender.settle(Clip.of(loss), _enough(search, loss.delta, rms))


def huber_with_scale(search: Search, descender: Descender) -> None:
    """Find the delta that equals 1.345 robust deviations of the residuals of its own fit."""

    def wanted(low: float, high: float, precision: float) -> float:
        return DELTA_PER_MEDIAN * median_residual(search.source, search.point, low, high, precision)

    rms = _rms_residual(search)
    delta, change, last = wanted(rms / 1000, 2 * rms, 0.01), 0.1, None
    too_low, too_high, narrowest = 0.0, math.inf, _narrowest(search, rms)
    # With many rows, each round leaves about a hundredth of its change, and costs more to be surer of.
    steady = max(1e-9 if search.source.small else 1e-7, math.sqrt(search.tol))
    for rounds in count():
        # A few rough rounds mostly settle it. If not, solve each one fully, and bracket the answer.
        rough, least = rounds < 8, 4 * narrowest(delta)
        done = change <= max(steady, least / max(delta, least)) or search.spent
        search.objective = replace(search.objective, loss=Huber(max(delta, least)))
        loss = Clip.of(search.objective.loss)
        descender.settle(loss, _enough(search, loss.high, rms), share=1e-4 if rough and not done else 0)
        if delta <= least and _rms_residual(search) > 100 * least:
            search.trouble = (
                "over half the rows lie exactly on a line, so the scale of the residuals collapsed to zero. "
                "Give Huber(delta) a delta, or use Quantile(0.5)"
            )
        if done:
            return
        median, precision = delta / DELTA_PER_MEDIAN, change / 200 * rough
        target = wanted(median / (1 + 2 * change), median * (1 + 2 * change), precision)
        # The target itself moves with delta, at a rate that the last two rounds show: allow for that.
        rate = (target - last[1]) / (delta - last[0]) if last and delta != last[0] else 0
        last = delta, target
        if not rough:
            too_low, too_high = (delta, too_high) if target > delta else (too_low, delta)
        delta = max(delta + (target - delta) / (1 - min(rate, 0.9)), target / 10)
        if too_low and too_high < math.inf and (rounds % 3 == 0 or not too_low <= delta <= too_high):
            delta = math.sqrt(too_low * too_high)
        change = max(abs(delta - last[0]) / last[0], precision)


def quantile(search: Search, newton: Newton, loss: Quantile) -> None:
    """Round the pinball's corner over a band of width h, and narrow it until the duality gap is small.

    At a rounded optimum the rows' slopes are a feasible dual point. Rows outside the band add nothing to its
    gap, each within adds at most h/4, and together they add at most 2·h·min(q, 1 − q).
    """
    true, rms, rows = Clip.of(loss), _rms_residual(search), search.moments.counted
    tail = min(-true.low, true.high)  # the band reaches only tail·h from the line on one side
    narrowest = _narrowest(search, rms)
    h = max(rms / min(1, 10 * tail) / (100 if search.warm else 1), narrowest(rms))
    slightest = min(1, rows * tail) ** 2 / rows  # times h, the gain from freeing one row that the band holds
    # Where passes cost next to nothing, go on until the corner is all but certain.
    tol = search.tol or CONVERGED / (1000 if search.source.small else 4)
    earlier, likely = None, h * tail
    while True:
        # The gap shrinks with h², so the last one tells whether this stage is worth finishing precisely.
        precise = likely <= 4 * tol * min(search.value, rms) or h <= narrowest(h)
        enough = 1e-4 * h * slightest if precise else likely * min(1, rows * tail) / 100
        newton.bowl = None
        newton.settle(true._replace(stiffness=1 / h), enough, reported=true)
        assert newton.bowl
        in_band = newton.bowl.moments.weight / search.moments.weight
        settled = search.gap <= max(100 * enough, newton.bowl.curvature * search.rounding() ** 2)
        gap = h * min(in_band / 4, 2 * tail)
        likely = gap / NARROWING**2
        search.gap = search.gap + gap if settled and precise else math.inf
        search.value = search.measure(true, search.point).value
        # One wild row can dominate the objective, so hold the gap against the median residual too.
        done = (precise and h <= narrowest(h)) or search.value == 0
        if not done and search.gap <= tol * search.value:
            done = search.gap <= tol * median_residual(search.source, search.point, rms / 1000, 2 * rms, 0.5)
        if search.spent:
            return
        # Once the same rows stay in the band, the optimum moves in a straight line with h. Follow it to
        # the next stage, or at the end to h = 0, the exact corner.
        reached = search.point
        if earlier is not None:
            ahead = reached + (reached - earlier) / (NARROWING - 1 if done else NARROWING)
            ahead = np.where(reached == 0, 0, ahead)
            if (value := search.measure(true, ahead).value) < search.value:
                search.advance(search.value, ahead)
                search.value = value
        if done:
            return
        earlier, h = reached, h / NARROWING

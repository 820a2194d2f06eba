"""How well a quantile's line fits. R² judges a line for the mean, and can be far below zero for a right one."""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.question import Totals
from .._rows.questions import Histogram, mean_loss, residuals
from .._rows.source import Source
from .._solvers.solution import Solution

QUANTILE_PRECISION = 1e-3  # the share of the shorter tail that may be misplaced. Less can cost another pass
ON_THE_LINE = 1e-7  # a residual this small beside the mean loss is zero, but for the solver's tolerance


class QuantileFit(NamedTuple):
    """The figures that a quantile fit's summary gives in place of R²."""

    pseudo_r2: float  # 1 − the loss / that of the best constant (Koenker and Machado, 1999)
    below: float  # the weighted share of rows under the line
    on: float  # and on it. Between them, the two straddle q

    @classmethod
    def of(cls, source: Source, solution: Solution, q: float) -> Self:
        loss, moments, flat = solution.objective.row_loss, solution.moments, np.zeros(source.columns)
        above_mean = residual_quantile(source, Line.of(flat, moments.y.mean), q, math.sqrt(moments.y.variance))
        constant_loss = mean_loss(source, loss, Line.of(flat, moments.y.mean + above_mean)).value
        line_loss, rounding = _loss_and_rounding(solution)
        pseudo_r2 = 1 - line_loss / constant_loss if constant_loss > rounding else float(line_loss <= rounding)
        below, on, _ = shares_on_each_side(source, solution)
        return cls(pseudo_r2, below, on)


def _loss_and_rounding(solution: Solution) -> tuple[float, float]:
    """The line's mean loss, and the size below which a residual is zero."""
    loss = solution.value - solution.objective.penalty.value(solution.point.weights)
    return loss, ON_THE_LINE * loss + 4 * math.ulp(math.sqrt(solution.moments.y.mean_square))


def shares_on_each_side(source: Source, solution: Solution) -> list[float]:
    """The weighted shares of the rows that lie under the line, on it and over it."""
    _, rounding = _loss_and_rounding(solution)
    weights = source.reduce(Totals(partial(_weight_on_each_side, solution.point, rounding)))
    return [weight / sum(weights) for weight in weights]


def _weight_on_each_side(point: Line, rounding: float, block: Block) -> list[float]:
    r = residuals(block, point)
    sides = (r > rounding, np.abs(r) <= rounding, r < -rounding)
    return [float(np.count_nonzero(side) if block.s is None else block.s[side].sum()) for side in sides]


def residual_quantile(source: Source, point: Line, q: float, rms: float) -> float:
    """The weighted q-quantile of y − prediction, whose root mean square is `rms`. Histograms close in on it."""
    tail = min(q, 1 - q)
    reach = rms / math.sqrt(tail)  # by Chebyshev's inequality, the quantile is no further from zero
    floor, identity = -2 * reach, Line.of(np.ones(1), 0)
    low, high = reach, 3 * reach
    while low < high:
        bins = source.map(partial(_heights, point, floor)).reduce(Histogram(identity, low, high))
        below = np.cumsum(bins.weight)
        k = np.searchsorted(below, q * below[-1])
        low, high = float(bins.smallest[k]), float(bins.largest[k])
        if bins.weight[k] <= QUANTILE_PRECISION * tail * below[-1]:
            break
    return floor + (low + high) / 2


def _heights(point: Line, floor: float, block: Block) -> Block:
    """A block of how far y − prediction lies above the floor, if it does. A histogram takes no negative number."""
    return Block.of(np.maximum(-floor - residuals(block, point), 0)[:, None], None, block.s)

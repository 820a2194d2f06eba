"""How well a quantile's line fits. R² judges a line for the mean, and can be far below zero for a right one."""

import math
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import NamedTuple, Self

import numpy as np

from .._objective.losses import RowLoss
from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.question import Question
from .._rows.questions import Histogram, LossAt, residuals
from .._rows.source import Source
from .._solvers.solution import Solution

QUANTILE_PRECISION = 1e-3  # the share of the shorter tail that may be misplaced. Less can cost another pass
ON_THE_LINE = 1e-7  # a residual this small beside the mean loss is zero, but for the solver's tolerance


class QuantileFit(NamedTuple):
    pseudo_r2: float  # 1 − the loss / that of the best constant (Koenker and Machado, 1999)
    below: float  # the weighted share of rows under the line
    on: float  # and on it. Between them, the two straddle q

    @classmethod
    def of(cls, source: Source, solution: Solution, q: float) -> Self:
        loss, moments, flat = solution.objective.row_loss, solution.moments, np.zeros(source.columns)
        above_mean = residual_quantile(source, Line.of(flat, moments.y.mean), q, math.sqrt(moments.y.variance))
        constant_loss = _mean_loss(source, loss, Line.of(flat, moments.y.mean + above_mean))
        line_loss = solution.value - solution.objective.penalty.value(solution.point.weights)
        rounding, sides = _rounding(solution), shares_on_each_side(source, solution)
        pseudo_r2 = 1 - line_loss / constant_loss if constant_loss > rounding else float(line_loss <= rounding)
        return cls(pseudo_r2, sides.below, sides.on)


def _rounding(solution: Solution) -> float:
    """The size below which a residual is zero."""
    line_loss = solution.value - solution.objective.penalty.value(solution.point.weights)
    return ON_THE_LINE * line_loss + 4 * math.ulp(math.sqrt(solution.moments.y.mean_square))


def _mean_loss(source: Source, loss: RowLoss, point: Line) -> float:
    sums = source.reduce(LossAt(loss, point, gradient=False))
    return sums.loss / sums.weight


class Sides(NamedTuple):
    below: float
    on: float
    above: float


@dataclass
class WeightOnEachSide(Question[Sides]):
    point: Line
    rounding: float

    def answer(self, block: Block) -> Sides:
        r = residuals(block, self.point)
        sides = (r > self.rounding, np.abs(r) <= self.rounding, r < -self.rounding)
        return Sides(*(float(np.count_nonzero(side) if block.s is None else block.s[side].sum()) for side in sides))

    def merge(self, left: Sides, right: Sides) -> Sides:
        return Sides(*map(add, left, right))


def shares_on_each_side(source: Source, solution: Solution) -> Sides:
    """The weighted shares of the rows that lie under the line, on it and over it."""
    weights = source.reduce(WeightOnEachSide(solution.point, _rounding(solution)))
    return Sides(*(weight / sum(weights) for weight in weights))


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

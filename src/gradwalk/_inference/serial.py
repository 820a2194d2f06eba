"""The sandwich for rows whose noise is correlated over time, by Newey and West (1987).

Scores that lie j steps apart count together by Bartlett's weight, 1 − j / (lags + 1). That is the share of windows of
lags + 1 steps which hold both. So the covariance is that of overlapping clusters, one for each window, over lags + 1.
A step is a row or, where rows have times, all those of one time (Driscoll and Kraay, 1998).
"""

from copy import copy
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._rows.question import Question
from .clusters import ScoreSums, counted_rows
from .covariance import ParameterCovariance
from .design import Design
from .scores import Scores

WINDOWS_AT_A_TIME = 4096  # more would leave the cache, and fewer would cost more Python


def usual_lags(steps: int) -> int:
    """The lags for a series of this length, by Newey and West's (1994) rule."""
    return int(4 * (steps / 100) ** (2 / 9))


class Stretch(NamedTuple):
    """What is kept of some successive steps. Windows that reach beyond them need only the `lags` at each end."""

    covariance: ParameterCovariance  # summed over the windows that lie wholly within them
    first: ScoreSums
    last: ScoreSums


@dataclass
class Windows(Question[Stretch]):
    """All the windows of lags + 1 steps, added up stretch by stretch. In a block, each counted row is a step."""

    scores: Scores
    design: Design
    lags: int
    square = True

    def answer(self, block: Block) -> Stretch:
        block = counted_rows(block)
        rows = block.X.shape[0]
        return self.within(ScoreSums.of(block, self.scores.of(block), self.design, np.arange(rows), rows))

    def merge(self, left: Stretch, right: Stretch) -> Stretch:
        across = self.within(left.last.map(_stacked, right.first))
        first = left.first if len(left.first) == self.lags else across.first
        last = right.last if len(right.last) == self.lags else across.last
        return Stretch(left.covariance.plus(across.covariance).plus(right.covariance), first, last)

    def within(self, steps: ScoreSums) -> Stretch:
        """The stretch of these steps."""
        lags, height = self.lags, max(WINDOWS_AT_A_TIME, self.lags, len(self.design.level_weights))
        starts = range(0, max(len(steps) - lags, 1), height)
        windows = (_window_sums(steps[start : start + height + lags], lags + 1) for start in starts)
        covariance = reduce(ParameterCovariance.plus, (each.covariance(self.design) for each in windows))
        ends = steps[:lags], steps[max(len(steps) - lags, 0) :]
        return Stretch(covariance, *(end.map(copy) for end in ends))  # a view would keep all the steps in memory

    def covariance(self, series: Stretch) -> ParameterCovariance:
        """The covariance for a whole series of over `lags` steps, with the windows that hang over its ends."""
        zeros = self.within(series.first.map(lambda matrix: 0 * matrix))
        return reduce(self.merge, [zeros, series, zeros]).covariance.times(1 / (self.lags + 1))


def _window_sums(steps: ScoreSums, width: int) -> ScoreSums:
    """The sum of each run of `width` steps, by doubling."""
    if width == 1:
        return steps
    half = width // 2
    halves = _window_sums(steps, half)
    doubled = halves[:-half] + halves[half:]
    return doubled[:-1] + steps[width - 1 :] if width % 2 else doubled


def _stacked(earlier: Matrix, later: Matrix) -> Matrix:
    return Block.joined([Block.of(earlier), Block.of(later)]).X

"""The sandwich for rows whose noise is correlated over time, by Newey and West (1987).

Scores that lie j steps apart count together by Bartlett's weight, 1 − j / (lags + 1). That is the share of windows of
lags + 1 steps which hold both. So the covariance is that of overlapping clusters, one for each window, over lags + 1.
A step is a row or, where rows have times, all those of one time (Driscoll and Kraay, 1998).
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._rows.question import Question
from .._rows.timeline import TIME
from .clusters import ClusteringsOf, ClusterSums
from .covariance import ParameterCovariance
from .design import Design
from .independent import Meat, MeatOf
from .scores import Scores

WINDOWS_AT_A_TIME = 4096  # more would leave the cache, and fewer would cost more Python


def usual_lags(steps: int) -> int:
    """The lags for a series of this length, by Newey and West's (1994) rule."""
    return int(4 * (steps / 100) ** (2 / 9))


@dataclass(frozen=True)
class Steps:
    """The sums of the scores at successive steps. Each array is a field of `ClusterSums`, with a row for each step."""

    arrays: tuple[Matrix, ...]

    @classmethod
    def of(cls, sums: ClusterSums) -> Self:
        return cls((sums.totals, sums.features, *sums.levels))

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __getitem__(self, steps: slice) -> "Steps":
        return Steps(tuple(array[steps] for array in self.arrays))

    def __add__(self, other: "Steps") -> "Steps":
        return Steps(tuple(mine + theirs for mine, theirs in zip(self.arrays, other.arrays, strict=True)))

    def then(self, later: "Steps") -> "Steps":
        """These steps, followed by the later ones."""
        return Steps(tuple(map(_stacked, self.arrays, later.arrays)))

    def window_sums(self, width: int) -> "Steps":
        """The sum of each run of `width` steps, by doubling."""
        if width == 1:
            return self
        half = width // 2
        halves = self.window_sums(half)
        doubled = halves[:-half] + halves[half:]
        return doubled[:-1] + self[width - 1 :] if width % 2 else doubled

    def as_clusters(self) -> ClusterSums:
        totals, features, *levels = self.arrays
        return ClusterSums(np.arange(len(self)), totals, features, tuple(levels))


def _stacked(earlier: Matrix, later: Matrix) -> Matrix:
    if isinstance(earlier, np.ndarray):
        return np.concatenate([earlier, later])
    from scipy import sparse

    return sparse.vstack([earlier, later], format="csr")


class Stretch(NamedTuple):
    """What is kept of some successive steps. Windows that reach beyond them need only the `lags` at each end."""

    covariance: ParameterCovariance  # summed over the windows that lie wholly within them
    first: Steps
    last: Steps


@dataclass
class Windows:
    """All the windows of lags + 1 steps, added up stretch by stretch."""

    lags: int
    design: Design
    unit: float  # of the scores

    def within(self, steps: Steps) -> Stretch:
        lags, height = self.lags, max(WINDOWS_AT_A_TIME, self.lags, len(self.design.level_weights))
        starts = range(0, max(len(steps) - lags, 1), height)
        windows = (steps[start : start + height + lags].window_sums(lags + 1) for start in starts)
        covariances = (each.as_clusters().covariance(self.design, self.unit) for each in windows)
        none = steps[:0]  # joining copies the ends, which would otherwise keep all the steps in memory
        ends = none.then(steps[:lags]), none.then(steps[max(len(steps) - lags, 0) :])
        return Stretch(reduce(ParameterCovariance.plus, covariances), *ends)

    def joined(self, earlier: Stretch, later: Stretch) -> Stretch:
        across = self.within(earlier.last.then(later.first))
        first = earlier.first if len(earlier.first) == self.lags else across.first
        last = later.last if len(later.last) == self.lags else across.last
        return Stretch(earlier.covariance.plus(across.covariance).plus(later.covariance), first, last)

    def covariance(self, series: Stretch) -> ParameterCovariance:
        """The covariance for a whole series of over `lags` steps, with the windows that hang over its ends."""
        zeros = self.within(Steps(tuple(0 * array for array in series.first.arrays)))
        return reduce(self.joined, [zeros, series, zeros]).covariance.times(1 / (self.lags + 1))


@dataclass
class InRowOrder(Question[tuple[Stretch, Meat]]):
    """The rows of positive weight as steps. Their own meat shows which coefficients rest on one row."""

    scores: Scores
    windows: Windows
    square = True

    def answer(self, block: Block) -> tuple[Stretch, Meat]:
        design, rows = self.windows.design, block.X.shape[0]
        numbered = block.with_weights(block.s)
        numbered.labels = {TIME: np.arange(rows, dtype=np.int32)}
        ((sums, _),) = ClusteringsOf(self.scores, design, {TIME: rows}, ()).answer(numbered)
        return self.windows.within(Steps.of(sums)), MeatOf(self.scores.of, design).answer(block)

    def merge(self, left: tuple[Stretch, Meat], right: tuple[Stretch, Meat]) -> tuple[Stretch, Meat]:
        return self.windows.joined(left[0], right[0]), Meat(*map(np.add, left[1], right[1]))

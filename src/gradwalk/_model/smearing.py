"""Duan's (1983) smearing: the mean of a transformed target is the mean of restore(fitted + e) over the residuals e.

The residuals are kept as a Gauss rule: a few weighted points that have their first 31 moments. The mean of a polynomial
is then exact, and that of an exponential is exact to rounding. See Golub and Welsch (1969).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np

from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.question import Question
from .._rows.questions import residuals
from .._rows.source import Source
from .._runtime.codec import Shape, Sizes
from .._runtime.numbers import Floats, Indices

POINTS = 16
BINS = 2048  # many residuals are first put in bins, each of which keeps its mean and variance
EXHAUSTED = 1e-12  # beside the residuals' range: with no more left to explain, they have no other distinct value


class Smearing(NamedTuple):
    """Weighted points that stand for the training residuals y − prediction, on the fitted scale."""

    points: Annotated[Floats, Shape("smearing")]
    weights: Annotated[Floats, Shape("smearing")]

    @classmethod
    def of(cls, source: Source, line: Line) -> "Smearing":
        """The rule for this line's residuals, from one pass."""
        found = source.reduce(_ResidualPoints(line))
        return found.gauss_rules(np.zeros(len(found.points), np.intp), 1).of_label(0)

    def mean(self, restore: Callable[[Any], Any], fitted: Any) -> Any:
        """The mean target at each fitted value."""
        shares = self.weights / self.weights.sum()
        return sum(share * restore(fitted + point) for point, share in zip(self.points, shares, strict=True))

    @classmethod
    def binned(cls, points: Floats, weights: Floats | None) -> "Smearing":
        """The points if they are few; else two for each bin, at a standard deviation on either side of its mean."""
        if len(points) <= 2 * BINS:
            return cls(points, np.ones(len(points)) if weights is None else weights)
        least = points.min()
        width = (points.max() - least) / (BINS - 1) or 1.0
        within, bins = np.modf((points - least) / width)
        weighted = within if weights is None else within * weights
        by_bin = np.array([np.bincount(bins.astype(np.intp), each) for each in (weights, weighted, weighted * within)])
        filled = np.flatnonzero(by_bin[0])
        totals, sums, squares = by_bin[:, filled]
        means = sums / totals
        deviations = np.sqrt(np.maximum(squares / totals - means**2, 0))
        places = np.append(filled + means - deviations, filled + means + deviations)
        return cls(least + width * places, np.tile(totals / 2, 2))

    def gauss_rules(self, labels: Indices, count: int) -> "Smearing":
        """A rule for each label's points, as the rows of both arrays. Lanczos iteration runs on all of them at once."""
        unit, matrices = np.abs(self.points).max() or 1.0, np.zeros((count, POINTS, POINTS))
        places, before = self.points / unit, np.zeros(len(labels))
        following = np.sqrt(self.weights / self.weights.max())
        for k in range(POINTS):
            length = np.sqrt(np.bincount(labels, following * following, count))
            length[length <= (EXHAUSTED if k else 0)] = 0
            current = following * np.divide(1, length, out=np.zeros(count), where=length > 0)[labels]
            following = places * current - length[labels] * before
            matrices[:, k, k] = diagonal = np.bincount(labels, following * current, count)
            if k:
                matrices[:, k, k - 1] = length
            following -= diagonal[labels] * current
            before = current
        values, vectors = np.linalg.eigh(matrices)
        return Smearing(unit * values, vectors[:, 0] ** 2)

    def of_label(self, label: int) -> "Smearing":
        """One of the `gauss_rules`."""
        return Smearing(self.points[label], self.weights[label])

    def check(self, sizes: Sizes) -> None:
        """Refuse saved weights that are no shares."""
        if (self.weights < 0).any() or not self.weights.sum() > 0:
            raise ValueError("'weights' must be shares")


@dataclass
class _ResidualPoints(Question[Smearing]):
    """The residuals of the rows of positive weight, binned."""

    line: Line

    def answer(self, block: Block) -> Smearing:
        r, s = residuals(block, self.line), block.s
        found = Smearing.binned(r, None) if s is None else Smearing.binned(r[s > 0], s[s > 0].astype(np.float64))
        return found._replace(points=-found.points)

    def merge(self, left: Smearing, right: Smearing) -> Smearing:
        return Smearing.binned(np.append(left.points, right.points), np.append(left.weights, right.weights))

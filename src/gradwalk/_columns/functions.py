"""The bases that make several features of one number, and the distribution that they learn from."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._rows.coded import CodedTerm
from .._runtime.numbers import Floats, Indices
from .pieces import KEPT_CURVES, Pieces

MOST_BINS = 1 << 15  # in a distribution: with no more distinct values it is exact, and a merge takes a millisecond
MOST_DEGREES = 100  # features from one poly or spline


class Distribution(NamedTuple):
    """A histogram whose bins are runs of floats, as narrow as MOST_BINS allows.

    The bins depend on the values alone, so merging in any order or grouping gives the same bits.
    """

    lows: Floats  # each bin's smallest value, ascending
    highs: Floats
    counts: Floats
    shift: int = 0  # the low bits of a float that a bin ignores

    @classmethod
    def of(cls, values: Floats) -> "Distribution":
        rising = np.add(values, 0.0, dtype=np.float64)  # a copy, in which −0 is 0
        rising.sort()
        starts, shift = _bins(rising, 0)
        edges = np.append(starts, len(rising))
        return cls(rising[starts], rising[edges[1:] - 1], np.diff(edges).astype(np.float64), shift)

    def merge(self, other: "Distribution") -> "Distribution":
        order = np.append(self.lows, other.lows).argsort(kind="stable")
        lows, highs, counts = (np.append(*pair)[order] for pair in zip(self[:3], other[:3], strict=True))
        starts, shift = _bins(lows, max(self.shift, other.shift))
        return Distribution(lows[starts], np.maximum.reduceat(highs, starts), np.add.reduceat(counts, starts), shift)

    def quantiles(self, shares: Floats) -> Floats:
        """The quantiles as NumPy and R define them, with each bin's values spread evenly."""
        ends = np.cumsum(self.counts)
        ranks = np.column_stack([ends - self.counts, ends - 1]).ravel()
        values = np.column_stack([self.lows, self.highs]).ravel()
        return np.asarray(np.interp(shares * (ends[-1] - 1), ranks, values))


def _bins(rising: Floats, shift: int) -> tuple[Indices, int]:
    """Where each bin starts among sorted values; and the least shift, from this one on, that leaves few enough."""
    bits = rising.view(np.uint64)
    changes = bits[1:] ^ bits[:-1]
    if len(changes) >= MOST_BINS:
        shift = max(shift, int(np.partition(changes, -MOST_BINS)[-MOST_BINS]).bit_length())
    return np.append(0, np.flatnonzero(changes >> np.uint64(shift)) + 1)[: len(rising)], shift


@dataclass(frozen=True)
class Polynomial:
    """Polynomials of degree 1 to k, uncorrelated and of unit variance on the training rows.

    They follow scales[j]·p[j+1] = (x − centres[j])·p[j] − scales[j−1]·p[j−1], from p[0] = 1 (Stieltjes' procedure).
    """

    function = "poly"

    centres: tuple[float, ...]
    scales: tuple[float, ...]

    @classmethod
    def of(cls, found: Distribution, degree: int) -> "Polynomial":
        x, shares = found.lows / 2 + found.highs / 2, found.counts / found.counts.sum()
        centres, scales = [], [0.0]
        before, current = np.zeros(len(x)), np.ones(len(x))
        for _ in range(degree):
            centres.append(float(np.sum(shares * x * current**2)))
            following = (x - centres[-1]) * current - scales[-1] * before
            largest = np.abs(following).max()  # squaring without it could overflow
            scales.append(float(largest * np.sqrt(np.sum(shares * (following / largest) ** 2))))
            before, current = current, following / scales[-1]
        return cls(tuple(centres), tuple(scales[1:]))

    @property
    def width(self) -> int:
        return len(self.scales)

    values_in_a_row = width

    def columns(self, x: Floats) -> Floats:
        columns: list[Any] = [0.0, 1.0]
        for centre, scale, previous in zip(self.centres, self.scales, (0.0, *self.scales), strict=False):
            columns.append(((x - centre) * columns[-1] - previous * columns[-2]) / scale)
        return np.array(columns[2:])


@dataclass(frozen=True)
class Spline:
    """A natural cubic spline, with knots at the ends and at evenly spaced quantiles. It is straight beyond the ends.

    Feature j is 1 at knot j + 1 and 0 at the others, so its weight is the curve's rise from the first knot to that.
    """

    function, values_in_a_row = "spline", 4

    knots: tuple[float, ...]

    @classmethod
    def of(cls, found: Distribution, degree: int) -> "Spline":
        shares = np.linspace(0, 1, degree + 1)
        knots = found.quantiles(shares)
        if not (np.diff(knots) > 0).all():  # many rows share a value, so spread the knots over the distinct ones
            knots = found._replace(highs=found.lows, counts=np.ones(len(found.lows))).quantiles(shares)
        return cls(tuple(knots.tolist()))

    @property
    def width(self) -> int:
        return len(self.knots) - 1

    def columns(self, x: Floats) -> CodedTerm:
        pieces, basis = self.pieces()
        return pieces.term(x, basis)

    @lru_cache(KEPT_CURVES)  # noqa: B019
    def pieces(self) -> tuple[Pieces, Floats]:
        """Cubic B-splines, and the features as combinations of them."""
        pieces, count = Pieces.of(np.array(self.knots), 3, flat=False), len(self.knots)
        conditions = np.zeros((count + 2, count + 2))  # the values at the knots, and the curvatures at the ends
        conditions[:count] = pieces.term(pieces.knots, np.eye(count + 2)).toarray()
        conditions[count, :4] = pieces.coefficients[1, 2]
        conditions[count + 1, -4:] = pieces.coefficients[-2, 2] + 3 * pieces.coefficients[-2, 3]
        return pieces, np.asarray(np.linalg.solve(conditions, np.eye(count + 2)[:, 1:count]), np.float64)

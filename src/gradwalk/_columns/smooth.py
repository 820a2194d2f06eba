"""`smooth(x)`: a curve whose features are scaled so that a plain ridge on their weights penalises roughness.

The curve is straight between its knots and flat beyond them. With t running evenly from 0 at the first knot to 1 at the
last, its features are a line in t and the waves cos(π·j·t) / j^DECAY. A fast wave is so faint that it needs a large
weight, which the ridge makes dear. Nothing depends on the unit of x.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .._rows.coded import CodedTerm
from .._runtime.numbers import Floats
from .functions import Distribution
from .pieces import KEPT_CURVES, Pieces

DECAY = 1.3  # at 1 the ridge would penalise the curve's slope, and at 2 its curvature. Real tables lie between
MOST_PIECES, MOST_CELLS = 32, 256  # by default: of a curve, and of a surface


@dataclass(frozen=True)
class Smooth:
    """A penalised curve. Its features have a mean of zero on the training rows."""

    function, values_in_a_row = "smooth", 2

    knots: tuple[float, ...]
    means: tuple[float, ...]  # of the waves
    most_pieces: int | None  # as the formula gave it

    @classmethod
    def of(cls, found: Distribution, most_pieces: int | None = None, curves: int = 1) -> "Smooth":
        """The curve for these values, in a product of so many. By default the rows could bear it with no penalty."""
        rows = found.counts.sum()
        cells = min(2 * rows ** (1 / 3), MOST_PIECES) if curves == 1 else min(2 * rows ** (1 / 2), MOST_CELLS)
        pieces = most_pieces or round(cells ** (1 / curves))
        knots = _knots(found, pieces)
        places = np.interp(found.lows, knots, np.arange(len(knots)))
        below = places.astype(np.intp)  # each value is shared between this knot and the next
        shares = np.bincount(below, found.counts * (below + 1 - places), len(knots) + 1)
        shares += np.bincount(below + 1, found.counts * (places - below), len(knots) + 1)
        means = shares[:-1] @ _waves(len(knots) - 1) / shares.sum()
        return cls(tuple(knots.tolist()), tuple(means.tolist()), most_pieces)

    @property
    def width(self) -> int:
        return len(self.means)

    def columns(self, x: Floats) -> CodedTerm:
        pieces, basis = self.pieces()
        return pieces.term(x, basis)

    @lru_cache(KEPT_CURVES)  # noqa: B019
    def pieces(self) -> tuple[Pieces, Floats]:
        """The B-splines, and the features as combinations of them."""
        return Pieces.of(np.array(self.knots), 1, flat=True), _waves(self.width) - self.means


def _knots(found: Distribution, pieces: int) -> Floats:
    """Some of the values, spread half by the rows between them and half by distance, so that tails get knots too."""
    values = np.append(found.lows[:-1], found.highs[-1])
    if len(values) <= pieces + 1:
        return values
    steps = _shares(found.counts[:-1] + found.counts[1:], pieces) + _shares(np.diff(values / 2), pieces)
    places = np.append(0, np.cumsum(steps))
    nearest = np.interp(np.linspace(0, places[-1], pieces + 1), places, np.arange(len(values))).round()
    return np.asarray(values[np.unique(nearest).astype(np.intp)])


def _shares(steps: Floats, pieces: int) -> Floats:
    """Each step's share of the way. A heap of ties, or the gap to an outlier, counts for only about one piece."""
    for _ in range(3):
        steps = np.minimum(steps / steps.sum(), 1 / pieces)
    return np.asarray(steps / steps.sum())


def _waves(pieces: int) -> Floats:
    """The value of each feature at each knot before it is centred, shape (pieces + 1, pieces)."""
    t, speeds = np.linspace(0, 1, pieces + 1), np.arange(1, pieces + 1)
    waves = np.cos(np.pi * np.outer(t, speeds)) / speeds**DECAY
    waves[:, 0] = 2 * t - 1
    return np.asarray(waves)

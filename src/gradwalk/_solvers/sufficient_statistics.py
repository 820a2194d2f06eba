"""All that squared loss needs of some rows, in d×d numbers. They merge, which makes fitting incremental."""

import math
from typing import NamedTuple

import numpy as np

from .._linalg.rank import GRAM_CONDITION, gram_spectrum
from .._rows.blocks import Block
from .._rows.factor import TSQR, triangle
from .._rows.moments import Moments
from .._rows.source import Source
from .._runtime.numbers import Floats
from .._sources.memory import InMemory
from .solution import Solution

REAL_EIGENVALUE = 1e-14  # of the correlations, times √d. Less is rounding, which a square root would magnify


class SufficientStatistics(NamedTuple):
    moments: Moments
    factor: Floats | None  # R with RᵀR = the scatter, where the scatter itself has too few digits

    @classmethod
    def of(cls, source: Source, solution: Solution) -> "SufficientStatistics":
        """The statistics of the rows that this least-squares solution was fitted on."""
        delicate = solution.whitening and solution.whitening.condition > GRAM_CONDITION
        return cls(solution.moments, source.reduce(TSQR(solution.moments.mean)).centred() if delicate else None)

    def root(self) -> Floats:
        """R with RᵀR = the scatter."""
        if self.factor is not None:
            return self.factor
        spread = np.sqrt(self.moments.variance * self.moments.weight)
        least = REAL_EIGENVALUE * math.sqrt(len(spread))
        return gram_spectrum(self.moments.scatter, np.where(spread > 0, spread, 1), least).root

    def merge(self, other: "SufficientStatistics") -> "SufficientStatistics":
        """The statistics of both sets of rows."""
        a, b = self.moments, other.moments
        between = a.distance_to(b) * math.sqrt(a.weight * b.weight / (a.weight + b.weight))
        return SufficientStatistics(a.merge(b), triangle(np.vstack([self.root(), other.root(), between])))

    def rows(self) -> InMemory:
        """At most 2d + 3 rows with the same means and covariance, and so the same optimum."""
        root = self.root()
        arms = np.vstack([root, -root, np.zeros(root.shape[1])])
        z = self.moments.mean + arms * math.sqrt(len(arms) / (2 * self.moments.weight))
        return InMemory(Block.of(z[:, :-1], z[:, -1]))

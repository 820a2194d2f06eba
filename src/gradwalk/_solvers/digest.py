"""All that squared loss needs of some rows, in d×d numbers. Digests merge, which makes fitting incremental."""

import math
from typing import NamedTuple

import numpy as np

from .._rows.blocks import Block
from .._rows.moments import Factor, Moments, triangle
from .._runtime.numbers import Floats
from .._sources.memory import InMemory
from .search import Search
from .whitening import Whitening


class Digest(NamedTuple):
    moments: Moments
    factor: Floats | None  # R with RᵀR = the scatter, where the scatter itself has too few digits

    @classmethod
    def of(cls, search: Search, whitening: Whitening | None) -> "Digest":
        delicate = whitening and whitening.condition > 1e6
        return cls(search.moments, search.source.reduce(Factor(search.moments.mean)) if delicate else None)

    def root(self) -> Floats:
        if self.factor is not None:
            return self.factor
        spread = np.sqrt(self.moments.variance * self.moments.weight)
        unit = np.where(spread > 0, spread, 1)
        values, vectors = np.linalg.eigh(self.moments.scatter / unit / unit[:, None])
        real = values > 1e-14 * values[-1]  # the rest are rounding, which a square root would magnify
        return np.asarray((vectors[:, real] * np.sqrt(values[real])).T * spread)

    def merge(self, other: "Digest") -> "Digest":
        a, b = self.moments, other.moments
        gap = ((b.origin - a.origin) + (b.offset - a.offset)) * math.sqrt(a.weight * b.weight / (a.weight + b.weight))
        return Digest(a.merge(b), triangle(np.vstack([self.root(), other.root(), gap])))

    def rows(self) -> InMemory:
        """At most 2d + 3 rows with the same means and covariance, and so the same optimum."""
        root = self.root()
        arms = np.vstack([root, -root, np.zeros(root.shape[1])])
        rows = self.moments.mean + arms * math.sqrt(len(arms) / (2 * self.moments.weight))
        return InMemory(Block.of(rows[:, :-1], rows[:, -1]))

"""The geometry of the training rows, from which standard errors and leverages follow.

A row's whitened coordinates are u = (x − centre)·basis. Over the weighted training rows they have mean zero and
covariance I. So a line is an intercept at the centre, plus slopes along u, and by least squares all are independent.

Beside a large category x holds only the other features, and each level has its own centre and intercept (the
Frisch–Waugh–Lovell theorem). Otherwise all rows share one, as if they were the one level of a category.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from typing import NamedTuple, Self

import numpy as np

from .._rows.arrays import Matrix
from .._rows.moments import Moments
from .._runtime.blas import serial_blas
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices
from .._runtime.parallel import tree_reduce
from .._solvers.whitening import Whitening
from . import saved
from .saved import Saved

CACHED_NUMBERS = 1 << 16  # whitened at a time: more would leave the cache, and fewer would cost more Python
SHARED_NUMBERS = 4 * CACHED_NUMBERS  # handed to a thread at a time
MOST_FEATURES = 2048  # outside large categories. The basis is their square, and goes into the model's file
MOST_CENTRES = MOST_FEATURES**2  # numbers in the levels' centres, which go there too
FULL_LEVERAGE = 1 - 1e-9  # the line passes through such a row whatever its target, so its residual says nothing


class WhitenedRows(NamedTuple):
    rows: slice
    u: Floats  # shape (rows, rank)
    levels: Indices | int  # of each row, in the largest category


@dataclass(frozen=True, eq=False)
class Design:
    features: int
    fit_bias: bool
    basis: Floats  # shape (k, rank), for the k features outside large categories
    weight: float  # Σ s
    centres: tuple[Floats, ...]  # for each large category, shape (levels, k); a row's centre is its levels' sum
    level_weights: Floats  # Σ s, for each level of the first
    intercepts: int  # how many parameters the bias and the large categories determine
    absorbed: tuple[range, ...] = ()  # the features of each large category

    @classmethod
    def of(cls, moments: Moments, whitening: Whitening, fit_bias: bool) -> Self:
        basis, weight = np.ascontiguousarray(whitening.basis), moments.weight
        centre = moments.x.mean[None] * fit_bias
        return cls(len(basis), fit_bias, basis, weight, (centre,), np.array([weight]), int(fit_bias))

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])

    @property
    def parameters(self) -> int:
        return self.rank + self.intercepts

    @property
    def mean(self) -> Floats:
        """The centre of a typical row's level, in the first large category."""
        if not self.absorbed:
            return np.asarray(self.centres[0][0])
        return np.asarray(self.level_weights @ self.centres[0] / self.level_weights.sum())

    @property
    def has_intercepts(self) -> bool:
        """Whether the intercepts' own errors are known. Those of crossed categories would take their square."""
        return len(self.centres) == 1

    def trimmed(self) -> Self:
        """Without what is of no use once the errors are known, or too large to keep."""
        if self.has_intercepts and self.centres[0].size <= MOST_CENTRES:
            return self
        return replace(self, centres=(), level_weights=np.empty(0))

    @cached_property
    def kept(self) -> Indices:
        """The features outside large categories."""
        outside = np.ones(self.features, bool)
        for levels in self.absorbed:
            outside[levels.start : levels.stop] = False
        return np.flatnonzero(outside)

    @cached_property
    def inverse_weights(self) -> Floats:
        """1 / Σ s of each intercept's rows, or zero where it is not fitted."""
        weights = self.level_weights
        inverse = np.divide(1, weights, out=np.zeros(len(weights)), where=weights > 0)
        inverse[0] *= self.fit_bias
        return inverse

    def split(self, X: Matrix) -> tuple[Matrix, list[Indices]]:
        """The kept features of some rows, and their levels in each large category."""
        if not self.absorbed:
            return X, []
        X = X if isinstance(X, np.ndarray) else X.tocsr()
        codes = [X[:, each.start : each.stop] @ np.arange(1, len(each) + 1) for each in self.absorbed]
        return X[:, self.kept], [each.astype(np.intp) for each in codes]

    def whitened(self, X: Matrix) -> Iterator[WhitenedRows]:
        kept, codes = self.split(X)
        height = CACHED_NUMBERS // max(len(self.basis), 1) + 64
        for first in range(0, X.shape[0], height):
            rows = slice(first, first + height)
            levels: list[Indices] | list[int] = [each[rows] for each in codes] or [0]
            centre = reduce(np.add, map(getitem, self.centres, levels))
            if isinstance(kept, np.ndarray) or codes:  # centring first saves digits
                part = kept[rows] if isinstance(kept, np.ndarray) else kept[rows].toarray()
                yield WhitenedRows(rows, (part - centre) @ self.basis, levels[0])
            else:  # but it would fill a sparse matrix
                yield WhitenedRows(rows, kept[rows] @ self.basis - centre @ self.basis, levels[0])

    def leverage(self, whitened: WhitenedRows) -> Floats:
        """xᵀ(XᵀSX)⁻¹x: the diagonal of the hat matrix, for rows of weight 1."""
        squares: Floats = np.einsum("ij,ij->i", whitened.u, whitened.u)
        return squares / self.weight + self.inverse_weights[whitened.levels]

    def for_each_row(self, measure: Callable[[WhitenedRows], Floats], X: Matrix) -> Floats:
        """One number a row, on all threads."""
        out, height = np.empty(X.shape[0]), SHARED_NUMBERS // max(self.rank, 1) + 64

        def fill(first: int) -> None:
            for part in self.whitened(X[first : first + height]):
                out[first : first + height][part.rows] = measure(part)

        if len(out) * self.rank**2 <= CACHED_NUMBERS:  # too little for BLAS or for us to start threads
            list(map(fill, range(0, len(out), height)))
            return out
        with serial_blas():
            tree_reduce(fill, range(0, len(out), height), lambda *_: None)
        return out

    def to_json(self) -> Saved:
        part = {"mean": self.centres[0][0] if self.centres else None, "basis": self.basis, "weight": self.weight}
        if not self.absorbed:
            return part
        levels = {"means": self.centres[0], "weights": self.level_weights} if self.centres else None
        absorbed = [[each.start, each.stop] for each in self.absorbed]
        return part | {"absorbed": absorbed, "intercepts": self.intercepts, "levels": levels}

    @classmethod
    def from_json(cls, part: Saved, shape: saved.Shape) -> Self:
        weight = saved.value(part, "weight", float)
        if weight <= 0:
            raise ValueError("'weight' is out of range")
        absorbed = saved.ranges(part, "absorbed", shape.features) if "absorbed" in part else ()
        k = shape.features - sum(map(len, absorbed))
        basis = saved.matrix(part, "basis", k)
        if not absorbed:
            centre = saved.vector(part, "mean", k)[None]
            return cls(k, shape.fit_bias, basis, weight, (centre,), np.array([weight]), int(shape.fit_bias))
        intercepts = saved.value(part, "intercepts", int)
        design = cls(shape.features, shape.fit_bias, basis, weight, (), np.empty(0), intercepts, absorbed)
        if (levels := saved.optional(part, "levels", dict)) is None:
            return design
        count = len(absorbed[0]) + 1
        centres, weights = saved.matrix(levels, "means", count, k), saved.vector(levels, "weights", count)
        return replace(design, centres=(centres,), level_weights=weights)

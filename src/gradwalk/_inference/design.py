"""The geometry of the training rows, from which standard errors and leverages follow.

A row's whitened coordinates are u = (x − centre)·basis. Over the weighted training rows they have mean zero and
covariance I. So a line is an intercept at the centre, plus slopes along u, and by least squares all are independent.

Beside a large category x holds only the other features, and each level has its own centre and intercept (the
Frisch–Waugh–Lovell theorem). Otherwise all rows share one, as if they were the one level of a category.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from .._model import saved
from .._model.saved import Saved
from .._rows.arrays import Matrix
from .._rows.categorical import AVERAGE, BASELINE, CategoricalMatrix
from .._rows.moments import Moments
from .._runtime.blas import serial_blas
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices, Mask
from .._runtime.parallel import tree_reduce
from .._solvers.whitening import Whitening

CACHED_NUMBERS = 1 << 16  # whitened at a time: more would leave the cache, and fewer would cost more Python
SHARED_NUMBERS = 4 * CACHED_NUMBERS  # handed to a thread at a time
SPARSE_GAIN = 16  # how much sparser than dense rows must be, for their own product to beat BLAS's
MOST_FEATURES = 2048  # outside large categories. The basis is their square, and goes into the model's file
MOST_CENTRES = MOST_FEATURES**2  # numbers for the levels, which go there too: each has a centre, a weight and an error
FULL_LEVERAGE = 1 - 1e-9  # the line passes through such a row whatever its target, so its residual says nothing


class WhitenedRows(NamedTuple):
    rows: slice
    u: Floats  # shape (rows, rank)
    levels: Indices | int  # of each row, in the largest category


def levels_of(X: Matrix, category: range) -> Indices:
    """Each row's level, where 0 is the baseline. A row that has no one level is given that too: see `has_levels`."""
    if isinstance(X, CategoricalMatrix) and category in X.categories:
        levels: Indices = np.maximum(X.coded[category.start].codes, BASELINE) - BASELINE
        return levels
    numbered = X[:, category.start : category.stop] @ np.arange(1.0, len(category) + 1)
    return np.asarray(np.clip(numbered, 0, len(category)), np.intp)


def has_levels(X: Matrix, category: range) -> Mask:
    """Which rows have one level, as every training row did, and not an average of several."""
    if isinstance(X, CategoricalMatrix):
        return np.asarray(X.coded[category.start].codes != AVERAGE)
    dummies, ones = X[:, category.start : category.stop], np.ones(len(category))
    total, count = dummies @ ones, (dummies != 0) @ ones
    return np.asarray((count <= 1) & (total == count))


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
        if large := whitening.absorbed:
            features = len(moments.x.mean)
            return cls(features, fit_bias, basis, weight, large.means, large.weights, large.rank, large.features)
        centre = moments.x.mean[None] * fit_bias
        return cls(len(basis), fit_bias, basis, weight, (centre,), np.array([weight]), int(fit_bias))

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])

    @property
    def parameters(self) -> int:
        return self.rank + self.intercepts

    @cached_property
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
        if self.has_intercepts and len(self.level_weights) * (len(self.basis) + 2) <= MOST_CENTRES:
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
        return X[:, self.kept], [levels_of(X, category) for category in self.absorbed]

    def whitened(self, X: Matrix) -> Iterator[WhitenedRows]:
        kept, levels = self.split(X)
        height = CACHED_NUMBERS // max(len(self.basis), 1) + 64
        for first in range(0, X.shape[0], height):
            rows = slice(first, first + height)
            part, of_rows = kept[rows], [each[rows] for each in levels]
            if not isinstance(part, np.ndarray) and part.size * SPARSE_GAIN > part.shape[0] * part.shape[1]:
                part = part.toarray()
            centre = self._centre(of_rows)
            if isinstance(part, np.ndarray):
                u = (self.basis.T @ (part - centre).T).T  # BLAS is faster with the long side of its result contiguous
            else:  # centring first saves digits, but would fill a sparse matrix
                u = part @ self.basis - centre @ self.basis
            yield WhitenedRows(rows, u, of_rows[0] if of_rows else 0)

    def _centre(self, levels: list[Indices]) -> Floats:
        if not levels:
            return self.mean
        centre: Floats = reduce(np.add, (each[level] for each, level in zip(self.centres, levels, strict=True)))
        return centre

    def leverage(self, whitened: WhitenedRows) -> Floats:
        """xᵀ(XᵀSX)⁻¹x: the diagonal of the hat matrix, for rows of weight 1."""
        squares: Floats = np.einsum("ij,ij->i", whitened.u, whitened.u)
        return squares / self.weight + self.inverse_weights[whitened.levels]

    def for_each_row(self, measure: Callable[[WhitenedRows], Floats], X: Matrix) -> Floats:
        """One number a row, on all threads. NaN for a row with an unseen level of a large category."""
        out, height = np.empty(X.shape[0]), SHARED_NUMBERS // max(self.rank, 1) + 64

        def fill(first: int) -> None:
            for part in self.whitened(X[first : first + height]):
                out[first : first + height][part.rows] = measure(part)

        if len(out) * self.rank**2 <= CACHED_NUMBERS:  # too little for BLAS or for us to start threads
            list(map(fill, range(0, len(out), height)))
        else:
            with serial_blas():
                tree_reduce(fill, range(0, len(out), height), lambda *_: None)
        for category in self.absorbed:
            out[~has_levels(X, category)] = np.nan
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

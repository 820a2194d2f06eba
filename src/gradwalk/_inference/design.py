"""The geometry of the training rows, from which standard errors and leverages follow.

A row's whitened coordinates are u = (x − centre)·basis. Over the weighted training rows they have mean zero and
covariance I. So a line is an intercept at the centre, plus slopes along u, and by least squares all are independent.

Beside a large category x holds only the other features, and each level has its own centre and intercept (the
Frisch–Waugh–Lovell theorem). Otherwise all rows share one, as if they were the one level of a category.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Annotated, NamedTuple, Self

import numpy as np

from .._rows.arrays import Matrix
from .._rows.moments import Moments
from .._runtime.blas import serial_blas
from .._runtime.cached import cached_property
from .._runtime.codec import Shape, Sizes
from .._runtime.numbers import Floats, Indices
from .._runtime.parallel import tree_reduce
from .._solvers.whitening import Absorbed, Whitening
from .levels import has_levels, levels_of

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


@dataclass(frozen=True, eq=False)
class Design:
    features: int
    fit_bias: bool
    basis: Annotated[Floats, Shape("kept", "rank")]  # for the features outside large categories
    weight: float  # Σ s
    centres: tuple[Annotated[Floats, Shape("levels", "kept")], ...]  # for each large category; a row's is their sum
    level_weights: Annotated[Floats, Shape("levels")]  # Σ s, for each level of the first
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
        """This design, without what is of no use once the errors are known, or too large to keep."""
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
        """The whitened coordinates of the rows, as many at a time as stay in the cache."""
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
        """The measure of each row, on all threads. NaN for a row with an unseen level of a large category."""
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

    def check(self, sizes: Sizes) -> None:
        """Refuse a saved design whose fields disagree."""
        if self.features != sizes["features"] or len(self.kept) != len(self.basis) or self.weight <= 0:
            raise ValueError("the design of its standard errors does not fit its features")
        levels = len(self.absorbed[0]) + 1 if self.absorbed else 1
        is_trimmed = bool(self.absorbed) and not self.centres
        if not (is_trimmed or (self.has_intercepts and len(self.level_weights) == levels)):
            raise ValueError("the design of its standard errors does not fit its levels")


class WithinLevels(NamedTuple):
    """The kept features and the target, beside one large category alone."""

    means: Floats  # in each level
    weights: Floats  # Σ s, in each level
    covariance: Floats  # about those means


def alone_with(large: Absorbed, category: int) -> WithinLevels:
    """What a fit would have found with only this one of its large categories. The solver's sums are enough."""
    sums, weights = large.sums[category][:, :-1], large.sums[category][:, -1]
    shifts = sums / np.where(weights > 0, weights, 1)[:, None]
    covariance = large.moments.covariance - sums.T @ shifts / large.moments.weight
    return WithinLevels(large.moments.mean + shifts, weights, covariance)

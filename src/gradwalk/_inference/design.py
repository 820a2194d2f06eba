"""The geometry of the training rows, from which standard errors and leverages follow.

A row's whitened coordinates are u = (x − centre)·basis. Over the weighted training rows they have mean zero and
covariance I. So a line is an intercept at the centre, plus slopes along u, and by least squares all are independent.

Beside a large category x holds only the other features, and each level has its own centre and intercept (the
Frisch–Waugh–Lovell theorem). Otherwise all rows share one, as if they were the one level of a category. Where the
levels have slopes, each has a line of centres, and a line in place of its intercept.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from typing import Annotated, NamedTuple, Self

import numpy as np

from .._objective.objective import LEAST_SQUARES
from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._rows.grouping import Grouping, Slope
from .._rows.moments import Moments
from .._rows.question import Totals
from .._rows.source import Source
from .._rows.term_matrix import TermMatrix
from .._runtime.blas import serial_blas
from .._runtime.cached import cached_property
from .._runtime.codec import Shape, Sizes
from .._runtime.numbers import Floats, Indices
from .._solvers.minimise import minimise
from .._solvers.whitening import Absorbed, LevelLines, Whitening
from .._sources.memory import InMemory
from .levels import has_levels, levels_of

CACHED_NUMBERS = 1 << 16  # whitened at a time: more would leave the cache, and fewer would cost more Python
MOST_FEATURES = 2048  # outside large categories. The basis is their square, and goes into the model's file
MOST_CENTRES = MOST_FEATURES**2  # numbers for the levels, which go there too: each has a centre, a weight and an error
FULL_LEVERAGE = 1 - 1e-9  # the line passes through such a row whatever its target, so its residual says nothing


class WhitenedRows(NamedTuple):
    """Some successive rows, in a design's coordinates."""

    rows: slice
    u: Floats  # shape (rows, rank)
    levels: Indices | int  # of each row, in the largest category
    of_levels: Floats  # each row's leverage by its level's own parameters


@dataclass(eq=False)
class Design:
    """The centres and the basis that whiten the training rows."""

    features: int
    fit_bias: bool
    basis: Annotated[Floats, Shape("kept", "rank")]  # for the features outside large categories
    weight: float  # Σ s
    centres: tuple[Annotated[Floats, Shape("levels", "kept")], ...]  # for each large category; a row's is their sum
    level_weights: Annotated[Floats, Shape("levels")]  # Σ s, for each level of the first
    intercepts: int  # how many parameters the bias and the large categories determine
    absorbed: tuple[range, ...] = ()  # the features of each large category
    slopes: tuple[Slope, ...] = ()  # of the first one's levels
    lines: LevelLines | None = None  # the geometry of those

    @classmethod
    def of(cls, moments: Moments, whitening: Whitening, fit_bias: bool) -> Self:
        basis, weight = np.ascontiguousarray(whitening.basis), moments.weight
        if large := whitening.absorbed:
            features = len(moments.x.mean)
            of_levels = large.means, large.weights, large.rank, large.features, large.slopes, large.lines
            return cls(features, fit_bias, basis, weight, *of_levels)
        centre = moments.x.mean[None] * fit_bias
        return cls(len(basis), fit_bias, basis, weight, (centre,), np.array([weight]), int(fit_bias))

    @classmethod
    def of_rows(cls, rows: Source, fit_bias: bool) -> Self | None:
        """The design of rows that have not been fitted, or None if they have too many features."""
        solution = minimise(rows, LEAST_SQUARES, fit_bias, tol=1)  # so loose that it only factorises
        return cls.of(solution.moments, solution.whitening, fit_bias) if solution.whitening else None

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
    def has_leverage(self) -> bool:
        """Whether leverages and the levels' classical errors are known. Crossed categories would take their square."""
        return len(self.centres) == 1

    @property
    def has_intercepts(self) -> bool:
        """Whether each level has just an intercept, whose errors of every kind are known."""
        return self.has_leverage and not self.slopes

    def trimmed(self) -> Self:
        """This design, without what is of no use once the errors are known, or too large to keep."""
        numbers = len(self.level_weights) * (len(self.basis) + 2)
        numbers += sum(each.size for each in self.lines) if self.lines else 0
        if self.has_leverage and numbers <= MOST_CENTRES:
            return self
        return replace(self, centres=(), level_weights=np.empty(0), lines=None)

    @property
    def runs(self) -> tuple[range, ...]:
        """The features of each large category, and of each slope of the first."""
        return *self.absorbed, *(slope.features for slope in self.slopes)

    @cached_property
    def kept(self) -> Indices:
        """The features outside large categories."""
        if not self.runs:
            return np.arange(self.features)
        outside = np.ones(self.features, bool)
        for run in self.runs:
            outside[run.start : run.stop : run.step] = False
        return np.flatnonzero(outside)

    @cached_property
    def inverse_weights(self) -> Floats:
        """1 / Σ s of each intercept's rows, or zero where it is not fitted."""
        weights = self.level_weights
        inverse = np.divide(1, weights, out=np.zeros(len(weights)), where=weights > 0)
        inverse[0] *= self.fit_bias
        return inverse

    @property
    def inverse_shares(self) -> Floats:
        """How much further a score moves each intercept than it would move one that all the rows shared."""
        return self.weight * self.inverse_weights

    def split(self, X: Matrix) -> tuple[Matrix, list[Indices]]:
        """The kept features of some rows, less what their levels' slopes explain; and their levels in each category."""
        if not self.absorbed:
            return X, []
        kept = X[:, self.kept]
        if self.lines:
            slots, z = self._along_lines(X, self.lines)
            kept = kept.toarray()
            for numbers, means in zip(z[1:], self.lines.means, strict=True):
                kept -= means.take(slots, axis=0) * numbers[:, None]
        return kept, [levels_of(X, category) for category in self.absorbed]

    def _along_lines(self, X: Matrix, lines: LevelLines) -> tuple[Indices, Floats]:
        """Each row's slot, and its z = (1, the slopes' numbers less their origins), which is NaN in an unseen level."""
        assert isinstance(X, TermMatrix)
        slots = Grouping(self.absorbed[0], self.slopes).codes(X) + 1
        z = np.ones((1 + len(self.slopes), len(X)))
        z[1:] = [slope.values(X) for slope in self.slopes] - lines.origins.take(slots, axis=1, mode="clip")
        z[:, slots >= len(lines.roots)] = np.nan
        return np.minimum(slots, len(lines.roots) - 1), z

    def _leverage_of_levels(self, X: Matrix, levels: Indices | int) -> Floats:
        """Each row's leverage by its level's own parameters."""
        if not self.lines:
            return np.full(X.shape[0], self.inverse_weights[levels])
        slots, z = self._along_lines(X, self.lines)
        whitened = np.einsum("in,nij->nj", z, self.lines.roots.take(slots, axis=0))
        return np.asarray(np.einsum("nj,nj->n", whitened, whitened))

    def with_levels(self, of_kept: Floats) -> Floats:
        """The weights of all features for each column of these, with the levels taking back all that they can."""
        weights = np.zeros((self.features, *of_kept.shape[1:]))
        weights[self.kept] = of_kept
        at_zero = [self.centres_at_zero, *self.centres[1:]]
        for levels, centres in zip(self.absorbed, at_zero, strict=False):
            weights[levels.start : levels.stop] = (centres[0] - centres[1:]) @ of_kept
        for slope, means in zip(self.slopes, self.lines.means if self.lines else (), strict=False):
            weights[slope.features] = -means[-slope.levels :] @ of_kept
        return weights

    @property
    def centres_at_zero(self) -> Floats:
        """The centre of each level of the first large category, where its slopes' numbers are zero."""
        if not (self.lines and self.absorbed[0]):
            return self.centres[0]
        return np.asarray(self.centres[0] - np.einsum("jl,jlk->lk", self.lines.origins, self.lines.means))

    def line_variances(self, lines: LevelLines) -> Floats:
        """The variance of the bias and of each weight for noise of variance 1, where the levels have slopes."""
        at_zero = lines.roots[:, 0] - np.einsum("jl,ljk->lk", lines.origins, lines.roots[:, 1:])
        of_intercepts, of_slopes = np.square(at_zero).sum(axis=1), np.square(lines.roots[:, 1:]).sum(axis=2)
        own = np.zeros(1 + self.features)
        own[0] = of_intercepts[0]
        own[1:][self.absorbed[0]] = of_intercepts[1 : 1 + len(self.absorbed[0])] + of_intercepts[0]
        for slope, variances in zip(self.slopes, of_slopes.T, strict=True):
            own[1:][slope.features] = variances[-slope.levels :]
        loadings = np.vstack([self.centres_at_zero[0] @ self.basis, self.with_levels(self.basis)])
        return np.asarray(own + np.square(loadings).sum(axis=1) / self.weight)

    def whitened(self, X: Matrix) -> Iterator[WhitenedRows]:
        """The whitened coordinates of the rows, as many at a time as stay in the cache."""
        kept, levels = self.split(X)
        whiten, height = Block.of(kept).centred_times(self.basis), CACHED_NUMBERS // max(len(self.basis), 1) + 64
        of_levels = self._leverage_of_levels(X, levels[0] if levels else 0)
        for first in range(0, X.shape[0], height):
            rows = slice(first, first + height)
            of_rows = [each[rows] for each in levels]
            centre = reduce(np.add, map(getitem, self.centres, of_rows)) if levels else self.mean
            yield WhitenedRows(rows, whiten(rows, centre), of_rows[0] if levels else 0, of_levels[rows])

    def leverage(self, whitened: WhitenedRows) -> Floats:
        """xᵀ(XᵀSX)⁻¹x: the diagonal of the hat matrix, for rows of weight 1."""
        squares: Floats = np.einsum("ij,ij->i", whitened.u, whitened.u)
        return squares / self.weight + whitened.of_levels

    def in_one_block(self, measure: Callable[[WhitenedRows], Floats], X: Matrix) -> Floats:
        """The measure of each row, on this thread."""
        return np.concatenate([np.empty(0), *map(measure, self.whitened(X))])

    def for_each_row(self, measure: Callable[[WhitenedRows], Floats], X: Matrix) -> Floats:
        """The measure of each row, on all threads. NaN for a row with an unseen level of a large category."""
        if X.shape[0] * (self.rank + 1) ** 2 <= CACHED_NUMBERS:  # too little work for any threads, even BLAS's
            out = self.in_one_block(measure, X)
        else:
            question = Totals(lambda block: [[self.in_one_block(measure, block.X)]])  # lists add up by joining
            with serial_blas():
                out = np.concatenate(InMemory(Block.of(X)).reduce(question)[0])
        for category in filter(None, self.absorbed):
            out[~has_levels(X, category)] = np.nan
        return out

    def check(self, sizes: Sizes) -> None:
        """Refuse a saved design whose fields disagree."""
        if self.features != sizes["features"] or len(self.kept) != len(self.basis) or self.weight <= 0:
            raise ValueError("the design of its standard errors does not fit its features")
        levels = len(self.absorbed[0]) + 1 if self.absorbed else 1
        is_trimmed = bool(self.absorbed) and not self.centres
        if not (is_trimmed or (self.has_leverage and len(self.level_weights) == levels)):
            raise ValueError("the design of its standard errors does not fit its levels")
        if self.slopes and not is_trimmed:
            size, slots = 1 + len(self.slopes), self.absorbed and Grouping(self.absorbed[0], self.slopes).slots
            if self.lines is None or self.lines.roots.shape != (slots, size, size + 1):
                raise ValueError("the design of its standard errors does not fit its slopes")


def alone_with(large: Absorbed, category: int) -> tuple[Floats, Floats, Floats]:
    """What a fit would have found of the kept features and the target, with only this one of its large categories.

    It returns their means in each level, Σ s in each level, and their covariance about those means.
    """
    sums, weights = large.sums[category][:, :-1], large.sums[category][:, -1]
    shifts = sums / np.where(weights > 0, weights, 1)[:, None]
    covariance = large.moments.covariance - sums.T @ shifts / large.moments.weight
    return large.moments.mean + shifts, weights, covariance

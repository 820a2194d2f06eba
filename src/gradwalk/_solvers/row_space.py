"""Dense data with fewer rows than features, as n×n systems.

A ridge sees the centred rows X only through their kernel matrix, K = X·diag(1 / ridge)·Xᵀ, whatever the loss: the
weights are a combination of the rows. See Saunders, Gammerman and Vovk (1998).
"""

import math
import operator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from .._linalg.cholesky import inverse_root
from .._rows.line import Line
from .._rows.moments import MomentsOf
from .._rows.source import Source
from .._runtime.cached import cached_property
from .._runtime.numbers import EPSILON, Floats, Indices
from .._runtime.parallel import tree_reduce
from .._sources.memory import InMemory
from .corners import own_curvatures
from .gathered import GatheredRows
from .quadratic import BarrierModel, DualStep, RowSlopes, Step
from .state import Regression, SolverState

BAND_NUMBERS = 1 << 17  # of X, scaled at a time: they stay in the second cache
JITTER = 8 * EPSILON  # of the trace, added to the diagonal of a K that is factorised alone: centring makes it singular
SOLVES = 2  # for a step. The first leaves a rounding error that a small ridge magnifies, and the second removes it


class RowSpace:
    """All the rows, less a centre. A row of no weight may hold anything, so it counts as zero."""

    def __init__(self, source: Source, centre: Floats) -> None:
        self.block, self.centre = source.collect(), centre
        self.uncentred = self.block.head(len(self.block.y))
        self.weightless: Indices = np.flatnonzero([] if self.block.s is None else self.block.s == 0)

    @cached_property
    def X(self) -> Floats:
        """The centred rows, shape (n, d)."""
        return self._centred(slice(None))

    def kernel(self, scale: Floats) -> Floats:
        """X·diag(scale)·Xᵀ, shape (n, n). It makes no copy of all the rows."""
        n, d = self.uncentred.shape
        width, root = max(n, BAND_NUMBERS // n), np.sqrt(scale)

        def of_band(first: int) -> Floats:
            z = self._centred(slice(first, first + width))
            z *= root[first : first + width]
            return z @ z.T

        return tree_reduce(of_band, range(0, d, width), operator.iadd)

    def _centred(self, columns: slice) -> Floats:
        z = self.uncentred[:, columns] - self.centre[columns]
        z[self.weightless] = 0
        return z


class RowSpaceModel(BarrierModel):
    """Solves (XᵀSX + ridge)·move = −gradient by an n×n system, for rows with shares S of the weight.

    The move is −(gradient + Xᵀ√S·z) / ridge, where (I + √S·K·√S)·z = −√S·X·gradient / ridge. With a bias, z is also
    held orthogonal to √S, which centres X exactly. The gain is the duality gap of that z, so rounding only raises it.
    """

    def __init__(self, state: SolverState, rows: RowSpace, weighted: Regression, curvature: float, own: Floats) -> None:
        """`weighted` has the rows with their weights, and `own` is each weight's own curvature, which is positive."""
        super().__init__(state, weighted.moments, curvature)
        self.rows, self.own_curvature, self.root_shares = rows, own, np.sqrt(weighted.shares())
        self.inverse_ridge = np.where(state.varying, curvature / own, 0)

        matrix = rows.kernel(self.inverse_ridge)
        matrix *= self.root_shares
        matrix *= self.root_shares[:, None]
        matrix.flat[:: len(matrix) + 1] += 1
        if state.fit_bias:  # centring leaves K singular along the ones, where the bias acts, so lift that direction
            counted = self.root_shares > 0
            lift = (matrix.diagonal()[counted] / self.root_shares[counted] ** 2).min() / len(matrix)
            matrix += np.outer(lift * self.root_shares, self.root_shares)
        if (basis := inverse_root(matrix)) is None:
            raise np.linalg.LinAlgError("the rows' kernel matrix is singular")
        self._basis = basis
        self._of_bias = basis @ (self.root_shares @ basis)

    @classmethod
    def plain(cls, state: SolverState) -> Self:
        """The model of squared loss on the rows as they are."""
        rows = RowSpace(state.source, state.centre)
        collected = replace(state, source=InMemory(rows.block))
        return cls(state, rows, collected, state.plain_curvature, own_curvatures(state))

    def step_by_moments(self, point: Line) -> Step:
        """The step to the minimum, from the targets themselves. Unlike a gradient's, it stays in the rows' span."""
        y_centre = self.moments.y.mean * self.state.fit_bias
        z = self.solve_rows(self.root_shares * np.subtract(self.rows.block.y, y_centre, dtype=np.float64))
        weights = (z * self.root_shares) @ self.rows.X * self.inverse_ridge
        return Step(self.state.uncentred(Line.of(weights, y_centre)) - point, math.inf)

    def weights_step(self, w: Floats, gradient: Floats) -> tuple[Floats, float]:
        X, root_shares = self.rows.X, self.root_shares
        z, left = np.zeros(len(X)), gradient
        for _ in range(SOLVES):
            change = self.solve_rows(-z - root_shares * (X @ (left * self.inverse_ridge)))
            z += change
            left = left + (change * root_shares) @ X
        move = left * self.inverse_ridge / -self.curvature
        return move, float(z @ z / self.curvature - left @ move) / 2

    def dual_step(self, point: Line, rows: GatheredRows, slopes: RowSlopes, of_weights: Floats) -> DualStep:
        """The slopes are solved for first, as the residuals would not have the digits to give them back."""
        state, X, root_shares = self.state, self.rows.X, self.root_shares
        now, drift = rows.shares * slopes.now, rows.shares * slopes.drift
        balancing = -now.sum() * root_shares**2 * state.fit_bias  # a change after which the slopes sum to zero
        drift -= balancing
        gradient = (now + balancing) @ X + of_weights + state.penalty.smooth_gradient(point.weights)
        right = drift / root_shares - root_shares * (X @ (gradient * self.inverse_ridge))
        change = root_shares * self.solve_rows(right)
        move = (gradient + change @ X) * self.inverse_ridge / -self.curvature
        residuals = X @ move
        bias = -(drift.sum() / self.curvature + root_shares**2 @ residuals) * state.fit_bias
        return DualStep(state.uncentred(Line.of(move, bias)), residuals + bias, (change + balancing) / rows.shares)

    def solve_rows(self, right: Floats) -> Floats:
        """The z with (I + √S·K·√S)·z + b·√S = right, for the bias b that leaves z orthogonal to √S, or for b = 0."""
        z = self._basis @ (right @ self._basis)
        if self.state.fit_bias:
            z -= self._of_bias * (self.root_shares @ z / (self.root_shares @ self._of_bias))
        return z

    def with_curvatures(self, of_rows: Floats | float, of_weights: Floats) -> "RowSpaceModel":
        state, block = self.state, self.rows.block
        source = InMemory(block.with_weights(of_rows * (np.ones(len(block.y)) if block.s is None else block.s)))
        weighted = replace(state, source=source, moments=source.reduce(MomentsOf(False)))
        return RowSpaceModel(state, self.rows, weighted, weighted.moments.weight / state.moments.weight, of_weights)


class Rotation(NamedTuple):
    """The rows as a square L with LLᵀ = K. A plain ridge on L predicts as the ridge on the features does."""

    rows: RowSpace
    scale: Floats  # 1 / ridge, for each feature
    root: Floats  # L

    @classmethod
    def of(cls, rows: RowSpace, scale: Floats) -> Self:
        kernel = rows.kernel(scale)
        kernel.flat[:: len(kernel) + 1] += JITTER * kernel.trace() or 1
        return cls(rows, scale, np.asarray(np.linalg.cholesky(kernel)))

    def source(self) -> Source:
        """The rows of L, with the targets, weights and labels of those that they stand for."""
        block = self.rows.block
        return InMemory(block.changed(self.root, block.y, block.s))

    def unrotated(self, line: Line) -> Line:
        """The line on the features that predicts as this line on L does."""
        rows = self.rows
        by_row = np.linalg.solve(self.root.T, line.weights)
        by_row[rows.weightless] = 0
        weights = (by_row @ rows.uncentred - by_row.sum() * rows.centre) * self.scale
        return Line.of(weights, line.bias - rows.centre @ weights)

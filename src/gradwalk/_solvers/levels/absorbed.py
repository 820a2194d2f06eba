"""Solves with the block of the Hessian that belongs to the bias and the absorbed categories.

Vectors here have a row for each slot. The first category's effects include the bias, and its block is diagonal but
for one term of rank one, so it is eliminated exactly. What that leaves of further categories is in `crossed`.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime.numbers import Floats
from .sums import LevelSums, Partition


class Diagonal(NamedTuple):
    """The inverse of the first category's block: diag(inverse) + tie·tieᵀ·bias_inverse."""

    inverse: Floats  # 1 / (Σ s + ridge), or zero for a slot with no weight of its own
    tie: Floats  # how far a slot's effect follows the bias: ridge / (Σ s + ridge)
    bias_inverse: float  # zero with no bias

    @classmethod
    def of(cls, weights: Floats, ridge: Floats, fit_bias: bool) -> "Diagonal":
        """An infinite ridge holds a slot's weight at zero, as the baseline's is."""
        free = (ridge < np.inf) & (weights + ridge > 0)
        if fit_bias and not weights[ridge > 0].any():  # no row is of the baseline, so another level stands in
            free[np.argmax(weights > 0)] = False
        inverse = np.divide(1, weights + ridge, out=np.zeros(len(weights)), where=free)
        tie = np.multiply(ridge, inverse, out=np.ones(len(weights)), where=free)
        return cls(inverse, tie, 1 / float(tie @ weights) if fit_bias else 0.0)

    def solve(self, sums: Floats) -> Floats:
        effects = sums * self.inverse[:, None]
        if self.bias_inverse:
            tied = np.flatnonzero(self.tie)
            rows = tied if 2 * len(tied) < len(sums) else slice(None)
            effects[rows] += np.outer(self.tie[rows], self.tie[rows] @ sums[rows] * self.bias_inverse)
        return effects


class AbsorbedBlock:
    def __init__(self, partition: Partition, sums: LevelSums, ridge: Floats, fit_bias: bool, hard: bool) -> None:
        """`ridge` is added to the diagonal of Σ s·x·xᵀ. `hard` says that an earlier block had to be factorised."""
        self.split = partition.slots.spans[0].stop
        weights = sums.weights
        self.first = Diagonal.of(weights[: self.split], ridge[: self.split], fit_bias)
        self.free = self.first.inverse > 0  # the slots that have weights of their own
        self.crossed = None
        if sums.crossings:
            from .crossed import Crossed

            further = weights[self.split :], ridge[self.split :]
            self.crossed = Crossed(partition.further, sums.crossings, self.first, *further, hard)
            self.free = np.append(self.free, self.crossed.free)

    @property
    def hard(self) -> bool:
        return self.crossed is not None and self.crossed.factor is not None

    def solve(self, sums: Floats) -> Floats:
        """The effects that have these sums of fitted values. Both have shape (slots, any)."""
        if not self.crossed:
            return self.first.solve(sums)
        table, of_first = self.crossed.table, sums[: self.split]
        further = self.crossed.solve(sums[self.split :] - table.T @ self.first.solve(of_first), sums)
        return np.concatenate([self.first.solve(of_first - table @ further), further])

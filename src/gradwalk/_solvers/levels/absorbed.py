"""Solves with the block of the Hessian that belongs to the bias and the absorbed categories.

Vectors here have a row for each slot. The first category is eliminated exactly (`diagonal`). What that leaves of
further categories is in `crossed`.
"""

from dataclasses import dataclass

import numpy as np

from ..._runtime.numbers import Floats
from .diagonal import Diagonal
from .sums import LevelSums, Partition


@dataclass
class Preconditioning:
    """What further categories have needed so far. One fit's blocks share it, as they differ only in their weights."""

    forest: bool = False
    factor: bool = False
    factor_cost: float = 0.0  # until it is known


class AbsorbedBlock:
    def __init__(
        self, partition: Partition, sums: LevelSums, ridge: Floats, fit_bias: bool, needed: Preconditioning
    ) -> None:
        """`ridge` is added to the diagonal of Σ s·x·xᵀ."""
        self.split = partition.slots.spans[0].stop  # where the further categories' slots begin
        self.ridge, self.needed = ridge, needed
        weights = sums.weights
        self.first = Diagonal.of(weights[: self.split], ridge[: self.split], fit_bias)
        self.free = self.first.inverse > 0  # the slots that have weights of their own
        self.crossed = None
        if sums.crossings:
            from .crossed import Crossed

            further = weights[self.split :], ridge[self.split :]
            self.crossed = Crossed(partition.further, sums.crossings, self.first, *further, needed)
            self.free = np.append(self.free, self.crossed.free)

    def solve(self, sums: Floats) -> Floats:
        """The effects that have these sums of fitted values. Both have shape (slots, any)."""
        if not self.crossed:
            return self.first.solve(sums)
        table, of_first = self.crossed.table, sums[: self.split]
        further = self.crossed.solve(sums[self.split :] - table.T @ self.first.solve(of_first), sums)
        return np.concatenate([self.first.solve(of_first - table @ further), further])

    def less_bias(self, effects: Floats) -> Floats:
        """The slots' weights: the first category's effects include the bias, which is its baseline's effect."""
        weights = effects.copy()
        weights[: self.split] -= effects[0]
        return weights

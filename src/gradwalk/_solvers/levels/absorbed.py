"""The block of the Hessian that belongs to the bias and the absorbed categories, and its Schur complement.

With Z the absorbed dummies and the bias, and X the other columns, the *means* G = (ZᵀSZ + ridge)⁻¹ZᵀSX are what the
categories explain of X. Then X − ZG has the Schur complement as its Gram matrix, which is small and dense.
"""

import numpy as np

from ..._runtime.numbers import Floats
from .diagonal import Diagonal
from .sums import LevelSums


class AbsorbedBlock:
    """ZᵀSZ + ridge. Its vectors have a row for each slot."""

    def __init__(self, sums: LevelSums, ridge: Floats, fit_bias: bool, plain: "AbsorbedBlock | None") -> None:
        """`plain` is the same block for other sample weights, if there is one to learn from."""
        self.split = split = sums.partition.slots.spans[0].stop  # where the further categories' slots begin
        self.ridge, weights = ridge, sums.weights
        self.largest = Diagonal.of(weights[:split], ridge[:split], fit_bias)
        self.free = self.largest.inverse > 0  # the slots that have weights of their own
        self.crossed = None
        if sums.crossings:
            from .crossed import Crossed  # it needs SciPy

            self.crossed = Crossed(sums, self.largest, weights[split:], ridge[split:], plain.crossed if plain else None)
            self.free = np.append(self.free, self.crossed.free)

    def solve(self, sums: Floats) -> Floats:
        """The effects that have these sums of fitted values. Both have shape (slots, any)."""
        if not self.crossed:
            return self.largest.solve(sums)
        table, of_largest = self.crossed.table, sums[: self.split]
        further = self.crossed.solve(sums[self.split :] - table.T @ self.largest.solve(of_largest), sums)
        return np.concatenate([self.largest.solve(of_largest - table @ further), further])

    def less_bias(self, effects: Floats) -> Floats:
        """The slots' weights. The largest category's effects include the bias, which is its baseline's effect."""
        weights = effects.copy()
        weights[: self.split] -= effects[0]
        return weights


class SchurComplement:
    """What the categories leave of the k kept features and the target, which is the last column of each array."""

    def __init__(self, sums: LevelSums, block: AbsorbedBlock, fit_bias: bool) -> None:
        self.partition, self.block, self.fit_bias = sums.partition, block, fit_bias
        self.kept = kept = sums.kept  # the columns' own moments
        self.origin: Floats = kept.mean * fit_bias
        table = sums.about(self.origin)[:, :-1]
        total = kept.covariance if fit_bias else kept.covariance + np.outer(kept.mean, kept.mean)
        self.variance: Floats = total.diagonal()  # about the origin
        self.means = block.solve(table)  # G, shape (slots, k + 1)
        self.within: Floats = total - table.T @ self.means / kept.weight  # the complement, over Σ s

"""The block of the Hessian that belongs to the bias and the absorbed categories, and its Schur complement.

With Z the absorbed dummies and the bias, and X the other columns, the *means* G = (ZᵀSZ + ridge)⁻¹ZᵀSX are what the
categories explain of X. Then X − ZG has the Schur complement as its Gram matrix, which is small and dense.
"""

import numpy as np

from ..._rows.source import Source
from ..._runtime.numbers import Floats
from .diagonal import BlockDiagonal
from .sums import LevelSums, slot_roots


class AbsorbedBlock:
    """ZᵀSZ + ridge. Its vectors have a row for each slot."""

    def __init__(
        self, rows: Source, sums: LevelSums, ridge: Floats, fit_bias: bool, plain: "AbsorbedBlock | None"
    ) -> None:
        """`plain` is the same block for other sample weights, if there is one to learn from."""
        self.split = split = sums.partition.split
        self.ridge, weights = ridge, sums.weights
        self.largest = BlockDiagonal(sums.gram, slot_roots(rows, sums), sums.slope_origins, ridge[:split], fit_bias)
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
        table, of_largest = self.crossed.crossing, sums[: self.split]
        further = self.crossed.solve(sums[self.split :] - table.T @ self.largest.solve(of_largest), sums)
        return np.concatenate([self.largest.solve(of_largest - table @ further), further])

    def bias(self, effects: Floats) -> Floats:
        """The bias that these effects include, which is the intercept of a slot with none of its own."""
        largest = self.largest
        of_anchor = effects[largest.anchor : self.split : largest.slots]
        return np.asarray(of_anchor[0] - largest.origins[:, largest.anchor] @ of_anchor[1:])

    def weights(self, effects: Floats) -> Floats:
        """The slots' weights, for each column of effects."""
        weights = np.concatenate([self.largest.at_zero(effects[: self.split]), effects[self.split :]])
        weights[: self.largest.slots] -= weights[self.largest.anchor].copy()
        weights[~self.free] = 0
        return weights

    def gradient(self, of_weights: Floats) -> Floats:
        """The gradient for the effects, from one for the slots' weights and none for the bias: `weights` transposed."""
        gradient = of_weights.copy()
        gradient[~self.free] = 0
        gradient[self.largest.anchor] = -gradient[: self.largest.slots].sum(axis=0)
        gradient[: self.split] = self.largest.about_origins(gradient[: self.split])
        return gradient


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

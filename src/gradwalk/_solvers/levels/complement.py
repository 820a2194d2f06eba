"""What the absorbed categories leave of the kept features and the target.

With Z the absorbed dummies and the bias, and X the other columns, the *means* G = (ZᵀSZ + ridge)⁻¹ZᵀSX are what the
categories explain of X. Then X − ZG has the Schur complement as its Gram matrix, which is small and dense.
"""

import numpy as np

from ..._runtime.numbers import Floats
from .absorbed import AbsorbedBlock
from .sums import LevelSums, Partition


class SchurComplement:
    """Its arrays have a column for each of the k kept features, and a last one for the target."""

    def __init__(self, partition: Partition, sums: LevelSums, block: AbsorbedBlock, fit_bias: bool) -> None:
        self.partition, self.block, self.fit_bias = partition, block, fit_bias
        self.kept = kept = sums.kept  # the columns' own moments
        self.origin: Floats = kept.mean * fit_bias
        table = sums.about(self.origin)[:, :-1]
        total = kept.covariance if fit_bias else kept.covariance + np.outer(kept.mean, kept.mean)
        self.variance: Floats = total.diagonal()  # about the origin
        self.means = block.solve(table)  # G, shape (slots, k + 1)
        self.within: Floats = total - table.T @ self.means / kept.weight  # the complement, over Σ s

"""The largest category's block of the Hessian, in which no level meets another.

Its effects include the bias, which adds one term of rank one.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime.numbers import Floats


class Diagonal(NamedTuple):
    """The inverse of the largest category's block: diag(inverse) + tie·tieᵀ·bias_inverse."""

    inverse: Floats  # 1 / (Σ s + ridge), or zero for a slot with no weight of its own
    tie: Floats  # how far a slot's effect follows the bias: ridge / (Σ s + ridge)
    bias_inverse: float  # zero with no bias

    @classmethod
    def of(cls, weights: Floats, ridge: Floats, fit_bias: bool) -> "Diagonal":
        """The inverse, from each slot's Σ s and ridge. An infinite ridge holds a weight at zero (the baseline's)."""
        free = (ridge < np.inf) & (weights + ridge > 0)
        if fit_bias and not weights[ridge > 0].any():  # no row is of the baseline, so another level stands in
            free[np.argmax(weights > 0)] = False
        inverse = np.divide(1, weights + ridge, out=np.zeros(len(weights)), where=free)
        tie = np.multiply(ridge, inverse, out=np.ones(len(weights)), where=free)
        return cls(inverse, tie, 1 / float(tie @ weights) if fit_bias else 0.0)

    @property
    def of_each_slot(self) -> Floats:
        """The diagonal of the whole inverse."""
        return self.inverse + self.tie**2 * self.bias_inverse

    def solve(self, sums: Floats) -> Floats:
        effects = sums * self.inverse[:, None]
        if self.bias_inverse:
            tied = np.flatnonzero(self.tie)
            rows = tied if 2 * len(tied) < len(sums) else slice(None)
            effects[rows] += np.outer(self.tie[rows], self.tie[rows] @ sums[rows] * self.bias_inverse)
        return effects

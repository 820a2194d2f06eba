"""The geometry of the training rows, from which standard errors and leverages follow.

A row's whitened coordinates are u = (x − mean)·basis. Over the weighted training rows they have mean zero and
covariance I. So a line is its intercept at the mean, plus slopes along u, and by least squares all are independent.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._rows.arrays import Matrix
from .._runtime.numbers import Floats
from . import saved
from .saved import Saved

CACHED_NUMBERS = 1 << 16  # whitened at a time: more would leave the cache, and fewer would cost more Python


@dataclass(frozen=True, eq=False)
class Design:
    mean: Floats  # of the features; zero without a bias
    basis: Floats  # features × rank
    weight: float  # Σ s
    fit_bias: bool

    @property
    def parameters(self) -> int:
        """How many the rows determine, the bias included."""
        return int(self.basis.shape[1]) + self.fit_bias

    def whitened(self, X: Matrix) -> Iterator[tuple[slice, Floats]]:
        """u, for a few rows at a time."""
        height = CACHED_NUMBERS // len(self.mean) + 64
        for first in range(0, X.shape[0], height):
            rows = slice(first, first + height)
            if isinstance(X, np.ndarray):  # centring first saves digits, but would fill a sparse matrix
                yield rows, (X[rows] - self.mean) @ self.basis
            else:
                yield rows, X[rows] @ self.basis - self.mean @ self.basis

    def leverage(self, X: Matrix) -> Floats:
        """xᵀ(XᵀSX)⁻¹x: the diagonal of the hat matrix, for rows of weight 1."""
        squares = np.empty(X.shape[0])
        for rows, u in self.whitened(X):
            squares[rows] = np.einsum("ij,ij->i", u, u)
        return (squares + self.fit_bias) / self.weight

    def to_json(self) -> Saved:
        return {"mean": self.mean, "basis": self.basis, "weight": self.weight}

    @classmethod
    def from_json(cls, part: Saved, shape: saved.Shape) -> Self:
        weight = saved.value(part, "weight", float)
        if weight <= 0:
            raise ValueError("'weight' is out of range")
        mean, basis = saved.vector(part, "mean", shape.features), saved.matrix(part, "basis", shape.features)
        return cls(mean, basis, weight, shape.fit_bias)

"""Dense data with fewer rows than features, held at once, for the methods that solve n×n systems."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from .._linalg.cholesky import inverse_root
from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.questions import Head
from .._runtime.numbers import Floats
from .._runtime.parallel import tree_reduce
from .state import SolverState

SHARED_WORK = 1e8  # multiplications in a kernel matrix from which threads repay their hand-over
MOST_PARTS = 4  # of the features, each with an n×n answer


class HeadInPlace(Head):
    def is_shared(self, block: Block) -> bool:
        return True  # a view of an array needs no threads


class FewRows(NamedTuple):
    """The rows of positive weight."""

    X: Floats  # shape (n, d), less the features' centre
    y: Floats  # less its own
    shares: Floats  # of the total weight
    y_centre: float

    @classmethod
    def of(cls, state: SolverState) -> Self:
        X, y, s = state.source.reduce(HeadInPlace(state.moments.rows))
        if state.moments.counted < len(y):
            X, y, s = X[s > 0], y[s > 0], s[s > 0]
        X = X - state.centre
        if state.constant:
            X[:, state.constant] = 0
        y_centre = state.moments.y.mean * state.fit_bias
        return cls(X, y - y_centre, s / state.moments.weight, y_centre)

    def kernel(self, scale: float | Floats) -> Floats:
        """X·diag(scale)·Xᵀ"""
        n, d = self.X.shape

        def part(columns: slice) -> Floats:
            z = self.X[:, columns] if isinstance(scale, float) else self.X[:, columns] * np.sqrt(scale)[columns]
            return z @ z.T

        count = 1 if n * n * d < SHARED_WORK else min(MOST_PARTS, 2 * (1 + d // (8 * n)))
        parts = [slice(d * k // count, d * (k + 1) // count) for k in range(count)]
        kernel = tree_reduce(part, parts, lambda left, right: left + right)
        return kernel * scale if isinstance(scale, float) else kernel

    def line(self, state: SolverState, w: Floats, centred_bias: float) -> Line:
        return Line.of(w, self.y_centre + centred_bias - state.centre @ w)


def bordered_solver(matrix: Floats, fit_bias: bool) -> Callable[[Floats, float], tuple[Floats, float]]:
    """Solves matrix·u + b = right, with Σ u = total, for u and the bias b. With no bias, b = 0 and Σ u is free.

    Centring leaves the matrix all but singular along the ones, where the bias acts, so that direction is lifted first.
    """
    lift = float(matrix.diagonal().min()) / len(matrix) * fit_bias
    if (basis := inverse_root(matrix + lift)) is None:
        raise np.linalg.LinAlgError("the rows' kernel matrix is singular")
    ones = basis @ basis.sum(axis=0)

    def solve(right: Floats, total: float) -> tuple[Floats, float]:
        u = basis @ (right @ basis)
        if not fit_bias:
            return u, 0.0
        shift = float((u.sum() - total) / ones.sum())
        return u - shift * ones, shift + lift * total

    return solve

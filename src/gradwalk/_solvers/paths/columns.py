"""The elastic net's path under squared loss, where too many weights are non-zero for a Gram matrix."""

import math

import numpy as np

from ..._kernels import native
from ..._rows.arrays import Matrix
from ..._rows.line import Line
from ..._runtime.numbers import Floats, packed
from .path import PenaltyPath
from .problem import Lines, Problem, Searched

LEAST_GAIN = 1e-10  # of one move, beside the target's variance: held-out losses then have about four digits
FAR = 100  # standard deviations from zero. A column with such a mean has few zeros to lose by being centred


def far_columns_centred(X: Matrix, problem: Problem) -> tuple[Matrix, Floats]:
    """A sparse X with its far columns centred, as their means would cancel digits, and the centres that remain."""
    from scipy.sparse import csr_array

    centre = problem.centre
    shift = np.where(np.abs(centre) > FAR * np.sqrt(problem.variance), centre, 0)
    if shift.any():
        X = X - csr_array(np.ones((X.shape[0], 1))) @ csr_array(shift[None])
    return X, centre - shift


class ColumnPath(PenaltyPath):
    """The path of l1 by coordinate descent on the columns of collected rows."""

    def __init__(self, problem: Problem, searched: Searched, start: Line | None = None) -> None:
        super().__init__(problem, searched, start)
        block = problem.source.collect()
        X, y, shares = block.X, block.y, problem.shares()
        penalty, curvature, root = problem.penalty, problem.loss.curvature, np.sqrt(shares)
        n, d = X.shape
        if isinstance(X, np.ndarray):
            self.columns = np.empty((d, n)).T
            np.subtract(X, problem.centre, out=self.columns)
            self.columns *= root[:, None]
            ends, rows, values, mean = n * np.arange(d + 1), None, self.columns.T.ravel(), np.zeros(d)
        else:
            X, mean = far_columns_centred(X, problem)
            self.columns = X.multiply(root[:, None]).tocsc()
            ends, rows, values = self.columns.indptr, packed(self.columns.indices, np.int64), self.columns.data
        lower, upper = penalty.bounds or (-math.inf, math.inf)
        ridge = 2 * penalty.l2_strength / curvature
        features = np.broadcast_arrays(
            mean, problem.variance * problem.varying, problem.scale / curvature, ridge, lower, upper
        )
        self.weights = penalty.within_bounds(start.weights * problem.varying) if start else problem.resting_weights
        self.earlier = self.weights.copy()
        self.target = root * (y - problem.moments.y.mean * problem.fit_bias)
        self.residuals = np.empty(n)
        self.descent = native.ColumnDescent(
            packed(ends, np.int64),
            rows,
            values,
            root,
            np.column_stack(features),
            self.weights,
            self.residuals,
            np.arange(d, dtype=np.int64),
        )

    def _stretch(self, strengths: Floats) -> Lines:
        """One line, from a start that carries on the weights' last change."""
        ahead = 2 * self.weights - self.earlier
        self.earlier[:] = self.weights
        self.weights[:] = self.problem.penalty.within_bounds(np.where(ahead * self.weights > 0, ahead, 0))
        self.residuals[:] = self.columns @ self.weights - self.target
        self.descent.minimise(strengths[0], LEAST_GAIN * float(self.target @ self.target))
        return self.problem.least_squares_lines(self.weights[None].copy())

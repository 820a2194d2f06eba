"""The elastic net's path under squared loss, where too many weights are non-zero for a Gram matrix."""

import math
from typing import Any

import numpy as np

from .._kernels import native
from .._rows.line import Line
from .._runtime.numbers import Floats, packed
from .paths import PenaltyPath
from .problem import Lines, Problem

LEAST_GAIN = 1e-10  # of one move, beside the target's variance: held-out losses then have about four digits
FAR = 100  # standard deviations from zero. A column with such a mean has few zeros to lose by being centred


def far_columns_centred(X: Any, problem: Problem) -> tuple[Any, Floats]:
    """A sparse X less those of the centres that would cancel its digits, and what is left of each centre."""
    from scipy.sparse import csr_array

    centre = problem.centre
    shift = np.where(np.abs(centre) > FAR * np.sqrt(problem.variance), centre, 0)
    if shift.any():
        X = X - csr_array(np.ones((X.shape[0], 1))) @ csr_array(shift[None])
    return X, centre - shift


class ColumnPath(PenaltyPath):
    """Coordinate descent on the problem's rows, which are given again: X, y, and each row's share of the weight."""

    def __init__(self, problem: Problem, X: Any, y: Floats, shares: Floats, start: Line | None) -> None:
        super().__init__(problem, "l1", start)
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
        """It starts from where the weights would be, were they to change as they last did."""
        ahead = 2 * self.weights - self.earlier
        self.earlier[:] = self.weights
        self.weights[:] = self.problem.penalty.within_bounds(np.where(ahead * self.weights > 0, ahead, 0))
        self.residuals[:] = self.columns @ self.weights - self.target
        self.descent.minimise(strengths[0], LEAST_GAIN * float(self.target @ self.target))
        return self.problem.least_squares_lines(self.weights[None].copy())

"""Least squares or ridge for thousands of small problems at once, from their stacked moments.

It is Goodnight's (1979) sweep operator on the correlations, with the problems along the last axis. It has no rows to
refine on, so it marks each problem whose moments hold too few digits, for the ordinary solvers to take.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._linalg.rank import GRAM_CONDITION, has_full_rank
from .._objective.objective import Objective
from .._rows.line import Line
from .._rows.moments import CONSTANT, LEAST_SQUARE, LEAST_WEIGHT, Moments
from .._runtime.numbers import EPSILON, Floats, Indices, Mask
from .select import Method
from .solution import Solution
from .whitening import by_cholesky, gram

MOST_FEATURES = 64  # with more, each problem's own work outweighs its Python, and BLAS does that work faster
VALUE_ACCURACY = 1e-9  # the relative error allowed in an objective. Less sends more problems the slow way
CLEAR_EIGENVALUE = 1e-6  # of the correlations: a direction with more is surely no rounding error


@dataclass(frozen=True)
class Stack:
    """The least-squares lines of k problems, of which only those marked `solved` can be believed."""

    objective: Objective
    fit_bias: bool
    moments: Moments
    weights: Floats  # shape (k, d)
    bias: Floats
    value: Floats
    varying: Mask  # shape (k, d)
    solved: Mask
    undetermined: Mask  # many lines pass through all its rows, as it has no penalty and too few of them
    inverse_gram: Floats  # the diagonal of (XᵀSX / Σ s)⁻¹, shape (k, 1 + d), with the bias first

    @classmethod
    def solve(cls, moments: Moments, objective: Objective, fit_bias: bool) -> Self:
        """Solve one problem for each label of the moments."""
        d, curvature = moments.origin.shape[1] - 1, objective.row_loss.curvature
        with np.errstate(all="ignore"):
            mean = np.ascontiguousarray((moments.origin + moments.offset).T)
            matrix = np.divide(moments.scatter.transpose(1, 2, 0), moments.weight, order="C")
            mean_square = matrix.diagonal().T + mean * mean
            if not fit_bias:
                matrix += mean[:, None] * mean
            variance = matrix.diagonal().T.copy()
            varying = variance[:d] > CONSTANT * mean_square[:d]
            total = variance[:d] + (objective.penalty.ridge(curvature) or 0)
            unit = np.vstack([np.where(varying, total**-0.5, 0), np.ones(len(moments.rows))])
            matrix *= unit
            matrix *= unit[:, None]
            matrix[range(d), range(d)] = 1
            undetermined = (moments.rows < d + fit_bias) & (moments.weight > LEAST_WEIGHT) & (not objective.penalty)
            rank = _clear_ranks(matrix[:d, :d, undetermined]) - (~varying[:, undetermined]).sum(axis=0)
            undetermined[undetermined] = rank + fit_bias >= moments.counted[undetermined]
            definite = _sweep(matrix, d)

            inflation, scaled, error = -matrix.diagonal().T[:d], matrix[d, :d], matrix[d, d]
            weights = scaled * unit[:d]
            bias = (mean[d] - (mean[:d] * weights).sum(axis=0)) * fit_bias
            terms = (scaled * scaled).sum(axis=0) + variance[d]
            solved = definite & (moments.counted > d + fit_bias) & (moments.weight > LEAST_WEIGHT)
            solved &= EPSILON * terms < VALUE_ACCURACY * error
            about_zero = inflation * unit[:d] ** 2 * mean_square[:d]
            solved &= np.all(has_full_rank(inflation, about_zero, GRAM_CONDITION), axis=0)
            solved &= ((mean_square > LEAST_SQUARE) | (mean == 0)).all(axis=0) & varying.any(axis=0)
            centre = mean[:d] * unit[:d]
            of_bias = 1 - np.einsum("ik,ijk,jk->k", centre, matrix[:d, :d], centre)
            inverse = np.vstack([of_bias, inflation * unit[:d] ** 2])
            value = error * (curvature / 2)
        return cls(objective, fit_bias, moments, weights.T, bias, value, varying.T, solved, undetermined, inverse.T)

    def solution(self, problem: int) -> Solution:
        """The solution of one problem that is `solved`, as `minimise` would have returned it."""
        moments, varying = self.moments[problem], self.varying[problem]
        point = Line.of(self.weights[problem], self.bias[problem])
        return Solution(
            solver=Method.DIRECT.value,
            objective=self.objective,
            fit_bias=self.fit_bias,
            point=point,
            value=float(self.value[problem]),
            history=np.array([self.objective.row_loss.curvature / 2 * moments.y.mean_square]),
            path=np.array([np.zeros(len(point.vector)), point.vector]),
            path_steps=np.arange(2),
            moments=moments,
            converged=True,
            stop_reason="reached the minimum in 1 step",
            constant=tuple(np.flatnonzero(~varying).tolist()),
            whitening=None if self.objective.penalty else by_cholesky(gram(moments, self.fit_bias, None), varying),
        )


def _clear_ranks(correlations: Floats) -> Indices:
    """The least that each matrix's rank can be. The matrices lie along the last axis."""
    eigenvalues = np.linalg.eigvalsh(np.nan_to_num(correlations.T, posinf=0, neginf=0))
    ranks: Indices = np.count_nonzero(eigenvalues > CLEAR_EIGENVALUE, axis=1)
    return ranks


def _sweep(matrix: Floats, count: int) -> Mask:
    """Turn [[A, c], [cᵀ, v]] into [[−A⁻¹, A⁻¹c], [cᵀA⁻¹, v − cᵀA⁻¹c]]. Returns where A is positive definite."""
    definite = np.ones(matrix.shape[-1], bool)
    for j in range(count):
        column = matrix[j].copy()
        definite &= column[j] > 0
        ratios = column / column[j]
        matrix -= column[:, None] * ratios
        matrix[j] = matrix[:, j] = ratios
        matrix[j, j] = -1 / column[j]
    return definite

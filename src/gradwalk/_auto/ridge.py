"""Ridge regression with a strength for each term, on the moments of z = (features, target).

A ridge of strength λ is the prior that a term's weights are independent and normal, with variance σ²/λ. The *evidence*
for a term is the rise in the log marginal likelihood that it brings, which pays for the freedom that it adds.
"""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import blas, lapack

from .._rows.line import Line
from .._rows.moments import Moments
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats
from .._selection.splits import CrossValidation

WEAKEST, STRONGEST = 1e-4, 1e7  # of the strengths, where a row of average weight counts as one
TUNING_COST = 1.0  # in rows: about what tuning a term's strength takes off the sum of squares of pure noise
LEAST_NOISE = 1e-9  # of the target's variance: what is left below it is rounding


class Ridge:
    """The fit to some rows, from which terms can be dropped without solving again.

    The target stands last among the `weights`, as −1, so that (z − mean)·weights is a row's error.
    """

    def __init__(self, moments: Moments, strengths: Floats, tuned: int = 0) -> None:
        """`strengths` has one for each place in z. So many terms' have been `tuned` on these rows."""
        self.moments, self.strengths, self._tuned = moments, strengths, tuned
        matrix = moments.scatter.T.copy("F")
        matrix[-1] = matrix[:, -1] = 0  # the target is no feature
        matrix[np.diag_indices_from(matrix)] += strengths
        factor, _ = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        self._root, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
        self.weights = self._root.T @ (self._root @ moments.scatter[-1])
        self.weights[-1] = -1

    @property
    def noise(self) -> float:
        """σ², from the least value of the penalised sum of squares."""
        rows = self.moments.weight
        left = max(-self.weights @ self.moments.scatter[-1], LEAST_NOISE * rows)
        return float(left / max(rows - 1 - TUNING_COST * self._tuned, rows / 4))

    def line(self, without: slice | None = None) -> Line:
        """The fitted line, if need be without a term."""
        weights = self._weights_without(without) if without else self.weights
        return Line.of(weights[:-1], -weights @ self.moments.mean)

    def best_strengths(self, terms: Iterable[slice]) -> Floats:
        """The strengths, with each of these terms' moved towards the greatest marginal likelihood.

        The update is λ ← σ²·(the term's effective degrees of freedom) / ‖w‖² (MacKay 1992; Wood and Fasiolo 2017).
        """
        freedom = abs(1 - self.strengths * np.einsum("ij,ij->j", self._root, self._root))
        strengths, noise = self.strengths.copy(), self.noise
        for term in terms:
            size = self.weights[term] @ self.weights[term]
            strengths[term] = np.clip(noise * freedom[term].sum() / size, WEAKEST, STRONGEST) if size else STRONGEST
        return strengths

    @cached_property
    def inverse(self) -> Floats:
        """The inverse of the penalised matrix, by columns."""
        lower, _ = lapack.dlauum(self._root, lower=True)
        inverse = np.add(lower, lower.T, order="F")
        inverse[np.diag_indices_from(inverse)] /= 2
        return np.asarray(inverse)

    def evidence(self, term: slice) -> float:
        """The rise in the log marginal likelihood that a term brings."""
        block, weights = self.inverse[term, term], self.weights[term]
        _, log_det = np.linalg.slogdet(block * self.strengths[term])
        return float(weights @ np.linalg.solve(block, weights) / self.noise + log_det) / 2

    def _weights_without(self, term: slice) -> Floats:
        """The weights of the fit that lacks a term."""
        change: Floats = self.inverse[:, term] @ np.linalg.solve(self.inverse[term, term], self.weights[term])
        return np.asarray(self.weights - change)

    def drop(self, term: slice) -> None:
        """Take a term out of the weights and the inverse."""
        self.weights, side = self._weights_without(term), self.inverse[:, term].copy("F")
        blas.dgemm(-1.0, side, np.linalg.solve(side[term], side.T), 1.0, self.inverse, overwrite_c=True)


class FoldFits:
    """The fits that predict each fold."""

    def __init__(self, validation: CrossValidation, strengths: Floats) -> None:
        self.fits = [Ridge(split.training_moments(), strengths) for split in validation.splits]
        self._held_out = [split.held_out for split in validation.splits]
        # In time, a fold counts by how many train it, as the last is the most like the rows to come.
        sizes = 1 + np.arange(len(self.fits)) * validation.folds.forward
        self._weights = sizes / sizes.mean() * [rows.weight for rows in self._held_out]

    def errors(self, without: slice | None = None) -> Floats:
        """Each held-out fold's sum of squared errors, if need be without a term."""
        each = (rows.residual(fit.line(without).vector) for fit, rows in zip(self.fits, self._held_out, strict=True))
        return np.asarray(self._weights * [residuals.mean_square() for residuals in each])

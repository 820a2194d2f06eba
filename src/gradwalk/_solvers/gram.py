"""The quadratic model that holds the Gram matrix A of the centred features, and the routes to a whitening of A.

A combination of features is undetermined only if it varies by no more than their own rounding.
"""

import math

import numpy as np

from .._kernels import native
from .._linalg.cholesky import inverse_root, invert_upper
from .._linalg.rank import (
    CLEARLY,
    GRAM_CONDITION,
    PENALISED_CONDITION,
    ColumnRounding,
    gram_spectrum,
    has_full_rank,
    root_spectrum,
    spread_over,
)
from .._objective.losses import SQUARED
from .._objective.penalties import Strength
from .._rows.factor import TSQR, WholeColumns, triangle
from .._rows.line import Line
from .._rows.moments import Moments, Reweighting
from .._rows.questions import mean_loss
from .._runtime.numbers import EPSILON, Floats
from .._runtime.parallel import interruptibly
from .quadratic import QuadraticModel
from .state import SolverState
from .whitening import Whitening, by_cholesky, gram

WEIGHT_ACCURACY, BIAS_ACCURACY = 1e-13, 1e-12  # the relative errors that the moments may leave. Less costs a pass
REWEIGHTED_CONDITION = 1e13  # up to it, a Gram matrix has the digits that Newton's steps need
SPAN_TOLERANCE = 1e-8  # beside its spread: how far a new row may stray from the span, as typed rows do
# A QR factor fills sparse rows in. Where that takes more multiplications than this, which is about a second, the
# weak directions alone are measured again.
SLOW_QR, SPARSE_CONDITION = 1e10, 1e10
NULL_FEATURES = 2048  # the most for which the null space is made: it can be as large as A


class GramModel(QuadraticModel):
    """The model for a smooth penalty, whose step is −WWᵀ·gradient for a whitening W."""

    def __init__(self, state: SolverState, moments: Moments, curvature: float, whitening: Whitening) -> None:
        super().__init__(state, moments, curvature)
        self.whitening, self.condition = whitening, whitening.condition

    def weights_step(self, w: Floats, gradient: Floats) -> tuple[Floats, float]:
        whitened = gradient.dot(self.whitening.basis)
        move = self.whitening.basis.dot(whitened) / -self.curvature
        return move, float(whitened.dot(whitened)) / (2 * self.curvature)

    def line_is_accurate(self, value: float, size: float) -> bool:
        state = self.state
        error = EPSILON * self.condition  # of the weights, relative to that size
        if error * error * size * size <= state.tol * value:
            return True
        lever = math.hypot(*(self.centre[state.varying] / np.sqrt(state.variance[state.varying])))
        bias_error = error * size * lever + state.residual_rounding()
        return error < WEIGHT_ACCURACY and bias_error <= BIAS_ACCURACY * max(abs(state.point.bias), math.sqrt(value))

    def reweighted(self, reweighting: Reweighting) -> "GramModel":
        """The reweighted model, from one pass over rows that need not be collected."""
        moments, curvature = self.reweighted_moments(reweighting)
        whitening = rewhiten(self.state, self.whitening, moments, self.state.penalty.ridge(curvature), reweighting)
        return GramModel(self.state, moments, curvature, whitening)


def whiten(state: SolverState, ridge: Strength | None) -> Whitening:
    """A whitening, by the cheapest route that is accurate. Features that do not vary get rows of zeros."""
    matrix, varying = gram(state.moments, state.fit_bias, ridge), state.varying
    if not state.constant:
        return _whiten_varying(state, matrix, state.moments.x.mean_square, ridge)

    found = _whiten_varying(state, matrix[np.ix_(varying, varying)], state.moments.x.mean_square[varying], ridge)
    return Whitening(
        spread_over(varying, found.basis),
        found.condition,
        np.flatnonzero(varying)[found.dependent],
        None if found.null is None else spread_over(varying, found.null),
        None if found.root is None else spread_over(varying, found.root.T).T,
    )


def _whiten_varying(state: SolverState, matrix: Floats, mean_square: Floats, ridge: Strength | None) -> Whitening:
    found = by_cholesky(matrix)
    # With l2 even a direction that is all rounding has one best weight.
    about_zero = native.inflation(found.basis, mean_square) if found and ridge is None else 1.0
    if found and has_full_rank(found.condition, about_zero, _condition_limit(state)):
        return found if state.penalty or found.condition < GRAM_CONDITION else _remeasured(state, found)
    variance = state.moments.x.variance[state.varying]
    rounding = ColumnRounding.of(matrix.diagonal(), variance, mean_square, ridge is not None)
    if ridge is None and state.moments.counted > len(matrix) and (found := _by_eigenvectors(state, matrix, rounding)):
        return found
    return _by_singular_vectors(state, _root(state, state.moments, ridge, None)[:, state.varying], rounding)


def _condition_limit(state: SolverState) -> float:
    """The worst condition at which A's own factor serves. Refinement gives the weights their digits either way."""
    if state.penalty:
        return PENALISED_CONDITION
    values_in_a_row = state.source.stored / state.source.rows  # NaN where the rows are not counted
    sparse = values_in_a_row < state.source.columns / 2
    return SPARSE_CONDITION if sparse and state.moments.rows * state.source.columns**2 > SLOW_QR else GRAM_CONDITION


def _remeasured(state: SolverState, found: Whitening) -> Whitening:
    """A whitening with the digits that standard errors need, from a pass along each weak column w of Cholesky's.

    Xᵀ(X·w) loses half the digits that A·w does. It gives the rows of WᵀAW that differ from the identity's.
    """
    basis, inner = spread_over(state.varying, found.basis), np.eye(len(found.basis))
    for weak in np.flatnonzero(state.variance @ basis**2 > GRAM_CONDITION):
        inner[weak] = inner[:, weak] = state.hessian_product(Line.of(basis[:, weak], 0)).weights @ basis
    correction = inverse_root(inner)
    return found if correction is None else found._replace(basis=found.basis @ correction)


def _by_eigenvectors(state: SolverState, matrix: Floats, rounding: ColumnRounding) -> Whitening | None:
    """A whitening of an A that dummies or duplicates make singular, if one pass confirms that it is otherwise sound."""
    spectrum = gram_spectrum(matrix, rounding.spread, 1 / GRAM_CONDITION)
    null = spectrum.null
    if not null.size:
        return None
    direction = np.zeros(state.source.columns)
    direction[state.varying] = null @ np.random.default_rng(0).uniform(1, 2, null.shape[1])
    mixture = state.uncentred(Line.of(direction, 0))
    if mean_loss(state.source, SQUARED, mixture, targets=False).value > np.sum((null.T * rounding.noise) ** 2):
        return None
    error = rounding.error()
    null /= np.linalg.norm(null * error[:, None], axis=0)
    return _with_null_space(spectrum.basis, null, spectrum.root, rounding.spread, error)


def _by_singular_vectors(state: SolverState, root: Floats, rounding: ColumnRounding) -> Whitening:
    """A whitening from a root of A, which is the slow and sure route."""
    spread, d = rounding.spread, len(rounding.spread)
    spectrum = root_spectrum(
        root, rounding, lambda: state.source.reduce(WholeColumns())[state.varying], complete=d <= NULL_FEATURES
    )
    if len(spectrum.values) == d:  # a triangular inverse keeps each column's own digits
        root = triangle(root)
        basis = np.ascontiguousarray(invert_upper(root))
        return Whitening(basis, native.inflation(basis, spread**2), root=root)

    # Of all the equally good lines, take that of smallest standardised weights.
    basis, root = spectrum.basis, spectrum.root
    span = interruptibly(np.linalg.qr, (root / spread).T)[0]
    smallest = span @ (span.T @ (basis * spread[:, None])) / spread[:, None]
    if len(spectrum.values) + spectrum.null_vectors.shape[1] < d:
        return Whitening(smallest, native.inflation(smallest, spread**2), np.arange(d), root=root)
    return _with_null_space(basis, spectrum.null, root, spread, spectrum.unit)._replace(basis=smallest)


def _with_null_space(basis: Floats, null: Floats, root: Floats, spread: Floats, rounding: Floats) -> Whitening:
    """A whitening that names the features which take part in the null space.

    Each null vector comes scaled to vary by about 1 at most, so rounding alone puts a row of W into it.
    """
    taking_part = np.linalg.norm(null, axis=1) > CLEARLY * np.linalg.norm(basis, axis=1)
    if not taking_part.any():  # features that vary only in their last digits
        taking_part = np.linalg.norm(null, axis=1) * rounding > 1 / CLEARLY
    tolerance = np.maximum(rounding, SPAN_TOLERANCE * spread)
    null = null / np.linalg.norm(null * tolerance[:, None], axis=0)
    return Whitening(basis, native.inflation(basis, spread**2), np.flatnonzero(taking_part), null, root)


def _root(state: SolverState, moments: Moments, ridge: Strength | None, reweighting: Reweighting | None) -> Floats:
    """R with RᵀR = A, from the rows."""
    root = state.source.reduce(TSQR(moments.mean, reweighting)).centred()[:, :-1] / math.sqrt(moments.weight)
    if not state.fit_bias:  # first, where a row of large numbers does Householder's method no harm
        root = np.vstack([moments.x.mean, root])
    return root if ridge is None else np.vstack([root, np.sqrt(ridge) * np.eye(root.shape[1])])


def rewhiten(
    state: SolverState, plain: Whitening, moments: Moments, ridge: Strength | None, reweighting: Reweighting
) -> Whitening:
    """A whitening for reweighted rows. Weights cannot change the rank, so this stays within the plain basis."""
    matrix = gram(moments, state.fit_bias, ridge)
    if plain.root is None:  # the rank is full, and Cholesky's factor showed it
        if (found := by_cholesky(matrix, state.varying)) and found.condition < REWEIGHTED_CONDITION:
            return found
    elif plain.condition < REWEIGHTED_CONDITION:
        inner = by_cholesky(plain.basis.T @ matrix @ plain.basis)
        if inner and (condition := plain.condition * inner.condition) < REWEIGHTED_CONDITION:
            root = None if state.penalty.smooth else invert_upper(inner.basis) @ plain.root
            return Whitening(plain.basis @ inner.basis, condition, root=root)
    factor = triangle(_root(state, moments, ridge, reweighting) @ plain.basis)
    root = None if plain.root is None else factor @ plain.root
    return Whitening(plain.basis @ invert_upper(factor), math.inf, root=root)

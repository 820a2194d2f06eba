"""Coordinates in which the Hessian is the identity, so that the gradient points at the minimum.

For the Gram matrix A of the centred features, a whitening is a basis W with WᵀAW = I. Then WWᵀ inverts A on
every direction that the data determines, and a step of −WWᵀ·gradient is Newton's. A combination of features is
undetermined only if it varies by no more than their own rounding.
"""

import math
from typing import NamedTuple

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
)
from .._objective.losses import SQUARED
from .._objective.penalties import Strength
from .._rows.factor import TSQR, WholeColumns, triangle
from .._rows.line import Line
from .._rows.moments import Moments, Reweighting
from .._rows.questions import mean_loss
from .._runtime.numbers import Floats, Indices
from .._runtime.parallel import interruptibly
from .state import SolverState

REWEIGHTED_CONDITION = 1e13  # up to it, a Gram matrix has the digits that Newton's steps need
SPAN_TOLERANCE = 1e-8  # beside its spread: how far a new row may stray from the span, as typed rows do
NULL_FEATURES = 2048  # the most for which the null space is made: it can be as large as A
NONE = np.empty(0, np.intp)


class Absorbed(NamedTuple):
    """Large categories that were partialled out. A basis then whitens x[kept] less its levels' means."""

    kept: Indices  # the k other features
    features: tuple[range, ...]  # of each category, largest first
    means: tuple[Floats, ...]  # for each, shape (levels, k), with the baseline first. The first's include the bias
    weights: Floats  # Σ s, for each level of the first
    rank: int  # how many parameters they and the bias determine
    columns: Indices  # features that add nothing to the categories, and so have no estimate
    within: Floats  # the covariance of the kept features, less what the categories explain
    moments: Moments  # of the kept features and the target
    sums: tuple[Floats, ...]  # for each category, Σ s·([x, y] − their mean, 1) in each level


class Whitening(NamedTuple):
    basis: Floats  # W, shape (d, rank)
    condition: float  # the largest factor by which the other features inflate one's variance
    dependent: Indices = NONE  # features that are combinations of each other
    null: Floats | None = None  # (d, k): their combinations, scaled to about 1 or less on rows in the span
    root: Floats | None = None  # R, shape (rank, d), with RᵀR = A; made only where A itself has too few digits
    absorbed: Absorbed | None = None

    def square_root(self) -> Floats:
        if self.root is not None:
            return self.root
        varying = self.basis.any(axis=1)
        root = np.zeros(self.basis.T.shape)
        root[:, varying] = invert_upper(self.basis[varying])  # Cholesky's
        return root


def gram(moments: Moments, fit_bias: bool, ridge: Strength | None) -> Floats:
    """A: the features' covariance (about zero, if there is no bias) with `ridge` added to its diagonal."""
    matrix = moments.gram(fit_bias)
    return matrix if ridge is None else matrix + ridge * np.eye(len(matrix))


def whiten(state: SolverState, ridge: Strength | None) -> Whitening:
    """By the cheapest route that is accurate. Features that do not vary get rows of zeros."""
    matrix, varying = gram(state.moments, state.fit_bias, ridge), state.varying
    if not state.constant:
        return _whiten_varying(state, matrix, state.moments.x.mean_square, ridge)

    def padded(rows: Floats) -> Floats:
        whole = np.zeros((len(varying), rows.shape[1]))
        whole[varying] = rows
        return whole

    found = _whiten_varying(state, matrix[np.ix_(varying, varying)], state.moments.x.mean_square[varying], ridge)
    return Whitening(
        padded(found.basis),
        found.condition,
        np.flatnonzero(varying)[found.dependent],
        None if found.null is None else padded(found.null),
        None if found.root is None else padded(found.root.T).T,
    )


def _whiten_varying(state: SolverState, matrix: Floats, mean_square: Floats, ridge: Strength | None) -> Whitening:
    found = by_cholesky(matrix)
    # With l2 even a direction that is all rounding has one best weight.
    about_zero = native.inflation(found.basis, mean_square) if found and ridge is None else 1.0
    if found and has_full_rank(found.condition, about_zero, PENALISED_CONDITION if state.penalty else GRAM_CONDITION):
        return found
    variance = state.moments.x.variance[state.varying]
    rounding = ColumnRounding.of(matrix.diagonal(), variance, mean_square, ridge is not None)
    if ridge is None and state.moments.counted > len(matrix) and (found := _by_eigenvectors(state, matrix, rounding)):
        return found
    return _by_singular_vectors(state, _root(state, state.moments, ridge, None)[:, state.varying], rounding)


def by_cholesky(matrix: Floats) -> Whitening | None:
    """W = L⁻ᵀ for A = LLᵀ, if there is such an L."""
    basis = inverse_root(matrix)
    return None if basis is None else Whitening(basis, native.inflation(basis, matrix.diagonal()))


def _by_eigenvectors(state: SolverState, matrix: Floats, rounding: ColumnRounding) -> Whitening | None:
    """Dummies and duplicates make A singular but otherwise sound. One pass over the rows can confirm that."""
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
    """The slow and sure route, from a root of A."""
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
    """Each null vector comes scaled to vary by about 1 at most, so rounding alone puts a row of W into it."""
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
    """For reweighted rows. Weights cannot change the rank, so this stays within the plain basis."""
    if plain.condition < REWEIGHTED_CONDITION:
        inner = by_cholesky(plain.basis.T @ gram(moments, state.fit_bias, ridge) @ plain.basis)
        if inner and (condition := plain.condition * inner.condition) < REWEIGHTED_CONDITION:
            root = None if plain.root is None or state.penalty.smooth else invert_upper(inner.basis) @ plain.root
            return Whitening(plain.basis @ inner.basis, condition, root=root)
    factor = triangle(_root(state, moments, ridge, reweighting) @ plain.basis)
    root = None if plain.root is None else factor @ plain.root
    return Whitening(plain.basis @ invert_upper(factor), math.inf, root=root)

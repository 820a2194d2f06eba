"""Coordinates in which the Hessian is the identity, so that the gradient points at the minimum.

For the Gram matrix A of the centred features, a whitening is a basis W with WᵀAW = I. Then WWᵀ inverts A on
every direction that the data determines, and a step of −WWᵀ·gradient is Newton's.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._kernels import native
from .._objective.losses import SQUARED
from .._objective.penalties import Strength
from .._rows.line import Line
from .._rows.moments import TSQR, Moments, Reweighting, triangle
from .._rows.questions import mean_loss
from .._runtime.numbers import Floats
from .._runtime.threads import interruptibly
from .state import SolverState

# A's own rounding grows by its condition. Standard errors need eight digits of what is left; a penalised fit
# has none, and needs only enough for its steps to converge.
GRAM_CONDITION, PENALISED_CONDITION, REWEIGHTED_CONDITION = 1e6, 1e11, 1e13
RANK_CUT = 1e-11  # keeps NIST's Filip whole, and catches duplicates that differ only by rounding
OWN_CHOLESKY = 320  # up to this size our kernel beats NumPy's calls to LAPACK


class Whitening(NamedTuple):
    basis: Floats  # features × rank
    condition: float  # the largest factor by which the other features inflate one's variance
    dependent: Any = ()  # indices of features that are combinations of each other


def gram(moments: Moments, fit_bias: bool, ridge: Strength | None) -> Floats:
    """A: the features' covariance (about zero, if there is no bias) with `ridge` added to its diagonal."""
    matrix = moments.gram(fit_bias)
    return matrix if ridge is None else matrix + ridge * np.eye(len(matrix))


def whiten(state: SolverState, ridge: Strength | None) -> Whitening:
    """By the cheapest route that is accurate. Features that do not vary get rows of zeros."""
    varying, matrix = state.varying, gram(state.moments, state.fit_bias, ridge)
    size = state.moments.x.mean_square  # squared
    if varying.all():
        return _whiten_varying(state, matrix, size, ridge)
    basis, condition, dependent = _whiten_varying(state, matrix[np.ix_(varying, varying)], size[varying], ridge)
    padded = np.zeros((len(varying), basis.shape[1]))
    padded[varying] = basis
    return Whitening(padded, condition, np.flatnonzero(varying)[list(dependent)])


def _whiten_varying(state: SolverState, matrix: Floats, size: Floats, ridge: Strength | None) -> Whitening:
    # Rounding in a feature follows its size, not its spread, so rank is judged against size. The cap keeps
    # a feature that varies only in its last digits, such as milliseconds since 1970.
    # With l2 even a direction that is all rounding has one best weight, so there spread is the measure.
    size = matrix.diagonal() if ridge is not None else np.minimum(size, 1e18 * matrix.diagonal())
    limit = GRAM_CONDITION if ridge is None else PENALISED_CONDITION
    found = by_cholesky(matrix)
    if found and found.condition < limit and native.inflation(found.basis, size) < 0.01 / RANK_CUT**2:
        return found
    if ridge is None and state.moments.counted > len(matrix) and (found := _by_eigenvectors(state, matrix)):
        return found

    # The slow and sure route: singular values of the rows' QR factor.
    size = np.sqrt(size)
    _, values, vectors = interruptibly(
        lambda root: np.linalg.svd(root, full_matrices=False),
        _root(state, state.moments, ridge, None)[:, state.varying] / size,
    )
    keep = values > RANK_CUT
    found = _from_spectrum(values[keep], vectors[keep].T, size, matrix)
    if len(found.dependent):  # of all the equally good lines, take that of smallest standardised weights
        spread = np.sqrt(matrix.diagonal())[:, None]
        span = interruptibly(np.linalg.qr, vectors[keep].T * (size[:, None] / spread))[0]
        found = found._replace(basis=span @ (span.T @ (found.basis * spread)) / spread)
    return found


def by_cholesky(matrix: Floats) -> Whitening | None:
    """W = L⁻ᵀ for A = LLᵀ, if there is such an L."""
    if len(matrix) <= OWN_CHOLESKY:
        basis = np.empty(matrix.shape)
        if not native.inverse_root(matrix, np.zeros((len(matrix) + 8) ** 2), basis):
            return None
    else:
        try:
            basis = interruptibly(lambda square: _invert_upper(np.linalg.cholesky(square).T), matrix)
        except np.linalg.LinAlgError:
            return None
    return Whitening(basis, native.inflation(basis, matrix.diagonal()))


def _invert_upper(upper: Floats) -> Floats:
    """By halves, which takes a quarter of the work of a general inverse."""
    half = len(upper) // 2
    if half < 24:
        return np.asarray(np.linalg.inv(upper), np.float64)
    inverse = np.zeros(upper.shape)
    inverse[:half, :half] = first = _invert_upper(upper[:half, :half])
    inverse[half:, half:] = last = _invert_upper(upper[half:, half:])
    inverse[:half, half:] = -first @ upper[:half, half:] @ last
    return inverse


def _by_eigenvectors(state: SolverState, matrix: Floats) -> Whitening | None:
    """Dummies and duplicates make A singular but otherwise sound. One pass over the rows can confirm that."""
    spread = np.sqrt(matrix.diagonal())
    values, vectors = interruptibly(np.linalg.eigh, matrix / spread / spread[:, None])
    weak = values < 1e-6
    mixture = np.random.default_rng(0).uniform(1, 2, weak.sum())
    direction = np.zeros(state.source.columns)
    direction[state.varying] = vectors[:, weak] @ mixture / spread
    line = Line.of(direction, -(state.centre @ direction))
    if not weak.any() or mean_loss(state.source, SQUARED, line, targets=False).value > RANK_CUT**2 * weak.sum():
        return None
    return _from_spectrum(np.sqrt(values[~weak]), vectors[:, ~weak], spread, matrix)


def _from_spectrum(values: Floats, vectors: Floats, scale: Floats, matrix: Floats) -> Whitening:
    basis = np.ascontiguousarray(vectors / values / scale[:, None])
    dependent = np.flatnonzero((vectors * vectors).sum(axis=1) < 1 - 1e-10)
    return Whitening(basis, native.inflation(basis, matrix.diagonal()), dependent)


def _root(state: SolverState, moments: Moments, ridge: Strength | None, reweighting: Reweighting | None) -> Floats:
    """R with RᵀR = A, from the rows."""
    origin = moments.mean * state.fit_bias
    root = state.source.reduce(TSQR(origin, reweighting))[:, :-1] / math.sqrt(moments.weight)
    return np.vstack([root, np.sqrt(ridge) * np.eye(root.shape[1])]) if ridge is not None else root


def rewhiten(
    state: SolverState, plain: Whitening, moments: Moments, ridge: Strength | None, reweighting: Reweighting
) -> Whitening:
    """For reweighted rows. Weights cannot change the rank, so this stays within the plain basis."""
    inner = plain.basis.T @ gram(moments, state.fit_bias, ridge) @ plain.basis
    if (found := by_cholesky(inner)) and plain.condition * found.condition < REWEIGHTED_CONDITION:
        return Whitening(plain.basis @ found.basis, plain.condition * found.condition)
    basis = _invert_upper(triangle(_root(state, moments, ridge, reweighting) @ plain.basis))
    return Whitening(plain.basis @ basis, math.inf)

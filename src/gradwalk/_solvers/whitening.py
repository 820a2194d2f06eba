"""Coordinates in which the loss is a round bowl, so that the gradient points at the minimum.

For the Gram matrix A of the centred features, a whitening is a basis W with WᵀAW = I. Then WWᵀ inverts A on
every direction that the data determines, and a step of −WWᵀ·gradient is Newton's.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._kernels import native
from .._objective.objective import SQUARED
from .._rows.moments import Bending, Factor, Moments, triangle
from .._rows.questions import slope
from .._runtime.numbers import Floats
from .._runtime.threads import interruptibly
from .search import Search

RANK_CUT = 1e-11  # keeps NIST's Filip whole, and catches duplicates that differ only by rounding
OWN_CHOLESKY = 320  # up to this size our kernel beats NumPy's calls to LAPACK


class Whitening(NamedTuple):
    basis: Floats  # features × rank
    condition: float  # the largest factor by which the other features inflate one's variance
    dependent: Any = ()  # indices of features that are combinations of each other


def gram(moments: Moments, fit_bias: bool, ridge: float) -> Floats:
    """A: the features' covariance (about zero, if there is no bias) with `ridge` added to its diagonal."""
    matrix = moments.covariance[:-1, :-1]
    if not fit_bias:
        matrix = matrix + np.outer(moments.mean[:-1], moments.mean[:-1])
    return matrix + ridge * np.eye(len(matrix)) if ridge else matrix


def whiten(search: Search, ridge: float) -> Whitening:
    """By the cheapest route that is accurate. Features that do not vary get rows of zeros."""
    live, matrix = search.live, gram(search.moments, search.fit_bias, ridge)
    size = search.moments.mean_square[:-1]  # squared
    if live.all():
        return _whiten_live(search, matrix, size, ridge)
    basis, condition, dependent = _whiten_live(search, matrix[np.ix_(live, live)], size[live], ridge)
    padded = np.zeros((len(live), basis.shape[1]))
    padded[live] = basis
    return Whitening(padded, condition, np.flatnonzero(live)[list(dependent)])


def _whiten_live(search: Search, matrix: Floats, size: Floats, ridge: float) -> Whitening:
    # Rounding in a feature follows its size, not its spread, so rank is judged against size. The cap keeps
    # a feature that varies only in its last digits, such as milliseconds since 1970.
    # With l2 even a direction that is all rounding has one best weight, so there spread is the measure.
    size = matrix.diagonal() if ridge else np.minimum(size, 1e18 * matrix.diagonal())
    # A's own rounding grows by its condition. Standard errors need eight digits of what is left; a
    # penalised fit has none, and needs only enough for its steps to converge.
    limit = 1e11 if ridge else 1e6
    found = by_cholesky(matrix)
    if found and found.condition < limit and native.inflation(found.basis, size) < 0.01 / RANK_CUT**2:
        return found
    if not ridge and search.moments.counted > len(matrix) and (found := _by_eigenvectors(search, matrix)):
        return found

    # The slow and sure route: singular values of the rows' QR factor.
    size = np.sqrt(size)
    _, values, vectors = interruptibly(
        lambda root: np.linalg.svd(root, full_matrices=False),
        _root(search, search.moments, ridge, None)[:, search.live] / size,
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


def _by_eigenvectors(search: Search, matrix: Floats) -> Whitening | None:
    """Dummies and duplicates make A singular but otherwise sound. One pass over the rows can confirm that."""
    spread = np.sqrt(matrix.diagonal())
    values, vectors = interruptibly(np.linalg.eigh, matrix / spread / spread[:, None])
    weak = values < 1e-6
    mixture = np.random.default_rng(0).uniform(1, 2, weak.sum())
    probe = np.zeros(search.source.columns + 1)
    probe[:-1][search.live] = vectors[:, weak] @ mixture / spread
    probe[-1] = -search.fit_bias * (search.moments.mean[:-1] @ probe[:-1])
    if not weak.any() or slope(search.source, SQUARED, probe, targets=False)[-1] > RANK_CUT**2 * weak.sum():
        return None
    return _from_spectrum(np.sqrt(values[~weak]), vectors[:, ~weak], spread, matrix)


def _from_spectrum(values: Floats, vectors: Floats, scale: Floats, matrix: Floats) -> Whitening:
    basis = np.ascontiguousarray(vectors / values / scale[:, None])
    dependent = np.flatnonzero((vectors * vectors).sum(axis=1) < 1 - 1e-10)
    return Whitening(basis, native.inflation(basis, matrix.diagonal()), dependent)


def _root(search: Search, moments: Moments, ridge: float, bending: Bending | None) -> Floats:
    """R with RᵀR = A, from the rows."""
    origin = moments.mean * search.fit_bias
    root = search.source.reduce(Factor(origin, bending))[:, :-1] / math.sqrt(moments.weight)
    return np.vstack([root, math.sqrt(ridge) * np.eye(root.shape[1])]) if ridge else root


def rewhiten(search: Search, plain: Whitening, moments: Moments, ridge: float, bending: Bending) -> Whitening:
    """For reweighted rows. Weights cannot change the rank, so this stays within the plain basis."""
    inner = plain.basis.T @ gram(moments, search.fit_bias, ridge) @ plain.basis
    if (found := by_cholesky(inner)) and plain.condition * found.condition < 1e13:
        return Whitening(plain.basis @ found.basis, plain.condition * found.condition)
    basis = _invert_upper(triangle(_root(search, moments, ridge, bending) @ plain.basis))
    return Whitening(plain.basis @ basis, math.inf)

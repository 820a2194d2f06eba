"""Numerical rank: which combinations of some columns vary by more than the columns' own rounding.

There are three routes from a Gram matrix A, each surer and slower than the last. A Cholesky factor shows that no rank
is lost, if it inflates no variance by much. A's eigenvectors serve where its entries are as good as exact. Otherwise
the singular values of a root R, with RᵀR = A, decide: R keeps twice the digits of weak directions that A does.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import numpy as np

from .._kernels import native
from .._runtime.numbers import EPSILON, Floats, Mask
from .._runtime.parallel import interruptibly
from .cholesky import inverse_root

# A's own rounding grows by its condition. Standard errors need eight digits of what is left; a penalised fit
# has none, and needs only enough for its steps to converge.
GRAM_CONDITION, PENALISED_CONDITION = 1e6, 1e11
# A column's rounding, beside its size. Fractions may have been computed, or written with 15 digits.
FRACTION_ROUNDING, WHOLE_ROUNDING = 16 * EPSILON, EPSILON
QR_ROUNDING = 1e-13  # beside a column's spread: what the factorisation adds, over millions of rows
SVD_ROUNDING = 4 * EPSILON  # the same for the singular values, times √d
MOST_ROUNDING = 0.01  # beside a column's spread: this keeps one that varies only in its last digits
CLEARLY = 10  # times the rounding: more than it can explain
CLEAR_INFLATION = (CLEARLY * FRACTION_ROUNDING) ** -2  # below it, Cholesky's factor shows that no rank is lost

Inflation = TypeVar("Inflation", float, Floats)


def has_full_rank(of_variance: Inflation, of_mean_square: Inflation, limit: float) -> Mask | bool:
    """Whether A⁻¹ can be believed, given its diagonal times the columns' variances and times their mean squares."""
    return (of_variance < limit) & (of_mean_square < CLEAR_INFLATION)


def full_rank_basis(matrix: Floats, variance: Floats, mean_square: Floats, limit: float) -> Floats | None:
    """W with WᵀAW = I by Cholesky's factor, or None if that leaves the rank in doubt."""
    basis = inverse_root(matrix)
    if basis is None:
        return None
    sound = has_full_rank(native.inflation(basis, variance), native.inflation(basis, mean_square), limit)
    return basis if sound else None


def spread_over(chosen: Mask, rows: Floats) -> Floats:
    """A matrix with these rows in the chosen places, and zeros in the others."""
    whole = np.zeros((len(chosen), rows.shape[1]))
    whole[chosen] = rows
    return whole


class ColumnRounding(NamedTuple):
    """What sets the rounding error of each column."""

    spread: Floats  # the root of its variance, with any ridge
    size: Floats  # what its own rounding follows
    noise: Floats  # what the factorisations add

    @classmethod
    def of(cls, diagonal: Floats, variance: Floats, mean_square: Floats, penalised: Mask | bool) -> Self:
        """From A's diagonal and the columns' moments. Under a ridge, even a column's rounding has one best weight."""
        spread = np.sqrt(diagonal)
        noise = np.maximum(QR_ROUNDING * np.sqrt(variance), SVD_ROUNDING * math.sqrt(len(spread)) * spread)
        return cls(spread, np.where(penalised, spread, np.sqrt(mean_square)), noise)

    def error(self, whole: Mask | bool = False) -> Floats:
        """The rounding error of each column, given which hold only whole numbers."""
        relative = np.where(whole, WHOLE_ROUNDING, FRACTION_ROUNDING)
        return np.clip(relative * self.size, self.noise, MOST_ROUNDING * self.spread)


class Spectrum(NamedTuple):
    """The singular vectors of the columns in some unit, parted into those that the data determine and the rest."""

    vectors: Floats  # shape (d, rank)
    values: Floats  # shape (rank,)
    null_vectors: Floats  # shape (d, d − rank), unless a short root left some out
    unit: Floats  # of each column
    root: Floats  # R on the determined directions, shape (rank, d)
    vanished: Mask  # the columns that are no more than rounding by themselves

    @property
    def basis(self) -> Floats:
        """W with WᵀAW = I, shape (d, rank)."""
        return np.ascontiguousarray(self.vectors / self.values * (~self.vanished / self.unit)[:, None])

    @property
    def null(self) -> Floats:
        """The combinations of the columns that the data leave open."""
        return self.null_vectors / self.unit[:, None]


def gram_spectrum(matrix: Floats, unit: Floats, least: float) -> Spectrum:
    """A's spectrum, in which a direction is determined if its variance in these units is over `least`."""
    vanished = ~(matrix.diagonal() > least * unit**2)
    per_unit = ~vanished / unit
    values, vectors = interruptibly(np.linalg.eigh, matrix * per_unit * per_unit[:, None])
    real = values > least
    roots = np.sqrt(values[real])
    return Spectrum(vectors[:, real], roots, vectors[:, ~real], unit, (vectors[:, real] * roots).T * unit, vanished)


def root_spectrum(
    root: Floats, rounding: ColumnRounding, are_whole: Callable[[], Mask], *, complete: bool = False
) -> Spectrum:
    """R's spectrum in units of each column's rounding, where a singular value below 1 is no direction at all.

    Whole numbers are rounded less than others. Finding which `are_whole` costs a pass, so it is done only if it may
    matter. `complete` asks for all the null vectors of a root with fewer rows than columns.
    """
    found = _above_rounding(root, rounding.error(), complete)
    if len(found.values) < min(root.shape) and (rounding.error(whole=True) < found.unit).any():
        return _above_rounding(root, rounding.error(are_whole()), complete)
    return found


def _above_rounding(root: Floats, unit: Floats, complete: bool) -> Spectrum:
    scaled = root / unit
    vanished = ~(np.linalg.norm(scaled, axis=0) > 1)
    scaled[:, vanished] = 0
    full = complete and len(root) < len(unit)
    left, values, vectors = interruptibly(lambda each: np.linalg.svd(each, full_matrices=full), scaled)
    of_svd = EPSILON * math.sqrt(4 * len(unit)) * values.max(initial=0)
    rank = int((values > max(1, of_svd)).sum())
    return Spectrum(vectors[:rank].T, values[:rank], vectors[rank:].T, unit, left[:, :rank].T @ root, vanished)

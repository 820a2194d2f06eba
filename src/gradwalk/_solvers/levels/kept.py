"""The directions that the data determine among the kept features, once the absorbed categories are partialled out.

The Schur complement is a difference of sums, so it loses digits where the categories explain much of a column. Then
the numbers are measured again from the rows. Counts lose none that matter, so dummies never need that.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._kernels import native
from ..._rows.factor import triangle
from ..._rows.source import Source
from ..._runtime.numbers import Floats, Mask
from ..._runtime.parallel import interruptibly
from ..whitening import (
    CLEAR_INFLATION,
    FRACTION_ROUNDING,
    QR_ROUNDING,
    SVD_ROUNDING,
    WHOLE_ROUNDING,
    Scales,
    by_cholesky,
)
from .complement import SchurComplement
from .remainder import Remainder

NO_VARIANCE = 1e-10  # the share of a dummy's variance that rounding in the sums could leave
TAKES_PART = 1e-8  # a feature's squared share of the null space, from which it counts as dependent


class Directions(NamedTuple):
    """What the data determine among some features."""

    basis: Floats  # whitens them, shape (features, rank)
    absorbed: Mask  # nothing is left of these
    dependent: Mask  # those, and any that are combinations of each other

    @classmethod
    def of(cls, vectors: Floats, values: Floats, unit: Floats, left: Mask) -> "Directions":
        """From the singular vectors and values that count, of the features that are `left`, in these units."""
        basis, dependent = np.zeros((len(left), len(values))), ~left
        basis[left] = vectors / values / unit[left, None]
        dependent[left] = (vectors * vectors).sum(axis=1) < 1 - TAKES_PART
        return cls(basis, ~left, dependent)


def directions(complement: SchurComplement, rows: Source, ridge: Floats, movable: Mask, limit: float) -> Directions:
    """A Cholesky factor serves, unless it inflates some feature's variance by more than `limit`."""
    none = np.zeros(len(movable), bool)
    basis = np.zeros((len(movable), movable.sum()))
    if not movable.any():
        return Directions(basis, none, none)
    ridge = np.where(movable, ridge, 0)
    matrix, variance = complement.within[:-1, :-1] + np.diag(ridge), complement.variance[:-1] + ridge
    if found := by_cholesky(matrix[np.ix_(movable, movable)]):
        basis[movable] = found.basis
        above_rounding = native.inflation(basis, complement.kept.x.mean_square) < CLEAR_INFLATION
        if above_rounding and native.inflation(basis, variance) < limit:
            return Directions(basis, none, none)

    # The dummies come first, so that it is a number which gives way to them.
    is_dummy = complement.partition.is_dummy(rows.categories)
    basis, absorbed, dependent = _of_dummies(matrix, variance, movable & is_dummy)
    if not is_dummy.all():
        remainder = Remainder(complement, rows, matrix, ridge, basis)
        of_numbers = _of_numbers(remainder, variance[~is_dummy], movable[~is_dummy])
        basis = np.hstack([basis, remainder.combinations @ of_numbers.basis])
        absorbed[~is_dummy], dependent[~is_dummy] = of_numbers.absorbed, of_numbers.dependent
    return Directions(basis, absorbed & movable, dependent & movable)


def _of_dummies(matrix: Floats, variance: Floats, movable: Mask) -> Directions:
    left = movable & (matrix.diagonal() > NO_VARIANCE * variance)
    unit = np.sqrt(variance)
    values, vectors = interruptibly(np.linalg.eigh, matrix[np.ix_(left, left)] / unit[left] / unit[left, None])
    real = values > NO_VARIANCE
    return Directions.of(vectors[:, real], np.sqrt(values[real]), unit, left)


def _of_numbers(remainder: Remainder, variance: Floats, movable: Mask) -> Directions:
    """Whole numbers are rounded less than others, which is worth a pass to find out only if some look dependent."""
    x, numbers, spread = remainder.complement.kept.x, remainder.numbers, np.sqrt(variance)
    of_qr = QR_ROUNDING * np.sqrt(x.variance[numbers])
    of_svd = SVD_ROUNDING * math.sqrt(len(x.variance)) * spread
    size = np.where(remainder.ridge[numbers] > 0, spread, np.sqrt(x.mean_square[numbers]))
    scales = Scales(spread, size, np.maximum(of_qr, of_svd))

    remainder.refine()
    root = remainder.root()
    found = _above_rounding(root, scales.rounding(), movable)
    if not ((found.dependent & movable).any() and (scales.rounding(WHOLE_ROUNDING) < scales.rounding()).any()):
        return found
    relative = np.where(remainder.are_whole(), WHOLE_ROUNDING, FRACTION_ROUNDING)
    return _above_rounding(root, scales.rounding(relative), movable)


def _above_rounding(root: Floats, rounding: Floats, movable: Mask) -> Directions:
    """In units of each column's rounding, a singular value below 1 is no direction at all."""
    left = movable & (np.linalg.norm(root, axis=0) > rounding)
    scaled = triangle(root[:, left] / rounding[left])
    _, values, vectors = interruptibly(lambda square: np.linalg.svd(square, full_matrices=False), scaled)
    return Directions.of(vectors[values > 1].T, values[values > 1], rounding, left)

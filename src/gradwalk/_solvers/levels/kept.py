"""The directions that the data determine among the kept features, once the absorbed categories are partialled out.

The Schur complement is a difference of sums, so it loses digits where the categories explain much of a column. Then
the numbers are measured again from the rows. Counts lose none that matter, so dummies never need that.
"""

from typing import NamedTuple

import numpy as np

from ..._linalg.rank import ColumnRounding, full_rank_basis
from ..._rows.factor import triangle
from ..._rows.source import Source
from ..._runtime.numbers import Floats, Mask
from ..._runtime.parallel import interruptibly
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
    mean_square = complement.kept.x.mean_square[movable]
    found = full_rank_basis(matrix[np.ix_(movable, movable)], variance[movable], mean_square, limit)
    if found is not None:
        basis[movable] = found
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
    x, numbers = remainder.complement.kept.x, remainder.numbers
    rounding = ColumnRounding.of(variance, x.variance[numbers], x.mean_square[numbers], remainder.ridge[numbers] > 0)

    remainder.refine()
    root = remainder.root()
    found = _above_rounding(root, rounding.error(), movable)
    if not ((found.dependent & movable).any() and (rounding.error(whole=True) < rounding.error()).any()):
        return found
    return _above_rounding(root, rounding.error(remainder.are_whole()), movable)


def _above_rounding(root: Floats, rounding: Floats, movable: Mask) -> Directions:
    """In units of each column's rounding, a singular value below 1 is no direction at all."""
    left = movable & (np.linalg.norm(root, axis=0) > rounding)
    scaled = triangle(root[:, left] / rounding[left])
    _, values, vectors = interruptibly(lambda square: np.linalg.svd(square, full_matrices=False), scaled)
    return Directions.of(vectors[values > 1].T, values[values > 1], rounding, left)

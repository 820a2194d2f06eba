"""Coordinates in which the Hessian is the identity, so that the gradient points at the minimum.

For the Gram matrix A of the centred features, a whitening is a basis W with WᵀAW = I. Then WWᵀ inverts A on
every direction that the data determines, and a step of −WWᵀ·gradient is Newton's.
"""

from typing import Annotated, NamedTuple

import numpy as np

from .._kernels import native
from .._linalg.cholesky import inverse_root, invert_upper
from .._linalg.rank import spread_over
from .._objective.penalties import Strength
from .._rows.grouping import Slope
from .._rows.moments import Moments
from .._runtime.codec import Shape
from .._runtime.numbers import Floats, Indices, Mask

NONE = np.empty(0, np.intp)


class LevelLines(NamedTuple):
    """The geometry of a large category with slopes, whose levels' lines are in z = (1, its numbers less `origins`)."""

    origins: Annotated[Floats, Shape("slopes", "slots")]
    means: Annotated[Floats, Shape("slopes", "slots", "kept")]  # each kept feature's slopes in each level
    roots: Annotated[Floats, Shape("slots", None, None)]  # R, with R·Rᵀ a line's covariance for noise of variance 1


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
    slopes: tuple[Slope, ...]  # of the first
    lines: LevelLines | None  # if it has any


class Whitening(NamedTuple):
    """A basis W, and what was learnt about the features in making it."""

    basis: Floats  # W, shape (d, rank)
    condition: float  # the largest factor by which the other features inflate one's variance
    dependent: Indices = NONE  # features that are combinations of each other
    null: Floats | None = None  # (d, k): their combinations, scaled to about 1 or less on rows in the span
    root: Floats | None = None  # R, shape (rank, d), with RᵀR = A; made only where A itself has too few digits
    absorbed: Absorbed | None = None

    def square_root(self) -> Floats:
        """R with RᵀR = A."""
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


def by_cholesky(matrix: Floats, varying: Mask | None = None) -> Whitening | None:
    """W = L⁻ᵀ for A = LLᵀ, if there is such an L. Any features that are not `varying` get rows of zeros."""
    if varying is not None and not varying.all():
        found = by_cholesky(matrix[np.ix_(varying, varying)])
        return found and found._replace(basis=spread_over(varying, found.basis))
    if (basis := inverse_root(matrix)) is None:
        return None
    return Whitening(basis, native.inflation(basis, matrix.diagonal()))

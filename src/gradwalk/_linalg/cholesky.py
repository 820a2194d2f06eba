"""W = U⁻¹ for A = UᵀU, with U upper triangular. Then WWᵀ inverts A."""

import numpy as np

from .._kernels import native
from .._runtime.numbers import Floats
from .._runtime.parallel import interruptibly

SMALL_MATRIX = 200  # up to this size, NumPy's calls to LAPACK take two to seven times as long as the kernel
SMALLEST_HALF = 24  # of a triangle that is inverted by halves: below it, the calls cost more than the products


def inverse_root(matrix: Floats) -> Floats | None:
    """W, or None if the matrix is not positive definite."""
    if len(matrix) <= SMALL_MATRIX:
        basis = np.zeros(matrix.shape)
        return basis if native.inverse_root(matrix, basis) else None
    try:
        lower = interruptibly(np.linalg.cholesky, matrix)
    except np.linalg.LinAlgError:
        return None
    return interruptibly(invert_upper, lower.T)


def invert_upper(upper: Floats) -> Floats:
    """The inverse of an upper triangle. NumPy has only a general inverse, which takes four times the work."""
    half = len(upper) // 2
    if half < SMALLEST_HALF:
        return np.asarray(np.linalg.inv(upper), np.float64)
    inverse = np.zeros(upper.shape)
    inverse[:half, :half] = first = invert_upper(upper[:half, :half])
    inverse[half:, half:] = last = invert_upper(upper[half:, half:])
    inverse[:half, half:] = -first @ upper[:half, half:] @ last
    return inverse

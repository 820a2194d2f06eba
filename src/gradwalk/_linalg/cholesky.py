"""W = U⁻¹ for A = UᵀU, with U upper triangular. Then WWᵀ inverts A."""

from typing import Any

import numpy as np

from .._kernels import native
from .._runtime.numbers import Floats, packed
from .._runtime.parallel import interruptibly

OWN_CHOLESKY = 320  # up to this size our kernel beats NumPy's calls to LAPACK
SMALLEST_HALF = 64  # below it, the calls cost more than the products
SMALLEST_INVERSE = 24  # the same for inverting a triangle
PADDING = 8  # numbers: the kernel rounds its rows up to whole registers
HALVES_CONDITION = 1e6  # working by halves multiplies by inverses, which loses digits beyond this


def inverse_root(matrix: Floats) -> tuple[Floats, float] | None:
    """W, if there is one, and its condition: the largest factor by which the others inflate one feature's variance."""
    if len(matrix) <= OWN_CHOLESKY:
        basis = _by_kernel(matrix)
    else:
        basis = interruptibly(inverse_root_by_halves, matrix)
        if basis is None or native.inflation(basis, matrix.diagonal()) > HALVES_CONDITION:
            basis = interruptibly(_by_lapack, matrix)
    return None if basis is None else (basis, native.inflation(basis, matrix.diagonal()))


def _by_kernel(matrix: Floats) -> Floats | None:
    basis = np.empty(matrix.shape)
    return basis if native.inverse_root(matrix, np.zeros((len(matrix) + PADDING) ** 2), basis) else None


def _by_lapack(matrix: Floats) -> Floats | None:
    try:
        return invert_upper(np.asarray(np.linalg.cholesky(matrix).T, np.float64))
    except np.linalg.LinAlgError:
        return None


def inverse_root_by_halves(matrix: Any) -> Any:
    """All in matrix products, at twice LAPACK's speed and in the matrix's own precision. None if it fails."""
    basis = np.zeros(matrix.shape, matrix.dtype)

    def fill(block: Any, out: Any) -> bool:
        half = len(block) // 2
        if half < SMALLEST_HALF:
            small = _by_kernel(packed(block))
            out[:] = 0 if small is None else small
            return small is not None
        first, last = out[:half, :half], out[half:, half:]
        if not fill(block[:half, :half], first):
            return False
        corner = first.T @ block[:half, half:]
        if not fill(block[half:, half:] - corner.T @ corner, last):
            return False
        np.matmul(first, corner @ -last, out=out[:half, half:])
        return True

    return basis if fill(matrix, basis) else None


def invert_upper(upper: Floats) -> Floats:
    """By halves, which takes a quarter of the work of a general inverse."""
    half = len(upper) // 2
    if half < SMALLEST_INVERSE:
        return np.asarray(np.linalg.inv(upper), np.float64)
    inverse = np.zeros(upper.shape)
    inverse[:half, :half] = first = invert_upper(upper[:half, :half])
    inverse[half:, half:] = last = invert_upper(upper[half:, half:])
    inverse[:half, half:] = -first @ upper[:half, half:] @ last
    return inverse

"""Preconditioned conjugate gradients for A·x = b, from products with A alone. See Hestenes and Stiefel (1952).

A vector has shape (n,), or (n, k) for k right-hand sides that are solved side by side. Each number of a step then has
shape (k,). The caller sums the steps, and so is free to stop by a rule of its own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._runtime.numbers import Floats, Mask
from .lanczos import Operator


class ConjugateStep(NamedTuple):
    """One step, which adds length·direction to x."""

    direction: Floats
    length: Floats
    residual: Floats  # r = b − A·x, after the step. The next step overwrites it
    squared: Floats  # rᵀM⁻¹r, for the preconditioner M


def conjugate_gradients(
    times: Operator, precondition: Operator, right: Floats, *, tolerance: float = 0.0, floor: Floats | float = 0.0
) -> Iterator[ConjugateStep]:
    """Yield the steps from x = 0, until every right-hand side has stopped.

    One stops when √(rᵀM⁻¹r) has fallen to `tolerance` times its first value, when rᵀM⁻¹r is down to `floor`, or when
    its direction has no curvature, and so is all rounding.
    """
    residual = right.copy()
    direction = precondition(right)
    squared = _dots(residual, direction)
    enough = np.maximum(tolerance**2 * squared, floor)
    while (going := squared > enough).any():
        product = times(direction)
        curvature = _dots(direction, product)
        going &= curvature > 0
        if not going.any():
            return
        length = _ratios(squared, curvature, going)
        residual -= product * length
        preconditioned = precondition(residual)
        before, squared = squared, _dots(residual, preconditioned) * going
        yield ConjugateStep(direction, length, residual, squared)
        direction = direction * _ratios(squared, before, going)
        direction += preconditioned


def _dots(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("i...,i...->...", left, right))


def _ratios(above: Floats, below: Floats, going: Mask) -> Floats:
    return np.divide(above, below, out=np.zeros(going.shape), where=going)

"""Lanczos iteration: what a symmetric operator A is like, from its products with vectors alone.

It builds orthonormal rows Q for which T = QAQᵀ is tridiagonal. T's extreme eigenvalues soon approach A's. And adding a
shift to A's diagonal adds it to T's, so one run solves (A + shift)·x = b for every shift.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from .._runtime.numbers import Floats

Operator: TypeAlias = Callable[[Floats], Floats]  # v ↦ A·v

MOST_STEPS = 299  # for an eigenvalue. A few dozen are usual
CAUTION = 100  # in the bound for an early stop. More takes further steps, and is wrong less often
SETTLED = 1e-10  # the relative change at which an estimate is final: rates are quoted to five digits


class Tridiagonal(NamedTuple):
    """A symmetric matrix T. The last number in `beside` lies outside it, and is the length of what Q leaves out."""

    diagonal: list[float]
    beside: list[float]

    def lower_half(self) -> Floats:
        """T's lower triangle, which is all that an eigensolver reads."""
        return np.diag(self.diagonal) + np.diag(self.beside[:-1], -1)


def lanczos(times: Operator, start: Floats, basis: Floats | None = None) -> Iterator[Tridiagonal]:
    """Yield T after each step from a unit vector, until nothing is left out.

    Given a `basis` to fill with the rows of Q, it keeps them orthogonal, which rounding would undo.
    """
    matrix = Tridiagonal([], [])
    v, before, length = start, np.zeros(len(start)), 0.0
    while True:
        image = times(v) - length * before
        matrix.diagonal.append(float(image @ v))
        image -= matrix.diagonal[-1] * v
        if basis is not None:
            earlier = basis[: len(matrix.diagonal)]
            earlier[-1] = v
            image -= earlier @ image @ earlier
        length = float(np.hypot.reduce(image))  # its square may overflow
        matrix.beside.append(length)
        yield matrix
        if not length:
            return
        before, v = v, image / length


def largest_eigenvalue(times: Operator, size: int, *, harmless: float = 0) -> float:
    """An estimate of A's largest eigenvalue, from below. It stops early once that is clearly under `harmless`."""
    start = np.random.default_rng(0).standard_normal(size)
    estimate = 0.0
    for count, matrix in enumerate(islice(lanczos(times, start / math.sqrt(start @ start)), MOST_STEPS), 1):
        previous, estimate = estimate, float(np.linalg.eigvalsh(matrix.lower_half()).max())
        # Kuczyński and Woźniakowski: from a random start, the estimate falls short by about (log size / count)².
        clear = estimate < harmless * (1 - (math.log(CAUTION * size) / count) ** 2 / 2)
        if clear or min(matrix.beside[-1], estimate - previous) <= SETTLED * estimate:
            break
    return estimate


class ShiftedSystems:
    """The systems (A + shift)·x = b for positive shifts, solved as x = ‖b‖·Qᵀ(T + shift)⁻¹e₁."""

    def __init__(self, times: Operator, right: Floats, most_steps: int) -> None:
        self._length = float(np.hypot.reduce(right))
        self._basis = np.empty((min(most_steps, len(right)), len(right)))
        self._steps = islice(lanczos(times, right / (self._length or 1), self._basis), len(self._basis))
        self._matrix = next(self._steps)

    def solve(self, shifts: Floats, tolerance: float) -> Floats:
        """A row x for each of the falling shifts, up to the first whose relative residual stays over `tolerance`."""
        while (is_short := self._residual(float(shifts[-1])) > tolerance) and next(self._steps, None):
            continue
        values, vectors = np.linalg.eigh(self._matrix.lower_half())
        coordinates = vectors[0] / (np.maximum(values, 0) + shifts[:, None]) @ vectors.T
        if is_short and len(values) < self._basis.shape[1]:  # the least shift has the largest residual
            coordinates = coordinates[[self._residual(shift) <= tolerance for shift in shifts.tolist()]]
        return np.asarray(self._length * coordinates @ self._basis[: len(values)])

    def _residual(self, shift: float) -> float:
        """‖(A + shift)·x − b‖ / ‖b‖ so far, by elimination on T."""
        residual, eliminated = 1.0, 0.0
        for on_diagonal, beside in zip(*self._matrix, strict=True):
            ratio = beside / (on_diagonal + shift - eliminated or shift)
            residual, eliminated = residual * ratio, beside * ratio
        return abs(residual)

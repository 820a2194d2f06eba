"""Extreme eigenvalues of a symmetric operator, from its products with vectors alone."""

import math
from collections.abc import Callable

import numpy as np

from .._runtime.numbers import Floats

MOST_STEPS = 300  # a few dozen are usual
CAUTION = 100  # in the bound for an early stop. More takes further steps, and is wrong less often
SETTLED = 1e-10  # the relative change at which an estimate is final: rates are quoted to five digits


def tridiagonal_eigenvalues(diagonal: list[float], beside: list[float]) -> Floats:
    """In rising order."""
    return np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside, -1))


def largest_eigenvalue(times: Callable[[Floats], Floats], size: int, *, harmless: float = 0) -> float:
    """Lanczos iteration. It stops early once the answer is clearly below `harmless`."""
    v = np.random.default_rng(0).standard_normal(size)
    v = v / math.sqrt(v @ v)
    before = np.zeros(size)
    length = estimate = 0.0
    diagonal: list[float] = []
    beside: list[float] = []
    for count in range(1, MOST_STEPS):
        image = times(v) - length * before
        diagonal.append(float(image @ v))
        previous, estimate = estimate, float(tridiagonal_eigenvalues(diagonal, beside).max())
        image -= diagonal[-1] * v
        length = float(np.hypot.reduce(image))  # its square may overflow
        # Kuczyński and Woźniakowski: from a random start, the estimate falls short by about (log size / count)².
        clear = estimate < harmless * (1 - (math.log(CAUTION * size) / count) ** 2 / 2)
        if clear or min(length, estimate - previous) <= SETTLED * estimate:
            break
        beside.append(length)
        before, v = v, image / length
    return estimate

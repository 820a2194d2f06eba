"""For data too wide for a d×d matrix: coordinates in which features are centred and scaled, nothing more."""

import math
from collections.abc import Callable

import numpy as np

from .._objective.objective import HALF_SQUARED
from .._rows.questions import slope
from .._runtime.numbers import Floats
from .search import Search


class Scaled:
    """A move v here is Δw = v·unit and Δb = v[-1] − mean·Δw. The Hessian's diagonal is then `stiffness`."""

    def __init__(self, search: Search, stiffness: float) -> None:
        moments, self.search = search.moments, search
        self.ridge = 2 * search.objective.l2 / stiffness
        self.mean = moments.mean[:-1] * search.fit_bias
        spread = search.variance + self.ridge
        self.unit = np.append(search.live / np.sqrt(np.where(search.live, spread, 1)), search.fit_bias)

    def move(self, v: Floats) -> Floats:
        move: Floats = v * self.unit
        move[-1] -= self.mean @ move[:-1]
        return move

    def gradient(self, point: Floats, loss_slope: Floats, l2: float) -> Floats:
        """Of the loss and the l2 term."""
        gradient = loss_slope[:-1].copy()
        gradient[:-1] += 2 * l2 * point[:-1] - self.mean * gradient[-1]
        gradient *= self.unit
        return gradient

    def bend(self, v: Floats) -> Floats:
        """Hessian·v / stiffness, in one pass over the rows."""
        move = self.move(v)
        return self.gradient(move, slope(self.search.source, HALF_SQUARED, move, targets=False), self.ridge / 2)


def tridiagonal_eigenvalues(diagonal: list[float], beside: list[float]) -> Floats:
    return np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside, -1))


def largest_eigenvalue(times: Callable[[Floats], Floats], size: int, *, harmless: float = 0) -> float:
    """Lanczos iteration on a symmetric operator. It stops early once the answer is clearly below `harmless`."""
    v = np.random.default_rng(0).standard_normal(size)
    v, before, length, estimate = v / math.sqrt(v @ v), np.zeros(size), 0.0, 0.0
    diagonal: list[float] = []
    beside: list[float] = []
    for count in range(1, 300):
        image = times(v) - length * before
        diagonal.append(float(image @ v))
        previous, estimate = estimate, float(tridiagonal_eigenvalues(diagonal, beside)[-1])
        image -= diagonal[-1] * v
        length = float(np.hypot.reduce(image))  # its square may overflow
        # Kuczyński and Woźniakowski: from a random start, the estimate falls short by about (log size / count)².
        clear = estimate < harmless * (1 - (math.log(100 * size) / count) ** 2 / 2)
        if clear or length <= 1e-10 * estimate or estimate - previous <= 1e-10 * estimate:
            break
        beside.append(length)
        before, v = v, image / length
    return estimate

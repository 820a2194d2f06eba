"""What every solver of `fit` shares: the problem, the point reached so far, and the trail behind it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._objective.objective import Clip, Objective
from .._rows.moments import Moments
from .._rows.question import Source
from .._rows.questions import slope
from .._runtime.cached import cached_property
from .._runtime.numbers import EPSILON, Floats
from .._runtime.progress import Progress

CONVERGED = 1e-6  # how near its minimum, relatively, an objective must be to count as converged


def path_length(features: int) -> int:
    """The most points kept of a path, which bounds its memory however wide the data."""
    return max(1, min(1024, (1 << 15) // (features + 1)))


class Reading(NamedTuple):
    """The objective at a point, and the slope of its loss term there."""

    value: float
    slope: Floats


@dataclass
class Search:
    source: Source
    objective: Objective
    fit_bias: bool
    moments: Moments
    point: Floats  # the weights, then the bias
    warm: bool = False  # whether the point came from the user
    tol: float = 0.0
    max_iterations: float = math.inf

    history: list[float] = field(default_factory=list)
    path: list[Floats] = field(default_factory=list)
    value: float = math.inf  # the objective at the point, once a solver has ended
    gap: float = math.inf  # and how far above the minimum it may be
    trouble: str = ""  # why the solver gave up, if it knows better than "out of iterations"
    progress: Progress = field(default_factory=lambda: Progress("fit", None, " steps"))

    @property
    def variance(self) -> Floats:
        """Of each feature: about its mean or, with no bias to take that up, about zero."""
        return (self.moments.variance if self.fit_bias else self.moments.mean_square)[:-1]

    @cached_property
    def live(self) -> "np.ndarray[tuple[int], np.dtype[np.bool_]]":
        """Which features vary by more than rounding. Without a bias, any that is not all zero."""
        return self.variance > (4 * EPSILON) ** 2 * self.moments.mean_square[:-1]

    @cached_property
    def blur(self) -> float:
        """The relative rounding error of a gradient, which grows with the features' offsets."""
        variance, mean_square = self.moments.variance[:-1], self.moments.mean_square[:-1]
        varying = variance > (4 * EPSILON) ** 2 * mean_square
        return EPSILON * math.sqrt((mean_square[varying] / variance[varying]).max(initial=1))

    @property
    def spent(self) -> bool:
        return len(self.history) >= self.max_iterations

    @property
    def converged(self) -> bool:
        sound = not self.trouble and math.isfinite(self.value)
        return sound and min(self.gap, self.value) <= CONVERGED * self.value + self.floor()

    def measure(self, loss: Clip, point: Floats) -> Reading:
        found = slope(self.source, loss, point)
        return Reading(float(found[-1]) + self.objective.penalty(point[:-1]), found)

    def advance(self, value_before: float, point: Floats) -> None:
        self.history.append(value_before)
        if len(self.path) < path_length(self.source.columns):
            self.path.append(self.point)
        self.point = point
        self.progress.advance()

    def rounding(self) -> float:
        """The rounding error of a typical residual at this point."""
        size = np.sqrt(self.moments.mean_square[:-1]) @ np.abs(self.point[:-1]) + abs(self.point[-1])
        return EPSILON * float(size)

    def floor(self) -> float:
        """An objective this small is an exact fit: its residuals are a billionth of the target's spread."""
        stiffness, low, high = Clip.of(self.objective.loss)
        variance = float(self.moments.variance[-1]) or float(self.moments.mean_square[-1])
        # Runaway weights round coarsely too, which is no excuse for a poor fit.
        excused = 0.03 * math.sqrt(variance) + 100 * EPSILON * math.sqrt(self.moments.mean_square[-1])
        r = 1e-9 * math.sqrt(variance) + min(8 * self.rounding(), excused)
        return r * min(stiffness * r, max(-low, high))

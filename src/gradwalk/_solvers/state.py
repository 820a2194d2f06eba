"""What every solver of `fit` shares: the problem, the point reached so far, and the trail behind it."""

import math
from dataclasses import dataclass, field

import numpy as np

from .._objective.losses import RowLoss
from .._objective.penalties import Penalty
from .._rows.line import Line
from .._rows.moments import Moments
from .._rows.question import Source
from .._rows.questions import ValueAndGradient, mean_loss
from .._runtime.cached import cached_property
from .._runtime.numbers import EPSILON, Floats, Mask
from .._runtime.progress import Progress
from .solution import CONVERGED, path_length

CONSTANT = (4 * EPSILON) ** 2  # a variance this small beside the mean square is all rounding
VALUE_ROUNDING = 1e-14  # a relative change in the objective that its own rounding could explain
EXACT_FIT = 1e-9  # residuals this small beside the target's spread count as zero
EXCUSED_ROUNDING = 0.03  # and up to this, if rounding explains them. Runaway weights round coarsely too


@dataclass
class SolverState:
    source: Source
    loss: RowLoss
    penalty: Penalty
    fit_bias: bool
    moments: Moments
    point: Line
    warm: bool = False  # whether the point came from the user
    tol: float = 0.0
    max_iterations: float = math.inf

    history: list[float] = field(default_factory=list)
    path: list[Floats] = field(default_factory=list)
    value: float = math.inf  # the objective at the point, once a solver has ended
    gap: float = math.inf
    trouble: str = ""  # why the solver gave up, if it knows better than "out of iterations"
    progress: Progress = field(default_factory=lambda: Progress("fit", None, " steps"))

    @cached_property
    def centre(self) -> Floats:
        """The features' means or, with no bias to take those up, zero."""
        centre: Floats = self.moments.x.mean * self.fit_bias
        return centre

    @property
    def variance(self) -> Floats:
        """Of each feature, about its centre."""
        variance: Floats = self.moments.x.variance if self.fit_bias else self.moments.x.mean_square
        return variance

    @cached_property
    def varying(self) -> Mask:
        """Which features differ from their centres by more than rounding."""
        varying: Mask = self.variance > CONSTANT * self.moments.x.mean_square
        return varying

    @cached_property
    def gradient_rounding(self) -> float:
        """The relative rounding error of a gradient, which grows with the features' offsets."""
        x = self.moments.x
        varying = x.variance > CONSTANT * x.mean_square
        return EPSILON * math.sqrt((x.mean_square[varying] / x.variance[varying]).max(initial=1))

    def residual_rounding(self) -> float:
        """The rounding error of a typical residual at this point."""
        size = np.sqrt(self.moments.x.mean_square) @ np.abs(self.point.weights) + abs(self.point.bias)
        return EPSILON * float(size)

    def exact_fit_value(self) -> float:
        """An objective this small is an exact fit."""
        y, kernel = self.moments.y, self.loss.kernel
        spread = math.sqrt(y.variance or y.mean_square)
        excused = EXCUSED_ROUNDING * spread + 100 * EPSILON * math.sqrt(y.mean_square)
        r = EXACT_FIT * spread + min(8 * self.residual_rounding(), excused)
        return r * min(kernel.curvature * r, max(-kernel.low, kernel.high))

    @property
    def out_of_iterations(self) -> bool:
        return len(self.history) >= self.max_iterations

    @property
    def converged(self) -> bool:
        sound = not self.trouble and math.isfinite(self.value)
        return sound and min(self.gap, self.value) <= CONVERGED * self.value + self.exact_fit_value()

    def measure(self, loss: RowLoss, point: Line) -> ValueAndGradient:
        """The objective under this loss, and the gradient of its loss term, from one pass over the rows."""
        value, gradient = mean_loss(self.source, loss, point)
        return ValueAndGradient(value + self.penalty.value(point.weights), gradient)

    def advance(self, value_before: float, point: Line) -> None:
        self.history.append(value_before)
        if len(self.path) < path_length(self.source.columns):
            self.path.append(self.point.vector)
        self.point = point
        self.progress.advance()

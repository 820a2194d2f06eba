"""What every solver of `fit` shares: the problem, the point reached so far, and the trail behind it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._kernels import native
from .._objective.losses import RowLoss
from .._objective.penalties import Penalty, Strength
from .._rows.line import Line
from .._rows.moments import Moments
from .._rows.questions import ExactLossAt, LossSums, ValueAndGradient, hessian_product, mean_loss
from .._rows.source import Source
from .._runtime.cached import cached_property
from .._runtime.numbers import EPSILON, Floats, Mask, packed
from .._runtime.progress import Progress
from .solution import CONVERGED, path_length
from .whitening import Whitening

VALUE_ROUNDING = 1e-14  # a relative change in the objective that its own rounding could explain
EXACT_FIT = 1e-9  # residuals this small beside the target's spread count as zero
EXCUSED_ROUNDING = 0.03  # and up to this, if rounding explains them. Runaway weights round coarsely too
TARGET_ROUNDING = 100 * EPSILON  # or up to this beside the target's size, which may have no spread at all
ROUNDING_MARGIN = 8  # times a typical residual's rounding: the most that it explains


class Visit(NamedTuple):
    """A point that was measured, and the objective there under this loss."""

    loss: RowLoss
    point: Line
    value: float


@dataclass
class Regression:
    """Rows whose moments are known, and the objective to minimise on them."""

    source: Source
    moments: Moments  # of its rows: full, or only the diagonal
    loss: RowLoss
    penalty: Penalty
    fit_bias: bool

    @cached_property
    def centre(self) -> Floats:
        """The features' means or, with no bias to take those up, zero."""
        return np.asarray(self.moments.x.mean * self.fit_bias)

    @cached_property
    def variance(self) -> Floats:
        """The variance of each feature about its centre."""
        return np.asarray(self.moments.x.about_centre(self.fit_bias))

    @cached_property
    def varying(self) -> Mask:
        """Which features differ from their centres by more than rounding."""
        return np.asarray(self.moments.x.varying(self.fit_bias))

    @property
    def plain_curvature(self) -> float:
        """The curvature at which squared loss weighs about as much against the penalty as the real loss does."""
        return self.loss.curvature if self.loss.smooth else 1 / (math.sqrt(self.moments.y.variance) or 1)

    def shares(self) -> Floats:
        """Each row's share of the total sample weight, for rows that are collected."""
        block = self.source.collect()
        return np.divide(np.ones(len(block.y)) if block.s is None else block.s, self.moments.weight, dtype=np.float64)

    def flat_line(self) -> Line:
        """The line that has no weights, and any bias at the target's mean."""
        return Line.of(np.zeros(self.source.columns), self.moments.y.mean * self.fit_bias)

    def uncentred(self, centred: Line) -> Line:
        """The line on the features that predicts as this one does on the centred features."""
        return Line.of(centred.weights, centred.bias - self.centre @ centred.weights)

    def turned(self, line: Line, weights: Floats) -> Line:
        """The line with the allowed weights nearest these, which predicts at the centre as the given line does."""
        weights = self.penalty.within_bounds(weights)
        return Line.of(weights, line.bias + self.centre @ (line.weights - weights))

    def hessian_product(self, centred: Line, ridge: Strength | None = None) -> Line:
        """(A + ridge)·move, for the Gram matrix A of the centred features and a column of ones, from one pass."""
        product = hessian_product(self.source, self.uncentred(centred)).centred(self.centre)
        if ridge is not None:
            product.weights += ridge * centred.weights
        return product


@dataclass
class SolverState(Regression):
    """A regression that is being solved. A solver moves its point, and sets the value and the gap there."""

    point: Line
    warm: bool = False  # whether the point came from the user
    tol: float = 0.0
    max_iterations: float = math.inf
    is_trial: bool = False  # whether to leave off as soon as the next method looks the quicker
    whitening: Whitening | None = None  # of the unweighted Hessian, once a solver has made one

    history: list[float] = field(default_factory=list)
    path: list[Floats] = field(default_factory=list)
    # A solver's findings at the point. Both are infinite until it has made them, and again after every move.
    value: float = math.inf
    gap: float = math.inf
    best: Visit | None = None  # the lowest point measured
    exact: bool = False  # whether passes go by double-double
    trouble: str = ""  # why the solver gave up, if it knows better than "out of iterations"
    progress: Progress = field(default_factory=lambda: Progress("fit", None, " steps"))

    @cached_property
    def sizes(self) -> Floats:
        """The root mean square of each feature, and then 1 for the bias."""
        return Line.of(np.sqrt(self.moments.x.mean_square), 1).vector

    @cached_property
    def constant(self) -> tuple[int, ...]:
        """The positions of the features that do not vary."""
        return tuple((~self.varying).nonzero()[0].tolist())

    @cached_property
    def gradient_rounding(self) -> float:
        """The relative rounding error of a gradient, which grows with the features' offsets."""
        x = self.moments.x
        varying = x.varying()
        return EPSILON * math.sqrt((x.mean_square[varying] / x.variance[varying]).max(initial=1))

    def residual_rounding(self) -> float:
        """The rounding error of a typical residual at this point. Exact passes leave only the line's own."""
        sizes = np.append(np.sqrt(self.variance), 1) if self.exact else self.sizes
        return EPSILON * float(sizes.dot(abs(self.point.vector)))

    def exact_fit_value(self) -> float:
        """The value of the objective up to which a fit counts as exact."""
        y, kernel = self.moments.y, self.loss.kernel
        spread = math.sqrt(y.variance or y.mean_square)
        excused = EXCUSED_ROUNDING * spread + TARGET_ROUNDING * math.sqrt(y.mean_square)
        r = EXACT_FIT * spread + min(ROUNDING_MARGIN * self.residual_rounding(), excused)
        return r * min(kernel.curvature * r, max(-kernel.low, kernel.high))

    @property
    def out_of_iterations(self) -> bool:
        return len(self.history) >= self.max_iterations

    @property
    def converged(self) -> bool:
        """Whether the gap, or the objective itself, is small enough to call this point the minimum."""
        sound = not self.trouble and math.isfinite(self.value)
        near = min(self.gap, self.value) - CONVERGED * self.value
        return bool(sound and (near <= 0 or near <= self.exact_fit_value()))

    def measure(self, loss: RowLoss, point: Line, *, exact: bool = False) -> ValueAndGradient:
        """The objective under this loss, and its loss term's gradient for the centred features, from one pass."""
        if exact or self.exact:
            value, gradient = self._exact_mean_loss(loss, point)
        else:
            value, gradient = mean_loss(self.source, loss, point)
            gradient = gradient.centred(self.centre)
        value += self.penalty.value(point.weights)
        lowest = self.best is None or self.best.loss is not loss or value < self.best.value
        if loss is self.loss and lowest and self.penalty.allows(point.weights):
            self.best = Visit(loss, point, value)
        return ValueAndGradient(value, gradient)

    def value_by_moments(self) -> float:
        """The objective at the point, for squared loss and full moments."""
        error = float(self.moments.residual(self.point.vector).mean_square())
        return self.loss.curvature / 2 * error + self.penalty.value(self.point.weights)

    def use_exact_passes(self) -> None:
        """Measure in double-double from now on."""
        if not self.exact:
            self.exact, self.best = True, None  # earlier values were too coarse to compare with those to come

    def _exact_mean_loss(self, loss: RowLoss, point: Line) -> ValueAndGradient:
        sums = self.source.reduce(ExactLossAt(loss, point)).copy()
        if self.fit_bias:  # before rounding, as a large mean would cancel most of the digits
            native.centre_exact_sums(sums, packed(self.moments.origin), packed(self.moments.offset))
        high, low = sums
        return LossSums(high + low).mean()

    def value_rounding(self, loss: RowLoss, value: float) -> float:
        """How far the residuals' rounding can move an objective of this value."""
        kernel = loss.kernel
        steepest = min(math.sqrt(2 * value) * math.sqrt(kernel.curvature), max(-kernel.low, kernel.high))
        return self.residual_rounding() * steepest + VALUE_ROUNDING * value

    def moved(self, move: Line) -> Line:
        """The point plus a move. Rounding may not take it past a bound, nor, times an offset, shift its predictions."""
        point = self.point + move
        if not (self.exact or self.penalty.bounds):
            return point
        weights = self.penalty.within_bounds(point.weights)
        lost = move.weights - (weights - self.point.weights)
        return Line.of(weights, point.bias + self.centre @ lost)

    def advance(self, value_before: float, point: Line) -> None:
        """Move to a point, and record the objective at the one that is left."""
        if not native.is_finite(point.vector):
            raise FloatingPointError("a step overflowed")
        self.history.append(value_before)
        if len(self.path) < path_length(self.source.columns):
            self.path.append(self.point.vector)
        self.point = point
        self.value = self.gap = math.inf
        self.progress.advance()

"""Questions about a given line: its predictions, its loss and gradient, and the sizes of its residuals."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels import native
from .._objective.losses import HALF_SQUARED, RowLoss
from .._runtime.numbers import Floats, packed
from .blocks import Block
from .line import Line
from .question import Question
from .source import Source

NO_WEIGHT = "sample_weight is zero for every row, so there is nothing to fit"
TOO_LARGE = "the numbers are too large: the arithmetic overflows. Rescale the data or the weights"
HISTOGRAM_BINS = 2050  # 48 kB with their bounds. More would need fewer passes, but leave the first cache


@dataclass
class Predictions(Question[bool]):
    """Whether every x·w + b is finite. They are written to `out`.

    Dense rows must also be within any `bounds`, shape (2, d), which costs no further pass.
    """

    w: Floats
    b: float
    out: Floats
    bounds: Floats | None = None

    def is_shared(self, block: Block) -> bool:
        return True

    def answer(self, block: Block) -> bool:
        out = self.out[block.first : block.first + block.X.shape[0]]
        if not (finite := block.predict(self.w, self.b, out, self.bounds)):
            block.refuse_bad_values()
        return finite

    def merge(self, left: bool, right: bool) -> bool:
        return left and right


class ValueAndGradient(NamedTuple):
    value: float
    gradient: Line


class LossSums(NamedTuple):
    """Σ s·(ℓ′·x, ℓ′, ℓ, 1), as the kernels write them."""

    vector: Floats  # shape (d + 3,)

    @property
    def loss(self) -> float:
        return self.vector.item(-2)

    @property
    def weight(self) -> float:
        return self.vector.item(-1)

    def mean(self) -> ValueAndGradient:
        means = self.vector[:-1] / self.weight
        return ValueAndGradient(means.item(-1), Line(means[:-1]))


@dataclass
class LossAt(Question[LossSums]):
    loss: RowLoss
    point: Line
    targets: bool = True  # if not, they count as zero
    gradient: bool = True  # if not, the weights' part may be left out

    def is_shared(self, block: Block) -> bool:
        return True

    def answer(self, block: Block) -> LossSums:
        rows, w = block.stored().open(block.y if self.targets else None, block.s), block.to_stored(self.point.weights)
        stored = np.empty(rows.d + 3)
        native.loss_sums(rows, self.loss.kernel, w, self.point.bias, self.gradient, stored)
        sums = LossSums(block.to_features(stored))
        if not math.isfinite(sums.loss + sums.weight):
            block.refuse_bad_values()
        return sums

    def merge(self, left: LossSums, right: LossSums) -> LossSums:
        with np.errstate(all="ignore"):  # a diverging descent overflows, and its solver says so
            return LossSums(left.vector + right.vector)


def mean_loss(source: Source, loss: RowLoss, point: Line, *, targets: bool = True) -> ValueAndGradient:
    return source.reduce(LossAt(loss, point, targets)).mean()


def hessian_product(source: Source, direction: Line) -> Line:
    """The Hessian of half-squared loss times a direction: its gradient there, were the targets zero."""
    return mean_loss(source, HALF_SQUARED, direction, targets=False).gradient


@dataclass
class ExactLossAt(Question[Floats]):
    """The loss sums, with residuals and sums in double-double. Shape (2, d + 3): high parts, then low."""

    loss: RowLoss
    point: Line

    def answer(self, block: Block) -> Floats:
        rows = block.stored().open(block.y, block.s)
        sums = np.zeros((2, rows.d + 3))
        native.exact_loss_sums(rows, self.loss.kernel, block.to_stored(self.point.weights), self.point.bias, sums)
        return block.to_features(sums)

    def merge(self, left: Floats, right: Floats) -> Floats:
        with np.errstate(all="ignore"):  # an overflow is for the solver to report
            high = left[0] + right[0]
            taken = high - left[0]  # Knuth's two-sum gives what the addition rounded away
            return np.array([high, left[1] + ((left[0] - (high - taken)) + (right[0] - taken)) + right[1]])


def residuals(block: Block, point: Line, *, exact: bool = False) -> Floats:
    out = np.empty(block.X.shape[0])
    kernel = native.exact_residuals if exact else native.residuals
    kernel(block.stored().open(block.y, None), block.to_stored(point.weights), point.bias, out)
    return out


class Bins(NamedTuple):
    """A histogram of |r|: the weight of each bin's rows, and the extremes among them."""

    weight: Floats
    smallest: Floats
    largest: Floats


@dataclass
class Histogram(Question[Bins]):
    """A histogram of |r| whose bins are finest from `low` to `high`. The first and last take what lies outside."""

    point: Line
    low: float
    high: float
    exact: bool = False  # whether residuals need double-double

    def answer(self, block: Block) -> Bins:
        table = np.zeros((HISTOGRAM_BINS, len(Bins._fields)))
        bins = Bins(*table.T)
        bins.smallest[:] = np.inf
        s = None if block.s is None else packed(block.s)
        native.histogram(residuals(block, self.point, exact=self.exact), s, self.low, self.high, table)
        return bins

    def merge(self, left: Bins, right: Bins) -> Bins:
        return Bins(
            left.weight + right.weight,
            np.minimum(left.smallest, right.smallest),
            np.maximum(left.largest, right.largest),
        )

"""Questions about a given line: its predictions, its loss and gradient, and the sizes of its residuals."""

import math
from dataclasses import dataclass

import numpy as np

from .._kernels import native
from .._objective.objective import Clip
from .._runtime.numbers import Floats, packed
from .blocks import Block
from .question import Question, Source

NO_WEIGHT = "sample_weight is zero for every row, so there is nothing to fit"
TOO_LARGE = "the numbers are too large: the arithmetic overflows. Rescale the data or the weights"


@dataclass
class Predictions(Question[bool]):
    """Write x·w + b to `out`, and answer whether all are finite."""

    w: Floats
    b: float
    out: Floats

    def is_shared(self, block: Block) -> bool:
        return True

    def answer(self, block: Block) -> bool:
        rows = block.open(None, None)
        if not (finite := native.residuals(rows, self.w, self.b, self.out[block.first : block.first + rows.n])):
            block.refuse_bad_values()
        return finite

    def merge(self, left: bool, right: bool) -> bool:
        return left and right


@dataclass
class Slope(Question[Floats]):
    """Σ s·(ℓ′·x, ℓ′, ℓ, 1). With squared loss and no targets, that is the Hessian times (w, b)."""

    loss: Clip
    w: Floats
    b: float
    targets: bool = True
    gradient: bool = True  # if not, the weights' part may be left out

    def is_shared(self, block: Block) -> bool:
        return True

    def answer(self, block: Block) -> Floats:
        sums = np.empty(len(self.w) + 3)
        rows = block.open(block.y if self.targets else None, block.s)
        native.slope(rows, self.loss, self.w, self.b, self.gradient, sums)
        if not math.isfinite(sums[-2] + sums[-1]):
            block.refuse_bad_values()
        return sums

    def merge(self, left: Floats, right: Floats) -> Floats:
        with np.errstate(all="ignore"):  # a diverging walk overflows, and its solver says so
            return left + right


def slope(source: Source, loss: Clip, point: Floats, *, targets: bool = True) -> Floats:
    """The mean gradient for the weights and the bias, then the mean loss, at a point (weights, bias)."""
    sums = source.reduce(Slope(loss, point[:-1], point[-1], targets))
    return sums[:-1] / float(sums[-1])


@dataclass
class ExactSlope(Question[Floats]):
    """Σ s·(r·x, r, r², 1), with residuals and sums in double-double: the high parts above the low ones."""

    point: Floats

    def answer(self, block: Block) -> Floats:
        sums = np.zeros((2, len(self.point) + 2))
        native.exact_slope(block.open(block.y, block.s), self.point[:-1], self.point[-1], sums)
        return sums

    def merge(self, left: Floats, right: Floats) -> Floats:
        native.add_exact_sums(left := left.copy(), packed(right))
        return left


def residuals(block: Block, point: Floats) -> Floats:
    out = np.empty(block.X.shape[0])
    native.residuals(block.open(block.y, None), point[:-1], point[-1], out)
    return out


@dataclass
class Histogram(Question[Floats]):
    """The weight, smallest and largest |r| in each of some thousands of bins, finest from `low` to `high`."""

    point: Floats
    low: float
    high: float

    def answer(self, block: Block) -> Floats:
        bins = np.zeros((2050, 3))
        bins[:, 1] = np.inf
        s = None if block.s is None else packed(block.s)
        native.histogram(residuals(block, self.point), s, self.low, self.high, bins)
        return bins

    def merge(self, left: Floats, right: Floats) -> Floats:
        merged = np.maximum(left, right)
        merged[:, 0], merged[:, 1] = left[:, 0] + right[:, 0], np.minimum(left[:, 1], right[:, 1])
        return merged


@dataclass
class Head(Question[Floats]):
    """The first rows themselves, as the columns [x, y, s]."""

    count: int

    def answer(self, block: Block) -> Floats:
        X = block.head(0 if block.first >= self.count else self.count)
        return np.column_stack([X, block.y[: len(X)], np.ones(len(X)) if block.s is None else block.s[: len(X)]])

    def merge(self, left: Floats, right: Floats) -> Floats:
        return np.vstack([left, right[: self.count - len(left)]])

"""The moments of z = [x, y]: means and cross-products."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._kernels import native
from .._objective.losses import RowLoss
from .._runtime.cached import cached_property
from .._runtime.numbers import EPSILON, Floats
from .blocks import Block
from .line import Line
from .question import Question
from .questions import NO_WEIGHT, TOO_LARGE, residuals
from .source import Source

CONSTANT = (4 * EPSILON) ** 2  # a variance this small beside the mean square is all rounding
RECENTRINGS = 4  # passes over a block to bring its origin near its mean. One is usual, and each gains 15 digits
LEAST_WEIGHT = 1e-100  # in all: below it, products with the weights underflow
LEAST_SQUARE = 1e-280  # the same for a column's mean square


class Reweighting(NamedTuple):
    """IRLS weights: each row counts by the loss's curvature at its residual, so that moments give the Hessian."""

    loss: RowLoss
    point: Line
    damping: float  # a row where the loss is straight counts by this share of its chord's slope
    exact: bool = False  # whether residuals need double-double


def row_weights(block: Block, reweighting: Reweighting | None) -> Any:
    if reweighting is None:
        return block.s
    weights = residuals(block, reweighting.point, exact=reweighting.exact)
    native.irls_weights(reweighting.loss.kernel, reweighting.damping, weights)
    return weights if block.s is None else np.multiply(weights, block.s, out=weights)


class ColumnMoments(NamedTuple):
    """Of the features, each of shape (d,); or of the target, each a float."""

    mean: Any
    variance: Any
    mean_square: Any

    def about_centre(self, fit_bias: bool) -> Any:
        """The variance; or the mean square, if there is no bias to take up the mean."""
        return self.variance if fit_bias else self.mean_square

    def varying(self, fit_bias: bool = True) -> Any:
        """Which differ from that centre by more than rounding."""
        return self.about_centre(fit_bias) > CONSTANT * self.mean_square


@dataclass
class Moments:
    """Weighted means and centred cross-products of z, which is the d features and then the target.

    Raw moments cancel, so the mean is kept as a nearby origin plus a small offset.
    """

    rows: int
    counted: int  # rows of positive weight
    weight: float
    origin: Floats  # shape (d + 1,)
    offset: Floats
    scatter: Floats  # Σ s·(z − mean)(z − mean)ᵀ, or just its diagonal
    log_weight: float | None = None  # Σ log s over the counted rows, for the likelihood; only from the first look

    @property
    def full(self) -> bool:
        return self.scatter.ndim == 2

    @cached_property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @cached_property
    def covariance(self) -> Floats:
        return self.scatter / self.weight

    @cached_property
    def variance(self) -> Floats:
        return np.maximum(self.scatter.diagonal() if self.full else self.scatter, 0.0) / self.weight

    @cached_property
    def mean_square(self) -> Floats:
        return self.variance + self.mean * self.mean

    @cached_property
    def x(self) -> ColumnMoments:
        return ColumnMoments(self.mean[:-1], self.variance[:-1], self.mean_square[:-1])

    @cached_property
    def y(self) -> ColumnMoments:
        return ColumnMoments(self.mean.item(-1), self.variance.item(-1), self.mean_square.item(-1))

    def gram(self, fit_bias: bool) -> Floats:
        """The features' covariance, shape (d, d); about zero, if there is no bias to take up their means."""
        covariance = self.covariance[:-1, :-1]
        return covariance if fit_bias else covariance + np.outer(self.x.mean, self.x.mean)

    def residual(self, point: Line) -> "ResidualMoments":
        combination = Line.of(point.weights, -1).vector  # r = z·combination + b
        return ResidualMoments(self, combination, float(self.mean.dot(combination)) + point.bias)

    def prediction_mean_square(self, point: Line) -> float:
        w = point.weights
        mean = float(self.x.mean.dot(w)) + point.bias
        return max(float(w @ self.covariance[:-1, :-1] @ w), 0) + mean * mean

    def distance_to(self, other: "Moments") -> Floats:
        """The other's mean less this one's, to the precision of the offsets."""
        return (other.origin - self.origin) + (other.offset - self.offset)

    def merge(self, other: "Moments") -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque."""
        rows = self.rows + other.rows
        counted = self.counted + other.counted
        weight = self.weight + other.weight
        log_weight = None if self.log_weight is None or other.log_weight is None else self.log_weight + other.log_weight
        heavy, light = (self, other) if self.weight >= other.weight else (other, self)
        if not light.weight:
            return Moments(rows, counted, weight, heavy.origin, heavy.offset, heavy.scatter, log_weight)
        distance = heavy.distance_to(light)
        shift = distance * (light.weight / weight)
        scatter = (distance[:, None] if self.full else distance) * (heavy.weight * shift)
        scatter += self.scatter
        scatter += other.scatter
        return Moments(rows, counted, weight, heavy.origin, heavy.offset + shift, scatter, log_weight)


class ResidualMoments(NamedTuple):
    """Of a line's residuals, from full moments and with no pass over the rows."""

    of: Moments
    combination: Floats
    mean: float

    def mean_square(self) -> float:
        variance = float(self.combination.dot(self.of.covariance).dot(self.combination))
        return max(variance, 0) + self.mean * self.mean

    def covariance(self) -> Floats:
        """With each feature."""
        return np.asarray(self.of.covariance[:-1].dot(self.combination))


@dataclass
class MomentsOf(Question[Moments]):
    square: bool = True
    reweighting: Reweighting | None = None

    def is_shared(self, block: Block) -> bool:
        return block.shares_products(self.square)

    def answer(self, block: Block) -> Moments:
        n, d = block.X.shape
        if not n:
            scatter = np.zeros((d + 1, d + 1) if self.square else d + 1)
            return Moments(0, 0, 0.0, np.zeros(d + 1), np.zeros(d + 1), scatter)
        rows = block.open(block.y, row_weights(block, self.reweighting))
        if (counted := native.counted(rows)) < 0:
            block.refuse_bad_values()
        origin, offset = typical_row(rows), np.empty(d + 1)
        for _ in range(RECENTRINGS):
            products = block.products(rows, origin, self.square)
            scatter = np.empty((d + 1 if self.square else 1, d + 1))
            weight, moved = native.centre(products, self.square, origin, offset, scatter)
            if not moved:  # else the origin was far from the mean, and has been moved there
                break
        if not math.isfinite(weight):
            block.refuse_bad_values()
            raise ValueError(TOO_LARGE)
        return Moments(n, counted, weight, origin, offset, scatter if self.square else scatter[0])

    def merge(self, left: Moments, right: Moments) -> Moments:
        return left.merge(right)


def typical_row(rows: native.Rows) -> Floats:
    """A first origin, shape (d + 1,): the median of three rows of [x, y]."""
    median_and_rows = np.zeros((1 + 3, rows.d + 1))
    native.typical(rows, median_and_rows)
    median: Floats = median_and_rows[0]
    return median


class FirstLook(MomentsOf):
    def answer(self, block: Block) -> Moments:
        found = super().answer(block)
        found.log_weight = log_weight(block)
        return found


def log_weight(block: Block) -> float:
    """Σ log s over the rows of positive weight."""
    if block.s is None:
        return 0.0
    return float(np.log(block.s if block.s.all() else block.s[block.s > 0], dtype=np.float64).sum())


def moments(source: Source, *, full: bool = True) -> Moments:
    """The first look at the data, which also finds any bad value."""
    return checked(source.reduce(FirstLook(full)))


def checked(found: Moments) -> Moments:
    """Refuse rows that cannot be fitted."""
    if not found.weight:
        raise ValueError(NO_WEIGHT if found.rows else "there are no rows")
    if found.weight < LEAST_WEIGHT:
        raise ValueError("the sample weights are too small: their products underflow. Rescale them")
    if min(found.mean_square.tolist()) * min(found.weight, 1) < LEAST_SQUARE:
        tiny = found.mean_square * min(found.weight, 1) < LEAST_SQUARE
        covaries_with_y = found.scatter[-1] != 0 if found.full else False
        for column in np.flatnonzero(tiny & ((found.mean != 0) | covaries_with_y))[:1]:
            name = f"column {column} of X" if column < len(found.x.mean) else "y"
            raise ValueError(f"the numbers in {name} are too small: their squares underflow. Rescale them")
    return found

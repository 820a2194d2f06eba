"""The moments of z = [x, y]: means and cross-products."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._kernels import native
from .._objective.losses import RowLoss
from .._runtime.cached import cached_property
from .._runtime.numbers import EPSILON, Array, Floats
from .blocks import Block
from .line import Line
from .question import Question
from .questions import NO_WEIGHT, TOO_LARGE, residuals
from .source import Source

CONSTANT = (4 * EPSILON) ** 2  # a variance this small beside the mean square is all rounding
RECENTRINGS = 4  # passes over a block to bring its origin near its mean. One is usual, and each gains 15 digits
FAR_ORIGIN = 256  # a mean square this many times the variance has cancelled too much. Less costs a second pass
CANCELLATION = 1e-5  # the least share of its terms at which a mean square from the moments keeps enough digits
LEAST_WEIGHT = 1e-100  # in all: below it, products with the weights underflow
LEAST_SQUARE = 1e-280  # the same for a column's mean square

PerLabel: TypeAlias = Any  # a number; or an array of them, where moments have an axis of labels


class Reweighting(NamedTuple):
    """IRLS weights: each row counts by the loss's curvature at its residual, so that moments give the Hessian."""

    loss: RowLoss
    point: Line
    damping: float  # a row where the loss is straight counts by this share of its chord's slope
    exact: bool = False  # whether residuals need double-double


def row_weights(block: Block, reweighting: Reweighting | None) -> Any:
    """The sample weights, times any IRLS weights; or None if all are 1."""
    if reweighting is None:
        return block.s
    weights = residuals(block, reweighting.point, exact=reweighting.exact)
    native.irls_weights(reweighting.loss.kernel, reweighting.damping, weights)
    return weights if block.s is None else np.multiply(weights, block.s, out=weights)


def count_weighted(block: Block, s: Array | None) -> int:
    """How many of the block's rows have a positive weight in s, after refusing a negative one."""
    if s is None or (least := s.min(initial=1)) > 0:
        return int(block.X.shape[0])
    if least < 0:
        block.refuse_bad_values()
    return int(np.count_nonzero(s))


class ColumnMoments(NamedTuple):
    """The moments of each feature, with shape (d,), or those of the target, as floats."""

    mean: Any
    variance: Any
    mean_square: Any

    def about_centre(self, fit_bias: bool) -> Any:
        """The variance; or the mean square, if there is no bias to take up the mean."""
        return self.variance if fit_bias else self.mean_square

    def varying(self, fit_bias: bool = True) -> Any:
        """Which columns differ from that centre by more than rounding."""
        return self.about_centre(fit_bias) > CONSTANT * self.mean_square


@dataclass
class Moments:
    """Weighted means and centred cross-products of z, which is the d features and then the target.

    Raw moments cancel, so the mean is kept as a nearby origin plus a small offset.
    Every field may have a first axis of labels, such as folds or groups. Indexing then gives one label's moments.
    """

    rows: PerLabel
    counted: PerLabel  # rows of positive weight
    weight: PerLabel
    origin: Floats  # shape (d + 1,)
    offset: Floats
    scatter: Floats  # Σ s·(z − mean)(z − mean)ᵀ, or just its diagonal
    log_weight: PerLabel = 0.0  # Σ log s over the counted rows, for the likelihood. Only a first look measures it

    @classmethod
    def stack(cls, each: Sequence["Moments"]) -> "Moments":
        """The moments of several labels, along a new first axis."""
        return cls(*(np.array([getattr(one, name) for one in each]) for name in cls.__match_args__))

    def __getitem__(self, label: int) -> "Moments":
        counts = self.rows.item(label), self.counted.item(label), self.weight.item(label)
        return Moments(
            *counts, self.origin[label], self.offset[label], self.scatter[label], self.log_weight.item(label)
        )

    @property
    def full(self) -> bool:
        return self.scatter.ndim > self.origin.ndim

    @cached_property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @cached_property
    def covariance(self) -> Floats:
        return self.scatter / float(self.weight)

    @cached_property
    def variance(self) -> Floats:
        return np.maximum(self.scatter.diagonal() if self.full else self.scatter, 0.0) / float(self.weight)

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

    def residual(self, lines: Floats, *, targets: bool = True) -> "ResidualMoments":
        """The moments of the residuals of a line, shape (d + 1,), or of each of k lines, shape (k, d + 1).

        Without `targets` they are the moments of its predictions.
        """
        combination = lines.copy()  # r = z·combination + b
        combination[..., -1] = -targets
        return ResidualMoments(self, combination, combination.dot(self.mean) + lines[..., -1])

    def distance_to(self, other: "Moments") -> Floats:
        """The other's mean less this one's, to the precision of the offsets."""
        return (other.origin - self.origin) + (other.offset - self.offset)

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows, about the heavier's origin, by Chan, Golub and LeVeque's update."""
        weight, mine = self.weight + other.weight, np.asarray(self.weight >= other.weight)[..., None]
        heavy, light = np.maximum(self.weight, other.weight), np.minimum(self.weight, other.weight)
        distance = self.distance_to(other) * np.where(mine, 1, -1)  # from the heavier to the lighter
        shift = distance * (light / np.where(weight > 0, weight, 1))[..., None]
        pull = heavy[..., None] * shift
        scatter = distance[..., :, None] * pull[..., None, :] if self.full else distance * pull
        scatter += self.scatter
        scatter += other.scatter
        origin, offset = np.where(mine, self.origin, other.origin), np.where(mine, self.offset, other.offset) + shift
        rows, counted = self.rows + other.rows, self.counted + other.counted
        return Moments(rows, counted, weight, origin, offset, scatter, self.log_weight + other.log_weight)

    def with_target(self, origin: float, offset: float, scatter: Floats) -> "Moments":
        """The moments of these features beside another target. Its `scatter` is with each feature and then itself."""
        other = replace(self, origin=self.origin.copy(), offset=self.offset.copy(), scatter=self.scatter.copy())
        other.origin[-1], other.offset[-1] = origin, offset
        other.scatter[-1] = other.scatter[:, -1] = scatter
        return other


class ResidualMoments(NamedTuple):
    """The moments of one line's residuals, or of several lines', from full moments and with no pass over the rows."""

    of: Moments
    combination: Floats
    mean: Any  # a float for one line, and an array for several. So are the mean squares

    def mean_square(self) -> Any:
        variance = (self.combination.dot(self.of.covariance) * self.combination).sum(axis=-1)
        return np.maximum(variance, 0) + self.mean * self.mean

    def trusted_mean_square(self) -> Any:
        """The mean square; or NaN where so many of its digits cancel that it must be measured on the rows."""
        square = self.mean_square()
        return np.where(square > CANCELLATION * (self.combination**2).dot(self.of.variance), square, np.nan)

    def covariance(self) -> Floats:
        """The covariance of one line's residuals with each feature."""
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
        s = row_weights(block, self.reweighting)
        rows, counted = block.stored().open(block.y, s), count_weighted(block, s)
        origin, offset = block.first_origin(rows), np.empty(d + 1)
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


class FirstLook(MomentsOf):
    """The moments, with the logarithms of the sample weights."""

    def answer(self, block: Block) -> Moments:
        found = super().answer(block)
        found.log_weight = 0.0 if block.s is None else float(log_weights(block.s).sum())
        return found


def log_weights(s: Floats) -> Floats:
    """The logarithm of each sample weight, or zero for a row of no weight."""
    return np.asarray(np.log(s if s.all() else np.where(s > 0, s, 1), dtype=np.float64))


def moments(source: Source, *, full: bool = True) -> Moments:
    """The moments of all the rows, from a first look that also finds any bad value."""
    return checked(source.reduce(FirstLook(full)))


def checked(found: Moments) -> Moments:
    """The moments as they are, after refusing rows that cannot be fitted."""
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

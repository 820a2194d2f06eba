"""Questions about the shape of the data: the moments of [x, y], and its QR factor."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._kernels import native
from .._objective.objective import Clip
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats
from .._runtime.threads import interruptibly, serial_blas
from .blocks import Block
from .question import Question, Source
from .questions import NO_WEIGHT, TOO_LARGE, residuals


class Bending(NamedTuple):
    """Reweight each row by how sharply a loss bends at its residual: moments then give the Hessian."""

    loss: Clip
    point: Floats
    damping: float


def _weights(block: Block, bending: Bending | None) -> Any:
    if bending is None:
        return block.s
    curvature = residuals(block, bending.point)
    native.curvatures(bending.loss, bending.damping, curvature)
    return curvature if block.s is None else np.multiply(curvature, block.s, out=curvature)


@dataclass
class Moments:
    """Weighted means and centred cross-products of the features, with the target last.

    Raw moments cancel, so the mean is kept as a nearby origin plus a small offset.
    """

    rows: int
    counted: int  # rows of positive weight
    weight: float
    origin: Floats
    offset: Floats
    scatter: Floats  # Σ s·(z − mean)(z − mean)ᵀ, or just its diagonal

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
        return np.maximum(self.scatter.diagonal() if self.full else self.scatter, 0) / self.weight

    @cached_property
    def mean_square(self) -> Floats:
        return self.variance + self.mean * self.mean

    def merge(self, other: "Moments") -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque."""
        rows, counted, weight = (
            self.rows + other.rows,
            self.counted + other.counted,
            self.weight + other.weight,
        )
        heavy, light = (self, other) if self.weight >= other.weight else (other, self)
        if not light.weight:
            return Moments(rows, counted, weight, heavy.origin, heavy.offset, heavy.scatter)
        gap = (light.origin - heavy.origin) + (light.offset - heavy.offset)
        shift = gap * (light.weight / weight)
        scatter = (gap[:, None] if self.full else gap) * (heavy.weight * shift)
        scatter += self.scatter
        scatter += other.scatter
        return Moments(rows, counted, weight, heavy.origin, heavy.offset + shift, scatter)


@dataclass
class MomentsOf(Question[Moments]):
    square: bool = True
    bending: Bending | None = None

    def is_shared(self, block: Block) -> bool:
        return block.shares_products(self.square)

    def answer(self, block: Block) -> Moments:
        n, d = block.X.shape
        work = np.zeros((4, d + 1))
        origin, offset = work[0], work[1]
        if not n:
            return Moments(0, 0, 0.0, origin, offset, np.zeros((d + 1,) * (1 + self.square)))
        rows = block.open(block.y, _weights(block, self.bending))
        if (counted := native.counted(rows)) < 0:
            block.refuse_bad_values()
        native.typical(rows, work)
        for _ in range(4):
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


def moments(source: Source, *, full: bool = True) -> Moments:
    """The first look at the data, which also finds any bad value."""
    found = source.reduce(MomentsOf(full))
    if not found.weight:
        raise ValueError(NO_WEIGHT if found.rows else "there are no rows")
    if found.weight < 1e-100:
        raise ValueError("the sample weights are too small: their products underflow. Rescale them")
    if min(found.mean_square.tolist()) * min(found.weight, 1) < 1e-280:
        tiny, nonzero = found.mean_square * min(found.weight, 1) < 1e-280, found.mean != 0
        for column in np.flatnonzero(tiny & (nonzero | (found.scatter[-1] != 0 if found.full else False)))[:1]:
            name = f"column {column} of X" if column < source.columns else "y"
            raise ValueError(f"the numbers in {name} are too small: their squares underflow. Rescale them")
    return found


@dataclass
class Factor(Question[Floats]):
    """R in √s·([x, y] − origin) = QR. RᵀR is the scatter, but R keeps twice the digits of weak directions."""

    origin: Floats
    bending: Bending | None = None
    square = True

    def answer(self, block: Block) -> Floats:
        rows = block.open(block.y, _weights(block, self.bending))
        factor = np.empty((0, rows.d + 1))
        height = max(1024, 2 * rows.d)
        for first in range(0, rows.n, height):
            z = np.empty((rows.d + 2, min(height, rows.n - first)))
            native.stage(rows, first, z.shape[1], self.origin, z)
            factor = self.merge(factor, z[:-1].T)
        return factor

    def merge(self, left: Floats, right: Floats) -> Floats:
        both = np.concatenate([left.T, right.T], axis=1).T
        return triangle(both) if len(both) > both.shape[1] else both


def triangle(matrix: Floats) -> Floats:
    """The R of a QR factorisation."""
    with serial_blas():
        return np.asarray(interruptibly(lambda tall: np.linalg.qr(tall, mode="r"), matrix))

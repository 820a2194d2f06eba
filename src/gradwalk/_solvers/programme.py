"""Quantile loss about a point, as a linear programme for the simplex method: linear·v + Σ max(low·r, high·r).

It has a term for each of the penalty's corners and each row near the line. Other rows are taken to keep their sides,
so they add up to the linear part. That can only lower the loss, so the programme's minimum is a lower bound.
"""

import math
from typing import NamedTuple

import numpy as np

from .._kernels import native
from .._objective.losses import QuantileLoss
from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.questions import LossAt
from .._runtime.numbers import Floats
from .corners import START_RIDGE, WALL, PenaltyCorners
from .gram import whiten
from .state import VALUE_ROUNDING, SolverState

STEPS_A_FEATURE = 30  # at most. Three are usual
JITTER = 1e-10  # beside a typical residual. It breaks the ties at which the method could circle
ROUNDING_MARGIN = 16  # times a residual's rounding: up to here it is zero
SHIFTS_IN_BAND = 2.8  # near rows serve while their band is so many times the root mean square change in r
FLAT = 1e-12  # a slope, for whitened features, that is not worth following


class NearRows(NamedTuple):
    """The rows nearest a line."""

    block: Block
    r: Floats
    distances: Floats
    band: float  # no other row has a smaller |r|
    loss: float  # Σ s·ℓ, over the others too


class Coordinates:
    """Whitened features, and then the bias if there is one. In these, the steepest edge leads nearest the minimum."""

    def __init__(self, state: SolverState) -> None:
        self.state, self.corners = state, PenaltyCorners(state)
        basis = whiten(state, None if state.penalty.smooth else START_RIDGE * state.variance).basis
        self.to_weights = np.column_stack([basis, np.zeros((len(basis), int(state.fit_bias)))])
        self.size, self.gram = self.to_weights.shape[1], state.moments.gram(state.fit_bias)
        of_corners, outwards = self.to_weights[self.corners.features], self.corners.outwards
        self.units = np.linalg.norm(of_corners, axis=1)  # of each corner's weight, for a unit of its term's r
        self.of_corners = of_corners / self.units[:, None]
        # A corner's slopes are ∓ l1·per_l1, and a wall on the outer side of a bound.
        self.per_l1 = (outwards == 0) * self.corners.l1 * self.corners.share * self.units / (state.penalty.l1 or 1)
        self.walls = WALL * np.array([np.minimum(outwards, 0), np.maximum(outwards, 0)])

    def of(self, block: Block, out: Floats | None = None) -> Floats:
        """The coordinates of the block's rows."""
        rows: Floats = np.matmul(block.head(block.X.shape[0]) - self.state.centre, self.to_weights, out=out)
        if self.state.fit_bias:
            rows[:, -1] = 1
        return rows


class Programme:
    """The programme about the state's point, its *origin*. It goes on from its last vertex if l1 has changed."""

    def __init__(self, coordinates: Coordinates, near: NearRows) -> None:
        self.coordinates, self.state, self.band = coordinates, coordinates.state, near.band
        state, size, self.corners = self.state, coordinates.size, len(coordinates.units)
        self.origin = state.point
        self.r = np.append(coordinates.corners.offsets(self.origin.weights) / coordinates.units, near.r)
        self.matrix = np.empty((len(self.r), size))
        self.matrix[: self.corners] = coordinates.of_corners
        coordinates.of(near.block, self.matrix[self.corners :])
        shares = np.broadcast_to(1.0 if near.block.s is None else near.block.s, len(near.r)) / state.moments.weight
        self.limits = np.hstack([coordinates.walls, np.outer(state.loss.kernel[1:], shares)])  # low, then high
        self.linear, self.origin_loss = self._far_gradient(near, shares), near.loss / state.moments.weight

        self.rounding, sizes = ROUNDING_MARGIN * state.residual_rounding(), np.abs(self.r)
        clear = sizes[sizes > self.rounding / math.sqrt(JITTER)]
        self.scale = np.sort(clear)[len(clear) // 2] if len(clear) else math.sqrt(state.moments.y.mean_square) or 1.0
        self.typical = self.scale * state.moments.counted / len(near.r)  # about the median |r| of all the rows
        jitter = JITTER * self.scale + self.rounding
        self.basis, self.edges = np.full(size, -1, np.int32), np.eye(size)
        self.simplex = native.Simplex(self.matrix, self.basis, self.edges)
        self.simplex.hold(np.flatnonzero(sizes <= jitter).astype(np.int32))
        self.shaken, self.slopes = self._shaken(jitter), np.empty(len(self.r))

    def _far_gradient(self, near: NearRows, shares: Floats) -> Floats:
        """The gradient of the rows that are not near."""
        state = self.state
        if near.band == math.inf:
            return np.zeros(self.coordinates.size)
        # On a rounded corner, the near rows' slopes do not hang on the signs of their rounding errors.
        rounded = QuantileLoss(-state.loss.kernel.low, near.band)
        gradient = state.measure(rounded, self.origin).gradient
        linear = gradient.weights @ self.coordinates.to_weights
        linear[-1] += gradient.bias * state.fit_bias
        return np.asarray(linear - (shares * rounded.gradient(near.r)) @ self.matrix[self.corners :])

    def _shaken(self, jitter: float) -> Floats:
        """Each r outside the basis moved a little away from its corner, to a side that no bound forbids."""
        draws, sizes = np.random.default_rng(0).uniform(-jitter, jitter, len(self.r)), np.abs(self.r)
        sides = np.where(sizes > self.rounding, self.r, draws)
        sides[: self.corners] -= self.coordinates.walls.sum(axis=0)
        shaken: Floats = np.copysign(sizes + np.abs(draws), sides)
        shaken[self.basis[self.basis >= 0]] = 0
        return shaken

    def serves(self, line: Line) -> bool:
        """Whether the far rows are likely to keep their sides as far as this line."""
        if self.band == math.inf:
            return True
        move = line.vector - self.origin.vector
        mean_square = move[:-1] @ self.coordinates.gram @ move[:-1] + (move[-1] + self.state.centre @ move[:-1]) ** 2
        return bool(SHIFTS_IN_BAND**2 * mean_square <= self.band**2)

    def origin_value(self) -> float:
        """The objective at the origin."""
        return float(self.origin_loss) + self.state.penalty.value(self.origin.weights)

    def value_at(self, line: Line) -> float:
        """The objective at this line, from a pass."""
        state = self.state
        if state.exact:
            return state.measure(state.loss, line).value
        sums = state.source.reduce(LossAt(state.loss, line, gradient=False))
        return sums.loss / sums.weight + state.penalty.value(line.weights)

    def solve(self) -> Line | None:
        """The minimum, or None if the near rows do not bound it."""
        coordinates, (low, high) = self.coordinates, self.limits
        l1 = self.state.penalty.l1 * coordinates.per_l1
        low[: self.corners], high[: self.corners] = coordinates.walls[0] - l1, coordinates.walls[1] + l1
        kernel = self.state.loss.kernel
        # At an extreme quantile, nearly every row of the minimum lies on the gentle side of the loss.
        flat = FLAT * min(-kernel.low, kernel.high, self.origin_loss / self.scale)
        most_steps = STEPS_A_FEATURE * (coordinates.size + 3)
        bounded = self.simplex.minimise(low, high, self.linear, self.shaken, self.slopes, flat, most_steps)
        return self._vertex() if bounded else None

    def gap(self) -> float:
        """By how much the objective at the origin can exceed the minimum, from the duals of the last solve."""
        (low, high), slopes = self.limits, np.clip(self.slopes, *self.limits)
        imbalance = slopes @ self.matrix + self.linear
        return float(
            (np.where(self.r > 0, high, low) - slopes) @ self.r + math.sqrt(imbalance @ imbalance) * self.scale
        )

    def _vertex(self) -> Line:
        """The line that puts the basis on its corners, with no jitter. A weight on a corner is exactly there."""
        coordinates, state, held = self.coordinates, self.state, self.basis >= 0
        terms, edges, corners = self.basis[held], self.edges[held], coordinates.corners
        move = -self.r[terms] @ edges
        move -= (self.r[terms] + self.matrix[terms] @ move) @ edges  # against the rounding that the edges gather
        weights = self.origin.weights + coordinates.to_weights @ move
        if self.corners:
            offsets = self.r[: self.corners] + coordinates.of_corners @ move
            cornered = np.abs(offsets) <= self.rounding + VALUE_ROUNDING * math.sqrt(move @ move)
            cornered[terms[terms < self.corners]] = True
            weights[corners.features[cornered]] = corners.places[cornered]
        return state.turned(Line.of(self.origin.weights, self.origin.bias + move[-1] * state.fit_bias), weights)

"""A penalty's corners, as terms of an interior-point method: zero under l1, and either bound."""

import math

import numpy as np

from .._runtime.numbers import Floats, Mask
from .barrier import Barrier
from .state import SolverState

START_RIDGE = 1e-3  # beside its feature's variance: what stands in for a weight's corners in the plain model
WALL = 1e100  # the slope beyond a bound, which no other term can overcome


class PenaltyCorners:
    """Each array has an entry for each corner. Its term has the share of one row, and its r is the weight's offset."""

    def __init__(self, state: SolverState) -> None:
        penalty, d = state.penalty, state.source.columns
        self.state, self.share = state, 1 / state.moments.counted
        l1, zeros = np.broadcast_to(penalty.l1_strength, d), np.zeros(d)
        lower, upper = penalty.bounds or (zeros - np.inf, zeros + np.inf)
        movable = state.varying & (lower < upper)
        self.l2_curvatures = np.where(movable, 2 * penalty.l2_strength, np.inf)  # of each feature

        kinds, self.features = np.nonzero(movable & np.array([l1 > 0, lower > -np.inf, upper < np.inf]))
        self.places = np.array([zeros, lower, upper])[kinds, self.features]
        self.outwards = np.array([0, -1, 1])[kinds]  # the way out of a bound
        self.l1 = l1[self.features] / self.share
        self.spread = np.sqrt(state.variance[self.features])

    def offsets(self, w: Floats) -> Floats:
        """How far each corner's weight lies above it."""
        return w[self.features] - self.places

    def by_feature(self, values: Floats | float) -> Floats:
        """Σ share·value over each feature's corners."""
        return np.asarray(self.share * np.bincount(self.features, values, len(self.l2_curvatures)))

    def barrier(self, w: Floats, mu: float, residual: float) -> Barrier:
        """The first duals: zero under l1, and at a bound as if the weight were a typical `residual` inside it."""
        offsets = self.offsets(w)
        u = self.outwards * mu / np.maximum(np.abs(offsets), residual / self.spread * math.sqrt(self.share))
        slacks = np.where(self.outwards, [np.where(u < 0, -u, WALL), np.where(u > 0, u, WALL)], self.l1)
        return Barrier(u, slacks, offsets, mu, self.share)

    def held(self, w: Floats, barrier: Barrier, residual: float, slope: float) -> Mask:
        """Which corners hold their weights. Of an offset and its slack, one vanishes beside the size it could have."""
        offsets = np.abs(self.offsets(w)) * self.spread / residual
        return np.asarray(offsets < barrier.slacks.min(axis=0) / (self.l1 + slope * self.spread))


def own_curvatures(state: SolverState) -> Floats:
    """Each weight's own curvature in the plain model: its l2 term's, and a little for any corner that it has."""
    if state.penalty.smooth:
        return np.full(state.source.columns, 2 * state.penalty.l2_strength, float)
    corners = PenaltyCorners(state)
    own = corners.l2_curvatures.copy()
    own[corners.features] += START_RIDGE * state.plain_curvature * corners.spread**2
    return own

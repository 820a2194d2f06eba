"""Quadratic models of the objective, and the step to the minimum of each.

In terms of the weights and the mean prediction, the bias drops out of the Hessian: what is left is
curvature·A, for the Gram matrix A of the centred features, shape (d, d). Models differ in how they solve with A.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from .._linalg.rank import GRAM_CONDITION
from .._rows.line import Line
from .._rows.moments import Moments, MomentsOf, Reweighting, row_weights
from .._runtime.numbers import EPSILON, Floats
from .gathered import GatheredRows
from .state import SolverState

# Each of these trades digits for a pass over the rows.
VALUE_ACCURACY = 1e-11  # the relative error that the moments may leave in the objective
TOL_MARGIN = 100  # with a tol, that error must be this many times less
SETTLED_GAIN = 1e-13  # the relative gain of a further step, up to which a direct step has landed


class Step(NamedTuple):
    move: Line
    gain: float  # the fall in the objective that the model predicts: half the squared Newton decrement


class RowSlopes(NamedTuple):
    """A linear model of the loss's slope on each row: now + drift + curvature·(the change in its residual)."""

    now: Floats
    drift: Floats
    curvature: Floats | float


class DualStep(NamedTuple):
    """A move, and the change that it makes in each row's residual and slope."""

    move: Line
    residuals: Floats
    slopes: Floats


class QuadraticModel(ABC):
    """The objective to second order, for a loss of this `curvature` on rows with these `moments`."""

    condition = 1.0  # of A, over the directions that matter

    def __init__(self, state: SolverState, moments: Moments, curvature: float) -> None:
        self.state, self.moments, self.curvature = state, moments, curvature
        self.centre: Floats = moments.x.mean * state.fit_bias

    @abstractmethod
    def weights_step(self, w: Floats, gradient: Floats) -> tuple[Floats, float]:
        """The move of the weights and its gain, given the centred gradient of the loss and the l2 term."""

    @abstractmethod
    def reweighted(self, reweighting: Reweighting) -> "QuadraticModel":
        """The model of a loss whose curvature differs from row to row, given this one of the plain rows."""

    def reweighted_moments(self, reweighting: Reweighting) -> tuple[Moments, float]:
        """The moments of the reweighted rows, and the curvature that goes with them."""
        moments = self.state.source.reduce(MomentsOf(True, reweighting))
        return moments, reweighting.loss.curvature * moments.weight / self.state.moments.weight

    def recentred(self, gradient: Line) -> Line:
        """A gradient that the state measured, for features less this model's centre."""
        if not self.state.fit_bias:
            return gradient
        return gradient.centred(self.state.moments.distance_to(self.moments)[: len(self.centre)])

    def step(self, point: Line, gradient: Line) -> Step:
        """The step to the minimum, given the loss's gradient at a point for features less this model's centre."""
        w, penalty = point.weights, self.state.penalty
        smooth_gradient = gradient.weights + penalty.smooth_gradient(w) if penalty.l2 else gradient.weights
        move, gain = self.weights_step(w, smooth_gradient)
        if not self.state.fit_bias:
            return Step(Line.of(move, 0), gain)
        bias_move = -gradient.bias / self.curvature - float(self.centre.dot(move))
        return Step(Line.of(move, bias_move), gain + gradient.bias * gradient.bias / (2 * self.curvature))

    def step_by_moments(self, point: Line) -> Step:
        """The step for squared loss, whose gradient follows from the moments."""
        residual = self.moments.residual(point.vector)
        gradient = residual.covariance()
        if not self.state.fit_bias:
            gradient += self.moments.x.mean * residual.mean
        return self.step(point, Line.of(self.curvature * gradient, self.curvature * residual.mean))

    def trusted_value(self) -> float | None:
        """The objective after that step, if the moments' rounding has left it and the line their digits."""
        state = self.state
        value = state.value_by_moments()
        target_spread = math.sqrt(state.moments.y.about_centre(state.fit_bias))
        size = math.hypot(*(np.sqrt(state.variance) * state.point.weights), target_spread)
        if EPSILON * size * size > max(VALUE_ACCURACY, state.tol / TOL_MARGIN) * value:
            return None
        return value if self.line_is_accurate(value, size) else None

    def line_is_accurate(self, value: float, size: float) -> bool:
        """Whether the state's point needs no refinement, given the `size` of the terms that cancel in a residual."""
        return self.condition < GRAM_CONDITION and self.step_by_moments(self.state.point).gain <= SETTLED_GAIN * value


class BarrierModel(QuadraticModel):
    """A model that leaves l1 and bounds to an interior-point method, and takes the curvatures that it asks for."""

    own_curvature: Floats  # of each weight, from its penalty

    @abstractmethod
    def with_curvatures(self, of_rows: Floats | float, of_weights: Floats) -> "BarrierModel":
        """The model whose Hessian is Σ share·of_rows·xxᵀ + diag(of_weights), for rows that are collected.

        `of_weights` includes the l2 term's curvature. An infinite one holds its weight still.
        """

    def reweighted(self, reweighting: Reweighting) -> "BarrierModel":
        weights = row_weights(self.state.source.collect().with_weights(None), reweighting)
        return self.with_curvatures(weights * reweighting.loss.curvature, self.own_curvature)

    def dual_step(self, point: Line, rows: GatheredRows, slopes: RowSlopes, of_weights: Floats) -> DualStep:
        """The step for a loss with these slopes, whose curvatures are this model's, and a further gradient."""
        gradient = rows.gradient(slopes.now + slopes.drift)
        gradient.weights += of_weights
        move, _ = self.step(point, self.recentred(gradient))
        change = rows.predictions(move)
        return DualStep(move, change, slopes.drift + slopes.curvature * change)

"""Quadratic models of the objective, and the step to the minimum of each.

In terms of the weights and the mean prediction, the bias drops out of the Hessian: what is left is
curvature·A, for the Gram matrix A of the centred features, shape (d, d). Models differ in how they solve with A.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from .._rows.line import Line
from .._rows.moments import Moments, MomentsOf, Reweighting
from .._runtime.numbers import Floats
from .lasso import lasso
from .state import SolverState
from .whitening import Whitening, gram, rewhiten, whiten

# Along the flattest direction that floats can hold, a gradient this small hides 1e-10 of a squared loss.
NEGLIGIBLE_GRADIENT = 1e-13


class Step(NamedTuple):
    move: Line
    gain: float  # the fall in the objective that the model predicts: half the squared Newton decrement


class QuadraticModel(ABC):
    whitening: Whitening | None = None

    def __init__(self, state: SolverState, moments: Moments, curvature: float) -> None:
        self.state, self.moments, self.curvature = state, moments, curvature
        self.centre: Floats = moments.x.mean * state.fit_bias

    @abstractmethod
    def weights_step(self, w: Floats, gradient: Floats) -> tuple[Floats, float]:
        """The move of the weights and its gain, given the centred gradient of the loss and the l2 term."""

    @abstractmethod
    def reweighted(self, reweighting: Reweighting) -> "QuadraticModel":
        """From the model of the plain rows, that of a loss whose curvature differs from row to row."""

    def reweighted_moments(self, reweighting: Reweighting) -> tuple[Moments, float]:
        """With the curvature that goes with them."""
        moments = self.state.source.reduce(MomentsOf(True, reweighting))
        return moments, reweighting.loss.curvature * moments.weight / self.state.moments.weight

    def step(self, point: Line, gradient: Line) -> Step:
        """From a point, given the loss's gradient there for features less this model's centre."""
        w, penalty = point.weights, self.state.penalty
        smooth_gradient = gradient.weights + penalty.smooth_gradient(w) if penalty.l2 else gradient.weights
        move, gain = self.weights_step(w, smooth_gradient)
        if not self.state.fit_bias:
            return Step(Line.of(move, 0), gain)
        bias_move = -gradient.bias / self.curvature - self.centre @ move
        return Step(Line.of(move, bias_move), gain + gradient.bias * gradient.bias / (2 * self.curvature))

    def step_by_moments(self, point: Line) -> Step:
        """The same for squared loss, whose gradient follows from the moments."""
        residual = self.moments.residual(point)
        gradient = residual.covariance()
        if not self.state.fit_bias:
            gradient += self.moments.x.mean * residual.mean
        return self.step(point, Line.of(self.curvature * gradient, self.curvature * residual.mean))


class WhitenedModel(QuadraticModel):
    """For a smooth penalty: Newton's step, −WWᵀ·gradient."""

    whitening: Whitening

    def __init__(self, state: SolverState, moments: Moments, curvature: float, whitening: Whitening) -> None:
        super().__init__(state, moments, curvature)
        self.whitening = whitening

    def weights_step(self, w: Floats, gradient: Floats) -> tuple[Floats, float]:
        whitened = gradient @ self.whitening.basis
        return self.whitening.basis @ whitened / -self.curvature, float(whitened @ whitened) / (2 * self.curvature)

    def reweighted(self, reweighting: Reweighting) -> QuadraticModel:
        moments, curvature = self.reweighted_moments(reweighting)
        whitening = rewhiten(self.state, self.whitening, moments, self.state.penalty.ridge(curvature), reweighting)
        return WhitenedModel(self.state, moments, curvature, whitening)


class LassoModel(QuadraticModel):
    """For a penalty with corners, which lie along the axes that whitening would mix: features are only scaled."""

    def __init__(self, state: SolverState, moments: Moments, curvature: float) -> None:
        super().__init__(state, moments, curvature)
        matrix = gram(moments, state.fit_bias, state.penalty.ridge(curvature))
        self.varying = state.varying & (matrix.diagonal() > 0)
        self.scale = np.sqrt(matrix.diagonal()[self.varying])
        matrix = matrix if self.varying.all() else matrix[np.ix_(self.varying, self.varying)]
        self.unit_hessian = matrix / self.scale / self.scale[:, None]

    def weights_step(self, w: Floats, gradient: Floats) -> tuple[Floats, float]:
        state, varying = self.state, self.varying
        per_unit = 1 / (self.curvature * self.scale)
        now = w[varying] * self.scale
        l1 = np.broadcast_to(state.penalty.l1_strength, w.shape)[varying] * per_unit
        gradient = gradient[varying] * per_unit
        value = min(state.value / self.curvature, self.moments.y.variance) if state.loss.quadratic else 0
        best = lasso(self.unit_hessian, l1, now, gradient, NEGLIGIBLE_GRADIENT * math.sqrt(value))
        change = best - now
        move = -w
        move[varying] = np.where(best == 0, -w[varying], change / self.scale)
        rise = change @ (gradient + self.unit_hessian @ change / 2) + l1 @ (np.abs(best) - np.abs(now))
        return move, abs(float(rise)) * self.curvature

    def reweighted(self, reweighting: Reweighting) -> QuadraticModel:
        return LassoModel(self.state, *self.reweighted_moments(reweighting))


def plain_model(state: SolverState, curvature: float) -> QuadraticModel:
    """Of squared loss with this curvature, on the rows as they are."""
    if state.penalty.smooth:
        return WhitenedModel(state, state.moments, curvature, whiten(state, state.penalty.ridge(curvature)))
    return LassoModel(state, state.moments, curvature)

"""A quadratic model of the objective, and the step to its lowest point.

In terms of the weights and the mean prediction, the bias drops out of the Hessian: what is left is
curvature·A, for the Gram matrix A of the centred features.
"""

import math
from typing import NamedTuple

import numpy as np

from .._rows.moments import Bending, Moments, MomentsOf
from .._runtime.numbers import Floats
from .lasso import lasso
from .search import Search
from .whitening import Whitening, gram, rewhiten, whiten


class Step(NamedTuple):
    move: Floats  # of the weights, then the bias
    gain: float  # the fall in the objective that the model predicts: half the squared Newton decrement


class Bowl:
    def __init__(self, search: Search, moments: Moments, curvature: float, whitening: Whitening | None = None) -> None:
        self.search, self.moments, self.curvature = search, moments, curvature
        self.mean = moments.mean[:-1] * search.fit_bias
        ridge = 2 * search.objective.l2 / curvature
        if search.objective.l1:  # whitening would mix the axes, along which l1 has its corners
            matrix = gram(moments, search.fit_bias, ridge)
            self.live = search.live & (matrix.diagonal() > 0)
            self.scale = np.sqrt(matrix.diagonal()[self.live])
            matrix = matrix if self.live.all() else matrix[np.ix_(self.live, self.live)]
            self.unit_hessian = matrix / self.scale / self.scale[:, None]
            self.whitening = None
        else:
            self.whitening = whitening or whiten(search, ridge)

    def bent(self, bending: Bending) -> "Bowl":
        """From the bowl of the plain rows, that of a loss which bends differently at each row."""
        search = self.search
        moments = search.source.reduce(MomentsOf(True, bending))
        curvature = bending.loss.stiffness * moments.weight / search.moments.weight
        ridge = 2 * search.objective.l2 / curvature
        whitening = self.whitening and rewhiten(search, self.whitening, moments, ridge, bending)
        return Bowl(search, moments, curvature, whitening)

    def step(self, point: Floats, slope: Floats) -> Step:
        """From a point, given the loss's slope there as measured on the rows."""
        return self.centred_step(point[:-1], slope[:-2] - self.mean * slope[-2], float(slope[-2]))

    def step_by_moments(self, point: Floats) -> Step:
        """The same for squared loss, whose slope follows from the moments."""
        line = point.copy()
        line[-1] = -1  # r = [x, y]·line + bias
        miss = float(self.moments.mean @ line + point[-1])
        gradient = self.moments.covariance[:-1] @ line
        if not self.search.fit_bias:
            gradient += self.moments.mean[:-1] * miss
        return self.centred_step(point[:-1], self.curvature * gradient, self.curvature * miss)

    def centred_step(self, w: Floats, gradient: Floats, bias_gradient: float) -> Step:
        """Given the loss's gradient for weights on the centred features."""
        objective, move = self.search.objective, np.zeros(len(w) + 1)
        if objective.l2:
            gradient = gradient + 2 * objective.l2 * w
        if self.whitening:
            whitened = gradient @ self.whitening.basis
            move[:-1] = self.whitening.basis @ whitened / -self.curvature
            gain = float(whitened @ whitened) / (2 * self.curvature)
        else:
            now, per_unit = w[self.live] * self.scale, 1 / (self.curvature * self.scale)
            l1, pull = objective.l1 * per_unit, gradient[self.live] * per_unit
            # Along the flattest direction that floats can hold, a pull this small hides 1e-10 of a squared loss.
            value = min(self.search.value / self.curvature, self.moments.variance[-1]) if objective.squared else 0
            best = lasso(self.unit_hessian, l1, now, pull, 1e-13 * math.sqrt(value))
            move[:-1] = -w
            move[:-1][self.live] = np.where(best == 0, -w[self.live], (best - now) / self.scale)
            change = best - now
            rise = change @ (pull + self.unit_hessian @ change / 2) + l1 @ (np.abs(best) - np.abs(now))
            gain = abs(float(rise)) * self.curvature
        if self.search.fit_bias:
            move[-1] = -bias_gradient / self.curvature - self.mean @ move[:-1]
            gain += bias_gradient * bias_gradient / (2 * self.curvature)
        return Step(move, gain)

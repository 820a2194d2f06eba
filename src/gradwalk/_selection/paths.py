"""Paths: the fits of one problem at a falling series of penalties, each begun from the last."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from .._kernels import native
from .._objective.losses import HALF_SQUARED
from .._rows.line import Line
from .._rows.questions import hessian_product, mean_loss
from .._runtime.numbers import Floats
from .problem import Lines, Problem, Searched

PATH_TOLERANCE = 1e-6  # of a general solver's objective. Held-out losses differ by far more from step to step
STRETCH_WORK = 1 << 27  # the most d² times lines in one call of a kernel, as Ctrl-C is seen only between calls
STRETCH_NUMBERS = 1 << 21  # the most weights in a stretch of lines
# Lanczos iteration stops at these relative residuals. A step by the matrix is cheap; one by the rows is a pass.
MATRIX_RESIDUAL, ROWS_RESIDUAL = 1e-12, 1e-6
MOST_PASSES = 400  # in a decomposition: the cost of keeping its basis orthogonal grows with their square
BASIS_NUMBERS = 1 << 25  # and the most numbers in that basis
BASIS_SLACK = 9  # rows: one for the next product, and those that the kernel may read past it


class PenaltyPath(ABC):
    def __init__(self, problem: Problem, searched: Searched, start: Line | None = None) -> None:
        self.problem, self.searched = problem, searched
        self.point = start  # the last line reached

    @abstractmethod
    def _stretch(self, strengths: Floats) -> Lines | None:
        """The lines for as many of the first strengths as suits; or None, to leave the first to the general solver."""

    def follow(self, strengths: Floats) -> Iterator[Lines]:
        """A line for each strength, in stretches."""
        while len(strengths):
            lines = self._stretch(strengths) or self._solve(strengths[0])
            if len(lines.bias):
                self.point = lines.last(self.problem.source.columns)
                strengths = strengths[len(lines.bias) :]
                yield lines

    def _solve(self, strength: float) -> Lines:
        problem = self.problem.penalised(self.searched, float(strength))
        return Lines.of(problem.solve(self.point, PATH_TOLERANCE).point)


class SolverPath(PenaltyPath):
    """For any problem: `fit`'s own solver, warm-started."""

    def _stretch(self, strengths: Floats) -> None:
        return None


class LassoPath(PenaltyPath):
    """For l1 under squared loss, given full moments. Any l2 and bounds stay as they are."""

    def __init__(self, problem: Problem, searched: Searched, start: Line | None = None) -> None:
        super().__init__(problem, searched, start)
        penalty, curvature, varying = problem.penalty, problem.loss.curvature, problem.varying
        hessian = problem.moments.gram(problem.fit_bias)
        diagonal = hessian.diagonal() + 2 * penalty.l2_strength / curvature
        # The kernel works in units that give the Hessian a unit diagonal. Constant features are held at zero there.
        self.unit = np.sqrt(np.where(varying, diagonal, 1))
        per_unit = varying / self.unit
        hessian = hessian * per_unit
        hessian *= per_unit[:, None]
        np.fill_diagonal(hessian, 1)
        lower, upper = (side * self.unit for side in penalty.bounds or (-math.inf, math.inf))
        weights = penalty.within_bounds(start.weights * varying) if start else problem.resting_weights
        self.active_set = native.ActiveSet(
            hessian,
            -problem.target_covariance() * per_unit,
            problem.scale / self.unit / curvature,
            lower,
            upper,
            weights * self.unit,
        )

    def _stretch(self, strengths: Floats) -> Lines:
        strengths = strengths[: max(1, STRETCH_WORK // len(self.unit) ** 2)]
        weights = np.empty((len(strengths), len(self.unit)))
        self.active_set.trace(strengths, weights)
        weights /= self.unit
        return self.problem.least_squares_lines(weights)


class RidgePath(PenaltyPath):
    """For l2 alone under squared loss: one Lanczos decomposition, of the Gram matrix or by passes over the rows.

    For the scaled weights v, it solves (A + shift)·v = c, with A and c the scaled features' covariances.
    """

    def __init__(self, problem: Problem, searched: Searched, start: Line | None = None) -> None:
        super().__init__(problem, searched, start)
        d, full = problem.source.columns, problem.moments.full
        self.per_scale = problem.varying / problem.scale
        self.matrix: Floats | None = None
        if full:
            self.matrix = problem.moments.gram(problem.fit_bias) * self.per_scale
            self.matrix *= self.per_scale[:, None]
            covariance = problem.target_covariance()
        else:
            flat = Line.of(np.zeros(d), problem.moments.y.mean * problem.fit_bias)
            covariance = -mean_loss(problem.source, HALF_SQUARED, flat).gradient.centred(problem.centre).weights
        self.most_steps = d if full else min(d, MOST_PASSES, BASIS_NUMBERS // d)
        self.basis = np.empty((self.most_steps + BASIS_SLACK, d))
        self.basis[0] = covariance * self.per_scale
        self.length = float(np.hypot.reduce(self.basis[0]))
        self.basis[0] /= self.length or 1
        self.lanczos = native.Lanczos(self.basis, np.zeros((3, len(self.basis))))

    def _stretch(self, strengths: Floats) -> Lines | None:
        problem, lanczos, d = self.problem, self.lanczos, self.problem.source.columns
        shifts = 2 / problem.loss.curvature * strengths[: max(1, STRETCH_NUMBERS // d)]
        if self.matrix is not None:
            while lanczos.steps < d and lanczos.residual(shifts[-1]) > MATRIX_RESIDUAL:
                stop = min(d, lanczos.steps + STRETCH_WORK // d**2)
                lanczos.extend(self.matrix, shifts[-1], MATRIX_RESIDUAL, stop)
        else:
            while lanczos.steps < self.most_steps and lanczos.residual(shifts[-1]) > ROWS_RESIDUAL:
                self.basis[lanczos.steps + 1] = self._times(self.basis[lanczos.steps])
                lanczos.accept()
            shifts = shifts[[lanczos.steps == d or lanczos.residual(shift) <= ROWS_RESIDUAL for shift in shifts]]
            if not len(shifts):
                return None
        coordinates = np.empty((len(shifts), lanczos.steps))
        lanczos.solve(shifts, coordinates)
        weights = coordinates @ self.basis[: lanczos.steps]
        weights *= self.length * self.per_scale
        return problem.least_squares_lines(weights)

    def _times(self, v: Floats) -> Floats:
        """A·v, from a pass."""
        weights, centre = v * self.per_scale, self.problem.centre
        image = hessian_product(self.problem.source, Line.of(weights, -centre @ weights))
        return np.asarray(image.centred(centre).weights * self.per_scale)

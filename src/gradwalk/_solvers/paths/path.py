"""A path of penalties by the general solver, and the two that squared loss has of its own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._kernels import native
from ..._linalg.lanczos import ShiftedSystems
from ..._objective.losses import HALF_SQUARED
from ..._rows.line import Line
from ..._rows.questions import mean_loss
from ..._runtime.numbers import EPSILON, Floats
from ..lasso import UnitLasso
from ..state import SolverState
from ..vertex import Vertices
from .problem import Lines, Problem, Searched

PATH_TOLERANCE = 1e-6  # of a general solver's objective. Held-out losses differ by far more from step to step
SMOOTHING_TOLERANCE = 1e-4  # the same along l2 under quantile loss, whose gap is a loose bound and slow to close
STRETCH_WORK = 1 << 27  # the most d² times lines in one call of a kernel, as Ctrl-C is seen only between calls
STRETCH_NUMBERS = 1 << 21  # the most weights in a stretch of lines
# Lanczos iteration stops at these relative residuals. A step by the matrix is cheap; one by the rows is a pass.
MATRIX_RESIDUAL, ROWS_RESIDUAL = 1e-12, 1e-6
MOST_PASSES = 400  # in a decomposition: the cost of keeping its basis orthogonal grows with their square
BASIS_NUMBERS = 1 << 25  # and the most numbers in that basis
EIGH_FEATURES = 128  # up to so many, all of a Gram matrix's eigenvectors cost less than Lanczos iteration
UNEVEN, UNEVEN_EIGH_FEATURES = 1e3, 1500  # the same where some variances so dwarf the rest that it takes every step
GRADIENT_NOISE = 1e-12  # beside the largest: a lasso's path leaves a gradient this small, to save a second solve


class PenaltyPath:
    """A path for any problem, by `fit`'s own solver. A subclass solves a stretch of penalties at a time, faster."""

    def __init__(self, problem: Problem, searched: Searched, start: Line | None = None) -> None:
        self.problem, self.searched = problem, searched
        self.point, self.loss = start, problem.loss  # the last line reached, and its loss with any delta that it chose

    def _stretch(self, strengths: Floats) -> Lines | None:
        """The lines for as many of the first strengths as suits; or None, to leave the first to the general solver."""
        return None

    def follow(self, strengths: Floats) -> Iterator[Lines]:
        """Yield a line for each strength, in stretches. A later call goes on from the last line."""
        while len(strengths):
            lines = self._stretch(strengths) or self._solve(strengths[0])
            if len(lines.bias):
                self.point = lines.last(self.problem.source.columns)
                strengths = strengths[len(lines.bias) :]
                yield lines

    def _solve(self, strength: float) -> Lines:
        tolerance = PATH_TOLERANCE if self.loss.smooth or self.searched == "l1" else SMOOTHING_TOLERANCE
        solution = self.problem.penalised(self.searched, float(strength)).solve(self.point, tolerance)
        self.loss = solution.objective.row_loss
        return Lines.of(solution.point)


class LassoPath(PenaltyPath):
    """The path of l1 under squared loss, by an active set on the Gram matrix. Any l2 and bounds stay as they are."""

    def __init__(self, problem: Problem, searched: Searched, start: Line | None = None) -> None:
        super().__init__(problem, searched, start)
        penalty, varying = problem.penalised("l1", 1).penalty, problem.varying
        lasso = UnitLasso.of(problem.moments, problem.fit_bias, varying, penalty, problem.loss.curvature)
        self.unit = lasso.unit
        v = self.unit * (penalty.within_bounds(start.weights * varying) if start else problem.resting_weights)
        covariance = problem.target_covariance() * lasso.per_unit
        gradient = lasso.hessian @ v - covariance
        noise = GRADIENT_NOISE * max(abs(covariance).max(), abs(gradient).max())
        self.active_set = native.ActiveSet(lasso.hessian, lasso.terms, v, gradient, noise)

    def _stretch(self, strengths: Floats) -> Lines:
        strengths = strengths[: max(1, STRETCH_WORK // len(self.unit) ** 2)]
        weights = np.empty((len(strengths), len(self.unit)))
        self.active_set.trace(strengths, weights)
        weights /= self.unit
        return self.problem.least_squares_lines(weights)


class RidgePath(PenaltyPath):
    """The path of l2 alone under squared loss, on which one decomposition serves every strength.

    For the scaled weights v, it solves (A + shift)·v = c, with A and c the scaled features' covariances.
    """

    def __init__(self, problem: Problem, searched: Searched, start: Line | None = None) -> None:
        super().__init__(problem, searched, start)
        d = problem.source.columns
        self.per_scale = problem.varying / problem.scale
        self.systems: ShiftedSystems | None = None
        if not problem.moments.full:
            _, gradient = mean_loss(problem.source, HALF_SQUARED, problem.flat_line())
            covariance = -gradient.centred(problem.centre).weights
            most_steps = min(MOST_PASSES, BASIS_NUMBERS // d)
            self.systems = ShiftedSystems(self._product_by_rows, covariance * self.per_scale, most_steps)
            return
        matrix = problem.moments.gram(problem.fit_bias) * self.per_scale
        matrix *= self.per_scale[:, None]
        covariance = problem.target_covariance() * self.per_scale
        sizes = matrix.diagonal()
        if d > (UNEVEN_EIGH_FEATURES if sizes.max() > UNEVEN * np.median(sizes) else EIGH_FEATURES):
            self.systems = ShiftedSystems(matrix.dot, covariance, d)
        else:
            values, vectors = np.linalg.eigh(matrix)
            spanned = values > EPSILON * np.sqrt(d) * values[-1]  # a weak l2 would magnify the rounding in the rest
            self.values, self.vectors = values[spanned], vectors[:, spanned]
            self.coordinates = covariance @ self.vectors

    def _stretch(self, strengths: Floats) -> Lines | None:
        problem = self.problem
        shifts = 2 / problem.loss.curvature * strengths[: max(1, STRETCH_NUMBERS // problem.source.columns)]
        if self.systems:
            scaled = self.systems.solve(shifts, MATRIX_RESIDUAL if problem.moments.full else ROWS_RESIDUAL)
        else:
            scaled = self.coordinates / (self.values + shifts[:, None]) @ self.vectors.T
        return problem.least_squares_lines(scaled * self.per_scale) if len(scaled) else None

    def _product_by_rows(self, v: Floats) -> Floats:
        """A·v, from a pass."""
        return self.problem.hessian_product(Line.of(v * self.per_scale, 0)).weights * self.per_scale


class QuantilePath(PenaltyPath):
    """The path of l1 under quantile loss with no l2, by the simplex method from each vertex to the next."""

    def __init__(self, problem: Problem, searched: Searched, start: Line | None = None) -> None:
        super().__init__(problem, searched, start)
        zero, penalty = Line.zero(problem.source.columns), problem.penalised("l1", 1).penalty
        self.state = SolverState(problem.source, problem.moments, problem.loss, penalty, problem.fit_bias, zero)
        self.vertices = Vertices(self.state)
        if problem.source.collected:
            self.vertices.measure_reach()
            y = problem.source.collect().y[problem.shares() > 0]
            level = np.quantile(y, -problem.loss.kernel.low) * problem.fit_bias
            self.point = start or problem.turned(Line.of(zero.weights, level), zero.weights)  # about the first line
        self.step = zero  # from the line before the last

    def _stretch(self, strengths: Floats) -> Lines | None:
        """All the lines that the simplex method reaches, as scoring them together takes one pass."""
        reached: list[Line] = []
        with np.errstate(all="ignore"):
            while self.point and len(reached) < len(strengths) and (run := self._run(strengths[len(reached) :])):
                reached += run
                self.point = run[-1]
        vectors = np.array([line.vector for line in reached])
        return Lines(vectors[:, :-1], vectors[:, -1]) if reached else None

    def _run(self, strengths: Floats) -> list[Line]:
        """The lines at as many strengths as one set of near rows serves. A pass checks the last, which is furthest."""
        state, vertices, last = self.state, self.vertices, self.point
        assert last
        ahead = last + self.step  # start from there, but with no weight carried past a corner
        state.point = state.turned(ahead, np.where(ahead.weights * last.weights > 0, ahead.weights, 0))
        run, programme = [last], vertices.programme(vertices.count)
        for strength in strengths.tolist():
            state.penalty = replace(state.penalty, l1=strength)
            if not (programme and (line := programme.solve())):
                break
            self.step = line - run[-1]
            run.append(line)
            if len(run) > len(strengths) or not programme.serves(line + self.step):
                if vertices.accepts(programme, line, PATH_TOLERANCE):
                    return run[1:]
                break
        state.point = run[1] if len(run) > 1 else state.point
        state.penalty = replace(state.penalty, l1=float(strengths[0]))
        if not vertices.minimise(PATH_TOLERANCE):
            return []
        self.step = state.point - last
        return [state.point]

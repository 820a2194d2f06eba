"""The lasso's path for more features than rows, or than a Gram matrix can hold."""

from typing import Any, NamedTuple

import numpy as np

from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.moments import moments
from .._runtime.numbers import Floats
from .._solvers.solution import Solution
from .._sources.memory import InMemory
from .column_path import ColumnPath, far_columns_centred
from .folds import FoldSide
from .paths import PATH_TOLERANCE, LassoPath, PenaltyPath
from .problem import Lines, Problem

BAND_NUMBERS = 1 << 16  # of X, scaled at a time: they stay in the second cache
FEWEST_CANDIDATES = 100  # beside the non-zero weights. More means fewer checks of all features, but larger solves
LARGEST_GRAM = 800  # features in a set. With more, descent on their columns beats a Gram matrix and its factor
STRIDE, SOLVER_STRIDE = 20, 5  # new penalties in a round. More means fewer rounds, but more work to do again
CHECK_MARGIN = 1e-5  # by which a gradient may pass l1, relatively: the check runs in single precision
CORNER = 1e-5  # a residual this small beside the target's spread is zero, but for the solver's tolerance


class Screen(NamedTuple):
    """Rows in memory, in the form that checks the KKT conditions fastest. All splits share it."""

    block: Block
    by_column: Any  # X, in a form whose columns can be taken
    scaled: Any  # (X − centre) / (scale·unit): in single precision if dense. If sparse, few columns are centred
    unit: float

    @classmethod
    def of(cls, problem: Problem, block: Block) -> "Screen":
        X, scale = block.X, problem.scale
        unit = float((np.sqrt(problem.variance) / scale).max()) or 1.0
        factor = problem.varying / (scale * unit)
        if not isinstance(X, np.ndarray):
            by_column = X.tocsr().tocsc().astype(np.float64)
            centred, _ = far_columns_centred(by_column, problem)
            return cls(block, by_column, centred.multiply(factor).tocsc(), unit)
        scaled, centre = np.empty(X.shape, np.float32), problem.centre
        height = max(1, BAND_NUMBERS // X.shape[1])
        for first in range(0, len(X), height):
            np.multiply(X[first : first + height] - centre, factor, out=scaled[first : first + height])
        return cls(block, X, scaled, unit)

    def gradients(self, by_row: Floats) -> Any:
        """Of the loss, for the scaled weights, from each line's s·ℓ′/Σs."""
        return (by_row * self.unit).astype(self.scaled.dtype) @ self.scaled


class WorkingSetPath(PenaltyPath):
    """For l1 on many features: follow a stretch on the likely ones, then check all the others at once.

    A weight stays at zero while its gradient is smaller than l1. Lines are kept up to the first that fails this, and
    those after it still show which features the next round will need.
    """

    def __init__(self, problem: Problem, screen: Screen, side: FoldSide | None) -> None:
        super().__init__(problem, "l1")
        self.screen, block = screen, screen.block
        s = np.ones(len(block.y)) if block.s is None else block.s
        self.rows = np.flatnonzero((s > 0) & side.rows(block) if side else s > 0)
        self.shares = s[self.rows] / problem.moments.weight
        self.y = block.y[self.rows]
        self.s = None if block.s is None else s[self.rows]
        self.chosen = np.flatnonzero(problem.resting_weights)
        self.chosen = self.chosen if len(self.chosen) else np.zeros(1, np.intp)
        self.stride = STRIDE if problem.loss.quadratic else SOLVER_STRIDE
        self.length = 1  # of the next stretch. The first line only shows where to look

    def _stretch(self, strengths: Floats) -> Lines:
        strengths, chosen = strengths[: self.length], self.chosen
        X = self.screen.by_column[:, chosen][self.rows]
        lines, by_row = self._follow_on(X if isinstance(X, np.ndarray) else X.tocsr(), strengths)
        gradients = self._gradient_sizes(by_row / strengths[:, None])
        urgency = gradients.max(axis=0)
        gradients[:, chosen] = 0
        failed = gradients.max(axis=1) > 1 + CHECK_MARGIN
        kept = int(failed.argmax()) if failed.any() else len(strengths)

        needed = chosen[lines.weights[max(kept - 1, 0) :].any(axis=0)] if kept else chosen
        urgency[needed] = -1
        count = min(FEWEST_CANDIDATES + len(needed) // 2, len(urgency))
        self.chosen = np.union1d(needed, np.argpartition(urgency, -count)[-count:])
        self.length = min(len(strengths) - kept, self.stride) + self.stride
        return lines.head(kept)

    def _follow_on(self, X: Any, strengths: Floats) -> tuple[Lines, Floats]:
        """The lines on the chosen features, and for each line the rows' s·ℓ′/Σs."""
        problem, chosen = self.problem, self.chosen
        source = InMemory(Block.of(X, self.y, self.s))
        found = moments(source, full=len(chosen) <= LARGEST_GRAM or not problem.loss.smooth)
        part = Problem(source, found, problem.loss, problem.penalty.of_features(chosen), problem.fit_bias)
        point = self.point and Line.of(self.point.weights[chosen], self.point.bias)
        if problem.loss.quadratic:
            path = LassoPath(part, "l1", point) if found.full else ColumnPath(part, X, self.y, self.shares, point)
            weights, bias, _ = Lines.joined(path.follow(strengths))
            residuals = weights @ X.T + bias[:, None] - self.y
            return Lines(weights, bias, chosen), problem.loss.gradient(residuals) * self.shares
        lines, by_row = [], []
        for strength in strengths:
            solution = part.penalised("l1", strength).solve(point, PATH_TOLERANCE)
            point = solution.point
            lines.append(Lines.of(point))
            by_row.append(self._row_gradients(X, solution))
        return Lines.joined(lines)._replace(features=chosen), np.array(by_row)

    def _row_gradients(self, X: Any, solution: Solution) -> Floats:
        """A row on the pinball's corner has no one gradient. It takes that which holds the free weights still."""
        loss, penalty, w = solution.objective.row_loss, solution.objective.penalty, solution.point.weights
        residuals = X @ w + solution.point.bias - self.y
        by_row: Floats = loss.gradient(residuals) * self.shares
        if loss.smooth:
            return by_row
        lower, upper = penalty.bounds or (-np.inf, np.inf)
        free = np.flatnonzero((w != 0) & (lower < w) & (w < upper))
        columns = X[:, free] if isinstance(X, np.ndarray) else X[:, free].toarray()
        columns = np.column_stack([columns, np.full(len(residuals), solution.fit_bias)])
        on_corner = np.abs(residuals) <= CORNER * np.sqrt(solution.moments.y.variance)
        by_row[on_corner] = 0
        unbalanced = by_row @ columns + np.append(penalty.gradient(w)[free], 0)
        by_row[on_corner] = np.linalg.lstsq(columns[on_corner].T, -unbalanced, rcond=None)[0]
        return by_row

    def _gradient_sizes(self, by_row: Floats) -> Any:
        """For each line and feature, the gradient's size, where the bounds let the weight follow it."""
        all_rows = np.zeros((len(by_row), len(self.screen.block.y)))
        all_rows[:, self.rows] = by_row
        gradients = self.screen.gradients(all_rows)
        if bounds := self.problem.penalty.bounds:
            gradients *= np.where(gradients > 0, bounds.lower < 0, bounds.upper > 0)
        return np.abs(gradients, out=gradients)

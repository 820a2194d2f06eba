"""The lasso's path on a working set, for more features than rows or than a Gram matrix can hold."""

from typing import NamedTuple

import numpy as np

from ..._rows.arrays import Matrix
from ..._rows.blocks import Block
from ..._rows.line import Line
from ..._rows.moments import moments
from ..._runtime.numbers import Floats
from ..._sources.memory import InMemory
from ..vertex import has_vertices
from ..working_set import WorkingSet
from .columns import ColumnPath, far_columns_centred
from .path import LassoPath, PenaltyPath, QuantilePath
from .problem import Lines, Problem

BAND_NUMBERS = 1 << 16  # of X, scaled at a time: they stay in the second cache
LARGEST_GRAM = 800  # features in a set. With more, descent on their columns beats a Gram matrix and its factor
STRIDE, SOLVER_STRIDE = 20, 5  # new penalties in a round. More means fewer rounds, but more work to do again
CHECK_MARGIN = 1e-5  # by which a gradient may pass l1, relatively: the check runs in single precision
CORNER = 1e-5  # a residual this small beside the target's spread is zero, but for the solver's tolerance


class Screen(NamedTuple):
    """Collected features, in the form that checks the KKT conditions fastest. Paths on any of their rows share it."""

    X: Matrix
    by_column: Matrix  # X, in a form whose columns can be taken
    scaled: Matrix  # (X − centre) / (scale·unit): in single precision if dense. If sparse, few columns are centred
    unit: float

    @classmethod
    def of(cls, problem: Problem) -> "Screen":
        X, scale = problem.source.collect().X, problem.scale
        unit = float((np.sqrt(problem.variance) / scale).max()) or 1.0
        factor = problem.varying / (scale * unit)
        if not isinstance(X, np.ndarray):
            by_column = X.tocsr().tocsc().astype(np.float64)
            centred, _ = far_columns_centred(by_column, problem)
            return cls(X, by_column, centred.multiply(factor).tocsc(), unit)
        scaled, centre = np.empty(X.shape, np.float32), problem.centre
        height = max(1, BAND_NUMBERS // X.shape[1])
        for first in range(0, len(X), height):
            np.multiply(X[first : first + height] - centre, factor, out=scaled[first : first + height])
        return cls(X, X, scaled, unit)

    def serves(self, problem: Problem) -> bool:
        """Whether the problem has these very features, under any sample weights."""
        return problem.source.collect().X is self.X

    def gradients(self, derivatives: Floats) -> Floats:
        """The loss's gradient for the scaled weights of each line, from its rows' derivatives s·ℓ′/Σs."""
        return np.asarray((derivatives * self.unit).astype(self.scaled.dtype) @ self.scaled)


class ScreenedPath(PenaltyPath):
    """The path of l1 on many features: it follows a stretch on a working set, then checks all the others at once.

    Lines are kept up to the first that fails the check. Those after it still show which features the next round needs.
    """

    def __init__(self, problem: Problem, screen: Screen) -> None:
        super().__init__(problem, "l1")
        self.screen, self.targets = screen, problem.source.collect().y
        shares = problem.shares()
        self.rows = np.flatnonzero(shares)
        self.y, self.shares = self.targets[self.rows], shares[self.rows]
        self.s = self.shares if np.ptp(self.shares) else None
        first = np.union1d(np.flatnonzero(problem.resting_weights), [0])  # a problem needs a feature
        self.working_set = WorkingSet(first, problem.penalty.bounds)
        self.stride = STRIDE if problem.loss.quadratic else SOLVER_STRIDE
        self.length = 1  # of the next stretch. The first line only shows where to look

    def _stretch(self, strengths: Floats) -> Lines:
        strengths, chosen = strengths[: self.length], self.working_set.chosen
        X = self.screen.by_column[:, chosen][self.rows]
        derivatives = np.zeros((len(strengths), len(self.targets)))
        lines, derivatives[:, self.rows] = self._follow_on(X if isinstance(X, np.ndarray) else X.tocsr(), strengths)
        failed = self.working_set.check(self.screen.gradients(derivatives / strengths[:, None]), 1 + CHECK_MARGIN)
        kept = int(failed.argmax()) if failed.any() else len(strengths)
        self.working_set.renew(chosen[lines.weights[kept - 1 :].any(axis=0)] if kept else chosen)
        self.length = min(len(strengths) - kept, self.stride) + self.stride
        return lines.head(kept)

    def _follow_on(self, X: Matrix, strengths: Floats) -> tuple[Lines, Floats]:
        """The lines on the chosen features X, and for each line the rows' derivatives s·ℓ′/Σs."""
        problem, chosen = self.problem, self.working_set.chosen
        source = InMemory(Block.of(X, self.y, self.s))
        found = moments(source, full=len(chosen) <= LARGEST_GRAM or not problem.loss.smooth)
        part = Problem(source, found, problem.loss, problem.penalty.of_features(chosen), problem.fit_bias)
        point = self.point and Line.of(self.point.weights[chosen], self.point.bias)
        kind: type[PenaltyPath] = QuantilePath if has_vertices(part.loss, part.penalty, len(chosen)) else PenaltyPath
        if problem.loss.quadratic:
            kind = LassoPath if found.full else ColumnPath
        path = kind(part, "l1", point)
        stretches = [(w, b, path.loss.gradient(w @ X.T + b[:, None] - self.y)) for w, b, _ in path.follow(strengths)]
        weights, bias, slopes = map(np.concatenate, zip(*stretches, strict=True))
        derivatives = slopes * self.shares
        if not problem.loss.smooth:
            for strength, w, b, of_rows in zip(strengths, weights, bias, derivatives, strict=True):
                _balance(of_rows, X, X @ w + b - self.y, w, part.penalised("l1", strength))
        return Lines(weights, bias, chosen), derivatives


def _balance(derivatives: Floats, X: Matrix, residuals: Floats, w: Floats, part: Problem) -> None:
    """Give the rows on the corner of quantile loss the derivatives that hold the free weights still."""
    lower, upper = part.penalty.bounds or (-np.inf, np.inf)
    free = np.flatnonzero((w != 0) & (lower < w) & (w < upper))
    columns = X[:, free] if isinstance(X, np.ndarray) else X[:, free].toarray()
    columns = np.column_stack([columns, np.full(len(residuals), part.fit_bias)])
    on_corner = np.abs(residuals) <= CORNER * np.sqrt(part.moments.y.variance)
    derivatives[on_corner] = 0
    unbalanced = derivatives @ columns + np.append(part.penalty.gradient(w)[free], 0)
    derivatives[on_corner] = np.linalg.lstsq(columns[on_corner].T, -unbalanced, rcond=None)[0]

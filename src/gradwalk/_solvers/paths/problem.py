"""A problem to be solved at many penalties, and the lines that solve it."""

from dataclasses import replace
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np

from ..._objective.objective import Objective
from ..._rows.line import Line
from ..._rows.questions import mean_loss
from ..._runtime.cached import cached_property
from ..._runtime.numbers import Floats, Indices, Mask
from ..._sources.memory import InMemory
from .. import select
from ..direct import mean_squared_error
from ..minimise import minimise
from ..solution import Solution
from ..state import Regression

Searched: TypeAlias = Literal["l1", "l2"]

MOST_COLLECTED = 1 << 26  # numbers in X that are brought into memory: 512 MB


class Problem(Regression):
    """A regression that is solved many times: at several penalties, or on several folds."""

    def penalised(self, searched: Searched, strength: float) -> Self:
        """The same problem with one penalty at this strength."""
        penalty = replace(self.penalty, l1=strength) if searched == "l1" else replace(self.penalty, l2=strength)
        return replace(self, penalty=penalty)

    def for_many_passes(self) -> Self:
        """The same problem with its rows in memory, if they fit there and the moments alone will not solve it."""
        source, cells = self.source, self.moments.rows * self.source.columns
        if (self.moments.full and self.loss.quadratic) or min(source.stored, cells) > MOST_COLLECTED:
            return self
        return replace(self, source=InMemory(source.collect(), source.groupings))

    def solve(self, start: Line | None = None, tol: float = 0.0, max_iterations: int | None = None) -> Solution:
        """The minimum, by `fit`'s own solver."""
        objective, source = Objective(self.loss, self.penalty), self.source
        # A known diagonal would rule out some methods. So would a known Gram matrix the quickest for quantile loss.
        few_rows = not self.loss.smooth and select.select(objective, select.Size.of(source)).trials
        known = self.moments if self.moments.full and not few_rows else None
        return minimise(
            source, objective, self.fit_bias, start=start, tol=tol, max_iterations=max_iterations, known=known
        )

    def value_at(self, line: Line) -> float:
        """The objective at this line."""
        if self.loss.quadratic:
            loss = self.loss.curvature / 2 * mean_squared_error(self.source, self.moments, line)
        else:
            loss = mean_loss(self.source, self.loss, line).value
        return loss + self.penalty.value(line.weights)

    @property
    def is_wide(self) -> bool:
        """Whether there are features enough to fit every row exactly."""
        return bool(self.moments.counted <= self.source.columns)

    @cached_property
    def scale(self) -> Floats:
        """What each weight is multiplied by before it is penalised."""
        return np.ones(self.source.columns) * replace(self.penalty, l1=1.0).l1_strength

    @cached_property
    def shrunk(self) -> Mask:
        """Which features vary and are penalised, as fixed effects are not."""
        return np.asarray(self.varying & (self.scale > 0))

    @property
    def resting_weights(self) -> Floats:
        """The weights under an overwhelming penalty: as near zero as the bounds allow."""
        return self.penalty.within_bounds(np.zeros(self.source.columns))

    def target_covariance(self) -> Floats:
        """The target's covariance with each feature, about their centres. It needs full moments."""
        covariance: Floats = self.moments.scatter[-1, :-1] / self.moments.weight
        return covariance if self.fit_bias else covariance + self.moments.x.mean * self.moments.y.mean

    def least_squares_lines(self, weights: Floats) -> "Lines":
        """The lines that have these rows of weights, each with its best bias under squared loss."""
        return Lines(weights, self.moments.y.mean * self.fit_bias - weights @ self.centre)


class Lines(NamedTuple):
    """Several lines, for a stretch of a path."""

    weights: Floats  # shape (lines, features)
    bias: Floats
    features: Indices | None = None  # if they are not all of them. The rest have weight zero

    @classmethod
    def of(cls, line: Line) -> "Lines":
        return cls(line.weights[None], np.array([line.bias]))

    def head(self, count: int) -> "Lines":
        return Lines(self.weights[:count], self.bias[:count], self.features)

    def widened(self, columns: int) -> "Lines":
        """The same lines with a weight for every feature."""
        if self.features is None:
            return self
        weights = np.zeros((len(self.bias), columns))
        weights[:, self.features] = self.weights
        return Lines(weights, self.bias)

    def last(self, columns: int) -> Line:
        """The last line, with a weight for every feature."""
        alone = Lines(self.weights[-1:], self.bias[-1:], self.features).widened(columns)
        return Line.of(alone.weights[0], alone.bias[0])

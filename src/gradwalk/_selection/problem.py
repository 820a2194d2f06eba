"""A fit to be validated, and the lines that come of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from .._objective.losses import RowLoss
from .._objective.objective import Objective
from .._objective.penalties import Penalty
from .._rows.line import Line
from .._rows.moments import Moments
from .._rows.source import Source
from .._runtime.numbers import Floats, Indices, Mask
from .._solvers import select
from .._solvers.minimise import minimise
from .._solvers.solution import Solution

if TYPE_CHECKING:
    from .average_effects import TermArray

Searched: TypeAlias = Literal["l1", "l2"]


@dataclass(frozen=True)
class Problem:
    source: Source
    moments: Moments  # of its rows: full, or only the diagonal
    loss: RowLoss
    penalty: Penalty
    fit_bias: bool
    categories: Sequence[Indices] = ()  # for each, the features that are its levels
    terms: Sequence["TermArray"] = ()  # all the model's, if a category is in any

    def penalised(self, searched: Searched, strength: float) -> Self:
        penalty = replace(self.penalty, l1=strength) if searched == "l1" else replace(self.penalty, l2=strength)
        return replace(self, penalty=penalty)

    def solve(self, start: Line | None = None, tol: float = 0.0, max_iterations: int | None = None) -> Solution:
        objective, source = Objective(self.loss, self.penalty), self.source
        # A known diagonal would rule out some methods. So would a known Gram matrix the quickest for quantile loss.
        few_rows = not self.loss.smooth and select.select(objective, select.Size.of(source)).trials
        known = self.moments if self.moments.full and not few_rows else None
        return minimise(
            source, objective, self.fit_bias, start=start, tol=tol, max_iterations=max_iterations, known=known
        )

    @property
    def centre(self) -> Floats:
        """The features' means or, with no bias to take those up, zero."""
        return np.asarray(self.moments.x.mean * self.fit_bias)

    @property
    def variance(self) -> Floats:
        """Of each feature, about its centre."""
        return np.asarray(self.moments.x.about_centre(self.fit_bias))

    @property
    def varying(self) -> Mask:
        return np.asarray(self.moments.x.varying(self.fit_bias))

    @property
    def scale(self) -> Floats:
        """What each weight is multiplied by before it is penalised."""
        return np.ones(self.source.columns) * replace(self.penalty, l1=1.0).l1_strength

    @property
    def resting_weights(self) -> Floats:
        """Those under an overwhelming penalty: as near zero as the bounds allow."""
        return self.penalty.within_bounds(np.zeros(self.source.columns))

    def target_covariance(self) -> Floats:
        """With each feature, about their centres. It needs full moments."""
        covariance: Floats = self.moments.scatter[-1, :-1] / self.moments.weight
        return covariance if self.fit_bias else covariance + self.moments.x.mean * self.moments.y.mean

    def least_squares_lines(self, weights: Floats) -> "Lines":
        """Rows of weights, each with its best bias under squared loss."""
        return Lines(weights, self.moments.y.mean * self.fit_bias - weights @ self.centre)


class Lines(NamedTuple):
    """Several lines, for a stretch of a path."""

    weights: Floats  # shape (lines, features)
    bias: Floats
    features: Indices | None = None  # if they are not all of them. The rest have weight zero

    @classmethod
    def of(cls, line: Line) -> "Lines":
        return cls(line.weights[None], np.array([line.bias]))

    @classmethod
    def joined(cls, stretches: Iterable["Lines"]) -> "Lines":
        """They must be on the same features."""
        weights, bias, features = zip(*stretches, strict=True)
        return cls(np.vstack(weights), np.concatenate(bias), features[0])

    def head(self, count: int) -> "Lines":
        return Lines(self.weights[:count], self.bias[:count], self.features)

    def widened(self, columns: int) -> "Lines":
        """With a weight for every feature."""
        if self.features is None:
            return self
        weights = np.zeros((len(self.bias), columns))
        weights[:, self.features] = self.weights
        return Lines(weights, self.bias)

    def last(self, columns: int) -> Line:
        alone = Lines(self.weights[-1:], self.bias[-1:], self.features).widened(columns)
        return Line.of(alone.weights[0], alone.bias[0])

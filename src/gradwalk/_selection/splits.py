"""One fold against the rest: the problem of fitting the rest, and the scores of its lines on the fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .._objective.losses import RowLoss
from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.moments import Moments
from .._rows.question import Question
from .._rows.questions import residuals
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats
from .._solvers.paths.problem import Lines, Problem
from .average_effects import AverageEffects, TermArray
from .fold_moments import FoldMoments
from .folds import FoldSide


class HeldOutScores(NamedTuple):
    """Means over some held-out rows, one for each line."""

    loss: Floats
    squared_error: Floats


@dataclass
class Split:
    """A fold's held-out rows, and the rows that train for them."""

    whole: Problem
    terms: Sequence[TermArray]  # all the model's, if a category is in any
    side: FoldSide  # the held-out rows
    held_out: Moments
    others: list[Moments]  # of the training rows: the folds before it, and any after it

    @cached_property
    def training(self) -> Problem:
        """The problem on the training rows."""
        whole, (first, *rest) = self.whole, self.others
        few_passes = whole.loss.quadratic and whole.moments.full and not whole.source.small  # mostly none
        view = whole.source.map if few_passes else whole.source.map_once
        source = view(replace(self.side, held_out=False).weighted)
        return replace(whole, source=source, moments=first.merge(*rest) if rest else first)

    def scores(self, lines: Lines, loss: RowLoss, *, precise: bool = False) -> HeldOutScores:
        """Each line's held-out scores. If `precise`, a pass measures those that would cancel in the moments."""
        lines = self._average_effects.given_to(lines) if self.terms else lines
        moments = self.held_out
        if loss.quadratic and moments.full and lines.features is None:
            residual = moments.residual(np.column_stack([lines.weights, lines.bias]))
            error = residual.trusted_mean_square() if precise else residual.mean_square()
            if not np.isnan(error).any():
                return HeldOutScores(loss.curvature / 2 * error, error)
        return HeldOutScores(*self.whole.source.reduce(_ScoreSums(self.side, lines, loss)) / moments.weight)

    def residuals(self, line: Line, held_out: Block) -> Floats:
        """√s·(y − prediction) for some of the held-out rows."""
        if self.terms:
            line = self._average_effects.given_to(Lines.of(line)).last(len(line.weights))
        return np.asarray(-residuals(held_out, line) * (1 if held_out.s is None else np.sqrt(held_out.s)))

    @cached_property
    def _average_effects(self) -> AverageEffects:
        return AverageEffects(self.terms, self.training.moments)


def splits(whole: Problem, by_fold: FoldMoments, terms: Sequence[TermArray]) -> list[Split]:
    """A split for each held-out fold. Its training moments are merged, as subtracting from the whole would cancel."""
    each = list(by_fold.each.values())
    before = [None, *accumulate(each[:-1], Moments.merge)]
    later = [] if by_fold.folds.forward else list(accumulate(reversed(each[1:]), Moments.merge))
    after = [*reversed(later), *[None] * (len(each) - len(later))]
    return [
        Split(whole, terms, FoldSide(by_fold.folds, fold, True), own, [part for part in others if part])
        for (fold, own), *others in zip(by_fold.each.items(), before, after, strict=True)
        if any(others)
    ]


@dataclass
class _ScoreSums(Question[Floats]):
    """Σ s·ℓ(r) above Σ s·r², over one side's rows, for each line."""

    side: FoldSide
    lines: Lines
    loss: RowLoss

    def answer(self, block: Block) -> Floats:
        weights, bias, features = self.lines
        held_out = block.take(np.flatnonzero(self.side.rows(block)))
        held_out = held_out if features is None else held_out.of_features(features)
        residuals = held_out.X @ weights.T + bias - held_out.y[:, None]
        s = np.ones(len(residuals)) if held_out.s is None else held_out.s
        return np.array([s @ self.loss.value(residuals), s @ residuals**2])

    def merge(self, left: Floats, right: Floats) -> Floats:
        return left + right

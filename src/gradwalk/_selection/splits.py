"""Each fold against the rest: the problem of fitting the rest, and the scores of its lines on the fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from typing import TypeAlias

import numpy as np

from .._columns.recipe import Term
from .._model.scoring import r_squared
from .._model.validation import HeldOut, ResidualQuantiles
from .._objective.losses import RowLoss
from .._plain.spelling import option
from .._rows.blocks import Block
from .._rows.grouping import Grouping
from .._rows.labels import MomentsByLabel, rows_by_code
from .._rows.line import Line
from .._rows.moments import Moments, checked
from .._rows.question import Question, Totals
from .._rows.questions import residuals
from .._rows.source import Source
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats
from .._solvers.levels.condensed import condensed
from .._solvers.levels.sums import LevelSums, Partition, level_sums
from .._solvers.paths.problem import Lines, Problem
from .average_effects import AverageEffects
from .folds import Fold, Folds
from .sample import FOLD, Sampler

# The size of the sample. With the most rows, a 95% interval's coverage is within about 0.15% of what all would give.
MOST_ROWS, LEAST_ROWS, MOST_NUMBERS = 20_000, 5000, 1 << 19
UNDECIDED = 1e-9  # of a feature's mean square: a direction with less variance may have none but for rounding

FoldsAndSample: TypeAlias = tuple[Moments, list[Block]]


@dataclass
class Split:
    """A fold's held-out rows, and the rows that train for them."""

    fold: Fold
    held_out: Moments
    others: list[Moments]  # of the training rows: the folds before it, and any after it
    terms: Sequence[Term]  # all the model's, if a category is in any
    # Few rows that stand for the held-out ones and for the training ones, once the rows have been condensed.
    held_out_rows: Source | None = None
    training_rows: Source | None = None

    def training_moments(self) -> Moments:
        """The moments of the training rows. They are merged, as subtracting from the whole would cancel."""
        return reduce(Moments.merge, self.others)

    def training(self, whole: Problem) -> Problem:
        """The part of a problem that is on the training rows."""
        few_passes = whole.loss.quadratic and whole.moments.full and not whole.source.small  # mostly none
        view = whole.source.map if few_passes else whole.source.map_once
        return replace(whole, source=self.training_rows or view(self.fold.training), moments=self.training_moments())

    def decides_slopes(self, category: Grouping) -> bool:
        """Whether each level that the training rows have varies enough in them for all its slopes."""
        moments = self.training_moments()
        squares = moments.x.mean_square

        def rank(features: list[int]) -> int:
            sizes = np.sqrt(squares[features])
            scaled = moments.covariance[np.ix_(features, features)] / np.outer(sizes, sizes)
            return int(np.count_nonzero(np.linalg.eigvalsh(scaled) > UNDECIDED))

        intercepts = [j for j in category.intercepts if squares[j]]
        slopes = [j for slope in category.slopes for j in slope.features if squares[j]]
        return rank(intercepts + slopes) == rank(intercepts) + len(slopes)

    def scores(self, source: Source, lines: Lines, loss: RowLoss, *, precise: bool = False) -> Floats:
        """Each line's mean held-out loss, above its mean squared error: shape (2, lines).

        If `precise`, a pass measures those that would cancel in the moments.
        """
        lines, moments = self.completed(lines), self.held_out
        if loss.quadratic and moments.full and lines.features is None:
            residual = moments.residual(np.column_stack([lines.weights, lines.bias]))
            error = residual.trusted_mean_square() if precise else residual.mean_square()
            if not np.isnan(error).any():
                return np.array([loss.curvature / 2 * error, error])
        rows = self.held_out_rows or source.map(self.fold.held_out)
        sums = rows.reduce(Totals(partial(_score_sums, lines, loss)))
        return np.array([total / moments.weight for total in sums])

    def completed(self, lines: Lines) -> Lines:
        """The lines, with an effect for each level that the training rows lack."""
        return self._average_effects.given_to(lines) if self.terms else lines

    @cached_property
    def _average_effects(self) -> AverageEffects:
        return AverageEffects(self.terms, self.training_moments())


class CrossValidation:
    """The splits of some rows, from one pass that also finds any bad value. If `sampled`, it keeps some of the rows."""

    def __init__(
        self, source: Source, folds: Folds, full: bool, terms: Sequence[Term] = (), *, sampled: bool = False
    ) -> None:
        question = MomentsByLabel(folds.of, folds.count, full, numbered=folds.of_group is None)
        self.folds, self._sample = folds, []
        count = min(max(MOST_NUMBERS // max(source.columns, 1), LEAST_ROWS), MOST_ROWS)
        sampler = Sampler(folds, count, source.rows)
        if sampled:
            stacked, parts = source.reduce(_WithSample(question, sampler))
            self._sample = sampler.chosen(parts)
        else:
            stacked = source.reduce(question)
        found = [stacked[fold] for fold in range(folds.count)]
        self.total = checked(reduce(Moments.merge, found))
        folds.check_rows(self.total.rows)
        if sampled and sum(len(rows) for _, rows in self._sample) < min(count, self.total.counted):
            sampler = replace(sampler, rows=self.total.counted)  # rows of no weight took up places
            self._sample = sampler.chosen(source.reduce(sampler))
        by_fold = {fold: own for fold, own in enumerate(found) if own.weight}
        if len(by_fold) < 2 + folds.forward:
            left = "span of time but two" if len(by_fold) == 2 else "fold but one"
            raise ValueError(f"{option('sample_weight')} is zero in every {left}, so too few rows can be held out")

        each = list(by_fold.values())
        before = [None, *accumulate(each[:-1], Moments.merge)]
        later = [] if folds.forward else list(accumulate(reversed(each[1:]), Moments.merge))
        after = [*reversed(later), *[None] * (len(each) - len(later))]
        self.splits = [
            Split(Fold(folds, fold), own, [part for part in others if part], terms)
            for (fold, own), *others in zip(by_fold.items(), before, after, strict=True)
            if any(others)
        ]
        weights = np.array([split.held_out.weight for split in self.splits])
        self.shares: Floats = weights / weights.sum()  # of the held-out weight, for each split

    def condense(self, source: Source, partition: Partition) -> Source:
        """Give each split few rows that stand for its own under squared loss, and return those for all the rows."""
        folds = self.folds
        parts = [source.map(Fold(folds, fold).held_out, share=1 / folds.count) for fold in range(folds.count)]
        sums = [level_sums(part, partition) for part in parts]
        for split in self.splits:
            fold = split.fold.number
            others = sums[:fold] if folds.forward else sums[:fold] + sums[fold + 1 :]
            split.held_out_rows, split.training_rows = condensed(sums[fold]), condensed(reduce(LevelSums.merge, others))
        return condensed(reduce(LevelSums.merge, sums))

    def pooled(self, loss: float, squared_error: float) -> HeldOut:
        """The scores of all the held-out rows. R² compares their errors with their own variance."""
        rows = reduce(Moments.merge, (split.held_out for split in self.splits)) if self.folds.forward else self.total
        return HeldOut(float(loss), math.sqrt(squared_error), float(r_squared(squared_error, rows)), len(self.splits))

    def quantiles(self, lines: Sequence[Line]) -> ResidualQuantiles | None:
        """The quantiles of √s·(y − prediction) on the sampled rows, each by the line of the split that left it out."""
        by_fold = {
            split.fold.number: split.completed(Lines.of(line)).last(len(line.weights))
            for split, line in zip(self.splits, lines, strict=True)
        }
        found, weighted = [np.empty(0)], False
        for part, sampled in self._sample:
            for fold, rows in rows_by_code(part.labels[FOLD][sampled], list(by_fold)):
                held_out, weighted = part.take(sampled[rows]), part.s is not None
                found.append(-residuals(held_out, by_fold[fold]) * (1 if held_out.s is None else np.sqrt(held_out.s)))
        every = np.concatenate(found)
        return ResidualQuantiles.of(every, weighted) if len(every) > 1 else None


@dataclass
class _WithSample(Question[FoldsAndSample]):
    """The folds' moments and a sample, from one pass, as a cluster may have to compute its rows anew for each."""

    moments: MomentsByLabel
    sampler: Sampler
    numbered = True

    def __post_init__(self) -> None:
        self.square = self.moments.square

    def blocks(self, whole: Block) -> list[Block]:
        return self.moments.blocks(whole)

    def answer(self, block: Block) -> FoldsAndSample:
        return self.moments.answer(block), self.sampler.answer(block)

    def merge(self, left: FoldsAndSample, right: FoldsAndSample) -> FoldsAndSample:
        return self.moments.merge(left[0], right[0]), self.sampler.merge(left[1], right[1])


def _score_sums(lines: Lines, loss: RowLoss, held_out: Block) -> tuple[Floats, Floats]:
    """Σ s·ℓ(r) and Σ s·r² for each line."""
    held_out = held_out if lines.features is None else held_out.of_features(lines.features)
    residuals = held_out.X @ lines.weights.T + lines.bias - held_out.y[:, None]
    s = np.ones(len(residuals)) if held_out.s is None else held_out.s
    return s @ loss.value(residuals), s @ residuals**2

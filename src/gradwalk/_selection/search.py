"""Follow a path on every split, and on all the rows, and pool the held-out scores."""

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from .._objective.losses import HALF_SQUARED, RowLoss
from .._rows.line import Line
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices
from .._runtime.parallel import tree_reduce
from .._runtime.progress import Progress
from .._solvers.paths.method import CROWDED, FEW_FEATURES, PathMethod
from .._solvers.paths.path import PATH_TOLERANCE, PenaltyPath
from .._solvers.paths.problem import Lines, Problem, Searched
from .._solvers.select import WIDEST
from .grid import EXTENSION, LENGTH, Grid, typical_curvature
from .splits import HeldOutScores, Split

SLOW_STRIDE = 10  # penalties between looks at the held-out loss, where each costs a solve by passes
PAST_THE_BEST = 10  # penalties, after which a slow path may end early
LONG_STEP, STEPS_PAST = 1 / 4, 2  # between the l2 of a slow path for curves; and how many are tried past the best
LEAST_GAIN = 1e-10  # relative, over an extension: with less, the penalty no longer matters
WIDE_GAIN = 1e-3  # the same for a lasso or a robust loss on few rows, where an exact fit is ever harder to solve
EXACT_FIT = 1e-13  # a held-out loss this small beside the first ends a path: rounding would choose among the rest
# A path goes on while its penalty costs the training rows this share of the best held-out loss. The second is for no
# more rows than features, where the training loss falls to zero by fitting noise.
LEAST_COST, WIDE_COST = 0.01, 0.1
MOST_KEPT = 1 << 23  # weights of all the splits' lines, which are kept so that the best need not be solved again
TRACE = 1e-8  # an l2 on standardised features that leaves the training loss all but as it is
UNPENALISED_STEPS = 300  # for the fit that measures it, which needs few digits


class Trials(NamedTuple):
    """The scores of the penalties that were tried. Each field has a last axis with an entry for each."""

    l1: Floats
    l2: Floats
    loss: Floats  # shape (splits, penalties)
    squared_error: Floats
    nonzero: Indices

    def joined(self, later: "Trials") -> "Trials":
        return Trials._make(np.concatenate(pair, axis=-1) for pair in zip(self, later, strict=True))

    def head(self, count: int) -> "Trials":
        return Trials._make(values[..., :count] for values in self)


@dataclass
class Search:
    """The search for the penalty of lowest held-out loss."""

    whole: Problem
    splits: Sequence[Split]
    loss: RowLoss  # that scores the lines
    progress: Progress
    decomposable: bool  # whether one decomposition is accurate enough for every l2
    best_lines: dict[tuple[float, float], list[Line]] = field(default_factory=dict)  # of each split, by l1 and l2

    @cached_property
    def shares(self) -> Floats:
        """Each split's share of the held-out weight."""
        weights = np.array([split.held_out.weight for split in self.splits])
        return np.asarray(weights / weights.sum())

    def pooled(self, trials: Trials) -> Floats:
        """The held-out loss of each penalty."""
        return self.shares @ trials.loss

    def std_errors(self, trials: Trials) -> Floats:
        """The standard error of each held-out loss, from the differences between the splits."""
        losses = self.pooled(trials)
        _, exponents = np.frexp(losses)  # a loss is a square already, so square it only in its own unit
        deviations = np.ldexp(trials.loss - losses, -exponents)
        return np.asarray(np.ldexp(np.sqrt(self.shares @ deviations**2 / (len(self.splits) - 1)), exponents))

    def best(self, trials: Trials) -> int:
        """The position of the penalty of lowest held-out loss."""
        return int(self.pooled(trials).argmin())

    def along(self, searched: Searched, grid: Grid, other: float, *, may_stride: bool = False) -> Trials:
        """The trials of the grid with the `other` penalty fixed, and of any beyond its ends that may be better."""
        run = _Run(self, searched, other)
        if may_stride and not run.method.is_quick:
            return self._in_long_steps(run, grid)
        stride = LENGTH if run.method.is_quick else SLOW_STRIDE
        trials = run.at(grid.strengths(0, stride))
        while self._wants_weaker(trials, run):
            done = len(trials.nonzero)
            if not len(strengths := grid.strengths(done, done + min(stride, EXTENSION))):
                break
            trials = trials.joined(run.at(strengths))
        loss = self.pooled(trials)
        if (exact := loss < EXACT_FIT * loss[0]).any():
            return trials.head(int(exact.argmax()) + 1)
        for above in range(0, LENGTH, EXTENSION):
            if searched == "l1" or not self._wants_stronger(trials):  # the first l1 leaves no weight to shrink
                break
            trials = _Run(self, searched, other).at(grid.strengths(-above - EXTENSION, -above)).joined(trials)
        return trials

    def _in_long_steps(self, run: "_Run", grid: Grid) -> Trials:
        """The trials of a coarse grid, as far as the held-out loss falls. A curve's smoothness needs no finer one."""
        first = min(grid.first, self._likely_l2(grid) / LONG_STEP)
        is_near, grid = first < grid.first, Grid(max(first, grid.least), LONG_STEP, grid.least)
        trials = run.at(grid.strengths(0, 1))
        while len(strengths := grid.strengths(len(trials.l2), len(trials.l2) + 1)):
            trials = trials.joined(run.at(strengths))
            best = self.best(trials)
            patience = 1 if is_near and best else STEPS_PAST if is_near or best else PAST_THE_BEST
            if len(trials.l2) - 1 - best >= patience:
                break
        return trials

    def _likely_l2(self, grid: Grid) -> float:
        """The l2 that squared loss would choose, in this loss's unit; or infinity, if the moments cannot tell it."""
        if self.loss.quadratic or not self.whole.moments.full:
            return math.inf
        whole = replace(self.whole, loss=HALF_SQUARED)
        splits = [replace(split, whole=whole) for split in self.splits]
        squared = Search(whole, splits, HALF_SQUARED, self.progress, self.decomposable)
        unit = typical_curvature(self.loss, whole.moments.y.variance)
        trials = squared.along("l2", Grid(grid.first / unit, grid.ratio, grid.least / unit), 0.0, may_stride=True)
        best = squared.best(trials)
        squared_error = float(self.shares @ trials.squared_error[:, best])
        return float(trials.l2[best]) * typical_curvature(self.loss, squared_error)

    def _wants_weaker(self, trials: Trials, run: "_Run") -> bool:
        """Whether a weaker penalty may be better.

        The held-out loss can pause and then fall again, once the penalty is weak enough to let in a combination of
        nearly dependent features. Only the training loss shows that there is still something to learn.
        """
        loss, whole, is_lasso = self.pooled(trials), self.whole, run.searched == "l1"
        is_slow = whole.loss.needs_scale  # each fit finds its own delta, which collapses as it nears an exact fit
        since_best = len(loss) - 1 - int(np.argmax(loss <= loss.min() * (1 + WIDE_GAIN * is_slow)))
        crowded = is_lasso and trials.nonzero[-1] > CROWDED
        if loss[-1] < EXACT_FIT * loss[0]:
            return False
        if is_slow and since_best >= PAST_THE_BEST and self._fits_most_rows(trials, is_lasso):
            return False
        if len(loss) < LENGTH and not ((crowded or is_slow) and since_best >= PAST_THE_BEST):
            return True
        least_gain = WIDE_GAIN if whole.is_wide and (is_lasso or not whole.loss.quadratic) else LEAST_GAIN
        if not since_best and _falls(loss[-EXTENSION], loss[-1], least_gain):
            return True
        share = WIDE_COST if whole.is_wide else LEAST_COST
        if crowded:  # each step is slow, so it ends once fitting noise would explain the cost
            share = whole.source.columns / whole.moments.counted
        return run.penalty_costs_over(share * float(loss.min()))

    def _fits_most_rows(self, trials: Trials, is_lasso: bool) -> bool:
        """Whether the last line passes through most rows. A wide ridge does once its held-out loss has levelled off."""
        if is_lasso:
            return bool(2 * trials.nonzero[-1] >= self.whole.moments.counted)
        loss = self.pooled(trials)
        is_level = np.ptp(loss[-PAST_THE_BEST:]) <= WIDE_GAIN * loss[-1]
        return bool(self.whole.is_wide and 2 * len(loss) >= LENGTH and is_level)

    def _wants_stronger(self, trials: Trials) -> bool:
        loss = self.pooled(trials)
        return self.best(trials) == 0 and _falls(loss[EXTENSION], loss[0], LEAST_GAIN)


def _falls(before: float, after: float, share: float) -> bool:
    return before - after > share * after


def _line_at(stretches: list[Lines], position: int, columns: int) -> Line:
    """The line at this position along a path."""
    for lines in stretches:
        if position < len(lines.bias):
            break
        position -= len(lines.bias)
    return lines.head(position + 1).last(columns)


class _Run:
    """The paths of all the splits and then of the whole, which go on from wherever they last stopped."""

    def __init__(self, search: Search, searched: Searched, other: float) -> None:
        self.search, self.searched, self.other = search, searched, other
        self.fixed: Searched = "l2" if searched == "l1" else "l1"
        self.whole = search.whole.penalised(self.fixed, other)  # with zero for the searched penalty
        self.method = PathMethod(self.whole, searched, decomposable=search.decomposable)
        self.paths: dict[int, PenaltyPath] = {}

    def at(self, strengths: Floats) -> Trials:
        """The trials of these strengths, which are weaker than any before."""
        splits, columns = self.search.splits, self.whole.source.columns
        kept: dict[int, list[Lines]] = {}

        def follow(position: int) -> list[HeldOutScores | Indices]:
            stretches: Iterable[Lines] = self._path(position).follow(strengths)
            if len(splits) * len(strengths) * columns <= MOST_KEPT:
                stretches = kept[position] = list(stretches)
            if position == len(splits):
                return [np.concatenate([np.count_nonzero(lines.weights, axis=1) for lines in stretches])]
            return [
                HeldOutScores(*np.hstack([splits[position].scores(lines, self.search.loss) for lines in stretches]))
            ]

        positions = range(len(splits) + 1)
        if self.method.wants_threads:
            *scores, nonzero = tree_reduce(follow, positions, operator.add)
        else:
            *scores, nonzero = (follow(position)[0] for position in positions)
        self.search.progress.advance(len(strengths))
        penalties = {self.searched: strengths, self.fixed: np.full(len(strengths), self.other)}
        loss, squared_error = np.stack(scores, axis=1)
        trials = Trials(penalties["l1"], penalties["l2"], loss, squared_error, np.asarray(nonzero))
        if kept:
            best = self.search.best(trials)
            lines = [_line_at(kept[position], best, columns) for position in range(len(splits))]
            self.search.best_lines[trials.l1[best], trials.l2[best]] = lines
        return trials

    def penalty_costs_over(self, cost: float) -> bool:
        """Whether the objective on all the rows could fall so far from the last line, without the searched penalty."""
        reached = self._path(len(self.search.splits)).point
        assert reached
        value = self._scored.value_at(reached)
        return value > cost and value - self._least_value > cost  # the first test spares a fit

    @cached_property
    def _scored(self) -> Problem:
        return replace(self.whole, loss=self.search.loss)

    @cached_property
    def _least_value(self) -> float:
        """The objective's minimum without the searched penalty. Very wide rows are taken to be fitted exactly."""
        if self.whole.is_wide and self.whole.source.columns > WIDEST and not self.whole.penalty:
            return 0.0
        problem = self._scored
        if problem.loss.quadratic and problem.moments.full and problem.source.columns > FEW_FEATURES:
            # Dependent features would need a QR factor of all the rows. A trace of a ridge spares it.
            traced = replace(problem.penalty, l2=TRACE, scale=np.sqrt(problem.variance))
            problem = problem if problem.penalty else replace(problem, penalty=traced)
        return problem.solve(None, PATH_TOLERANCE, UNPENALISED_STEPS).value

    def _path(self, position: int) -> PenaltyPath:
        if position not in self.paths:
            splits = self.search.splits
            problem = splits[position].training if position < len(splits) else self.whole
            self.paths[position] = self.method.path(problem.penalised(self.fixed, self.other))
        return self.paths[position]

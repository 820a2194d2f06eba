"""Follow a path on every split, and on all the rows, and pool the held-out scores."""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass, replace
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
from .splits import CrossValidation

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
    """The penalties that were tried. Each array has an entry for each."""

    l1: Floats
    l2: Floats
    loss: Floats  # held out
    std_error: Floats  # of that loss, from the differences between the splits
    squared_error: Floats
    nonzero: Indices
    lines: list[Line]  # each split's at the best penalty; or none, if they were not kept

    @property
    def best(self) -> int:
        """The position of the penalty of lowest held-out loss."""
        return int(self.loss.argmin())

    def joined(self, later: "Trials") -> "Trials":
        """These trials and then the later ones."""
        arrays = map(np.concatenate, zip(self[:-1], later[:-1], strict=True))
        return Trials._make([*arrays, later.lines if later.loss.min() < self.loss.min() else self.lines])

    def head(self, count: int) -> "Trials":
        """The first so many trials."""
        return Trials._make([*(values[:count] for values in self[:-1]), self.lines if self.best < count else []])


@dataclass
class Search:
    """The paths of one penalty on every split and on all the rows. They go on from wherever they last stopped."""

    whole: Problem  # with zero for the searched penalty
    validation: CrossValidation
    loss: RowLoss  # that scores the lines
    searched: Searched
    progress: Progress
    decomposable: bool  # whether one decomposition is accurate enough for every l2

    def __post_init__(self) -> None:
        self._paths: dict[int, PenaltyPath] = {}

    @cached_property
    def method(self) -> PathMethod:
        method = PathMethod(self.whole, self.searched, decomposable=self.decomposable)
        if method.fixed:  # only the paths can tell whether it is quick
            self._paths = {at: method.path(self._problem(at)) for at in range(len(self.validation.splits) + 1)}
        return method

    def along(self, grid: Grid) -> Trials:
        """The trials of the grid, and of any penalties beyond its ends that may be better."""
        stride = LENGTH if self.method.is_quick else SLOW_STRIDE
        trials = self._at(grid.strengths(0, stride))
        while self._wants_weaker(trials):
            done = len(trials.loss)
            if not len(strengths := grid.strengths(done, done + min(stride, EXTENSION))):
                break
            trials = trials.joined(self._at(strengths))
        if (exact := trials.loss < EXACT_FIT * trials.loss[0]).any():
            return trials.head(int(exact.argmax()) + 1)
        for above in range(0, LENGTH, EXTENSION) if self.searched == "l2" else ():  # the first l1 leaves no weight
            if trials.best or not _falls(trials.loss[: EXTENSION + 1][-1], trials.loss[0], LEAST_GAIN):
                break
            trials = replace(self)._at(grid.strengths(-above - EXTENSION, -above)).joined(trials)
        return trials

    def in_long_steps(self, grid: Grid) -> Trials:
        """The trials of a coarse grid, as far as the held-out loss falls. A curve's smoothness needs no finer one."""
        first = min(grid.first, self._likely_l2(grid) / LONG_STEP)
        is_near, grid = first < grid.first, Grid(max(first, grid.least), LONG_STEP, grid.least)
        trials = self._at(grid.strengths(0, 1))
        while len(strengths := grid.strengths(len(trials.l2), len(trials.l2) + 1)):
            trials = trials.joined(self._at(strengths))
            best = trials.best
            patience = 1 if is_near and best else STEPS_PAST if is_near or best else PAST_THE_BEST
            if len(trials.l2) - 1 - best >= patience:
                break
        return trials

    def _likely_l2(self, grid: Grid) -> float:
        """The l2 that squared loss would choose, in this loss's unit; or infinity, if the moments cannot tell it."""
        if self.loss.quadratic or not self.whole.moments.full:
            return math.inf
        squared = replace(self, whole=replace(self.whole, loss=HALF_SQUARED).penalised("l1", 0), loss=HALF_SQUARED)
        unit = typical_curvature(self.loss, self.whole.moments.y.variance)
        grid = Grid(grid.first / unit, grid.ratio, grid.least / unit)
        trials = squared.along(grid) if squared.method.is_quick else squared.in_long_steps(grid)
        return float(trials.l2[trials.best]) * typical_curvature(self.loss, trials.squared_error[trials.best])

    def _at(self, strengths: Floats) -> Trials:
        """The trials of these strengths, which are weaker than any before."""
        splits, shares, source = self.validation.splits, self.validation.shares, self.whole.source
        kept: dict[int, list[Lines]] = {}

        def follow(position: int) -> list[Floats]:
            stretches: Iterable[Lines] = self._path(position).follow(strengths)
            if position == len(splits):
                return [np.concatenate([np.count_nonzero(lines.weights, axis=1) for lines in stretches])]
            if len(splits) * len(strengths) * source.columns <= MOST_KEPT:
                stretches = kept[position] = list(stretches)
            return [np.hstack([splits[position].scores(source, lines, self.loss) for lines in stretches])]

        positions = range(len(splits) + 1)
        if self.method.wants_threads:
            *scores, nonzero = tree_reduce(follow, positions, operator.add)
        else:
            *scores, nonzero = (follow(position)[0] for position in positions)
        self.progress.advance(len(strengths))
        losses, squared_errors = np.stack(scores, axis=1)
        loss = shares @ losses
        _, exponents = np.frexp(loss)  # a loss is a square already, so square it only in its own unit
        std_error = np.ldexp(np.sqrt(shares @ np.ldexp(losses - loss, -exponents) ** 2 / (len(splits) - 1)), exponents)
        other = np.full(len(strengths), self.whole.penalty.l2 if self.searched == "l1" else self.whole.penalty.l1)
        l1, l2 = (strengths, other) if self.searched == "l1" else (other, strengths)
        lines = [_line_at(kept[position], int(loss.argmin()), source.columns) for position in sorted(kept)]
        return Trials(l1, l2, loss, std_error, shares @ squared_errors, nonzero.astype(np.intp), lines)

    def _path(self, position: int) -> PenaltyPath:
        """The path of a split, or after the last of those the path of all the rows."""
        if position not in self._paths:
            self._paths[position] = self.method.path(self._problem(position))
        return self._paths[position]

    def _problem(self, position: int) -> Problem:
        splits = self.validation.splits
        return splits[position].training(self.whole) if position < len(splits) else self.whole

    def _wants_weaker(self, trials: Trials) -> bool:
        """Whether a weaker penalty may be better.

        The held-out loss can pause and then fall again, once the penalty is weak enough to let in a combination of
        nearly dependent features. Only the training loss shows that there is still something to learn.
        """
        loss, whole, is_lasso = trials.loss, self.whole, self.searched == "l1"
        is_slow = whole.loss.needs_scale  # each fit finds its own delta, which collapses as it nears an exact fit
        since_best = len(loss) - 1 - int(np.argmax(loss <= loss.min() * (1 + WIDE_GAIN * is_slow)))
        crowded = is_lasso and trials.nonzero[-1] > CROWDED
        if loss[-1] < EXACT_FIT * loss[0]:
            return False
        if is_slow and since_best >= PAST_THE_BEST and self._fits_most_rows(trials):
            return False
        if len(loss) < LENGTH and not ((crowded or is_slow) and since_best >= PAST_THE_BEST):
            return True
        least_gain = WIDE_GAIN if whole.is_wide and (is_lasso or not whole.loss.quadratic) else LEAST_GAIN
        if not since_best and _falls(loss[-EXTENSION], loss[-1], least_gain):
            return True
        share = WIDE_COST if whole.is_wide else LEAST_COST
        if crowded:  # each step is slow, so it ends once fitting noise would explain the cost
            share = whole.source.columns / whole.moments.counted
        reached = self._path(len(self.validation.splits)).point
        assert reached
        value, cost = replace(whole, loss=self.loss).value_at(reached), share * float(loss.min())
        return value > cost and value - self._least_value > cost  # the first test spares a fit

    def _fits_most_rows(self, trials: Trials) -> bool:
        """Whether the last line passes through most rows. A wide ridge does once its held-out loss has levelled off."""
        if self.searched == "l1":
            return bool(2 * trials.nonzero[-1] >= self.whole.moments.counted)
        is_level = np.ptp(trials.loss[-PAST_THE_BEST:]) <= WIDE_GAIN * trials.loss[-1]
        return bool(self.whole.is_wide and 2 * len(trials.loss) >= LENGTH and is_level)

    @cached_property
    def _least_value(self) -> float:
        """The objective's minimum without the searched penalty. Very wide rows are taken to be fitted exactly."""
        problem = replace(self.whole, loss=self.loss)
        if not problem.penalty:
            if problem.is_wide and problem.source.columns > WIDEST:
                return 0.0
            if problem.loss.quadratic and problem.moments.full and problem.source.columns > FEW_FEATURES:
                # Dependent features would need a QR factor of all the rows. A trace of a ridge spares it.
                problem = replace(problem, penalty=replace(problem.penalty, l2=TRACE, scale=np.sqrt(problem.variance)))
        return problem.solve(None, PATH_TOLERANCE, UNPENALISED_STEPS).value


def _falls(before: float, after: float, share: float) -> bool:
    return before - after > share * after


def _line_at(stretches: list[Lines], position: int, columns: int) -> Line:
    """The line at this position along a path."""
    for lines in stretches:
        if position < len(lines.bias):
            break
        position -= len(lines.bias)
    return lines.head(position + 1).last(columns)

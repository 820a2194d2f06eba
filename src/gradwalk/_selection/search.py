"""Follow a path on every split, and on all the rows, and pool the held-out scores."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._objective.losses import RowLoss
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices
from .._runtime.parallel import tree_reduce
from .._runtime.progress import Progress
from .._sources.memory import InMemory
from .grid import EXTENSION, LENGTH, Grid
from .paths import LassoPath, PenaltyPath, RidgePath, SolverPath
from .problem import Problem, Searched
from .splits import HeldOutScores, Split
from .working_set import Screen, WorkingSetPath

SLOW_STRIDE = 10  # penalties between looks at the held-out loss, where each costs a solve by passes
CROWDED = 1000  # non-zero weights. Beyond so many a path is slow, and it ends once it is clearly past its best
PAST_THE_BEST = 10  # penalties
LEAST_GAIN = 1e-10  # relative, over an extension: with less, the penalty no longer matters
WIDE_GAIN = 1e-3  # the same for a lasso on few rows, which nears an exact fit that is ever harder to solve
EXACT_FIT = 1e-13  # a held-out loss this small beside the first ends a path: rounding would choose among the rest
THREADED_FEATURES = 100  # with fewer, a path takes less time than the Python around it, which threads cannot share


class Trials(NamedTuple):
    """Each field has a last axis with an entry for each penalty."""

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
    whole: Problem
    splits: Sequence[Split]
    loss: RowLoss  # that scores the lines
    progress: Progress
    decomposable: bool  # whether one decomposition is accurate enough for every l2

    @cached_property
    def shares(self) -> Floats:
        """Of the weight, in each fold."""
        return np.array([split.held_out.weight / self.whole.moments.weight for split in self.splits])

    def pooled(self, trials: Trials) -> Floats:
        """The held-out loss of each penalty."""
        return self.shares @ trials.loss

    def best(self, trials: Trials) -> int:
        return int(self.pooled(trials).argmin())

    def along(self, searched: Searched, grid: Grid, other: float) -> Trials:
        """Try the grid, with the other penalty fixed, and go on past either end for as long as the best is there."""
        run = _Run(self, searched, other)
        stride = LENGTH if run.is_quick else SLOW_STRIDE
        trials = run.at(grid.strengths(0, stride))
        while self._wants_weaker(trials, searched):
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

    def _wants_weaker(self, trials: Trials, searched: Searched) -> bool:
        loss = self.pooled(trials)
        since_best = len(loss) - 1 - self.best(trials)
        if len(loss) < LENGTH:
            return searched == "l2" or since_best < PAST_THE_BEST or trials.nonzero[-1] <= CROWDED
        wide = searched == "l1" and self.whole.moments.counted <= self.whole.source.columns
        falls = _falls(loss[-EXTENSION], loss[-1], WIDE_GAIN if wide else LEAST_GAIN)
        return not since_best and falls and loss[-1] >= EXACT_FIT * loss[0]

    def _wants_stronger(self, trials: Trials) -> bool:
        loss = self.pooled(trials)
        return self.best(trials) == 0 and _falls(loss[EXTENSION], loss[0], LEAST_GAIN)

    @cached_property
    def screen(self) -> Screen | None:
        source = self.whole.source
        return Screen.of(self.whole, source.collect()) if source.collected else None


def _falls(before: float, after: float, share: float) -> bool:
    return before - after > share * after


class _Run:
    """The paths of all the splits and then of the whole, which go on from wherever they last stopped."""

    def __init__(self, search: Search, searched: Searched, other: float) -> None:
        self.search, self.searched, self.other = search, searched, other
        self.fixed: Searched = "l2" if searched == "l1" else "l1"
        whole = search.whole.penalised(self.fixed, other)
        self.kind = _kind_of_path(whole, searched, search.decomposable)
        self.screen = search.screen if self.kind is WorkingSetPath else None
        self.paths: dict[int, PenaltyPath] = {}
        # Python's threads share the splits, unless the time goes on passes, which have threads of their own.
        compiled = whole.loss.quadratic and (self.screen or (whole.moments.full and self.kind is not SolverPath))
        factorised = whole.moments.full and isinstance(whole.source, InMemory)
        self.threaded = bool(compiled or factorised) and whole.source.columns >= THREADED_FEATURES
        most_nonzero = whole.source.columns if other else min(whole.source.columns, whole.moments.counted)
        self.is_quick = self.kind in (LassoPath, RidgePath) or (bool(compiled) and most_nonzero <= CROWDED)

    def at(self, strengths: Floats) -> Trials:
        splits = self.search.splits

        def follow(position: int) -> list[HeldOutScores | Indices]:
            stretches = self._path(position).follow(strengths)
            if position == len(splits):
                return [np.concatenate([np.count_nonzero(lines.weights, axis=1) for lines in stretches])]
            return [
                HeldOutScores(*np.hstack([splits[position].scores(lines, self.search.loss) for lines in stretches]))
            ]

        positions = range(len(splits) + 1)
        if self.threaded:
            *scores, nonzero = tree_reduce(follow, positions, operator.add)
        else:
            *scores, nonzero = (follow(position)[0] for position in positions)
        self.search.progress.advance(len(strengths))
        penalties = {self.searched: strengths, self.fixed: np.full(len(strengths), self.other)}
        loss, squared_error = np.stack(scores, axis=1)
        return Trials(penalties["l1"], penalties["l2"], loss, squared_error, np.asarray(nonzero))

    def _path(self, position: int) -> PenaltyPath:
        if position not in self.paths:
            split = self.search.splits[position] if position < len(self.search.splits) else None
            problem = (split.training if split else self.search.whole).penalised(self.fixed, self.other)
            if self.screen:
                training = replace(split.side, held_out=False) if split else None
                self.paths[position] = WorkingSetPath(problem, self.screen, training)
            else:
                self.paths[position] = self.kind(problem, self.searched)
        return self.paths[position]


def _kind_of_path(problem: Problem, searched: Searched, decomposable: bool) -> type[PenaltyPath]:
    quadratic = problem.loss.quadratic
    if not problem.penalty.elastic_net:
        return SolverPath
    if searched == "l2":
        smooth = problem.penalised("l2", 0).penalty.smooth
        return RidgePath if quadratic and smooth and decomposable else SolverPath
    if problem.moments.full:
        return LassoPath if quadratic else SolverPath
    return WorkingSetPath if isinstance(problem.source, InMemory) else SolverPath

"""The path of squared loss beside fixed effects, which no penalty touches: they are partialled out only once."""

from collections.abc import Callable

import numpy as np

from ..._objective.objective import Objective
from ..._rows.line import Line
from ..._rows.moments import moments
from ..._runtime.numbers import Floats
from .. import select
from ..corners import own_curvatures
from ..levels.model import AbsorbedModel
from ..levels.solve import within_free_levels
from ..levels.sums import Partition, level_sums
from ..state import SolverState
from .path import STRETCH_NUMBERS, PenaltyPath
from .problem import Lines, Problem, Searched


def fixed_effects(problem: Problem) -> Partition | None:
    """The categories that a fit would absorb, if they are all fixed effects."""
    absorbed = select.select(Objective(problem.loss, problem.penalty), select.Size.of(problem.source)).absorbed
    return Partition(problem.source.columns, absorbed) if absorbed and all(each.fixed for each in absorbed) else None


class WithinPath(PenaltyPath):
    """The `inner` path of the small problem that the levels leave, with their best effects given to each line."""

    def __init__(
        self, problem: Problem, searched: Searched, partition: Partition, inner: Callable[[Problem], PenaltyPath]
    ) -> None:
        super().__init__(problem, searched)
        source, penalty, sums = problem.source, problem.penalty, level_sums(problem.source, partition)
        any_strength, zero = problem.penalised(searched, 1).penalty, Line.zero(source.columns)
        state = SolverState(source, sums.moments(), problem.loss, any_strength, problem.fit_bias, zero)
        self.model = AbsorbedModel(state, source, sums, state.plain_curvature, own_curvatures(state))
        rows = within_free_levels(self.model)
        self.inner = rows and inner(Problem(rows, moments(rows), self.loss, penalty.of_features(partition.kept), False))

    def _stretch(self, strengths: Floats) -> Lines:
        assert self.inner
        stretches = self.inner.follow(strengths[: max(1, STRETCH_NUMBERS // self.problem.source.columns)])
        vectors = np.array([self.model.line_for(slopes).vector for lines in stretches for slopes in lines.weights])
        return Lines(vectors[:, :-1], vectors[:, -1])

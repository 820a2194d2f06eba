"""The minimum beside large categories, for each loss and penalty.

Least squares and ridge regression need only sums, and so stream. The others keep something for each row, and
gather the rows in memory, as codes.
"""

import math

import numpy as np

from ..._rows.batches import AllRows, joined
from ..._rows.blocks import Block
from ..._rows.line import Line
from ..._rows.moments import Moments, checked
from ..._rows.question import Source
from ..._runtime.numbers import EPSILON, Floats, packed
from ..._runtime.threads import thread_count
from ..._sources.memory import InMemory
from .. import direct, huber
from ..state import SolverState
from ..whitening import Whitening
from .interior import InteriorPoint
from .model import EliminatedModel
from .profile import ProfiledNewton
from .sums import Grouping, Partition, level_sums

START_RIDGE = 1e-3  # beside its variance: what stands in for a weight's l1 or bounds, to find a start
ACCURACY = 1e-12  # the relative error that the sums may leave in the line. Less costs a pass


class Elimination:
    """It takes the first look at the rows, and `solve` goes on from that."""

    def __init__(self, source: Source, absorbed: tuple[range, ...]) -> None:
        self.partition = Partition(source.columns, absorbed)
        self.sums = level_sums(source, self.partition, first_look=True)
        self.moments: Moments = checked(self.sums.moments(self.partition))

    def solve(self, state: SolverState) -> Whitening | None:
        loss, penalty = state.loss, state.penalty
        # With this curvature, squared loss weighs about as much against the penalty as the real loss does.
        curvature = loss.curvature if loss.smooth else 1 / (math.sqrt(state.moments.y.variance) or 1)
        plain = EliminatedModel(state, self.partition, self.sums, curvature, _stiffness(state, curvature))
        if loss.quadratic and penalty.smooth:
            _least_squares(state, plain)
        else:
            _start(state, plain)
            rows, grouping = self._gather(state)
            if not loss.smooth or loss.quadratic:
                InteriorPoint(plain, rows).minimise(loss, 0)
            else:
                huber.solve(
                    state, ProfiledNewton(plain, rows, grouping.ends) if penalty.smooth else InteriorPoint(plain, rows)
                )
        if plain.block.crossed and not plain.block.crossed.solved:
            state.trouble = "the large categories are too weakly connected to tell their effects apart. Add a little l2"
        return None if penalty else plain.as_whitening()

    def _gather(self, state: SolverState) -> tuple[Block, Grouping]:
        """The rows, grouped by their levels in the largest category. They become the state's source."""
        rows = joined(state.source.reduce(AllRows()))
        grouping = Grouping.of(rows.X.coded[self.partition.absorbed[0].start])
        rows = rows.take(grouping.order)
        rows.y, rows.s = packed(rows.y), None if rows.s is None else packed(rows.s)
        state.source = InMemory(rows)
        rows.threads = thread_count()
        return rows, grouping


def _stiffness(state: SolverState, curvature: float) -> Floats:
    penalty, d = state.penalty, state.source.columns
    stiffness = np.full(d, 2.0) * penalty.l2_strength
    if penalty.smooth:
        return stiffness
    lower, upper = penalty.bounds or (-np.inf, np.inf)
    cornered = (penalty.l1_strength > 0) | np.isfinite(lower) | np.isfinite(upper)
    stiffness += cornered * (START_RIDGE * curvature * state.variance)
    return np.where((lower == upper) | ~state.varying, np.inf, stiffness)


def _start(state: SolverState, plain: EliminatedModel) -> None:
    """From least squares, or from the user's line with the absorbed weights at zero."""
    if state.out_of_iterations:
        return
    if not state.warm or len(plain.absorbed_features()):
        line, _ = plain.least_squares()
        weights = state.penalty.within_bounds(line.weights)
        unclipped = state.loss.kernel.high == math.inf and not state.warm
        before = (
            state.moments.y.mean_square / 2 * state.loss.curvature
            if unclipped
            else state.measure(state.loss, state.point).value
        )
        state.advance(before, Line.of(weights, line.bias + state.centre @ (line.weights - weights)))


def _least_squares(state: SolverState, plain: EliminatedModel) -> None:
    if not state.out_of_iterations:
        half, (line, error) = plain.curvature / 2, plain.least_squares()
        state.advance(
            state.measure(state.loss, state.point).value if state.warm else half * state.moments.y.mean_square, line
        )
        size = plain.variance @ np.append(line.weights[plain.partition.kept], 1) ** 2  # of the terms that cancel
        allowed = max(ACCURACY, state.tol / 100)
        rounding = max(EPSILON * plain.condition, state.gradient_rounding)
        if not state.source.small and rounding < allowed and EPSILON * size < allowed * error:
            state.value, state.gap = half * error, 0.0
            return
    direct.refine(state, plain)

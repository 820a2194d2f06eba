"""The exact minimum of quantile loss with no l2 term. It is a linear programme, so it lies on a vertex.

Near a point, a row that is far from the line keeps its side, so its loss is linear. One pass sums those rows, and the
simplex method works on the few others. That leaves a lower bound on the objective, and another pass shows whether the
bound is met. If not, it looks again from the new point. See Portnoy and Koenker (1997).
"""

import math
from dataclasses import dataclass

import numpy as np

from .._objective.losses import RowLoss
from .._objective.penalties import Penalty
from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.question import Question
from .._rows.questions import residuals
from .._runtime.numbers import Floats, Indices
from .programme import FLAT, ROUNDING_MARGIN, Coordinates, NearRows, Programme
from .state import VALUE_ROUNDING, SolverState

MOST_FEATURES = 512  # past this, the simplex method's many steps cost more than smoothing's few
FEW_NUMBERS = 1 << 15  # in X: with no more, keeping every row costs less than choosing among them
WIDENING, MOST_NUMBERS = 3, 1 << 23  # of the rows that are kept, after a round that fails; and its limit
FAR_ORIGIN = 1e4  # times the line's size: a step from so far, as a wild row's pull leaves it, has lost digits
MOST_ROUNDS = 8  # one or two are usual
ROWS_A_KEPT_ROW = 64  # in a block, at least: with fewer, merging the answers costs more than making them


def has_vertices(loss: RowLoss, penalty: Penalty, features: int) -> bool:
    """Whether the objective is piecewise linear, and small enough for the simplex method."""
    return not (loss.smooth or penalty.l2) and features <= MOST_FEATURES


@dataclass
class Nearest(Question[NearRows]):
    """So many rows of positive weight, with the least |r| / reach."""

    loss: RowLoss
    point: Line
    count: int
    exact: bool  # whether residuals need double-double
    reach: Floats | None  # how fast each row's r moves with the line, if the rows are collected

    def blocks(self, whole: Block) -> list[Block]:
        return whole.split(ROWS_A_KEPT_ROW * self.count if whole.in_place else 1)

    def answer(self, block: Block) -> NearRows:
        r = residuals(block, self.point, exact=self.exact)
        distances = np.abs(r) if self.reach is None else np.abs(r) / self.reach[block.first : block.first + len(r)]
        rows = np.arange(len(r)) if block.s is None else np.flatnonzero(block.s)
        losses = self.loss.value(r)
        loss = losses.sum() if block.s is None else block.s @ losses
        return self._nearest_of(rows, NearRows(block, r, distances, math.inf, float(loss)))

    def merge(self, left: NearRows, right: NearRows) -> NearRows:
        r, distances = np.append(left.r, right.r), np.append(left.distances, right.distances)
        block = Block.joined([left.block, right.block])
        both = NearRows(block, r, distances, min(left.band, right.band), left.loss + right.loss)
        return self._nearest_of(np.arange(len(r)), both)

    def _nearest_of(self, rows: Indices, found: NearRows) -> NearRows:
        band = found.band
        if len(rows) > self.count:
            rows, others = np.split(rows[found.distances[rows].argpartition(self.count)], [self.count])
            rows, band = np.sort(rows), min(band, np.abs(found.r[others]).min())
        return NearRows(found.block.take(rows), found.r[rows], found.distances[rows], band, found.loss)


class Vertices:
    """The simplex method on a state's objective. The strength of l1 may change between calls, if it stays positive."""

    def __init__(self, state: SolverState) -> None:
        self.state, self.coordinates = state, Coordinates(state)
        rows, size = state.moments.counted, max(self.coordinates.size, 1)
        # With fewer near rows each step is cheaper, but more rounds fail.
        self.count = max(int(math.sqrt(rows * size)) + size, FEW_NUMBERS // size)
        self.reach: Floats | None = None
        self._last: Programme | None = None  # held until the next is made: else each one faults in fresh pages

    def measure_reach(self) -> None:
        """Prefer rows of high leverage from now on, as those of a rare level. It repays its pass on a long path."""
        whole = self.state.source.collect()
        parts = whole.parts(whole.X.shape[0] * self.state.source.columns // FEW_NUMBERS)
        self.reach = np.concatenate([np.linalg.norm(self.coordinates.of(part), axis=1) for part in parts]) + FLAT

    def programme(self, count: int) -> Programme | None:
        """The programme on so many rows near the state's point; or None if they are too many, or all on the line."""
        state = self.state
        if not 0 < count * self.coordinates.size <= MOST_NUMBERS:
            return None
        near = state.source.reduce(Nearest(state.loss, state.point, count, state.exact, self.reach))
        is_clear = near.band > ROUNDING_MARGIN * state.residual_rounding()
        self._last = Programme(self.coordinates, near) if is_clear else None
        return self._last

    def minimise(self, tol: float) -> bool:
        """Move downhill, and say whether that reached the minimum, within `tol` of a typical row's loss."""
        state, count, known_gap = self.state, self.count, self.state.gap
        for _ in range(MOST_ROUNDS):
            if state.out_of_iterations:
                break
            programme = self.programme(count)
            if programme and (line := programme.solve()):
                before = state.value = programme.origin_value()
                state.gap, origin_rounding = math.inf, state.residual_rounding()
                if self.accepts(programme, line, tol):
                    if origin_rounding > FAR_ORIGIN * state.residual_rounding() > 0:
                        continue
                    return True
                if before - state.value > state.gap:
                    continue
            if programme and programme.band == math.inf:
                break
            count *= WIDENING
        state.gap = min(state.gap, known_gap)
        return False

    def accepts(self, programme: Programme, line: Line, tol: float) -> bool:
        """Move to the programme's minimum if it is no worse than its origin, and say whether it is the objective's."""
        state, before = self.state, programme.origin_value()
        value = programme.value_at(line)
        if value > before + state.value_rounding(state.loss, before):
            return False
        state.advance(before, line)
        gap = programme.gap()
        state.value, state.gap = value, min(gap, abs(gap - (before - value)) + VALUE_ROUNDING * before)
        usual = min(value, programme.typical)  # one wild row can dominate the objective
        return bool(state.gap <= tol * usual + state.value_rounding(state.loss, usual) and state.converged)

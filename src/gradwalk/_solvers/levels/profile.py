"""Newton's method for Huber loss, with the largest category profiled out.

A level with few rows has a loss with sharp bends, and among thousands some level is always at one, which would
shorten every step. So each level is moved to its own exact minimum at every point tried. What is left for Newton's
method is smooth: the variable projection of Golub and Pereyra (1973).
"""

import math

import numpy as np

from ..._kernels import native
from ..._objective.losses import RowLoss
from ..._rows.blocks import Block
from ..._rows.line import Line
from ..._rows.moments import Reweighting
from ..._rows.questions import ValueAndGradient, residuals
from ..._runtime.threads import thread_count
from ..newton import EASING, FIRST_DAMPING, FLAT_SHARE, LEAST_DAMPING, MOST_STALLS, MOST_TRIALS, STIFFENING
from ..state import VALUE_ROUNDING
from .interior import InteriorPoint
from .model import EliminatedModel
from .sums import Grouping

STALE_FALL = 30  # a Hessian is kept, as it costs several passes, while each gain falls by this much
MOST_STEPS = 30  # about what the interior-point method would cost. Under ten are usual
SUFFICIENT_FALL = 0.25  # of the predicted gain: a step that gains so much is taken, whatever its derivative
SHORTENING = 3  # of a step that does not help


class ProfiledNewton:
    def __init__(self, plain: EliminatedModel, rows: Block) -> None:
        self.plain, self.state, self.rows = plain, plain.state, rows
        self.model: EliminatedModel | None = None
        self.damping = FIRST_DAMPING
        self.handed_over = False  # to the interior-point method
        largest = plain.partition.absorbed[0]
        self.order, self.ends = Grouping.of(rows.X.coded[largest.start])
        self.s = None if rows.s is None else rows.s[self.order]
        self.levels = slice(largest.start, largest.stop)
        self.ridge = np.append(0.0, plain.own_curvature[self.levels] * self.state.moments.weight)
        self.free = plain.block.free[: plain.block.split]

    def minimise(self, loss: RowLoss, enough: float, *, reported: RowLoss | None = None, share: float = 0) -> None:
        """As `Newton.minimise`."""
        if self.handed_over or not self._descend(loss, enough, reported, share):
            self.handed_over = True
            InteriorPoint(self.plain, self.rows).minimise(loss, enough, reported=reported)

    def _descend(self, loss: RowLoss, enough: float, reported: RowLoss | None, share: float) -> bool:
        """False if it takes too many steps, as when a narrow band meets the small levels of a second category."""
        state, taken = self.state, len(self.state.history)
        if not state.out_of_iterations:
            state.point = self._profiled(loss, state.point)
        here = state.measure(loss, state.point)
        previous_gain, stalls = math.inf, 0
        while True:
            fresh = self.model is None
            self.model = self.model or self.plain.reweighted(Reweighting(loss, state.point, self.damping))
            move, gain = self.model.step(state.point, self.model.recentred(here.gradient))
            state.value, state.gap = here.value, gain
            if previous_gain == math.inf:
                enough = max(enough, share * gain)
            rounding = self.model.curvature * state.residual_rounding() ** 2
            if gain <= max(enough, rounding) or state.out_of_iterations or stalls > MOST_STALLS:
                return True
            if len(state.history) - taken >= MOST_STEPS:
                return False
            if not fresh and gain > previous_gain / STALE_FALL:
                self.model = None
                continue

            whole, point, there = self._line_search(loss, here, move, gain)
            state.advance((state.measure(reported, state.point) if reported else here).value, point)
            if whole:
                self.damping = max(self.damping / EASING, LEAST_DAMPING)
            else:
                self.damping, self.model = min(self.damping * STIFFENING, 1), None
            progressed = there.value < here.value * (1 - VALUE_ROUNDING) or gain < previous_gain / 2
            stalls = 0 if progressed else stalls + 1
            here, previous_gain = there, gain

    def _line_search(
        self, loss: RowLoss, here: ValueAndGradient, move: Line, gain: float
    ) -> tuple[bool, Line, ValueAndGradient]:
        """Whether the whole move helped, and the first point along it that did. The derivative starts at −2·gain."""
        state = self.state
        for trial in range(MOST_TRIALS):
            point = self._profiled(loss, state.moved(move * SHORTENING**-trial))
            there = state.measure(loss, point)
            gradient = there.gradient.weights + state.penalty.smooth_gradient(point.weights)
            derivative = gradient @ move.weights + there.gradient.bias * (move.bias + state.centre @ move.weights)
            no_higher = there.value <= here.value + state.value_rounding(loss, here.value)
            if (
                derivative <= 0
                or (no_higher and derivative <= 2 * FLAT_SHARE * gain)
                or there.value < here.value - SUFFICIENT_FALL * gain
            ):
                return not trial, point, there
        return False, state.point, here

    def _profiled(self, loss: RowLoss, point: Line) -> Line:
        effects = np.append(0.0, point.weights[self.levels])
        r = residuals(self.rows, point, exact=self.state.exact).take(self.order)
        native.minimise_levels(loss.kernel, self.ends, r, self.s, self.ridge, thread_count(), effects)
        # The baseline's rows move by the bias, which every other level must then take back. A ridge would resist.
        by_bias = effects[0] if self.state.fit_bias and not self.ridge.any() else 0.0
        profiled = Line.of(point.weights, point.bias + by_bias)
        np.subtract(effects[1:], by_bias, out=profiled.weights[self.levels], where=self.free[1:])
        return profiled

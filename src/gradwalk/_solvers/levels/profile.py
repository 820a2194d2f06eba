"""Newton's method for Huber loss, with the largest category profiled out.

A level with few rows has a loss with sharp bends, and among thousands some level is always at one, which would
shorten every step. So each level is moved to its own exact minimum at every point tried. What is left for Newton's
method is smooth: the variable projection of Golub and Pereyra (1973).
"""

import numpy as np

from ..._kernels import native
from ..._objective.losses import RowLoss
from ..._rows.line import Line
from ..._runtime.threads import thread_count
from ..gathered import GatheredRows
from ..interior_point import InteriorPoint
from ..newton import Newton
from .model import AbsorbedModel
from .sums import RowsBySlot


class ProfiledNewton(Newton):
    most_steps = 30  # about what the interior-point method would cost. Under ten are usual

    def __init__(self, plain: AbsorbedModel, rows: GatheredRows) -> None:
        super().__init__(plain)
        self.rows, self.interior_point = rows, InteriorPoint(plain, rows)
        partition = plain.partition
        largest = partition.largest.intercepts
        self.order, self.ends = RowsBySlot.of(partition.terms(rows.block.X, plain.sums.slope_origins)[0])
        self.s = None if rows.block.s is None else rows.block.s[self.order]
        self.levels = slice(largest.start, largest.stop)
        self.ridge = np.append(0.0, plain.own_curvature[self.levels] * self.state.moments.weight)
        self.free = plain.block.free[1 : 1 + len(largest)]

    def minimise(self, loss: RowLoss, enough: float, *, share: float = 0) -> None:
        """Descend, and hand over if that is slow, as when a narrow band meets the small levels of a second category."""
        if not self.gave_up:
            super().minimise(loss, enough, share=share)
        if self.gave_up:
            self.interior_point.minimise(loss, enough)

    def profiled(self, loss: RowLoss, point: Line) -> Line:
        """The point with each level of the largest category at its own minimum."""
        if not self.free.any():
            return point
        effects = np.append(0.0, point.weights[self.levels])
        r = self.rows.residuals(point).take(self.order)
        native.minimise_levels(loss.kernel, self.ends, r, self.s, self.ridge, thread_count(), effects)
        # The baseline's rows move by the bias, which every other level must then take back. A ridge would resist.
        by_bias = effects[0] if self.state.fit_bias and not self.ridge.any() else 0.0
        profiled = Line.of(point.weights, point.bias + by_bias)
        np.subtract(effects[1:], by_bias, out=profiled.weights[self.levels], where=self.free)
        return profiled

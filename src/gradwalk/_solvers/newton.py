"""Damped Newton for a loss that is quadratic in a band about the line and straight outside it.

Only rows within the band bend the objective, and there may be too few of them to fix a step. Rows outside
lend it `damping` times the slope of their chord: at 1 that is reweighted least squares, which is slow but
always descends, and at 0 it is Newton's method.
"""

import math
from typing import NamedTuple

import numpy as np

from .._objective.objective import Clip
from .._rows.moments import Bending
from .._runtime.numbers import Floats
from .bowl import Bowl
from .search import Reading, Search


class Probe(NamedTuple):
    """The objective a fraction `t` of the way along a move."""

    t: float
    reading: Reading
    rate: float  # its derivative in t


class Newton:
    def __init__(self, search: Search, plain: Bowl) -> None:
        self.search, self.plain = search, plain
        self.bowl: Bowl | None = None  # kept from step to step while it serves, as it costs a heavy pass
        self.trusted = False  # whether its last step went almost exactly as it predicted
        self.damping = 0.01

    def settle(self, loss: Clip, enough: float, *, reported: Clip | None = None, share: float = 0) -> None:
        """Descend until a step would gain under `enough`, or under `share` of what the first would.

        The history records the `reported` loss, where `loss` is only a stand-in for it.
        """
        search = self.search
        here = search.measure(loss, search.point)
        previous, best, stalls = math.inf, math.inf, 0
        while True:
            fresh = self.bowl is None
            self.bowl = self.bowl or self.plain.bent(Bending(loss, search.point, self.damping))
            move, gain = self.bowl.step(search.point, here.slope)
            search.value, search.gap = here.value, gain
            if previous == math.inf:
                enough = max(enough, share * gain)
            else:
                self.trusted = gain < previous / 1000
            if gain <= max(enough, self.bowl.curvature * search.rounding() ** 2) or search.spent or stalls > 3:
                return
            if not fresh and gain > previous / 100:
                self.bowl = None
                continue

            if share and self.trusted and not (fresh or reported):  # the caller will measure again anyway
                search.advance(here.value, search.point + move)
                return

            t, there, _ = self._line_search(loss, here, move)
            if t:
                before = search.measure(reported, search.point) if reported else here
                search.advance(before.value, search.point + t * move)
            self.damping = max(self.damping / 10, 1e-6) if t == 1 else min(self.damping * 3, 1)
            if t < 1:
                self.bowl = None
            # Near rounding level, neither the objective nor the predicted gain falls any more.
            stalls = 0 if there.value < here.value * (1 - 1e-14) or gain < best / 2 else stalls + 1
            here, previous, best = there, gain, min(best, gain)

    def _line_search(self, loss: Clip, here: Reading, move: Floats) -> Probe:
        """The whole move if it helps, else a point near the lowest along it.

        It leans on slopes, as the objective is convex, and one wild outlier can drown changes in its value.
        """
        point, objective = self.search.point, self.search.objective

        def probe(t: float) -> Probe:
            reading = self.search.measure(loss, point + t * move) if t else here
            rate = reading.slope[:-1] @ move
            if objective.penalised:
                w, along = point[:-1] + t * move[:-1], move[:-1]
                signs = np.where(w == 0, np.sign(-along if t else along), np.sign(w))
                rate += (objective.l1 * signs + 2 * objective.l2 * w) @ along
            return Probe(t, reading, float(rate))

        low, high = probe(0), probe(1)
        flat = -0.3 * low.rate

        def helps(trial: Probe) -> bool:
            return trial.rate <= 0 or (trial.rate <= flat and trial.reading.value <= here.value * (1 + 1e-14))

        if helps(high):
            return high
        for _ in range(30 if flat > 0 else 0):
            trial = probe(_lowest_between(low, high))
            if helps(trial) and trial.rate >= -flat:
                return trial
            low, high = (trial, high) if trial.rate < 0 else (low, trial)
        return low


def _lowest_between(low: Probe, high: Probe) -> float:
    """Fit both values and both slopes with a slope that is flat, rises evenly, and is flat again."""
    width, rise = high.t - low.t, high.rate - low.rate
    middle = (high.rate * width - (high.reading.value - low.reading.value)) / rise  # where tangents meet
    if not 0 < middle < width:
        return low.t + width / 2
    half = min(middle, width - middle)
    return low.t + middle - half + 2 * half * -low.rate / rise

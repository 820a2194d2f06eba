"""Restarted FISTA: proximal gradient steps with momentum, for l1 or Huber loss without a d×d matrix."""

import math

import numpy as np

from .._objective.objective import Clip
from .._runtime.numbers import Floats
from .scaled import Scaled, largest_eigenvalue
from .search import CONVERGED, Reading, Search

CHECK_EVERY = 10  # steps between tests of the gap, which cost a pass each


class Momentum:
    def __init__(self, search: Search, stiffness: float) -> None:
        self.search, self.scaled = search, Scaled(search, stiffness)
        sharpest = largest_eigenvalue(self.scaled.bend, len(search.point)) or 1
        self.rate = 1 / (1.01 * stiffness * sharpest)

    def settle(self, loss: Clip, enough: float, *, reported: Clip | None = None, share: float = 0) -> None:
        """As for Newton, but by the duality gap, which shrinks only as fast as the distance does."""
        search = self.search
        speed, carry = 1.0, np.zeros(len(search.point))
        first, least, stalls = True, math.inf, 0
        while True:
            reading = search.measure(loss, search.point)
            search.value, search.gap = reading.value, self._gap(reading)
            enough, first = max(enough, share * search.gap * first), False
            least, stalls = (search.value, 0) if search.value < least * (1 - 1e-14) else (least, stalls + 1)
            if stalls > 10 and search.gap <= CONVERGED * search.value:  # the rest of the gap is rounding
                return
            if search.gap <= max(enough, (search.tol or 1e-10) * search.value, search.floor()) or search.spent:
                return
            for _ in range(CHECK_EVERY):
                ahead = search.point + carry
                reading = search.measure(loss, ahead)
                point, v = self._step(ahead, reading)
                moved = point - search.point
                search.advance((search.measure(reported, ahead) if reported else reading).value, point)
                # O'Donoghue and Candès: drop the momentum whenever it runs uphill.
                uphill = v @ self._coordinates(moved) < 0
                previous, speed = (1.0, 1.0) if uphill else (speed, (1 + math.sqrt(1 + 4 * speed**2)) / 2)
                carry = moved * ((previous - 1) / speed)
                if search.spent:
                    break

    def _coordinates(self, move: Floats) -> Floats:
        unit = self.scaled.unit
        v: Floats = np.divide(move, unit, out=np.zeros(len(move)), where=unit > 0)
        v[-1] += self.scaled.mean @ move[:-1]
        return v

    def _step(self, point: Floats, reading: Reading) -> tuple[Floats, Floats]:
        """The point after a proximal step, and that step in scaled coordinates."""
        objective, unit = self.search.objective, self.scaled.unit
        move = -self.rate * unit * self.scaled.gradient(point, reading.slope, objective.l2)
        w, reach = point[:-1] + move[:-1], self.rate * objective.l1 * unit[:-1] ** 2
        w -= np.clip(w, -reach, reach)
        stepped = np.append(w, point[-1] + move[-1] - self.scaled.mean @ (w - point[:-1]))
        return stepped, self._coordinates(stepped - point)

    def _gap(self, reading: Reading) -> float:
        """The least of the bounds on the distance to the minimum. The rows' slopes are the dual point."""
        search = self.search
        l1, l2, w = search.objective.l1, search.objective.l2, search.point[:-1]
        v = self._step(search.point, reading)[1]
        gaps = [reading.value, 1e12 * float(v @ v) / self.rate]  # allows for a far flatter direction
        gradient = (reading.slope[:-2] - self.scaled.mean * reading.slope[-2]) * search.live
        rest = search.objective.penalty(w) + 1e6 * float(reading.slope[-2]) ** 2 * search.fit_bias
        if l2:
            excess = np.maximum(np.abs(gradient) - l1, 0)
            gaps.append(rest + float(w @ gradient + excess @ excess / (4 * l2)))
        if l1:  # shrink the dual point until it is feasible
            shrink = l1 / max(float(np.abs(gradient).max()), l1)
            gaps.append(rest + float(shrink * (w @ gradient) + (1 - shrink) * reading.slope[-1]))
        return min(gaps)

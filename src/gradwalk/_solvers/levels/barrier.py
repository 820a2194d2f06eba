"""The state of an interior-point method, for many terms of the form

    max over low ≤ u ≤ high of  u·r − compliance·u²/2.

Each finite end of the range is a *side*, with a sign, the *room* that u has left there (its slack), and the *excess*
of r that it takes up (its multiplier). At the minimum r − compliance·u = Σ sign·excess, and room·excess = 0. The
method follows the central path room·excess = μ there.
"""

import math
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from ..._runtime.numbers import Floats


@dataclass
class Side:
    sign: int  # 1 at the high end
    room: Floats
    excess: Floats
    aim: Any = None  # the excess that the step would give, were the room to stay as it is


class Direction(NamedTuple):
    u: Floats
    excesses: list[Floats]
    primal_reach: float  # how far along it every excess stays positive
    dual_reach: float  # and every room


@dataclass
class Barrier:
    u: Floats
    sides: list[Side]
    share: Any  # of each term in the objective
    compliance: float = 0.0  # 1 / the term's curvature, which is zero for a corner
    # The step in progress:
    ratios: list[Floats] = field(init=False)  # excess / room, for each side
    weight: Any = field(init=False)  # du/dr
    u_change: Floats = field(init=False)  # the change in u, were r to stay

    @classmethod
    def within(cls, low: Any, high: Any, r: Floats, mu: float, share: Any, compliance: float = 0.0) -> Self:
        """Start from u = 0, which must lie inside the range. Both ends are finite, or neither is."""
        if np.isinf(high).any():
            return cls(np.zeros(len(r)), [], share, compliance)
        spare = mu / (high - low)
        sides = [
            Side(sign, np.full(len(r), sign * end), np.maximum(sign * r, 0) + spare)
            for sign, end in ((1, high), (-1, low))
        ]
        return cls(np.zeros(len(r)), sides, share, compliance)

    @classmethod
    def beyond(cls, sign: int, distance: Floats, mu: float, share: float) -> Self:
        """For the constraint sign·r ≥ 0, whose range has one end, at zero."""
        return cls(-sign * mu / distance, [Side(sign, mu / distance, distance)], share)

    @property
    def size(self) -> float:
        """The gap, were μ 1."""
        return len(self.sides) * float(np.broadcast_to(self.share, self.u.shape).sum())

    def least_room(self) -> Floats:
        return reduce(np.minimum, (side.room for side in self.sides))

    def gap(self, direction: Direction | None = None, primal: float = 0.0, dual: float = 0.0) -> float:
        """Σ share·room·excess: here, or so far along a direction."""
        gap = 0.0
        for k, side in enumerate(self.sides):
            room, excess = side.room, side.excess
            if direction:
                room, excess = room - direction.u * (side.sign * dual), excess + direction.excesses[k] * primal
            gap += (self.share * room) @ excess if np.ndim(self.share) else self.share * (room @ excess)
        return float(gap)

    def linearise(self) -> Any:
        """du/dr, which is each term's weight in the step's regression."""
        self.ratios = [side.excess / side.room for side in self.sides]
        self.weight = 1 / sum(self.ratios, self.compliance)
        return self.weight

    def aim(self, r: Floats, mu: float, predicted: Direction | None) -> Floats:
        """The u that a step towards μ would give, were r to stay. A predicted direction gives the second-order term."""
        u_change = r - self.compliance * self.u if self.compliance else r.copy()
        for k, side in enumerate(self.sides):
            side.aim = 0.0
            if predicted:
                side.aim = predicted.u * predicted.excesses[k]
                side.aim += side.sign * mu
                side.aim /= side.room
                u_change -= side.aim
                side.aim *= side.sign
        u_change *= self.weight
        self.u_change = u_change
        return self.u + u_change

    def direction(self, change: Floats) -> Direction:
        """Complete the step that `aim` began, given its change in r."""
        u = self.weight * change
        u += self.u_change
        excesses, primal, dual = [], 0.0, 0.0  # the fastest relative falls
        for side, ratio in zip(self.sides, self.ratios, strict=True):
            excess = ratio * u
            excess *= side.sign
            excess -= side.excess
            excess += side.aim
            excesses.append(excess)
            used = u / side.room
            primal = max(primal, -float((excess / side.excess).min()))
            dual = max(dual, float(used.max() if side.sign > 0 else -used.min()))
        return Direction(u, excesses, 1 / primal if primal else math.inf, 1 / dual if dual else math.inf)

    def advance(self, direction: Direction, primal: float, dual: float) -> None:
        step = direction.u * dual
        self.u += step
        for side, excess in zip(self.sides, direction.excesses, strict=True):
            side.room -= side.sign * step
            side.excess += excess * primal

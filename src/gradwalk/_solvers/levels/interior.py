"""A primal–dual interior-point method, for quantile loss, l1 and bounds beside large categories.

Thousands of levels bring thousands of corners, too many to find one at a time. Here every row, l1 term and bound is

    max over low ≤ u ≤ high of  u·r − compliance·u²/2,

for an r that is linear in the weights. A barrier keeps each u inside its range, so each step is a weighted ridge
regression, and a few dozen steps do whatever the size. See Mehrotra (1992), and Portnoy and Koenker (1997).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._objective.losses import HALF_SQUARED, RowLoss
from ..._rows.blocks import Block
from ..._rows.line import Line
from ..._rows.questions import residuals
from ..._runtime.numbers import Floats, Indices
from ..._sources.memory import InMemory
from ..solution import CONVERGED
from .barrier import Barrier, Direction
from .model import EliminatedModel

GAP, SMOOTH_GAP = 1e-10, 1e-14  # relative, at which to stop: with corners in the loss, and without. Less costs steps
NEAR_THE_END = 1e-6  # a relative gap below which each step is checked, as rounding may soon take over
SAMPLED_ROWS, MOST_ROWS = 10_000, 0.9  # a typical row's loss is this quantile of so many
EXACT_MARGIN = 100  # how far under the loss of an exact fit to go, so that moving to corners stays within it
TO_THE_EDGE = 0.9995  # of the way that a step may go
MOST_STEPS = 300  # 15 to 60 are usual
CAUTIONS = (1, 1e3, 1e6, 1e9, math.inf)  # in turn: how much more room than its weight a dual needs, to hold it
LEAST_STEP = 1e-3  # one this short, near the end, shows that rounding has taken over


@dataclass
class Corners:
    """Terms whose r is a weight less its corner: zero, or a bound."""

    features: Indices
    at: Floats
    barrier: Barrier


class Iterate(NamedTuple):
    move: Line
    change: Floats  # in the residuals
    directions: list[Direction]  # of the rows, and then of each set of corners


class InteriorPoint:
    # Each run starts these afresh.
    point: Line
    r: Floats  # the residuals there
    of_rows: Barrier
    corners: list[Corners]

    def __init__(self, plain: EliminatedModel, rows: Block) -> None:
        self.plain, self.state, self.rows = plain, plain.state, rows
        self.without_targets = Block.of(rows.X, np.zeros(len(rows.y)) if self.state.exact else None)
        self.without_targets.threads = rows.threads
        self.d, moments = plain.partition.features, plain.state.moments
        self.shares: Any = (1 if rows.s is None else rows.s) / moments.weight
        self.own_curvature = np.where(plain.own_curvature < np.inf, 2 * self.state.penalty.l2_strength, np.inf)
        self.spread = np.sqrt(np.where(self.state.varying, self.state.variance, 1))

    def minimise(self, loss: RowLoss, enough: float, *, reported: RowLoss | None = None, share: float = 0) -> None:
        """As `Newton.minimise`, but it always goes all the way, and a stand-in for the loss would not help it."""
        state = self.state
        if reported:
            return
        self.point = state.point
        self.r = residuals(self.rows, self.point, exact=state.exact)
        value = state.measure(loss, self.point).value
        if state.out_of_iterations or not value:
            state.value, state.gap = value, math.inf
            return
        self._start(loss, value)
        goal = state.tol or (SMOOTH_GAP if loss.smooth else GAP)
        infeasible, floor = value, 0.0  # what the start's imbalance may still hide, and a bound below the minimum
        for _ in range(MOST_STEPS):
            gap = self._gap() + infeasible
            if gap <= max(NEAR_THE_END, goal) * value:
                value, hidden = state.measure(loss, self.point).value, self._imbalance() * self._scale()
                floor = max(floor, value - gap - hidden)
                if gap <= goal * self._typical(loss, value) or hidden > max(CONVERGED * value, gap):
                    break
            if value <= state.exact_fit_value() / EXACT_MARGIN or state.out_of_iterations:
                break
            separately = not (loss.smooth or state.penalty.l2)
            if not (length := self._step(self._model(loss), separately, LEAST_STEP if floor else 0)):
                break
            infeasible *= 1 - length
            state.advance(value, Line.of(state.penalty.within_bounds(self.point.weights), self.point.bias))
            value = float(np.sum(self.shares * loss.value(self.r))) + state.penalty.value(self.point.weights)
        self._move_to_corners(loss)
        unavoidable = state.value_rounding(loss, state.value) if state.exact else 0  # the line's own rounding
        state.gap = max(state.value - floor - unavoidable, 0)

    def _scale(self) -> float:
        """Of the residuals."""
        return float(np.sum(self.shares * np.abs(self.r)))

    def _typical(self, loss: RowLoss, value: float) -> float:
        """What to judge the gap by: a few wild rows can dominate the objective."""
        most_rows = float(np.quantile(loss.value(self.r[:: len(self.r) // SAMPLED_ROWS + 1]), MOST_ROWS))
        return min(value, max(most_rows + self.state.penalty.value(self.point.weights), CONVERGED * value))

    def _start(self, loss: RowLoss, value: float) -> None:
        scale = self._scale() or math.sqrt(self.state.moments.y.mean_square)
        penalty, w, share = self.state.penalty, self.point.weights, 1 / self.state.moments.counted
        compliance = 1 / loss.curvature if loss.smooth else 0.0
        self.of_rows = Barrier.within(loss.kernel.low, loss.kernel.high, self.r, value, self.shares, compliance)
        self.corners = []
        movable = self.own_curvature < np.inf
        l1 = np.broadcast_to(penalty.l1_strength, self.d)
        if len(features := np.flatnonzero(movable & (l1 > 0))):
            barrier = Barrier.within(-l1[features] / share, l1[features] / share, w[features], value, share)
            self.corners.append(Corners(features, np.zeros(len(features)), barrier))
        for sign, bound in zip((1, -1), penalty.bounds or (), strict=False):
            if len(features := np.flatnonzero(movable & np.isfinite(bound))):
                inside = sign * (w[features] - bound[features])
                distance = np.maximum(np.abs(inside), scale / self.spread[features] * math.sqrt(share))
                self.corners.append(Corners(features, bound[features], Barrier.beyond(sign, distance, value, share)))

    def _barriers(self) -> list[Barrier]:
        return [self.of_rows, *(each.barrier for each in self.corners)]

    def _gap(self) -> float:
        return sum(barrier.gap() for barrier in self._barriers())

    def _model(self, loss: RowLoss) -> EliminatedModel:
        own_curvature = self.own_curvature.copy()
        for each in self.corners:
            own_curvature[each.features] += each.barrier.share * each.barrier.linearise()
        weights = self.of_rows.linearise()
        if loss.quadratic:
            return self.plain.of_rows(self.state.source, loss.curvature, own_curvature)
        s = weights if self.rows.s is None else weights * self.rows.s
        return self.plain.of_rows(InMemory(Block.of(self.rows.X, self.rows.y, s)), 1.0, own_curvature)

    def _gradient(self, duals: Sequence[Floats]) -> Line:
        """Σ share·u·∂r: what the terms' gradient would be, were these their u. It is centred as the state's are."""
        as_targets = replace(self.state, source=InMemory(Block.of(self.rows.X, duals[0], self.rows.s)), best=None)
        gradient = as_targets.measure(HALF_SQUARED, Line.zero(self.d)).gradient * -1
        for each, u in zip(self.corners, duals[1:], strict=True):
            gradient.weights[each.features] += each.barrier.share * u
        return gradient

    def _direction(self, model: EliminatedModel, mu: float, predicted: Iterate | None) -> Iterate:
        barriers, w = self._barriers(), self.point.weights
        places = [self.r, *(w[each.features] - each.at for each in self.corners)]
        earlier = predicted.directions if predicted else [None] * len(barriers)
        duals = [barrier.aim(r, mu, direction) for barrier, r, direction in zip(barriers, places, earlier, strict=True)]
        move, _ = model.step(self.point, model.recentred(self._gradient(duals)))
        change = residuals(self.without_targets, move, exact=self.state.exact)
        changes = [change, *(move.weights[each.features] for each in self.corners)]
        return Iterate(move, change, [barrier.direction(each) for barrier, each in zip(barriers, changes, strict=True)])

    def _lengths(self, iterate: Iterate, separately: bool) -> tuple[float, float]:
        """For the weights and for the duals. A linear programme allows them to differ."""
        primal = min(1, TO_THE_EDGE * min(each.primal_reach for each in iterate.directions))
        dual = min(1, TO_THE_EDGE * min(each.dual_reach for each in iterate.directions))
        return (primal, dual) if separately else (min(primal, dual),) * 2

    def _step(self, model: EliminatedModel, separately: bool, least: float) -> float:
        """Mehrotra's predictor and corrector. Returns the share of the step that it took, or 0 if under `least`."""
        barriers, gap = self._barriers(), self._gap()
        iterate = self._direction(model, 0.0, None)
        if gap:
            lengths = self._lengths(iterate, separately)
            likely = sum(each.gap(step, *lengths) for each, step in zip(barriers, iterate.directions, strict=True))
            mu = gap / sum(barrier.size for barrier in barriers) * min(likely / gap, 1) ** 3
            iterate = self._direction(model, mu, iterate)
        primal, dual = self._lengths(iterate, separately)
        if not min(primal, dual) > least:
            return 0.0
        for barrier, direction in zip(barriers, iterate.directions, strict=True):
            barrier.advance(direction, primal, dual)
        move = iterate.move * primal
        moved = self.point + move
        lost = move.weights - (moved.weights - self.point.weights)  # to rounding, which an offset would magnify
        self.point = Line.of(moved.weights, moved.bias + self.state.centre @ lost)
        self.r += iterate.change * primal
        return min(primal, dual)

    def _imbalance(self) -> float:
        """The size of the gradient that the duals leave, for whitened features. Exact solves would leave none."""
        gradient = self._gradient([barrier.u for barrier in self._barriers()])
        return math.sqrt(2 * self.plain.curvature * self.plain.step(self.point, gradient).gain)

    def _move_to_corners(self, loss: RowLoss) -> None:
        """The barrier keeps weights just off their corners. Put there each whose dual has more room than it has.

        Where that is a close call it may raise the objective, and then more is asked of the duals.
        """
        state, scale = self.state, self._scale()
        before = state.measure(loss, self.point).value
        allowed = before + max(self._gap(), state.value_rounding(loss, before)) + state.exact_fit_value() / 2
        for caution in CAUTIONS:
            w = self.point.weights.copy()
            for each in self.corners:
                spread, barrier = self.spread[each.features], each.barrier
                distance = np.abs(self.point.weights[each.features] - each.at) * spread
                held = caution * distance * spread * before < barrier.least_room() * barrier.share * scale**2
                w[each.features[held]] = each.at[held]
            w = state.penalty.within_bounds(w)
            state.point = Line.of(w, self.point.bias + state.centre @ (self.point.weights - w))
            state.value = state.measure(loss, state.point).value
            if state.value <= allowed:
                return

"""Huber or quantile loss with a penalty, on fewer rows than features: a primal-dual interior-point method.

Weights and residuals are split by sign, w = w⁺ − w⁻ and y − X·w − b = r⁺ − r⁻ + e, which makes a quadratic program
in z = (w⁺, w⁻, r⁺, r⁻) ≥ 0, with e the part of a residual that costs its square. Each of Mehrotra's predictor-corrector
steps solves one n×n system. It stops on the duality gap. See Portnoy and Koenker (1997).
"""

import math
from typing import NamedTuple

import numpy as np

from .._objective.losses import HuberLoss, RowLoss
from .._runtime.numbers import Floats, Mask
from . import huber
from .few_rows import FewRows, bordered_solver
from .state import SolverState

FINAL_GAP = 1e-11  # relative. It falls a hundredfold a step by then, and the smaller it is, the clearer the zeros
MOST_STEPS = 60  # 10 to 20 are usual
TO_BOUNDARY = 0.9995  # the share of the way to it that a step may go


class Iterate(NamedTuple):
    """A point of the program, or a move."""

    z: Floats  # shape (2d + 2n,)
    slack: Floats  # the dual of z ≥ 0
    u: Floats  # the dual of each row's equation: −share·ℓ′
    bias: float


def solve(state: SolverState) -> None:
    method = InteriorPoint(state)
    if state.loss.needs_scale:  # its first delta comes from the residuals of some fit
        method.minimise(HuberLoss(math.sqrt(state.moments.y.mean_square) or 1), 0)
        huber.choose_delta(state, method)
    else:
        method.minimise(state.loss, 0)


class InteriorPoint:
    def __init__(self, state: SolverState) -> None:
        self.state, self.rows = state, FewRows.of(state)
        self.n, self.d = self.rows.X.shape
        self.l1 = np.full(self.d, state.penalty.l1_strength)
        self.l2 = np.full(self.d, state.penalty.l2_strength)

    def minimise(self, loss: RowLoss, enough: float, *, reported: RowLoss | None = None, share: float = 0) -> None:
        """One step of the history, as the points on the way solve no problem of the user's."""
        state, shares, (curvature, low, high) = self.state, self.rows.shares, loss.kernel
        if state.out_of_iterations:
            state.value = state.gap = math.inf  # they were found for another loss
            return
        self.linear = np.concatenate([self.l1, self.l1, -low * shares, high * shares])
        self.square = np.concatenate([2 * self.l2, 2 * self.l2, np.zeros(2 * self.n)])
        self.give = 1 / shares / curvature  # e = give·u
        at = self._start(high - low)
        for _ in range(MOST_STEPS):
            primal = at.z @ (self.linear + self.square * at.z / 2) + at.u @ (self.give * at.u) / 2
            if not at.z @ at.slack > FINAL_GAP * primal:
                break
            try:
                at = self._step(at)
            except np.linalg.LinAlgError:  # it is as near as the digits allow, and the gap will say how near
                break

        before = state.measure(loss, state.point).value
        plus, minus, _, _ = self._split(np.where(self._is_free(at), at.z, 0))
        state.advance(before, self.rows.line(state, (plus - minus) * state.varying, at.bias))
        state.value = state.measure(loss, state.point).value
        state.gap = max(state.value - self._dual_value(at.u, loss), 0)

    def _split(self, z: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        d, n = self.d, self.n
        return z[:d], z[d : 2 * d], z[2 * d : 2 * d + n], z[2 * d + n :]

    def _times(self, z: Floats) -> Floats:
        plus, minus, above, below = self._split(z)
        return self.rows.X @ (plus - minus) + above - below

    def _transposed_times(self, u: Floats) -> Floats:
        each = u @ self.rows.X
        return np.concatenate([each, -each, u, -u])

    def _start(self, gradient_range: float) -> Iterate:
        """Each part as large as could explain the targets, and each slack as large as its gradient could be."""
        shares, y = self.rows.shares, self.rows.y
        size = float(shares @ np.abs(y)) or 1
        spread = np.sqrt(np.where(self.state.varying, self.state.variance, 1))
        self.z_unit = np.concatenate([size / spread / self.d] * 2 + [np.full(2 * self.n, size)])
        self.slack_unit = self.linear + gradient_range * np.concatenate([spread / self.n] * 2 + [shares] * 2)
        return Iterate(self.z_unit, self.slack_unit, np.zeros(self.n), 0.0)

    def _is_free(self, at: Iterate) -> Mask:
        """Of a part and its slack, one vanishes."""
        return np.asarray(at.z / self.z_unit > at.slack / self.slack_unit) if self.state.penalty.l1 else at.z > 0

    def _step(self, at: Iterate) -> Iterate:
        z, slack, u, bias = at
        primal_residual = self.rows.y - self._times(z) - self.give * u - bias
        dual_residual = self.linear + self.square * z - self._transposed_times(u) - slack
        scaling = z / (self.square * z + slack)
        plus, minus, above, below = self._split(scaling)
        matrix = self.rows.kernel(plus + minus)
        matrix.flat[:: self.n + 1] += above + below + self.give
        solve = bordered_solver(matrix, self.state.fit_bias)

        def towards(products: Floats | float) -> tuple[Iterate, float]:
            """Newton's move to z·slack = products, and how much of it keeps both positive."""
            slack_change = products / z - slack
            free_move = scaling * (slack_change - dual_residual)
            u_move, bias_move = solve(primal_residual - self._times(free_move), -float(u.sum()))
            z_move = free_move + scaling * self._transposed_times(u_move)
            slack_move = slack_change - slack / z * z_move
            reach = -min((z_move / z).min(), (slack_move / slack).min())
            return Iterate(z_move, slack_move, u_move, bias_move), 1 / max(reach / TO_BOUNDARY, 1)

        predictor, length = towards(0.0)
        gap = z @ slack
        predicted_gap = (z + length * predictor.z) @ (slack + length * predictor.slack)
        move, length = towards((predicted_gap / gap) ** 3 * gap / len(z) - length * predictor.z * predictor.slack)
        return Iterate(z + length * move.z, slack + length * move.slack, u + length * move.u, bias + length * move.bias)

    def _dual_value(self, u: Floats, loss: RowLoss) -> float:
        """A lower bound on the objective, from u made feasible."""
        shares, kernel = self.rows.shares, loss.kernel
        if self.state.fit_bias:
            u = u - shares * u.sum()
        excess = max(float((u / shares / -kernel.low).max()), float((u / shares / -kernel.high).max()), 1)
        correlation = np.abs(u @ self.rows.X)
        if not self.state.penalty.l2:
            excess = max(excess, float((correlation / self.l1).max()))
        u = u / excess
        value = float(u @ (self.rows.y - self.give * u / 2))
        if self.state.penalty.l2:
            value -= float(np.sum(np.maximum(correlation / excess - self.l1, 0) ** 2 / (4 * self.l2)))
        return value

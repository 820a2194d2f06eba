"""A primal–dual interior-point method, for problems with too many corners to find one at a time.

Every row's loss, l1 term and bound is a term of a `Barrier`, with an r that is linear in the weights. Each of
Mehrotra's predictor–corrector steps is then a weighted ridge regression, which any quadratic model can solve, and a few
dozen steps do whatever the size. It stops on the duality gap. See Mehrotra (1992), and Portnoy and Koenker (1997).
"""

import math
from operator import add, itemgetter
from typing import NamedTuple

import numpy as np

from .._objective.losses import HuberLoss, RowLoss
from .._rows.line import Line
from .._runtime.numbers import Floats, Mask
from . import huber
from .barrier import Barrier, BarrierMove, StepLengths
from .corners import PenaltyCorners
from .gathered import GatheredRows
from .newton import measure_accurately
from .quadratic import BarrierModel, DualStep, RowSlopes
from .row_space import RowSpaceModel
from .solution import CONVERGED
from .state import SolverState

GAP, SMOOTH_GAP = 1e-10, 1e-14  # relative, at which to stop: with corners in the loss, and without. Less costs steps
NEAR_THE_END = 1e-6  # a relative gap below which each step is checked, as rounding may soon take over
SAMPLED_ROWS, MOST_ROWS = 10_000, 0.9  # a typical row's loss is this quantile of so many
EXACT_MARGIN = 100  # how far under the loss of an exact fit to go, so that moving to corners stays within it
MOST_STEPS = 300  # 15 to 60 are usual
CAUTIONS = 1, 1e3, 1e6, 1e9, math.inf  # in turn: how far a slack must exceed its offset, to hold a weight
TOLERATED = CONVERGED / 4  # relative: what inexact solves may hide, and what putting weights on corners may cost
LEAST_STEP = 1e-3  # one this short, near the end, shows that rounding has taken over


def solve_in_row_space(state: SolverState) -> None:
    """Minimise on fewer rows than features, where least squares is no start, as it passes through every row."""
    rows = GatheredRows(state)
    method = InteriorPoint(RowSpaceModel.plain(state), rows)
    if state.loss.needs_scale:  # its first delta comes from the residuals of some fit
        loss, state.loss = state.loss, HuberLoss(math.sqrt(state.moments.y.mean_square) or 1)
        method.solve()
        state.loss = loss
    method.solve()


class PrimalDualMove(NamedTuple):
    line: Line
    residuals: Floats
    of_rows: BarrierMove
    of_corners: BarrierMove
    lengths: StepLengths


class InteriorPoint:
    """Mehrotra's method on one model's rows, for any loss that the state is given."""

    # Each call of `minimise` starts these afresh.
    point: Line
    r: Floats  # the residuals there
    predicted: Line  # the minimum, as the last step's predictor had it
    of_rows: Barrier
    of_corners: Barrier

    def __init__(self, plain: BarrierModel, rows: GatheredRows) -> None:
        """`plain` is the model of squared loss on the rows as they are, with the `own_curvatures`."""
        self.plain, self.state, self.rows = plain, plain.state, rows
        self.corners = PenaltyCorners(self.state)

    def solve(self) -> None:
        """Minimise the state's own objective, choosing Huber's delta if need be."""
        if self.state.loss.needs_scale:
            huber.choose_delta(self.state, self)
        else:
            self.minimise(self.state.loss, 0)

    def minimise(self, loss: RowLoss, enough: float, *, share: float = 0) -> None:
        """Go all the way to the minimum. A stand-in for the state's loss would not help, so it is passed over."""
        state = self.state
        if loss is not state.loss:
            return
        value = measure_accurately(self.plain, loss).value
        if state.out_of_iterations or not value:
            state.value, state.gap = value, math.inf
            return
        self._start(loss, value)
        goal = state.tol or (SMOOTH_GAP if loss.smooth else GAP)
        infeasible = value  # what the start's imbalance may still hide
        hidden = math.inf  # what inexact solves may hide
        lower_bound = 0.0  # on the minimum
        for _ in range(MOST_STEPS):
            gap = self._gap() + infeasible
            if gap <= max(NEAR_THE_END, goal) * value:
                earlier, hidden = hidden, self._imbalance() * self._mean_residual()
                lower_bound = max(lower_bound, self._lagrangian() - infeasible - hidden)
                if hidden <= max(gap, TOLERATED * value):
                    if gap <= goal * self._typical_value(loss, value):
                        break
                elif value - lower_bound <= TOLERATED * value or (state.exact and hidden >= earlier):
                    break  # rounding has taken over, and more digits are not needed or not to be had
                else:
                    state.use_exact_passes()
            if value <= state.exact_fit_value() / EXACT_MARGIN or state.out_of_iterations:
                break
            if not (length := self._step(loss, LEAST_STEP if lower_bound else 0)):
                break
            infeasible *= 1 - length
            state.advance(value, Line.of(state.penalty.within_bounds(self.point.weights), self.point.bias))
            value = float(np.sum(self.rows.shares * loss.value(self.r))) + state.penalty.value(self.point.weights)
        self._move_to_corners(loss, value)
        unavoidable = state.value_rounding(loss, state.value) if state.exact else 0  # the line's own rounding
        state.gap = max(state.value - lower_bound - unavoidable, 0)

    def _start(self, loss: RowLoss, mu: float) -> None:
        self.point = self.predicted = self.state.point
        self.r = self.rows.residuals(self.point)
        n, (curvature, low, high) = len(self.r), loss.kernel
        slacks = np.array([[high], [-low]]).repeat(n, axis=1)
        self.of_rows = Barrier(np.zeros(n), slacks, self.r, mu, self.rows.shares, loss.smooth / curvature)
        residual = self._mean_residual() or math.sqrt(self.state.moments.y.mean_square)
        self.of_corners = self.corners.barrier(self.point.weights, mu, residual)

    def _gap(self) -> float:
        return self.of_rows.gap() + self.of_corners.gap()

    def _lagrangian(self) -> float:
        """The objective with each term held at its u. It is a lower bound on the minimum, if the duals balance."""
        w = self.point.weights
        of_l2 = float(w @ self.state.penalty.smooth_gradient(w)) / 2
        return self.of_rows.lagrangian(self.r) + self.of_corners.lagrangian(self.corners.offsets(w)) + of_l2

    def _imbalance(self) -> float:
        """The size of the gradient that the duals leave, for whitened features. Exact solves would leave none."""
        gradient = self.rows.gradient(self.of_rows.u)
        gradient.weights += self.corners.by_feature(self.of_corners.u)
        return math.sqrt(2 * self.plain.curvature * self.plain.step(self.point, gradient).gain)

    def _mean_residual(self) -> float:
        return float(np.sum(self.rows.shares * np.abs(self.r)))

    def _typical_value(self, loss: RowLoss, value: float) -> float:
        """The objective less the few wild rows that can dominate it, to judge the gap by."""
        most_rows = float(np.quantile(loss.value(self.r[:: len(self.r) // SAMPLED_ROWS + 1]), MOST_ROWS))
        return min(value, max(most_rows + self.state.penalty.value(self.point.weights), CONVERGED * value))

    def _predict_and_correct(self, loss: RowLoss) -> PrimalDualMove:
        """Mehrotra's move. A predictor towards μ = 0 shows how low μ can go, and how the path bends."""
        rows, corners = self.of_rows, self.of_corners
        of_weights = self.corners.l2_curvatures + self.corners.by_feature(corners.curvature)
        model = self.plain.with_curvatures(rows.curvature, of_weights)
        predictor = self._move_towards(0.0, model, loss, None)
        self.predicted = self.point + predictor.line
        if not (gap := self._gap()):
            return predictor
        likely = rows.gap_after(predictor.of_rows, predictor.lengths)
        likely += corners.gap_after(predictor.of_corners, predictor.lengths)
        mu = gap / (rows.size + corners.size) * min(likely / gap, 1) ** 3
        return self._move_towards(mu, model, loss, predictor)

    def _move_towards(
        self, mu: float, model: BarrierModel, loss: RowLoss, predictor: PrimalDualMove | None
    ) -> PrimalDualMove:
        """Newton's move to the central path at this μ."""
        rows, corners, by_feature = self.of_rows, self.of_corners, self.corners.by_feature
        slopes = RowSlopes(rows.u, rows.drift(self.r, mu, predictor and predictor.of_rows), rows.curvature)
        drift = corners.drift(self.corners.offsets(self.point.weights), mu, predictor and predictor.of_corners)

        def corner_change(step: DualStep) -> Floats:
            return drift + corners.curvature * step.move.weights[self.corners.features]

        step = model.dual_step(self.point, self.rows, slopes, by_feature(corners.u + drift))
        if predictor and self.state.exact:  # great curvatures magnify the move's rounding, so refine it once
            slopes = RowSlopes(rows.u + step.slopes, np.zeros(len(self.r)), rows.curvature)
            of_weights = by_feature(corners.u + corner_change(step))
            correction = model.dual_step(self.point + step.move, self.rows, slopes, of_weights)
            step = DualStep(*map(add, step, correction))
        of_rows, of_corners = rows.move(step.slopes), corners.move(corner_change(step))
        primal, dual = map(min, of_rows.longest, of_corners.longest)
        if loss.smooth or self.state.penalty.l2:  # only a linear programme lets the two differ
            primal = dual = min(primal, dual)
        return PrimalDualMove(step.move, step.residuals, of_rows, of_corners, StepLengths(primal, dual))

    def _step(self, loss: RowLoss, least: float) -> float:
        """Move, and return the step's length; or stay and return 0, if it would be under `least`."""
        try:
            move = self._predict_and_correct(loss)
        except np.linalg.LinAlgError:  # it is as near as the digits allow, and the gap will say how near
            return 0.0
        if not min(move.lengths) > least:
            return 0.0
        self.of_rows.advance(move.of_rows, move.lengths)
        self.of_corners.advance(move.of_corners, move.lengths)
        self.r += move.residuals * move.lengths.primal
        self.point += move.line * move.lengths.primal
        if self.state.exact and self.state.fit_bias:  # the bias takes up the weights' rounding, which offsets magnify
            lost = float(np.sum(self.rows.shares * (self.r - self.rows.residuals(self.point))))
            self.point = Line.of(self.point.weights, self.point.bias + lost)
        return min(move.lengths)

    def _move_to_corners(self, loss: RowLoss, value: float) -> None:
        """Put weights exactly on the corners that the barrier keeps them just off, unless that costs too much."""
        state, (curvature, low, high) = self.state, loss.kernel
        residual = math.sqrt(state.moments.y.about_centre(state.fit_bias)) or 1
        slope = min(curvature * residual, high - low)
        rise = max(self._gap(), state.value_rounding(loss, value), TOLERATED * self._typical_value(loss, value))

        def cornered(line: Line, held: Mask) -> tuple[float, Line]:
            w = line.weights.copy()
            w[self.corners.features[held]] = self.corners.places[held]
            line = state.turned(line, w)
            return state.measure(loss, line).value, line

        for caution in CAUTIONS:
            held = self.corners.held(self.point.weights, self.of_corners, residual / caution, slope)
            tried = [cornered(line, held) for line in (self.predicted, self.point)]
            state.value, state.point = min(tried, key=itemgetter(0))
            if state.value <= value + rise + state.exact_fit_value() / 2:
                return

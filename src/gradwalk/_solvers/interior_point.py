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
from .continuation import plain_curvature
from .gathered import GatheredRows
from .newton import measure_accurately
from .quadratic import DualStep, RowSlopes, SmoothModel
from .row_space import RowSpaceModel
from .solution import CONVERGED
from .state import SolverState

GAP, SMOOTH_GAP = 1e-10, 1e-14  # relative, at which to stop: with corners in the loss, and without. Less costs steps
NEAR_THE_END = 1e-6  # a relative gap below which each step is checked, as rounding may soon take over
SAMPLED_ROWS, MOST_ROWS = 10_000, 0.9  # a typical row's loss is this quantile of so many
EXACT_MARGIN = 100  # how far under the loss of an exact fit to go, so that moving to corners stays within it
MOST_STEPS = 300  # 15 to 60 are usual
CAUTIONS = (
    1,
    1e3,
    1e6,
    1e9,
    math.inf,
)  # in turn: how far a slack must exceed its offset, to hold a weight
TOLERATED = CONVERGED / 4  # relative: what inexact solves may hide, and what putting weights on corners may cost
LEAST_STEP = 1e-3  # one this short, near the end, shows that rounding has taken over
START_RIDGE = 1e-3  # beside its feature's variance: what stands in for a weight's l1 or bounds in the plain model
WALL = 1e100  # the slope beyond a bound, which no other term can overcome


def solve_in_row_space(state: SolverState) -> None:
    """On fewer rows than features, where least squares is no start, as it passes through every row."""
    rows, curvature = GatheredRows(state), plain_curvature(state)
    method = InteriorPoint(RowSpaceModel.plain(state, curvature, own_curvatures(state, curvature)), rows)
    if state.loss.needs_scale:  # its first delta comes from the residuals of some fit
        method.minimise(HuberLoss(math.sqrt(state.moments.y.mean_square) or 1), 0)
    method.solve()


def own_curvatures(state: SolverState, curvature: float) -> Floats:
    """Each weight's own curvature in the plain model: its l2 term's, and a little for any corner that it has."""
    penalty = state.penalty
    of_l2: Floats = np.full(state.source.columns, 2.0) * penalty.l2_strength
    if penalty.smooth:
        return of_l2
    lower, upper = penalty.bounds or (-np.inf, np.inf)
    cornered = (penalty.l1_strength > 0) | np.isfinite(lower) | np.isfinite(upper)
    return np.where(_movable(state), of_l2 + cornered * (START_RIDGE * curvature * state.variance), np.inf)


def _movable(state: SolverState) -> Mask:
    lower, upper = state.penalty.bounds or (-np.inf, np.inf)
    return state.varying & (lower < upper)


class PrimalDualMove(NamedTuple):
    line: Line
    residuals: Floats
    of_rows: BarrierMove
    of_corners: BarrierMove
    lengths: StepLengths


class InteriorPoint:
    # Each call of `minimise` starts these afresh.
    point: Line
    r: Floats  # the residuals there
    predicted: Line  # the minimum, as the last step's predictor had it
    of_rows: Barrier
    of_corners: Barrier  # each term's r is a weight less its corner

    def __init__(self, plain: SmoothModel, rows: GatheredRows) -> None:
        """`plain` is the model of squared loss on the rows as they are, with the `own_curvatures`."""
        self.plain, self.state, self.rows = plain, plain.state, rows
        penalty, d = self.state.penalty, self.state.source.columns
        movable = _movable(self.state)
        self.l2_curvature = np.where(movable, 2 * penalty.l2_strength, np.inf)

        # A weight may have three corners, each with its own range of slopes: at zero, and at either bound.
        l1, zeros = np.broadcast_to(penalty.l1_strength, d), np.zeros(d)
        lower, upper = penalty.bounds or (zeros - np.inf, zeros + np.inf)
        kinds, self.features = np.nonzero(movable & np.array([l1 > 0, lower > -np.inf, upper < np.inf]))
        self.corners = np.array([zeros, lower, upper])[kinds, self.features]
        self.outwards = np.array([0, -1, 1])[kinds]  # the way out of a bound
        self.l1 = l1[self.features] * len(rows.block.y)  # as each corner has the share of one row
        self.spread = np.sqrt(self.state.variance[self.features])

    def solve(self) -> None:
        if self.state.loss.needs_scale:
            huber.choose_delta(self.state, self)
        else:
            self.minimise(self.state.loss, 0)

    def minimise(self, loss: RowLoss, enough: float, *, reported: RowLoss | None = None, share: float = 0) -> None:
        """Go all the way to the minimum. A stand-in for the `reported` loss would not help, so it is passed over."""
        state = self.state
        if reported:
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
            try:
                move = self._predict_and_correct(loss)
            except np.linalg.LinAlgError:  # it is as near as the digits allow, and the gap will say how near
                break
            if not min(move.lengths) > (LEAST_STEP if lower_bound else 0):
                break
            self._advance(move)
            infeasible *= 1 - min(move.lengths)
            state.advance(value, Line.of(state.penalty.within_bounds(self.point.weights), self.point.bias))
            value = float(np.sum(self.rows.shares * loss.value(self.r))) + state.penalty.value(self.point.weights)
        self._move_to_corners(loss, value)
        unavoidable = state.value_rounding(loss, state.value) if state.exact else 0  # the line's own rounding
        state.gap = max(state.value - lower_bound - unavoidable, 0)

    def _start(self, loss: RowLoss, mu: float) -> None:
        """Start each u at zero, or at a bound just inside its range."""
        self.point = self.predicted = self.state.point
        self.r = self.rows.residuals(self.point)
        n, (curvature, low, high) = len(self.r), loss.kernel
        slacks = np.array([[high], [-low]]).repeat(n, axis=1)
        self.of_rows = Barrier(np.zeros(n), slacks, self.r, mu, self.rows.shares, loss.smooth / curvature)

        scale = self._mean_residual() or math.sqrt(self.state.moments.y.mean_square)
        offsets = self._offsets()
        u = self.outwards * mu / np.maximum(np.abs(offsets), scale / self.spread / math.sqrt(n))
        slacks = np.where(self.outwards, [np.where(u < 0, -u, WALL), np.where(u > 0, u, WALL)], self.l1)
        self.of_corners = Barrier(u, slacks, offsets, mu, 1 / n)

    def _offsets(self) -> Floats:
        """Each corner's r: how far its weight lies above it."""
        return self.point.weights[self.features] - self.corners

    def _by_feature(self, of_corners: Floats | float) -> Floats:
        """Σ share·value over each feature's corners."""
        return np.asarray(self.of_corners.share * np.bincount(self.features, of_corners, len(self.l2_curvature)))

    def _gap(self) -> float:
        return self.of_rows.gap() + self.of_corners.gap()

    def _lagrangian(self) -> float:
        """The objective with each term held at its u. It is a lower bound on the minimum, if the duals balance."""
        w = self.point.weights
        of_l2 = float(w @ self.state.penalty.smooth_gradient(w)) / 2
        return self.of_rows.lagrangian(self.r) + self.of_corners.lagrangian(self._offsets()) + of_l2

    def _imbalance(self) -> float:
        """The size of the gradient that the duals leave, for whitened features. Exact solves would leave none."""
        gradient = self.rows.gradient(self.of_rows.u)
        gradient.weights += self._by_feature(self.of_corners.u)
        return math.sqrt(2 * self.plain.curvature * self.plain.step(self.point, gradient).gain)

    def _mean_residual(self) -> float:
        return float(np.sum(self.rows.shares * np.abs(self.r)))

    def _typical_value(self, loss: RowLoss, value: float) -> float:
        """The objective less the few wild rows that can dominate it, to judge the gap by."""
        most_rows = float(np.quantile(loss.value(self.r[:: len(self.r) // SAMPLED_ROWS + 1]), MOST_ROWS))
        return min(value, max(most_rows + self.state.penalty.value(self.point.weights), CONVERGED * value))

    def _predict_and_correct(self, loss: RowLoss) -> PrimalDualMove:
        """Mehrotra's move. A trial towards μ = 0 shows how low μ can go, and how the path bends."""
        rows, corners = self.of_rows, self.of_corners
        model = self.plain.with_curvatures(rows.curvature, self.l2_curvature + self._by_feature(corners.curvature))

        def towards(mu: float, predictor: PrimalDualMove | None) -> PrimalDualMove:
            slopes = RowSlopes(rows.u, rows.drift(self.r, mu, predictor and predictor.of_rows), rows.curvature)
            drift = corners.drift(self._offsets(), mu, predictor and predictor.of_corners)
            step = model.dual_step(self.point, self.rows, slopes, self._by_feature(corners.u + drift))
            if predictor and self.state.exact:  # great curvatures magnify the move's rounding, so refine it once
                slopes = RowSlopes(rows.u + step.slopes, np.zeros(len(self.r)), rows.curvature)
                duals = corners.u + drift + corners.curvature * step.move.weights[self.features]
                correction = model.dual_step(self.point + step.move, self.rows, slopes, self._by_feature(duals))
                step = DualStep(*map(add, step, correction))
            of_rows = rows.move(step.slopes)
            of_corners = corners.move(drift + corners.curvature * step.move.weights[self.features])
            primal, dual = map(min, of_rows.longest, of_corners.longest)
            if loss.smooth or self.state.penalty.l2:  # only a linear programme lets the two differ
                primal = dual = min(primal, dual)
            return PrimalDualMove(step.move, step.residuals, of_rows, of_corners, StepLengths(primal, dual))

        trial = towards(0.0, None)
        self.predicted = self.point + trial.line
        if not (gap := self._gap()):
            return trial
        likely = rows.gap_after(trial.of_rows, trial.lengths) + corners.gap_after(trial.of_corners, trial.lengths)
        return towards(gap / (rows.size + corners.size) * min(likely / gap, 1) ** 3, trial)

    def _advance(self, move: PrimalDualMove) -> None:
        self.of_rows.advance(move.of_rows, move.lengths)
        self.of_corners.advance(move.of_corners, move.lengths)
        self.r += move.residuals * move.lengths.primal
        self.point += move.line * move.lengths.primal
        if self.state.exact and self.state.fit_bias:  # the bias takes up the weights' rounding, which offsets magnify
            lost = float(np.sum(self.rows.shares * (self.r - self.rows.residuals(self.point))))
            self.point = Line.of(self.point.weights, self.point.bias + lost)

    def _move_to_corners(self, loss: RowLoss, value: float) -> None:
        """Put weights exactly on the corners that the barrier keeps them just off.

        Of a corner's offset and its slack, one vanishes, so each is compared with the size that it could have had.
        Where a close call raises the objective, more is asked of the slacks.
        """
        state, (curvature, low, high) = self.state, loss.kernel
        scale = math.sqrt(state.moments.y.about_centre(state.fit_bias)) or 1
        offset = np.abs(self._offsets()) * self.spread / scale
        slack = self.of_corners.slacks.min(axis=0) / (self.l1 + min(curvature * scale, high - low) * self.spread)
        rise = max(self._gap(), state.value_rounding(loss, value), TOLERATED * self._typical_value(loss, value))

        def cornered(line: Line, held: Mask) -> tuple[float, Line]:
            w = line.weights.copy()
            w[self.features[held]] = self.corners[held]
            w = state.penalty.within_bounds(w)
            line = Line.of(w, line.bias + state.centre @ (line.weights - w))
            return state.measure(loss, line).value, line

        for caution in CAUTIONS:
            tried = [cornered(line, caution * offset < slack) for line in (self.predicted, self.point)]
            state.value, state.point = min(tried, key=itemgetter(0))
            if state.value <= value + rise + state.exact_fit_value() / 2:
                return

"""Damped Newton for a loss that is quadratic in a band about the line and straight outside it.

Only rows within the band give the objective curvature, and there may be too few of them to fix a step. Rows
outside lend it `damping` times the slope of their chord: at 1 that is IRLS, which is slow but always descends,
and at 0 it is Newton's method. It stops on the Newton decrement. See Madsen and Nielsen (1990).
"""

import math
from typing import NamedTuple

from .._objective.losses import RowLoss
from .._rows.line import Line
from .._rows.moments import Reweighting
from .._rows.questions import ValueAndGradient
from .quadratic import QuadraticModel
from .state import VALUE_ROUNDING

FIRST_DAMPING, LEAST_DAMPING = 0.01, 1e-6  # less converges faster, but more often needs a line search
EASING, STIFFENING = 10, 3  # of the damping, after a whole step and after a shortened one
STALE_FALL = 100  # a Hessian is kept, as it costs a heavy pass, while each gain falls by this much
MOST_STALLS = 3  # steps in which neither the objective nor the gain falls, as happens near rounding level
FLAT_SHARE = 0.3  # of the first derivative: a line search ends within it. Less costs passes, and more costs steps
VISIBLE_ROUNDING = 1e-9  # relative. Beyond it passes go by double-double, at several times the cost
MOST_TRIALS = 30  # in a line search. One or two are usual


class LineSearchTrial(NamedTuple):
    """The objective a fraction `t` of the way along a move."""

    t: float
    point: Line
    at: ValueAndGradient
    derivative: float  # in t


class Newton:
    """Newton's method, which keeps its Hessian and its damping from one loss to the next."""

    most_steps = math.inf  # in one call of `minimise`

    def __init__(self, plain: QuadraticModel) -> None:
        """`plain` is the model of squared loss on the rows as they are."""
        self.state, self.plain = plain.state, plain
        self.model: QuadraticModel | None = None  # with the latest Hessian
        self.damping = FIRST_DAMPING
        self.gave_up = False  # whether it has run out of `most_steps`

    def profiled(self, loss: RowLoss, point: Line) -> Line:
        """The point to try in place of this one. A subclass may move some weights to their own minima."""
        return point

    def minimise(self, loss: RowLoss, enough: float, *, share: float = 0) -> None:
        """Descend until a step would gain under `enough`, or under `share` of what the first would.

        The history records the state's own loss, where `loss` is only a stand-in for it.
        """
        state, last_step = self.state, len(self.state.history) + self.most_steps
        if not state.out_of_iterations:
            state.point = self.profiled(loss, state.point)
        here = measure_accurately(self.plain, loss)
        previous_gain = least_gain = math.inf
        stalls = 0
        while True:
            fresh = self.model is None
            self.model = self.model or self.plain.reweighted(Reweighting(loss, state.point, self.damping, state.exact))
            move, gain = self.model.step(state.point, self.model.recentred(here.gradient))
            state.value, state.gap = here.value, gain
            if previous_gain == math.inf:
                enough = max(enough, share * gain)
            if gain <= max(enough, self.rounding_gain()) or state.out_of_iterations or stalls > MOST_STALLS:
                return
            if len(state.history) >= last_step:
                self.gave_up = True
                return
            if not fresh and gain > previous_gain / STALE_FALL:
                self.model = None
                continue

            t, point, there, _ = self._line_search(loss, here, move)
            if t:
                before = here if loss is state.loss else state.measure(state.loss, state.point)
                state.advance(before.value, point)
            if t == 1:
                self.damping = max(self.damping / EASING, LEAST_DAMPING)
            else:
                self.damping = min(self.damping * STIFFENING, 1)
                self.model = None
            progressed = there.value < here.value * (1 - VALUE_ROUNDING) or gain < least_gain / 2
            stalls = 0 if progressed else stalls + 1
            here = there
            previous_gain, least_gain = gain, min(least_gain, gain)

    def rounding_gain(self) -> float:
        """The gain that the residuals' rounding alone would show."""
        assert self.model
        return self.model.curvature * self.state.residual_rounding() ** 2

    def _line_search(self, loss: RowLoss, here: ValueAndGradient, move: Line) -> LineSearchTrial:
        """The whole move if it helps, else a point near the lowest along it.

        It leans on derivatives, as the objective is convex, and one wild outlier can drown changes in its value.
        """
        state = self.state
        centred_move = Line.of(move.weights, move.bias + state.centre.dot(move.weights))

        def trial_at(t: float) -> LineSearchTrial:
            point = self.profiled(loss, state.moved(move * t)) if t else state.point
            at = state.measure(loss, point) if t else here
            derivative = at.gradient.vector.dot(centred_move.vector)
            if state.penalty:
                side = -move.weights if t else move.weights
                derivative += state.penalty.gradient(point.weights, side) @ move.weights
            return LineSearchTrial(t, point, at, float(derivative))

        low, high = trial_at(0), trial_at(1)
        flat = -FLAT_SHARE * low.derivative

        def helps(trial: LineSearchTrial) -> bool:
            no_higher = trial.at.value <= here.value * (1 + VALUE_ROUNDING)
            return trial.derivative <= 0 or (trial.derivative <= flat and no_higher)

        if helps(high):
            return high
        for _ in range(MOST_TRIALS if flat > 0 else 0):
            trial = trial_at(_lowest_between(low, high))
            if helps(trial) and trial.derivative >= -flat:
                return trial
            low, high = (trial, high) if trial.derivative < 0 else (low, trial)
        return low


def measure_accurately(plain: QuadraticModel, loss: RowLoss) -> ValueAndGradient:
    """The objective at the state's point.

    Passes go by double-double from here on, if plain ones would lose its digits or those of a weak direction's slope.
    """
    state = plain.state
    here = state.measure(loss, state.point)
    blurs_gradient = state.gradient_rounding * math.sqrt(plain.condition) > VISIBLE_ROUNDING
    blurs_value = state.value_rounding(loss, here.value) > VISIBLE_ROUNDING * here.value > 0
    if state.exact or not (blurs_gradient or blurs_value):
        return here
    state.use_exact_passes()
    return state.measure(loss, state.point)


def _lowest_between(low: LineSearchTrial, high: LineSearchTrial) -> float:
    """The likely t of the minimum, were the derivative flat, then rising evenly, then flat, to match both trials."""
    width, rise = high.t - low.t, high.derivative - low.derivative
    middle = (high.derivative * width - (high.at.value - low.at.value)) / rise  # where the tangents meet
    if not 0 < middle < width:
        return low.t + width / 2
    half = min(middle, width - middle)
    return low.t + middle - half + 2 * half * -low.derivative / rise

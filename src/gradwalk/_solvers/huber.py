"""Huber loss, as a run of problems that are each easy from where the last one ended.

A given delta is approached from a wider one. With none, delta is the fixed point of 1.345 robust deviations of
its own fit's residuals, found by secant steps within a bracket; that stops once delta stands still. See Huber (1964).
"""

import math
from itertools import count
from typing import NamedTuple, Protocol

from .._objective.losses import HuberLoss, RowLoss
from .continuation import NARROWING, BandLimit, newton_from_least_squares, rms_residual
from .median import first_median_residual, median_residual
from .state import SolverState

DELTA_PER_MEDIAN = 1.345 / 0.6744897501960817  # 1.345 standard deviations, were the residuals normal
FINAL_GAIN = 1e-22  # as a share of delta²: the line then has 11 digits
GAIN_MARGIN = 10  # by which the last gain must beat that, or tol, as it only estimates the gap
STAGE_SHARE, ROUND_SHARE = 1e-3, 1e-4  # of the first gain, left by a stage and by a rough round. Less costs steps
ROUGH_ROUNDS = 8  # mostly settle delta. Any more are solved fully, and bracket it
FIRST_PRECISION, FIRST_CHANGE = 0.01, 0.1  # of the first delta, and how far the second is expected to be from it
PRECISION_PER_CHANGE = 200  # how much finer a rough round's median is than delta's last change
# With many rows, each round leaves about a hundredth of its change, and costs more to be surer of.
STEADY_IF_SMALL, STEADY = 1e-9, 3e-8
STEEPEST_SECANT, FASTEST_FALL = 0.9, 10  # limit how far a secant step can throw delta
BISECT_EVERY = 3  # rounds, within a bracket. Secant steps are quicker, but alone need not close it
DELTA_OVER_BAND = 4  # the least delta, beside the narrowest band: with less, rounding would steer the median
COLLAPSED = 100  # residuals this far above a delta at rounding level are no exact fit


class Minimiser(Protocol):
    """A method that descends until the gap is under `enough`, or under `share` of the first."""

    def minimise(self, loss: RowLoss, enough: float, *, share: float = 0) -> None: ...


class Round(NamedTuple):
    delta: float
    wanted: float  # by the residuals of its fit


def solve_by_newton(state: SolverState) -> None:
    solve(state, newton_from_least_squares(state))


def solve(state: SolverState, minimiser: Minimiser) -> None:
    """Move from the minimum of squared loss, or the user's start, to that of Huber loss."""
    if state.loss.needs_scale:
        choose_delta(state, minimiser)
        return
    # A band much narrower than the residuals holds too few rows to steer by.
    rms, delta = rms_residual(state), state.loss.kernel.high
    width = 0 if state.warm else rms / NARROWING
    while width > NARROWING * max(delta, state.residual_rounding()) and not state.out_of_iterations:
        minimiser.minimise(HuberLoss(width), 0, share=STAGE_SHARE)
        width /= NARROWING
    minimiser.minimise(state.loss, _enough(state, delta, rms))


def _enough(state: SolverState, delta: float, rms: float) -> float:
    """The gain at which to stop. It follows the band, as a single wild row can dominate the objective."""
    return (state.tol or FINAL_GAIN) * min(delta, rms) ** 2 / GAIN_MARGIN


def choose_delta(state: SolverState, minimiser: Minimiser) -> None:
    """Move to the fit whose residuals ask for its own delta, and leave that delta in the state's loss."""
    rms = rms_residual(state)
    limit = BandLimit(state, rms)
    steady = max(STEADY_IF_SMALL if state.source.small else STEADY, math.sqrt(state.tol))
    delta = DELTA_PER_MEDIAN * first_median_residual(state, rms, FIRST_PRECISION)
    change = FIRST_CHANGE
    last: Round | None = None
    too_low, too_high = 0.0, math.inf
    for rounds in count():
        rough = rounds < ROUGH_ROUNDS
        least = DELTA_OVER_BAND * limit.narrowest(delta)
        usable = max(delta, least)
        settled = change <= max(steady, least / usable)
        done = settled or state.out_of_iterations
        state.loss = HuberLoss(usable)
        minimiser.minimise(state.loss, _enough(state, usable, rms), share=ROUND_SHARE if rough and not done else 0)
        if delta <= least and rms_residual(state) > COLLAPSED * least:
            state.trouble = (
                "over half the rows lie exactly on a line, so the scale of the residuals collapsed to zero. "
                "Give the Huber loss a delta, or use the quantile loss at 0.5"
            )
        if done:
            state.gap = state.gap if settled else math.inf
            return

        median, reach = delta / DELTA_PER_MEDIAN, 1 + 2 * change
        precision = change / PRECISION_PER_CHANGE if rough else 0
        median = median_residual(state, median / reach, median * reach, precision)
        this = Round(delta, DELTA_PER_MEDIAN * median)
        if not rough:
            too_low, too_high = (delta, too_high) if this.wanted > delta else (too_low, delta)
        delta = _secant_step(last, this)
        bracketed = too_low > 0 and too_high < math.inf
        if bracketed and (rounds % BISECT_EVERY == 0 or not too_low <= delta <= too_high):
            delta = math.sqrt(too_low * too_high)
        change = max(abs(delta - this.delta) / this.delta, precision)
        last = this


def _secant_step(last: Round | None, this: Round) -> float:
    """The next delta, allowing for the rate at which the wanted delta moves with it."""
    rate = (this.wanted - last.wanted) / (this.delta - last.delta) if last and this.delta != last.delta else 0
    step = (this.wanted - this.delta) / (1 - min(rate, STEEPEST_SECANT))
    return max(this.delta + step, this.wanted / FASTEST_FALL)

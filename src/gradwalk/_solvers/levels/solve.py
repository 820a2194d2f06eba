"""The minimum beside large categories, for each loss and penalty.

Least squares and ridge regression need only sums, and so stream. The others keep something for each row, and
gather the rows in memory, as codes.
"""

import math

import numpy as np

from ..._rows.blocks import Block
from ..._rows.line import Line
from ..._rows.moments import Moments, checked
from ..._rows.source import Source
from ..._runtime.numbers import EPSILON, Floats, packed
from ..._runtime.threads import thread_count
from ..._sources.memory import InMemory
from .. import direct, huber
from ..continuation import rms_residual
from ..newton import VISIBLE_ROUNDING
from ..state import SolverState
from ..whitening import Whitening
from .interior import InteriorPoint
from .model import EliminatedModel
from .profile import ProfiledNewton
from .sums import Partition, level_sums

START_RIDGE = 1e-3  # beside its variance: what stands in for a weight's l1 or bounds, to find a start
EXACT_CONDITION = 1e12  # beyond it a plain gradient has too few digits along the weakest direction
TOL_MARGIN = 100  # how far within a given tol the sums alone must be
ACCURACY = 1e-12  # the relative error that the sums may leave in the line. Less costs a pass


class Elimination:
    """It takes the first look at the rows, and `solve` goes on from that."""

    def __init__(self, source: Source, absorbed: tuple[range, ...]) -> None:
        self.partition = Partition(source.columns, absorbed)
        self.sums = level_sums(source, self.partition, first_look=True)
        self.moments: Moments = checked(self.sums.moments(self.partition))

    def solve(self, state: SolverState) -> Whitening | None:
        loss, penalty = state.loss, state.penalty
        # With this curvature, squared loss weighs about as much against the penalty as the real loss does.
        curvature = loss.curvature if loss.smooth else 1 / (math.sqrt(state.moments.y.variance) or 1)
        plain = EliminatedModel(state, self.partition, self.sums, curvature, _own_curvature(state, curvature))
        if loss.quadratic and penalty.smooth:
            _least_squares(state, plain)
        else:
            _start(state, plain)
            rows = _gather(state)
            if state.residual_rounding() > VISIBLE_ROUNDING * rms_residual(state) or plain.condition > EXACT_CONDITION:
                state.use_exact_passes()
            if loss.quadratic or not loss.smooth:
                InteriorPoint(plain, rows).minimise(loss, 0)
            else:
                minimiser = ProfiledNewton if penalty.smooth else InteriorPoint
                huber.solve(state, minimiser(plain, rows))
        if plain.block.crossed and not plain.block.crossed.solved:
            state.trouble = "the large categories are too weakly connected to tell their effects apart. Add a little l2"
        return None if penalty else plain.as_whitening()


def _gather(state: SolverState) -> Block:
    """All the rows, which become the state's source."""
    whole = state.source.collect()
    rows = Block.of(whole.X, packed(whole.y), None if whole.s is None else packed(whole.s))
    state.source = InMemory(rows)
    rows.threads = thread_count()
    return rows


def _own_curvature(state: SolverState, curvature: float) -> Floats:
    penalty, d = state.penalty, state.source.columns
    own_curvature: Floats = np.full(d, 2.0) * penalty.l2_strength
    if penalty.smooth:
        return own_curvature
    lower, upper = penalty.bounds or (-np.inf, np.inf)
    cornered = (penalty.l1_strength > 0) | np.isfinite(lower) | np.isfinite(upper)
    own_curvature += cornered * (START_RIDGE * curvature * state.variance)
    return np.where((lower == upper) | ~state.varying, np.inf, own_curvature)


def _start(state: SolverState, plain: EliminatedModel) -> None:
    """From least squares. The user's own start serves, unless it may give weight to absorbed features."""
    if state.out_of_iterations:
        return
    if not state.warm or len(plain.absorbed_features()):
        line, _ = plain.least_squares()
        weights = state.penalty.within_bounds(line.weights)
        centred_bias = line.bias + state.centre @ (line.weights - weights)
        state.advance(_first_value(state), Line.of(weights, centred_bias))


def _first_value(state: SolverState) -> float:
    """The objective where the fit starts."""
    if state.loss.kernel.high == math.inf and not state.point.vector.any():
        return float(state.loss.curvature / 2 * state.moments.y.mean_square)
    return state.measure(state.loss, state.point).value


def _least_squares(state: SolverState, plain: EliminatedModel) -> None:
    if not state.out_of_iterations:
        line, error = plain.least_squares()
        state.advance(_first_value(state), line)
        slopes = np.append(line.weights[plain.partition.kept], 1)
        size = plain.complement.variance @ slopes**2  # of the terms that cancel
        allowed = max(ACCURACY, state.tol / TOL_MARGIN)
        rounding = max(EPSILON * plain.condition, state.gradient_rounding)
        if not state.source.small and rounding < allowed and EPSILON * size < allowed * error:
            state.value, state.gap = plain.curvature / 2 * error, 0.0
            return
    direct.refine(state, plain)

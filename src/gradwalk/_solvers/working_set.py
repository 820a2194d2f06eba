"""Squared loss with l1 on many features, of which few will matter: solve exactly on those, and look for more.

A weight stays at zero for as long as its gradient is smaller than l1: the KKT conditions. So each round takes the
non-zero weights and the worst violators among the rest, and the last round finds none. See Massias, Gramfort and
Salmon (2018).
"""

import math
from operator import methodcaller

import numpy as np

from .._rows.line import Line
from .._rows.moments import moments
from .._runtime.numbers import Floats, Indices
from . import direct, select
from .fista import Fista
from .state import VALUE_ROUNDING, SolverState

KKT_MARGIN = 1e-10
FEWEST_ADDED = 100  # features a round. More means fewer passes over all the rest, but larger solves
LARGEST_SHARE = 3  # a set of over a third of the features saves too little
SOLVE_PASSES = 1000  # and so does one whose cube is over this many passes' work
VISIBLE_ROUNDING = 1e-10  # relative: more would hide the weaker violators, so gradients go by double-double
NO_WORSE = 1e-12  # the relative rise that a solve on the set may show


def solve(state: SolverState) -> None:
    if not _grow(state):
        Fista(state, state.loss.curvature).minimise(state.loss, 0)


def trial(state: SolverState) -> None:
    _grow(state)


def _grow(state: SolverState) -> bool:
    """False if it left off, because so many features matter that solving on them would cost more than it saves."""
    source = state.source
    most = min(select.WIDEST, source.columns / LARGEST_SHARE, (SOLVE_PASSES * source.stored) ** (1 / 3))
    chosen = np.empty(0, np.intp)
    gap = math.inf  # within the set
    while True:
        violations = _violations(state)
        nonzero = np.flatnonzero(state.point.weights)
        violations[nonzero] = -math.inf
        outside = np.delete(violations, chosen) > 0
        state.gap = math.inf if outside.any() else gap
        if state.out_of_iterations or (len(chosen) and not outside.any()):
            return True
        # Those that are nearly violators go in too, as far as there is room: they are the next round's.
        wanted = max(FEWEST_ADDED, len(nonzero))
        count = min(wanted, int(most) - len(nonzero))
        if count < min(wanted, max(int(outside.sum()), 1)):
            return False
        chosen = np.union1d(nonzero, np.argpartition(violations, -count)[-count:])
        part = _solve_on(state, chosen)
        if part.trouble or not part.value < state.value * (1 + NO_WORSE):
            return False
        if gap < math.inf and part.value > state.value * (1 - VALUE_ROUNDING):  # the violations were only rounding
            state.gap = part.gap
            return True
        gap = part.gap
        weights = np.zeros(source.columns)
        weights[chosen] = part.point.weights
        state.advance(state.value, Line.of(weights, part.point.bias))


def _violations(state: SolverState) -> Floats:
    """How far each feature would break the KKT conditions at zero, for its spread. It also measures the objective."""
    state.value, gradient = state.measure(state.loss, state.point)
    if state.gradient_rounding > VISIBLE_ROUNDING or state.residual_rounding() > VISIBLE_ROUNDING * state.value**0.5:
        state.value, gradient = state.measure(state.loss, state.point, exact=True)
    steepness = np.abs(gradient.weights)
    if bounds := state.penalty.bounds:  # a weight at zero may be free to move one way only
        steepness *= np.where(gradient.weights > 0, bounds.lower < 0, bounds.upper > 0)
    excess = steepness - state.penalty.l1_strength * (1 + KKT_MARGIN)
    violations = np.full(len(excess), -math.inf)
    np.divide(excess, np.sqrt(state.variance), out=violations, where=state.varying)
    return violations


def _solve_on(state: SolverState, chosen: Indices) -> SolverState:
    source = state.source.map(methodcaller("of_features", chosen), columns=len(chosen))
    start = Line.of(state.point.weights[chosen], state.point.bias)
    penalty = state.penalty.of_features(chosen)
    part = SolverState(source, state.loss, penalty, state.fit_bias, moments(source), start, True, tol=state.tol)
    direct.solve(part)
    return part

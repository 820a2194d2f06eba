"""An l1 penalty on many features, of which few will matter: solve exactly on those, and look for more.

A weight stays at zero for as long as its gradient is smaller than l1: the KKT conditions. So each round takes the
non-zero weights and the worst violators among the rest, and the last round finds none. See Massias, Gramfort and
Salmon (2018). A round of a fit checks one line, and a round of a path checks several.
"""

import math
from operator import methodcaller

import numpy as np

from .._objective.penalties import Bounds, Strength
from .._rows.line import Line
from .._rows.moments import moments
from .._runtime.numbers import Floats, Indices, Mask
from . import direct, fista, select
from .state import VALUE_ROUNDING, SolverState

KKT_MARGIN = 1e-10  # by which a gradient may pass l1, relatively, before it counts as a violation
FEWEST_ADDED = 100  # features a round. More means fewer passes over all the rest, but larger solves
LARGEST_SHARE = 3  # a set of over a third of the features saves too little
SOLVE_PASSES = 1000  # and so does one whose cube is over this many passes' work
VISIBLE_ROUNDING = 1e-10  # relative: more would hide the weaker violators, so gradients go by double-double
NO_WORSE = 1e-12  # the relative rise that a solve on the set may show


class WorkingSet:
    """The `chosen` features, on which a problem is solved while the other weights stay at zero."""

    def __init__(self, chosen: Indices, bounds: Bounds | None) -> None:
        self.chosen, self._bounds = chosen, bounds

    def check(self, gradients: Floats, l1: Strength) -> Mask:
        """For each line, whether a feature outside the set violates the KKT conditions.

        `gradients` has shape (lines, d), and is overwritten. It and `l1` are in units that make features comparable.
        """
        if self._bounds:  # a weight at zero may be free to move one way only
            gradients *= np.where(gradients > 0, self._bounds.lower < 0, self._bounds.upper > 0)
        steepness = np.abs(gradients, out=gradients)
        self._violations = steepness.max(axis=0) - l1
        violating = steepness > l1
        violating[:, self.chosen] = False
        self._violators = int(violating[-1].sum())
        return np.asarray(violating.any(axis=1))

    def renew(self, needed: Indices, most: float = math.inf) -> bool:
        """Choose the needed features, and those that came nearest to violating. False if `most` leaves no room."""
        wanted = FEWEST_ADDED + len(needed) // 2
        room = most - len(needed)
        if room < min(wanted, max(self._violators, 1)):
            return False
        count = int(min(wanted, room, len(self._violations)))
        self._violations[needed] = -math.inf
        self.chosen = np.union1d(needed, np.argpartition(self._violations, -count)[-count:])
        return True


def solve(state: SolverState) -> None:
    """Minimise squared loss on a working set, or by FISTA if most features matter."""
    if not (_grow(state) or state.is_trial):
        fista.solve(state)


def _grow(state: SolverState) -> bool:
    """Solve on ever better sets. Returns False if so many features matter that a set costs more than it saves."""
    source = state.source
    most = min(select.WIDEST, source.columns / LARGEST_SHARE, (SOLVE_PASSES * source.stored) ** (1 / 3))
    working_set = WorkingSet(np.flatnonzero(state.point.weights), state.penalty.bounds)
    spread = np.sqrt(np.where(state.varying, state.variance, 1))
    l1 = np.where(state.varying, state.penalty.l1_strength * (1 + KKT_MARGIN) / spread, math.inf)
    solved, gap = False, math.inf  # on the set
    while True:
        (failed,) = working_set.check(_measure(state)[None] / spread, l1)
        state.gap = math.inf if failed else gap
        if state.out_of_iterations or (solved and not failed):
            return True
        if not working_set.renew(np.flatnonzero(state.point.weights), most):
            return False
        chosen = working_set.chosen
        part = _solve_on(state, chosen)
        if part.trouble or not part.value < state.value * (1 + NO_WORSE):
            return False
        if gap < math.inf and part.value > state.value * (1 - VALUE_ROUNDING):  # the violations were only rounding
            state.gap = part.gap
            return True
        solved, gap = True, part.gap
        weights = np.zeros(source.columns)
        weights[chosen] = part.point.weights
        state.advance(state.value, Line.of(weights, part.point.bias))


def _measure(state: SolverState) -> Floats:
    """The loss's gradient for the weights. It also sets the state's value."""
    state.value, gradient = state.measure(state.loss, state.point)
    if state.gradient_rounding > VISIBLE_ROUNDING or state.residual_rounding() > VISIBLE_ROUNDING * state.value**0.5:
        state.value, gradient = state.measure(state.loss, state.point, exact=True)
    return gradient.weights


def _solve_on(state: SolverState, chosen: Indices) -> SolverState:
    """The state at the minimum over the chosen features."""
    source = state.source.map(methodcaller("of_features", chosen), columns=len(chosen))
    start = Line.of(state.point.weights[chosen], state.point.bias)
    penalty = state.penalty.of_features(chosen)
    part = SolverState(source, moments(source), state.loss, penalty, state.fit_bias, start, True, tol=state.tol)
    direct.solve(part)
    return part

"""Squared loss with l1 on many features, of which few will matter: solve exactly on those, and look for more.

A weight stays at zero for as long as the loss pulls on it less than l1 holds it. So each round takes the
non-zero weights and the hardest pulled of the rest, and the last round finds none of the rest pulled loose.
"""

import numpy as np

from .._objective.objective import Clip
from .._rows.moments import moments
from .._sources.subset import SomeColumns
from .bowl import Bowl
from .least_squares import exact_slope, least_squares
from .search import Search

FEWEST_ADDED = 100  # features a round. More means fewer passes over all the rest, but larger solves


def by_working_set(search: Search, widest: int) -> bool:
    """False if it left off, because so many features matter that solving on them would cost more than it saves."""
    most = min(widest, search.source.columns / 3, (1000 * search.source.stored) ** (1 / 3))
    loss, objective = Clip.of(search.objective.loss), search.objective
    mean = search.moments.mean[:-1] * search.fit_bias
    spread = np.sqrt(search.variance)
    chosen, gap = np.empty(0, np.intp), np.inf
    while True:
        search.value, slope = search.measure(loss, search.point)
        pull = slope[:-2] - mean * slope[-2]
        if search.blur > 1e-10 or search.rounding() > 1e-10 * np.sqrt(search.value):
            slope = exact_slope(search, loss.stiffness)  # rounding would hide the weaker pulls
            search.value, pull = float(slope[-1]) + objective.penalty(search.point[:-1]), slope[:-2]
        excess = np.abs(pull) - objective.l1 * (1 + 1e-10)
        excess = np.divide(excess, spread, out=np.zeros(len(excess)), where=search.live)
        kept = np.flatnonzero(search.point[:-1])
        excess[chosen] = excess[kept] = 0
        loose = np.flatnonzero(excess > 0)
        search.gap = np.inf if len(loose) else gap
        if search.spent or (len(chosen) and not len(loose)):
            return True
        added = loose[np.argsort(-excess[loose], kind="stable")[: max(FEWEST_ADDED, len(kept))]]
        chosen = np.union1d(kept, added if len(added) else [0])
        if len(chosen) > most:
            return False
        places, source = np.append(chosen, -1), SomeColumns(search.source, chosen)
        part = Search(source, objective, search.fit_bias, moments(source), search.point[places], tol=search.tol)
        least_squares(part, Bowl(part, part.moments, loss.stiffness))
        if part.trouble or not part.value < search.value * (1 + 1e-12):
            return False
        if gap < np.inf and part.value > search.value * (1 - 1e-14):  # only rounding pulled those loose
            search.gap = part.gap
            return True
        point, gap = np.zeros(len(search.point)), part.gap
        point[places] = part.point
        search.advance(search.value, point)

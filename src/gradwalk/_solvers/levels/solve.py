"""The minimum beside large categories: the usual methods, on the model that absorbs them."""

from .. import direct, huber
from ..continuation import plain_curvature, start_from_least_squares
from ..corners import own_curvatures
from ..gathered import GatheredRows
from ..interior_point import InteriorPoint
from ..state import SolverState
from ..whitening import Whitening
from .model import AbsorbedModel
from .profile import ProfiledNewton
from .sums import LevelSums


def solve(sums: LevelSums, state: SolverState) -> Whitening | None:
    """Least squares and ridge regression need only the sums, and so stream. The others gather the rows, as codes."""
    loss, penalty, curvature = state.loss, state.penalty, plain_curvature(state)
    plain = AbsorbedModel(state, state.source, sums, curvature, own_curvatures(state, curvature))
    if loss.quadratic and penalty.smooth:
        direct.least_squares(state, plain)
    else:
        if len(plain.absorbed_features()):  # the user's start may give them weight
            state.warm = False
        start_from_least_squares(plain)
        rows = GatheredRows(state)
        if loss.smooth and penalty.smooth:
            huber.solve(state, ProfiledNewton(plain, rows))
        else:
            InteriorPoint(plain, rows).solve()
    if plain.block.crossed and not plain.block.crossed.solved:
        state.trouble = "the large categories are too weakly connected to tell their effects apart. Add a little l2"
    return None if penalty else plain.as_whitening()

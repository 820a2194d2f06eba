"""The minimum beside large categories: the usual methods, on the model that absorbs them."""

import math

import numpy as np

from ..._kernels import native
from ..._linalg.rank import GRAM_CONDITION
from ..._rows.blocks import Block
from ..._rows.line import Line
from ..._rows.moments import moments
from ..._rows.source import Source
from ..._sources.memory import InMemory
from .. import direct, huber
from ..corners import own_curvatures
from ..gathered import GatheredRows
from ..interior_point import InteriorPoint
from ..state import SolverState
from .kept import directions
from .model import AbsorbedModel
from .profile import ProfiledNewton
from .sums import LevelSums


def solve(sums: LevelSums, state: SolverState) -> None:
    """Least squares and ridge regression need only the sums, and so stream. The others gather the rows, as codes."""
    loss, penalty = state.loss, state.penalty
    plain = AbsorbedModel(state, state.source, sums, state.plain_curvature, own_curvatures(state))
    if loss.quadratic and penalty.smooth:
        direct.least_squares(plain)
    elif loss.quadratic and not state.out_of_iterations and (rows_within := within_free_levels(plain)):
        _lasso_within_levels(plain, rows_within)
    else:
        if len(plain.absorbed_features()):  # the user's start may give them weight
            state.warm = False
        if not state.warm:
            direct.direct_step(plain)
        rows = GatheredRows(state)
        if loss.smooth and penalty.smooth:
            huber.solve(state, ProfiledNewton(plain, rows))
        else:
            InteriorPoint(plain, rows).solve()
    if plain.block.crossed and not plain.block.crossed.solved:
        state.trouble = "the large categories are too weakly connected to tell their effects apart. Add a little l2"
    state.whitening = None if penalty else plain.as_whitening()


def within_free_levels(plain: AbsorbedModel) -> Source | None:
    """A few rows with the covariance that the levels leave of the kept features and the target.

    It is None if a penalty or bound touches the levels, or if the sums have too few digits. The rows span only the
    directions that the data determine, as a lasso would take what rounding leaves of the others for a feature.
    """
    state, kept, complement = plain.state, plain.partition.kept, plain.complement
    if not len(kept) or np.delete((plain.own_curvature > 0) & state.varying, kept).any():
        return None
    found = directions(complement, state.source, np.zeros(len(kept)), state.varying[kept], GRAM_CONDITION)
    if max(native.inflation(found.basis, complement.variance[:-1]), plain.condition) >= GRAM_CONDITION:
        return None
    root = found.basis.T @ complement.within[:-1] * np.append(state.varying[kept] & ~found.absorbed, 1)
    unexplained = math.sqrt(max(complement.within[-1, -1] - root[:, -1] @ root[:, -1], 0))
    root = np.vstack([root, np.append(np.zeros(len(kept)), unexplained)])
    arms = np.vstack([root, -root]) * math.sqrt(len(root))
    return InMemory(Block.of(arms[:, :-1], arms[:, -1]))


def _lasso_within_levels(plain: AbsorbedModel, rows: Source) -> None:
    """Solve the small lasso on what free levels, such as fixed effects, leave of the rows."""
    state, kept = plain.state, plain.partition.kept
    small = SolverState(rows, moments(rows), state.loss, state.penalty.of_features(kept), False, Line.zero(len(kept)))
    direct.solve(small)
    state.advance(state.measure(state.loss, state.point).value, plain.line_for(small.point.weights))
    state.value, state.gap = state.measure(state.loss, state.point).value, small.gap

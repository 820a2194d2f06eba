"""The minimum beside large categories: the usual methods, on the model that absorbs them."""

from dataclasses import replace

import numpy as np

from ..._linalg.rank import GRAM_CONDITION
from ..._rows.line import Line
from ..._rows.moments import moments
from .. import direct, huber
from ..corners import own_curvatures
from ..gathered import GatheredRows
from ..interior_point import InteriorPoint
from ..state import SolverState
from ..sufficient_statistics import SufficientStatistics
from .model import AbsorbedModel
from .profile import ProfiledNewton
from .sums import LevelSums


def solve(sums: LevelSums, state: SolverState) -> None:
    """Least squares and ridge regression need only the sums, and so stream. The others gather the rows, as codes."""
    loss, penalty = state.loss, state.penalty
    plain = AbsorbedModel(state, state.source, sums, state.plain_curvature, own_curvatures(state))
    if loss.quadratic and penalty.smooth:
        direct.least_squares(plain)
    elif loss.quadratic and _levels_are_free(plain) and not state.out_of_iterations:
        _lasso_within_levels(plain)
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


def _levels_are_free(plain: AbsorbedModel) -> bool:
    """Whether no penalty or bound touches the absorbed weights, and the sums hold the other features' digits."""
    kept = plain.partition.kept
    touched = np.delete((plain.own_curvature > 0) & plain.state.varying, kept)
    return len(kept) > 0 and not touched.any() and plain.condition < GRAM_CONDITION


def _lasso_within_levels(plain: AbsorbedModel) -> None:
    """Solve the small lasso on what free levels, such as fixed effects, leave of the rows."""
    state, kept = plain.state, plain.partition.kept
    zeros, of_kept = np.zeros(len(kept) + 1), plain.sums.kept
    within = replace(of_kept, origin=zeros, offset=zeros, scatter=plain.complement.within * of_kept.weight)
    rows = SufficientStatistics(within, None).rows()
    small = SolverState(rows, moments(rows), state.loss, state.penalty.of_features(kept), False, Line.zero(len(kept)))
    direct.solve(small)
    state.advance(state.measure(state.loss, state.point).value, plain.line_for(small.point.weights))
    state.value, state.gap = state.measure(state.loss, state.point).value, small.gap

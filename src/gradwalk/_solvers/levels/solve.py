"""The minimum beside large categories: the usual methods, on the model that absorbs them."""

from dataclasses import replace

import numpy as np

from ..._linalg.rank import GRAM_CONDITION
from ..._objective.losses import SQUARED
from ..._rows.line import Line
from ..._rows.moments import moments
from ..._rows.questions import mean_loss
from ..._rows.source import Source
from .. import direct, huber
from ..continuation import plain_curvature, start_from_least_squares
from ..corners import own_curvatures
from ..gathered import GatheredRows
from ..interior_point import InteriorPoint
from ..state import SolverState
from ..sufficient_statistics import SufficientStatistics
from ..whitening import Whitening
from .diagonal import BlockDiagonal
from .model import AbsorbedModel
from .profile import ProfiledNewton
from .sums import LevelSums


def solve(sums: LevelSums, state: SolverState) -> Whitening | None:
    """Least squares and ridge regression need only the sums, and so stream. The others gather the rows, as codes."""
    loss, penalty, curvature = state.loss, state.penalty, plain_curvature(state)
    plain = AbsorbedModel(state, state.source, sums, curvature, own_curvatures(state, curvature))
    if loss.quadratic and penalty.smooth:
        direct.least_squares(state, plain)
    elif (
        loss.quadratic and _levels_are_free(plain) and plain.condition < GRAM_CONDITION and not state.out_of_iterations
    ):
        _lasso_within_levels(plain)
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


def sums_lose_a_slope(source: Source, sums: LevelSums) -> bool:
    """Whether some level's slopes are so nearly dependent that its sums cannot tell them apart, though its rows can."""
    partition = sums.partition
    if len(partition.largest.slopes) < 2:
        return False
    of_slots = partition.by_slot(np.zeros(source.columns), baseline=np.inf)
    block = BlockDiagonal(sums.gram, sums.slope_origins, of_slots[: partition.split], fit_bias=False)
    if not block.open_weights.any():
        return False
    of_slots = np.pad(block.open_weights.ravel(), (0, partition.further.count))
    line = Line.of(partition.by_feature(np.zeros(len(partition.kept)), of_slots), 0)
    return bool(mean_loss(source, SQUARED, line, targets=False).value * sums.kept.weight > block.open_rounding)


def _levels_are_free(plain: AbsorbedModel) -> bool:
    """Whether no penalty or bound touches the absorbed weights."""
    of_levels = np.delete(plain.own_curvature, plain.partition.kept)
    return len(plain.partition.kept) > 0 and not of_levels[np.delete(plain.state.varying, plain.partition.kept)].any()


def _lasso_within_levels(plain: AbsorbedModel) -> None:
    """Solve the small lasso on what free levels, such as fixed effects, leave of the rows."""
    state, kept = plain.state, plain.partition.kept
    zeros, of_kept = np.zeros(len(kept) + 1), plain.sums.kept
    within = replace(of_kept, origin=zeros, offset=zeros, scatter=plain.complement.within * of_kept.weight)
    rows = SufficientStatistics(within, None).rows()
    small = SolverState(rows, state.loss, state.penalty.of_features(kept), False, moments(rows), Line.zero(len(kept)))
    direct.solve(small)
    state.advance(state.measure(state.loss, state.point).value, plain.line_for(small.point.weights))
    state.value, state.gap = state.measure(state.loss, state.point).value, small.gap

"""Squared loss for several targets, which share their passes over the features and one factorisation.

Where the moments leave too few digits, one more pass measures every target's residuals, and each takes a step of
refinement. That pass is in plain arithmetic on centred features. A target that needs more is refined alone.
"""

import math

import numpy as np

from .._linalg.rank import GRAM_CONDITION
from .._objective.objective import Objective
from .._rows.line import Line
from .._rows.moments import moments
from .._rows.source import Source
from .._rows.targets import TargetMoments, target_sums, with_target
from .._runtime.numbers import Floats
from . import direct, select
from .minimise import conclude, own_threads
from .quadratic import QuadraticModel
from .solution import Solution
from .state import SolverState

PLAIN_ROUNDING = 1e-9  # of a residual, beside the residuals' size: up to here they need no double-double


def minimise_targets(source: Source, Y: Floats, objective: Objective, fit_bias: bool, tol: float) -> list[Solution]:
    """A solution for each column of Y, which has a row for each of the source's.

    The list is empty if the targets can share nothing, or if some value is bad: then each is for `minimise`.
    """
    size = select.Size.of(source)
    plan = select.select(objective, size)
    if not (objective.row_loss.quadratic and plan.gram) or plan.absorbed or size.few_rows:
        return []
    with own_threads(source), np.errstate(all="ignore"):
        first = with_target(source, Y[:, 0])
        try:
            shared = TargetMoments.of(first, moments(first), Y)
        except ValueError:
            return []
        if not np.isfinite(shared.sums.squares).all():
            return []
        models: list[QuadraticModel] = []
        for target, y in enumerate(Y.T):
            problem = with_target(source, y), shared.of_target(target), objective.row_loss, objective.penalty, fit_bias
            whitening = models[0].state.whitening if models else None
            state = SolverState(*problem, Line.zero(source.columns), tol=tol, whitening=whitening)
            models.append(direct.plain_model(state))
        together = {}
        for target, model in enumerate(models):
            if direct.lands(model):
                continue
            if _can_share(model):
                together[target] = model
            else:
                direct.refine(model)
        if together:
            _refine_together(first, shared, Y, together)
        return [conclude(model.state, plan.method) for model in models]


def _can_share(model: QuadraticModel) -> bool:
    """Whether one step, on a gradient in plain arithmetic, will give this target its digits."""
    state = model.state
    if state.source.small or not state.whitening or model.condition > GRAM_CONDITION:
        return False
    error = float(state.moments.residual(state.point.vector).mean_square())
    return state.residual_rounding() <= PLAIN_ROUNDING * math.sqrt(error)


def _refine_together(source: Source, shared: TargetMoments, Y: Floats, models: dict[int, QuadraticModel]) -> None:
    known = shared.features
    lines = np.zeros((Y.shape[1], source.columns + 1))
    for target, model in models.items():
        lines[target] = model.state.point.vector
    weights, at_origin = lines[:, :-1], lines @ np.append(known.origin[:-1], 1)
    misses = target_sums(source, known, Y, at_origin, weights)  # of y − prediction
    for target, model in models.items():
        state, scale = model.state, model.curvature / known.weight
        gradient = Line.of(misses.with_features[target], misses.totals[target]) * -scale
        value = scale / 2 * float(misses.squares[target]) + state.penalty.value(state.point.weights)
        move, gain = model.step(state.point, gradient.centred(state.centre - known.x.mean))
        state.advance(value, state.moved(move))
        state.value, state.gap = value - gain, 0.0

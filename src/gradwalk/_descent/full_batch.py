"""Updates by the gradient of all the rows: from their moments if the loss allows, and else by a pass for each."""

import numpy as np

from .._runtime.progress import Progress
from .run import WORK_A_CALL, DescentRun
from .validation import ValidationScorer

STEP_OVERHEAD, PASS_OVERHEAD = 10, 50  # what an update on moments, or on rows, costs beside its multiplications
TRAIL_NUMBERS = 1 << 16  # of the points that wait to be validated together: they should stay in the cache


def advance(run: DescentRun, progress: Progress, validation: ValidationScorer | None = None) -> None:
    """Make all the run's updates."""
    problem, descent = run.problem, run.descent
    source, moments, loss, d = problem.source, problem.moments, problem.loss, problem.features
    on_moments = loss.quadratic and moments.full
    if on_moments:
        descent.anchor_at_zero(moments.mean, moments.covariance, loss.curvature)
    cost = d * d + STEP_OVERHEAD if on_moments else source.stored + source.rows + d + PASS_OVERHEAD
    steps = 1 + int(WORK_A_CALL / cost)
    if validation:
        steps = min(steps, 1 + TRAIL_NUMBERS // (d + 1))
        trail = np.empty((steps, d + 1))
        descent.leave_trail(trail)

    while not descent.finished:
        before = descent.done
        if on_moments:
            if descent.on_moments(moments.mean, moments.covariance, loss.curvature, steps):
                value, gradient = run.measure()
                descent.anchor_here(value, gradient.vector)
        elif block := source.resident:
            descent.on_rows(block.open(block.y, block.s), loss.kernel, steps)
        else:
            run.step_on_all_rows()
        if validation:
            updates = np.arange(before, descent.done)
            validation.record(trail[updates % steps], updates + 1)
        progress.advance(descent.done - before)

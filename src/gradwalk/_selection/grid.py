"""The penalties to try: evenly spaced in their logarithm, from one that leaves nothing of the weights."""

import math
from dataclasses import replace
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from .._objective.losses import RowLoss
from .._objective.objective import Objective
from .._objective.penalties import Bounds, Penalty
from .._rows.line import Line
from .._rows.questions import mean_loss
from .._runtime.numbers import Floats, Mask
from .._solvers.minimise import minimise
from .._solvers.paths.problem import Problem, Searched
from .._solvers.solution import Solution

LENGTH, EXTENSION = 100, 25  # penalties on a path, and added each time that the best is at its end
# The weakest l1 beside the strongest. With so many features to a row, the fit is all but exact sooner.
LASSO_DEPTH, WIDE_DEPTH, WIDE = 1e-3, 1e-2, 4
STRONGEST_RIDGE = 10  # times the features' total variance: no direction keeps over a tenth of its weight
WEAKEST_RIDGE = 1e-4  # times the least variance of a feature
REACH = {"l1": 1e-9, "l2": 1e-16}  # the weakest of any extension, beside the first. Less is lost in rounding
WORST_SCALING = 1e10  # of the features' variances. Past it, a decomposition would lose the smaller to rounding
HEADROOM = 1e-6  # of the first l1, so that rounding lets no weight in


class Grid(NamedTuple):
    """A geometric series of strengths, which ends at `least`."""

    first: float
    ratio: float  # of each to the one before
    least: float

    def strengths(self, start: int, stop: int) -> Floats:
        """The strengths at these positions. A negative position lies above the first."""
        strengths: Floats = self.first * self.ratio ** np.arange(start, stop)
        return strengths[strengths >= self.least]


def grid(problem: Problem, searched: Searched, loss: RowLoss, is_faint: Mask) -> Grid:
    """The grid for one penalty. `is_faint` marks the features of categories and of smooth curves."""
    variances, least = _variances(problem, is_faint)
    if searched == "l2":
        first = STRONGEST_RIDGE * float(variances.sum()) * typical_curvature(loss, problem.moments.y.variance) / 2
        depth = WEAKEST_RIDGE * least / (STRONGEST_RIDGE * float(variances.sum()))
    else:
        first = _strongest_l1(problem, loss) or 1.0
        depth = WIDE_DEPTH if len(variances) > WIDE * problem.moments.counted else LASSO_DEPTH
        depth *= math.sqrt(least / variances.max())
    return Grid(first, depth ** (1 / (LENGTH - 1)), first * depth * min(1, REACH[searched] / depth) / 2)


def is_well_scaled(problem: Problem, is_faint: Mask) -> bool:
    """Whether the penalised features' variances are alike enough for one decomposition to serve every l2."""
    variances, least = _variances(problem, is_faint)
    return bool(variances.max() < WORST_SCALING * least)


def _variances(problem: Problem, is_faint: Mask) -> tuple[Floats, float]:
    """The penalised features' variances, and the least that a path must reach: any number's, or a typical level's."""
    if not (shrunk := problem.shrunk).any():
        return np.ones(1), 1.0
    variances, is_faint = problem.variance[shrunk] / problem.scale[shrunk] ** 2, is_faint[shrunk]
    typical = np.median(variances[is_faint]) if is_faint.any() else math.inf
    return variances, float(variances[~is_faint].min(initial=typical))


def typical_curvature(loss: RowLoss, variance: float) -> float:
    """ℓ″, averaged over residuals of this variance."""
    spread = math.sqrt(variance) or 1
    return min(loss.curvature, (loss.kernel.high - loss.kernel.low) / (2 * spread))


def _strongest_l1(problem: Problem, loss: RowLoss) -> float:
    """The least l1 that holds every weight at rest: the size of the largest gradient there."""
    weights = problem.resting_weights
    if loss.quadratic and problem.moments.full and not weights.any():
        gradient = loss.curvature * problem.target_covariance()
    else:
        bias = problem.moments.y.mean if loss.quadratic else flat_fit(replace(problem, loss=loss)).point.bias
        line = Line.of(weights, bias * problem.fit_bias - problem.centre @ weights)
        gradient = mean_loss(problem.source, loss, line).gradient.centred(problem.centre).weights
    return float((np.abs(gradient[problem.shrunk]) / problem.scale[problem.shrunk]).max(initial=0)) * (1 + HEADROOM)


def flat_fit(problem: Problem) -> Solution:
    """The fit of the bias alone, made on one feature whose weight is held at zero."""
    held = Penalty(bounds=Bounds(np.zeros(1), np.zeros(1)))
    return minimise(
        problem.source.map(methodcaller("of_features", [0]), columns=1), Objective(problem.loss, held), problem.fit_bias
    )

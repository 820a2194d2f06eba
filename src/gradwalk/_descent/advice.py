"""What to change when a descent ends short of the minimum, judged from the last stretch of its own path.

Three sizes are compared, all as losses: the excess that is left above the minimum, the drift of the path over that
stretch, and its jitter about a straight line. A run rattles if its jitter explains the excess, and crawls if the excess
is many drifts away.
"""

import math
from typing import NamedTuple

import numpy as np

from .._plain import rates
from .._plain.plan import DEFAULT_ITERATIONS, MOST_ITERATIONS, DescentPlan
from .._plain.spelling import as_keyword
from .._plain.terms import Adam
from .._runtime.numbers import Floats
from .._solvers.solution import Solution
from .problem import FREE_GRAM, DescentProblem
from .run import DescentRun

STRETCH = 16  # points of the path: about the last quarter of a long run
STRAIGHT = 0.8  # a path whose ends are this share of its length apart has no jitter, only a bend
JITTER_SHARE = 0.05  # of the excess. From here on, a longer run at the same rate would gain too little to rely on
LEFT_SHARE = 0.9  # of the excess: a run that was once lower by this much has been at the minimum
CALMER, PATIENCE = 10, 20  # a rattling run's rate falls by the first, and its length grows by the second
COASTING = 2  # drifts from the minimum, within which momentum or Adam needs no higher rate
CORNER_STEP = 0.5  # a subgradient's jitter is about rate·‖x‖² / 8, which this keeps to a sixteenth of the excess
LEAST_SPEEDUP, MOST_SPEEDUP = 3, 100  # less would hardly show, and one stretch of the path foretells no more
LONG_RUN = 200  # epochs, beside which the passes that find the Lipschitz constant do not show
WORTH_RAISING = 1.5  # the least factor by which the rate is ever raised


class Motion(NamedTuple):
    """The end of a run, in sizes that are all losses."""

    excess: float
    drift: float
    jitter: float

    @property
    def rattles(self) -> bool:
        return self.jitter > JITTER_SHARE * self.excess

    @property
    def drifts_left(self) -> float:
        """How many more such stretches would reach the minimum at this pace. Losses are squared lengths."""
        return math.sqrt(self.excess / self.drift) if self.drift else math.inf


def advise(run: DescentRun, solution: Solution, *, automatic: bool, rose: bool) -> str:
    """The advice for a run that neither reached the minimum nor diverged.

    Its rate was `automatic` if `train` chose it, and it `rose` if it ended above its start.
    """
    problem, plan, lr = run.problem, run.plan, run.lr
    if not plan.iterations:
        return _advice("It has not begun, so run more of them", _longer(plan, MOST_SPEEDUP))
    motion = _motion(run, solution)
    if lowest := _left_minimum_at(problem, plan, solution, motion):
        return _advice("It was there, and has left it", {_length_option(plan): lowest, "lr": lr})
    # At a corner the gradient stays large and overstates the excess, so only a loss that has stopped falling tells.
    bounces = not (problem.smooth or plan.stochastic) and solution.value > solution.history.min()
    rattles = rose or bounces or motion.rattles
    if _should_standardize(problem, plan, rattles):
        new_rate = {} if automatic else {"lr": None}  # the user's is for the old units
        return _advice(rates.why_standardize(problem).capitalize(), {"standardize": True, **new_rate})
    if not rattles:
        speedup, always_settles = LEAST_SPEEDUP + motion.drifts_left, problem.quadratic and not plan.stochastic
        is_far_below = always_settles and lr * speedup <= rates.automatic_rate(plan, problem, exact=False)
        usual = math.inf if is_far_below else _usual_rate(problem, plan, motion)  # which may take an eigenvalue
        # An optimizer's memory carries it on, so near the end a higher rate would only make it overshoot.
        if motion.drifts_left > COASTING or not plan.optimizer:
            quiet = JITTER_SHARE * motion.excess / motion.jitter if motion.jitter else math.inf  # jitter ∝ rate
            if (higher := _rounded(min(usual, lr * speedup, lr * quiet))) >= WORTH_RAISING * lr:
                return _advice("It crawls, so raise the rate", {"lr": higher})
        if always_settles or lr <= usual / 2:
            return _advice("The loss is still falling, so run more of them", _longer(plan, min(speedup, MOST_SPEEDUP)))
    lower = min(lr / CALMER, _usual_rate(problem, plan, motion)) if rose else lr / CALMER
    diagnosis = "It rattles" if rattles else "It will not settle at this rate"
    return _advice(f"{diagnosis}, so lower the rate and run longer", {"lr": _rounded(lower), **_longer(plan, PATIENCE)})


def _advice(diagnosis: str, changes: dict[str, object]) -> str:
    """What is wrong with a run, and the options of `train` that lower its loss. It is saved, so spelt for Python."""
    return f"{diagnosis}: try {' and '.join(as_keyword(*change) for change in changes.items())}"


def _motion(run: DescentRun, solution: Solution) -> Motion:
    """The sizes of the last stretch of a run's path."""
    problem, points = run.problem, solution.path[-STRETCH:]
    kernel = problem.loss.kernel
    # A clipped gradient curves less on average, the larger the residuals are.
    curvature = min(kernel.curvature, (kernel.high - kernel.low) ** 2 / 4 / (solution.value or 1))
    excess, _ = run.excess(curvature, whiten=problem.features <= FREE_GRAM)
    moves = points[1:] - points[:-1]
    with np.errstate(all="ignore"):  # a loss with a bounded gradient may be finite where its squares overflow
        drift, *steps = _mean_squares(problem, np.concatenate([points[-1:] - points[:1], moves])).tolist()
        straight = len(moves) < 2 or math.sqrt(drift) >= STRAIGHT * sum(map(math.sqrt, steps))
        # A second difference of noise has six times its variance.
        jitter = 0.0 if straight else _mean_squares(problem, moves[1:] - moves[:-1]).mean().item() / 6
    return Motion(max(min(excess, solution.value), 0.0), curvature / 2 * drift, curvature / 2 * jitter)


def _mean_squares(problem: DescentProblem, moves: Floats) -> Floats:
    """The mean square by which each move changes the predictions. The moves have shape (k, d + 1)."""
    found, weights = problem.found, moves[:, :-1]
    spread = weights.dot(found.gram(True)) if found.full else weights * found.x.variance
    variances: Floats = abs((spread * weights).sum(axis=1))
    means: Floats = weights.dot(found.x.mean) + moves[:, -1]
    return variances + means * means


def _left_minimum_at(problem: DescentProblem, plan: DescentPlan, solution: Solution, motion: Motion) -> int:
    """The update after which Adam was at the minimum, or zero. Its steps grow again once the gradient has faded."""
    if plan.stochastic or not (isinstance(plan.optimizer, Adam) and problem.quadratic):
        return 0
    lowest = int(solution.history.argmin())
    return lowest if solution.value - solution.history[lowest] > LEFT_SHARE * motion.excess else 0


def _should_standardize(problem: DescentProblem, plan: DescentPlan, rattles: bool) -> bool:
    """Whether the columns hold the run back. Under a penalty, standardizing would change the objective."""
    if plan.standardize or problem.objective.penalty or not problem.smooth:
        return False
    axes = problem.axes()
    hopeless = axes.steepest > MOST_SPEEDUP * max(plan.iterations, DEFAULT_ITERATIONS) * axes.flattest
    return hopeless or (axes.uneven and not rattles and problem.varying_columns() > 1)


def _usual_rate(problem: DescentProblem, plan: DescentPlan, motion: Motion) -> float:
    """The rate that `train` would choose. Where it has none, one whose steps across a corner leave little jitter."""
    if problem.smooth or isinstance(plan.optimizer, Adam):
        narrow = problem.found.full and problem.features <= FREE_GRAM
        affordable = narrow or plan.iterations > LONG_RUN * plan.updates_per_epoch
        return rates.automatic_rate(plan, problem, exact=affordable)
    row_square = float(problem.moments.x.mean_square.sum()) + problem.fit_bias
    return CORNER_STEP * (1 - plan.beta) * motion.excess / (row_square or 1)


def _longer(plan: DescentPlan, factor: float) -> dict[str, object]:
    """The options for a run that is so many times as long. Any decay is stretched with it."""
    unit = 1 if plan.epochs is None else plan.updates_per_epoch
    count = min(math.ceil(_rounded(factor * max(plan.iterations // unit, 1))), MOST_ITERATIONS // unit)
    decay = {"decay": _rounded(plan.decay / factor)} if plan.decay else {}
    return {_length_option(plan): count, **decay}


def _length_option(plan: DescentPlan) -> str:
    return "iterations" if plan.epochs is None else "epochs"


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")

"""Which learning rate to choose, and when one is too high.

With L the Lipschitz constant of the gradient, descent on squared loss is stable exactly when lr·L ≤ 2, or a multiple
of that under momentum (Polyak 1964). A batch of B rows adds the sharpest single row's constant over B (Gower et al.
2019, "SGD: general analysis and improved rates"). That bound is safe but not sharp, so such a run is judged by
its loss.
"""

import math
from typing import Any, NamedTuple, Protocol

from .plan import DescentPlan
from .spelling import option
from .terms import Adam, DivergenceError, Momentum

JUST_UNDER = 0.999  # keeps the kernels and the reference, whose last bits differ, off a tie when a rate is rounded
RUNAWAY = 10  # times the starting loss: noise alone stays well below this, and a blow-up soon passes it
ADAM_RUNAWAY = 1e4  # Adam's steps are bounded and it often recovers, so only a hopeless end counts
ROUNDING = 1e-12  # two sums of the same losses may differ by this share
UNEVEN = 100  # the ratio of curvatures along the axes from which standardizing repays the advice
SETTLING = 1.0  # higher reaches the minimum of correlated features sooner, and leaves more of the batches' noise
LEAST_E_FOLDINGS = 10  # however short the run: before that, distance matters more than noise
ADAM_TRAVEL = 1.5  # the same trade for Adam
ADAM_FEATURES = 5  # with more than these, its rate for batches falls in proportion
ADAM_REACH = 3  # but its steps must still add up to this many typical weights, or the bias would not arrive
ADAM_SHORTEST = 25  # updates. A shorter run takes the rate of one this long, as larger steps would overshoot
CONSTANT_COLUMN = 1e-14  # a deviation this small beside the mean is rounding, which must not be scaled up


class Axes(NamedTuple):
    """The objective's curvature along single coordinates, which is all of it if the features are uncorrelated."""

    flattest: float
    steepest: float

    @property
    def uneven(self) -> bool:
        return self.steepest > UNEVEN * self.flattest


class Curvatures(Protocol):
    """What the rules need to know of an objective, in the coordinates that the descent moves in."""

    quadratic: bool
    smooth: bool
    l2: float
    features: int

    def lipschitz(self, harmless: float = 0.0) -> float:
        """The Hessian's largest eigenvalue; or anything below `harmless`, if it is."""

    def row_lipschitz(self) -> float:
        """The largest curvature of any one row's loss."""

    def mean_row_lipschitz(self) -> float:
        """The mean curvature of the rows' losses, which is the trace of the loss's Hessian."""

    def axes(self) -> Axes: ...

    def varying_columns(self) -> int: ...

    def typical_weight(self) -> float:
        """The weight that would give the largest feature, or the bias, the size of the targets."""


def automatic_rate(plan: DescentPlan, curvatures: Curvatures, *, exact: bool = True) -> float:
    """A rate of two digits: about half the stable limit, or less if that would leave much noise.

    Unless `exact`, it may be lower, from a bound on L that costs nothing.
    """
    if isinstance(plan.optimizer, Adam):
        rate = _adam_rate(plan, curvatures)
    elif not curvatures.smooth:
        remedy = f"give {option('lr')}, or {option('optimizer', Adam())}"
        raise ValueError(f"quantile loss has no curvature to choose a rate from: {remedy}")
    elif not (lipschitz := curvatures.lipschitz(0.0 if exact else math.inf)):
        rate = 1.0
    elif plan.stochastic:
        rate = min(_safe_rate(plan, curvatures, lipschitz), _quiet_rate(plan, curvatures))
    else:
        rate = JUST_UNDER / lipschitz
    return float(f"{rate:.2g}")


def _safe_rate(plan: DescentPlan, curvatures: Curvatures, lipschitz: float) -> float:
    """A rate at which the batches' noise cannot feed on itself, and no one batch undoes the others' work."""
    sharpest_row, updates = curvatures.row_lipschitz(), plan.updates_per_epoch
    of_last = _sampling(plan.rows, plan.last_batch_size)
    over_an_epoch = ((updates - 1) * _sampling(plan.rows, plan.batch_size) + of_last) / updates
    if plan.shuffle:
        sharpest_batch = of_last * curvatures.mean_row_lipschitz()
    else:  # like rows may lie together, so one batch may hold all the curvature along some direction
        sharpest_batch = min(sharpest_row, lipschitz * plan.rows / plan.last_batch_size)
    noise = max(2 * over_an_epoch * sharpest_row, sharpest_batch)
    return JUST_UNDER / (lipschitz + noise / (1 - plan.beta))


def _sampling(rows: int, batch_size: int) -> float:
    """The variance of a batch's mean, over that of a row."""
    return (rows - batch_size) / (batch_size * (rows - 1))


def _quiet_rate(plan: DescentPlan, curvatures: Curvatures) -> float:
    """A rate that leaves little noise at the end. The noise grows with the rate, so this falls as 1/√updates."""
    flattest = curvatures.axes().flattest
    rows_a_coefficient = plan.duration * plan.batch_size / (curvatures.features + 1)
    e_foldings = max(SETTLING * math.sqrt(rows_a_coefficient), LEAST_E_FOLDINGS)  # wanted along the flattest axis
    return JUST_UNDER * (1 - plan.beta) * e_foldings / (flattest * plan.duration) if flattest else math.inf


def _adam_rate(plan: DescentPlan, curvatures: Curvatures) -> float:
    """Adam's rate: a distance shared among the updates, as each moves a coordinate by up to the rate."""
    duration = max(plan.duration, ADAM_SHORTEST)
    share = ADAM_TRAVEL / math.sqrt(duration)
    if plan.stochastic:  # batches leave noise in proportion to the rate and to the number of features
        fastest = ADAM_TRAVEL / math.cbrt(duration) ** 2
        quiet = fastest * ADAM_FEATURES / curvatures.features
        share = min(fastest, max(quiet, ADAM_REACH / duration))
    return JUST_UNDER * share * (curvatures.typical_weight() or 1.0)


def _stable_product(plan: DescentPlan) -> float:
    """The largest rate times curvature at which full-batch descent on a parabola does not grow."""
    match plan.optimizer:
        case Momentum(beta, nesterov):
            return 2 * (1 + beta) / (1 + 2 * beta if nesterov else 1)
        case Adam():
            return math.inf
    return 2


def divergence(
    plan: DescentPlan, curvatures: Curvatures, lr: float, history: Any, end: float, baseline: float
) -> DivergenceError | None:
    """The error of a run that diverged, or None. `end` is its last objective, and `baseline` one to beat."""
    product = _stable_product(plan)
    last_rate = lr / (1 + plan.decay * max(plan.iterations - 1, 0))
    adam = isinstance(plan.optimizer, Adam)
    # Huber and quantile gradients are bounded, so with them only the l2 term can run away.
    curvature = curvatures.lipschitz(product / lr) if curvatures.quadratic else 2 * curvatures.l2
    unstable = last_rate * curvature > product
    noisy = curvatures.quadratic and (plan.stochastic or adam)
    if not unstable and (noisy or lr * curvature > product):  # under decay, it may have recovered
        unstable = not end <= (ADAM_RUNAWAY if adam else RUNAWAY) * baseline
    if not unstable:
        return None
    uneven = curvatures.quadratic and not plan.standardize and curvatures.axes().uneven
    valley = why_standardize(curvatures) if uneven else ""
    if not noisy:
        return DivergenceError(lr, product / curvature, history, True, valley)
    safe = _adam_rate(plan, curvatures) if adam else _safe_rate(plan, curvatures, curvatures.lipschitz())
    return DivergenceError(lr, min(safe, lr / 2), history, False, valley)


def why_standardize(curvatures: Curvatures) -> str:
    """What makes the axes uneven, in the user's terms."""
    if curvatures.varying_columns() > 1:
        return "the columns' scales are uneven"
    return "the column's size beside the intercept makes a narrow valley"


def has_risen(plan: DescentPlan, curvatures: Curvatures, end: float, baseline: float) -> bool:
    """Whether a run that did not diverge still deserves a warning."""
    always_falls = plan.textbook and curvatures.quadratic
    return not always_falls and end > baseline * (1 + ROUNDING)

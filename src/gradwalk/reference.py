"""Linear regression by gradient descent in plain Python: the page to read first.

With one feature and the mean squared error, this is all of it:

>>> xs, ys = [1, 2, 3, 4], [3, 5, 7, 9]
>>> w, b, lr, n = 0.0, 0.0, 0.05, len(xs)
>>> for _ in range(1000):
...     residuals = [x * w + b - y for x, y in zip(xs, ys)]       # predict, and compare with the targets
...     loss = sum(r * r for r in residuals) / n
...     dw = sum(2 * r * x for r, x in zip(residuals, xs)) / n    # ∂loss/∂w
...     db = sum(2 * r for r in residuals) / n                    # ∂loss/∂b
...     w, b = w - lr * dw, b - lr * db                           # step downhill
>>> print(f"y = {w:.3f}·x + {b:.3f}")
y = 2.000·x + 1.000

The rest adds features, other losses, penalties, batches and update rules. A line then predicts x·w + b, misses its
target y by the residual r = x·w + b − y, and training minimises

    mean of s·ℓ(r)  +  l1·‖w‖₁  +  l2·‖w‖²

where ℓ is the loss of one row, and s is that row's sample weight over the mean weight: 1, unless you give weights.
The compiled kernels are checked and timed against this module, which uses the standard library alone and is never
optimised. Its input checks, shuffling, scaling and choice of a learning rate are in `_plain/`.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias, Unpack

from ._plain import inputs, rates
from ._plain.geometry import PlainStandardization, RowCurvatures
from ._plain.inputs import ObjectiveOptions, PlainObjective, Row, Vector, dot
from ._plain.numbers import as_number
from ._plain.plan import DescentPlan
from ._plain.shuffling import batches
from ._plain.terms import Adam, ConvergenceWarning, DivergenceError, Huber, Loss, Momentum, Optimizer, Quantile

# The textbook: predict, measure the loss and its gradient, and step downhill.


def predict(X: Any, weights: Any, bias: float = 0.0) -> Vector | float:
    """x·w + b for each row of X, or a float for one example."""
    w = inputs.as_vector(weights)
    examples, single = inputs.as_examples(X, w)
    predictions = [dot(x, w) + float(bias) for x in examples]
    return predictions[0] if single else predictions


def row_loss(loss: Loss, r: float) -> tuple[float, float]:
    """The loss ℓ(r) of one residual, and its derivative ℓ′(r)."""
    match loss:
        case "squared":
            return r * r, 2 * r
        case "half_squared":
            return r * r / 2, r
        case Huber(delta):
            return (r * r / 2, r) if abs(r) <= delta else (delta * (abs(r) - delta / 2), delta * sign(r))
        case Quantile(q):
            derivative = 1 - q if r > 0 else -q if r < 0 else 0.0
            return derivative * r, derivative
    raise ValueError(f"unknown loss {loss!r}")


def measure(rows: list[Row], objective: PlainObjective, w: Vector, b: float) -> tuple[float, Vector, float]:
    """The objective on these rows, and its gradient for w and for b. The gradient leaves out the l1 term."""
    value = objective.l1 * sum(map(abs, w)) + objective.l2 * dot(w, w)
    dw = [2 * objective.l2 * wj for wj in w]
    db = 0.0
    for x, y, s in rows:
        share = s / len(rows)
        loss, derivative = row_loss(objective.loss, dot(x, w) + b - y)
        value += share * loss
        db += share * derivative  # ∂r/∂b = 1
        for j, xj in enumerate(x):
            dw[j] += share * derivative * xj  # ∂r/∂wⱼ = xⱼ
    return value, dw, db


def descend(
    rows: list[Row], objective: PlainObjective, w: Vector, b: float, lr: float, plan: DescentPlan, fit_bias: bool
) -> tuple[Vector, float, Vector]:
    """Gradient descent. Returns the weights, the bias, and the loss before each update."""
    weight_rules = [update_rule(plan.optimizer) for _ in w]
    bias_rule = update_rule(plan.optimizer)
    history: Vector = []
    for t, batch in enumerate(islice(batches(plan), plan.iterations)):  # by default a batch is all the rows
        value, dw, db = measure([rows[i] for i in batch], objective, w, b)
        if not math.isfinite(value):
            break
        history.append(value)
        rate = lr / (1 + plan.decay * t)
        w = [rule(wj, dwj, rate, objective.l1) for rule, wj, dwj in zip(weight_rules, w, dw, strict=True)]
        if fit_bias:
            b = bias_rule(b, db, rate, 0.0)
    return w, b, history


# Update rules. Each moves one coefficient w, given its gradient g, and may remember its earlier gradients.
# An l1 penalty then moves it towards 0, as far as the rule would go for a steady gradient of l1.

UpdateRule: TypeAlias = Callable[[float, float, float, float], float]


def plain_step(w: float, g: float, rate: float, l1: float) -> float:
    return soft_threshold(w - rate * g, rate * l1)


class MomentumStep:
    def __init__(self, settings: Momentum) -> None:
        self.settings = settings
        self.velocity = 0.0

    def __call__(self, w: float, g: float, rate: float, l1: float) -> float:
        beta = self.settings.beta
        self.velocity = beta * self.velocity + g
        direction = g + beta * self.velocity if self.settings.nesterov else self.velocity
        return soft_threshold(w - rate * direction, rate * l1 / (1 - beta))


class AdamStep:
    def __init__(self, settings: Adam) -> None:
        self.settings = settings
        self.mean = self.mean_square = 0.0
        self.updates = 0

    def __call__(self, w: float, g: float, rate: float, l1: float) -> float:
        beta1, beta2 = self.settings.beta1, self.settings.beta2
        self.updates += 1
        self.mean = beta1 * self.mean + (1 - beta1) * g
        self.mean_square = beta2 * self.mean_square + (1 - beta2) * g * g
        mean = self.mean / (1 - beta1**self.updates)  # both began at 0, and are too small by these factors
        mean_square = self.mean_square / (1 - beta2**self.updates)
        own_rate = rate / (math.sqrt(mean_square) + self.settings.eps)
        return soft_threshold(w - own_rate * mean, own_rate * l1)


def update_rule(optimizer: Optimizer) -> UpdateRule:
    if optimizer is None:
        return plain_step
    return MomentumStep(optimizer) if isinstance(optimizer, Momentum) else AdamStep(optimizer)


def soft_threshold(w: float, by: float) -> float:
    """Move towards 0, and never past it."""
    return 0.0 if abs(w) <= by else w - sign(w) * by


def sign(value: float) -> int:
    return 1 if value > 0 else -1 if value < 0 else 0


# The functions that users call. They check the input and use the above.

LEAST_GAIN = 1e-12  # of the loss: a move of a hill climb that gains less may be rounding


@dataclass(frozen=True)
class Result:
    """Where a descent ended, and the loss before each of its updates."""

    weights: Vector
    bias: float
    history: Vector
    iterations: int


def loss(X: Any, y: Any, weights: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]) -> float:
    """The objective at these weights and this bias."""
    value, _, _ = loss_and_gradient(X, y, weights, bias, **options)
    return value


def gradient(
    X: Any, y: Any, weights: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]
) -> tuple[Vector, float]:
    """How fast the objective grows with each weight, and with the bias."""
    _, dw, db = loss_and_gradient(X, y, weights, bias, **options)
    return dw, db


def loss_and_gradient(
    X: Any, y: Any, weights: Any, bias: float = 0.0, **options: Unpack[ObjectiveOptions]
) -> tuple[float, Vector, float]:
    """Both at once, from one pass over the rows."""
    rows, objective = inputs.as_problem(X, y, **options)
    w = inputs.as_weights(weights, rows)
    value, dw, db = measure(rows, objective, w, float(bias))
    return value, [dwj + objective.l1 * sign(wj) for dwj, wj in zip(dw, w, strict=True)], db


def train(
    X: Any,
    y: Any,
    *,
    iterations: int | None = None,
    lr: float | None = None,
    fit_bias: bool = True,
    start: tuple[Any, float] | None = None,
    standardize: bool = False,
    batch_size: int | None = None,
    epochs: int | None = None,
    shuffle: bool = True,
    seed: int = 0,
    optimizer: Optimizer = None,
    decay: float = 0.0,
    **options: Unpack[ObjectiveOptions],
) -> Result:
    """Gradient descent with the options of `gw.train`: by default, 1,000 steps of `lr` times the gradient."""
    rows, objective = inputs.as_problem(X, y, **options)
    plan = DescentPlan.checked(iterations, epochs, batch_size, shuffle, seed, optimizer, decay, standardize)
    plan = plan.for_rows(len(rows))
    zero = [0.0] * len(rows[0].x)
    w0, b0 = (inputs.as_weights(start[0], rows), float(start[1])) if start else (zero, 0.0)
    scaling = PlainStandardization(rows, objective, fit_bias) if standardize else None
    if scaling:
        rows = scaling.rows(rows)
        w0, b0 = scaling.standardized(w0, b0)
    curvatures = RowCurvatures(rows, objective, fit_bias)
    lr = rates.automatic_rate(plan, curvatures) if lr is None else as_number(lr, "lr", positive=True)

    w, b, history = descend(rows, objective, w0, b0, lr, plan, fit_bias)

    def value_at(w: Vector, b: float) -> float:
        return measure(rows, objective, w, b)[0]

    end = value_at(w, b)
    baseline = value_at(w0, b0) if plan.textbook else max(value_at(w0, b0), value_at(zero, 0.0))
    if error := rates.divergence(plan, curvatures, lr, history, end, baseline):
        raise error
    if rates.has_risen(plan, curvatures, end, baseline):
        warnings.warn("the descent ended above its start: lower lr", ConvergenceWarning, stacklevel=2)
    if scaling:
        w, b = scaling.in_users_units(w, b)
    return Result(w, b, history, plan.iterations)


def hill_climb(X: Any, y: Any, *, iterations: int = 10_000, step: float = 0.01, fit_bias: bool = True) -> Result:
    """No gradient: nudge each weight and the bias up and down, and take the first nudge that helps."""
    rows, objective = inputs.as_problem(X, y)
    if iterations < 0 or not step > 0:
        raise ValueError("iterations must be 0 or more, and step positive")

    def value_at(w: Vector, b: float) -> float:
        return measure(rows, objective, w, b)[0]

    w, b, step = [0.0] * len(rows[0].x), 0.0, float(step)
    history: Vector = []
    for _ in range(iterations):
        here = value_at(w, b)
        nudged = [([*w[:j], w[j] + nudge, *w[j + 1 :]], b) for j in range(len(w)) for nudge in (step, -step)]
        if fit_bias:
            nudged += [(w, b + step), (w, b - step)]
        better = next((there for there in nudged if here - value_at(*there) > LEAST_GAIN * here), None)
        if better is None:
            break
        history.append(here)
        w, b = better
    return Result(w, b, history, len(history))


__all__ = [
    "Adam",
    "ConvergenceWarning",
    "DivergenceError",
    "Huber",
    "Loss",
    "Momentum",
    "ObjectiveOptions",
    "Quantile",
    "Result",
    "gradient",
    "hill_climb",
    "loss",
    "loss_and_gradient",
    "predict",
    "train",
]

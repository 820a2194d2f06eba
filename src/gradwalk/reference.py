"""Linear regression by gradient descent in plain Python: the page to read first.

A line predicts x·w + b. It misses its target y by the residual r = x·w + b − y, and training minimises

    Σ s·ℓ(r) / Σ s  +  l1·‖w‖₁  +  l2·‖w‖²

where ℓ is the loss of one row and s is that row's sample weight. The compiled kernels are checked and timed
against this module, which uses the standard library alone and is never optimised.
"""

import math
import random
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from operator import mul
from typing import Any, TypeAlias, TypedDict, Unpack

Vector: TypeAlias = list[float]


@dataclass(frozen=True)
class Huber:
    """r²/2 within `delta` of the line and linear outside it, so that outliers pull less."""

    delta: float

    def __post_init__(self) -> None:
        if not (isinstance(self.delta, Real) and 0 < self.delta < math.inf):
            raise ValueError(f"Huber's delta must be a positive number, not {self.delta!r}")


@dataclass(frozen=True)
class Quantile:
    """The pinball loss: a share `q` of the targets ends up below the line."""

    q: float

    def __post_init__(self) -> None:
        if not (isinstance(self.q, Real) and 0 < self.q < 1):
            raise ValueError(f"a quantile must lie strictly between 0 and 1, not {self.q!r}")


Loss: TypeAlias = str | Huber | Quantile


class ObjectiveOptions(TypedDict, total=False):
    """The keyword options that say what is minimised."""

    loss: Loss  # "squared" (the default), "half_squared", Huber(delta) or Quantile(q)
    sample_weight: Any
    l1: float
    l2: float


class DivergenceError(ArithmeticError):
    """The learning rate is above `max_lr`, so each step overshoots further. `history` shows the blow-up."""

    def __init__(self, lr: float, max_lr: float, history: Any) -> None:
        super().__init__(lr, max_lr, history)
        self.lr, self.max_lr, self.history = lr, max_lr, history

    def __str__(self) -> str:
        return (
            f"the walk diverges: the learning rate {self.lr:g} is above the stable limit {self.max_lr:.5g} "
            "for this data. Lower it, leave it out to have one chosen, or use fit"
        )


class ConvergenceWarning(UserWarning):
    """A descent ended short of the minimum."""


@dataclass(frozen=True)
class Walk:
    """Where a walk ended, and the loss before each of its updates."""

    weights: Vector
    bias: float
    history: Vector
    iterations: int


def predict(X: Any, weights: Any, bias: float = 0.0) -> Vector | float:
    """x·w + b for each row of X, or a float for one example."""
    w = _vector(weights)
    single = isinstance(X, Real) or (len(w) > 1 and isinstance(X[0], Real))
    rows = [_vector(x) for x in ([X] if single else X)]
    if any(len(x) != len(w) for x in rows):
        raise ValueError(f"each row of X needs {len(w)} feature(s), one for each weight")
    predictions = [_dot(x, w) + bias for x in rows]
    return predictions[0] if single else predictions


def loss(X: Any, y: Any, weights: Any, bias: float = 0.0, **objective: Unpack[ObjectiveOptions]) -> float:
    """The objective at these weights and this bias."""
    return loss_and_gradient(X, y, weights, bias, **objective)[0]


def gradient(
    X: Any, y: Any, weights: Any, bias: float = 0.0, **objective: Unpack[ObjectiveOptions]
) -> tuple[Vector, float]:
    """How fast the objective grows with each weight, and with the bias."""
    return loss_and_gradient(X, y, weights, bias, **objective)[1:]


def loss_and_gradient(
    X: Any, y: Any, weights: Any, bias: float = 0.0, **objective: Unpack[ObjectiveOptions]
) -> tuple[float, Vector, float]:
    """Both at once, from one pass over the rows."""
    problem, w = _Problem(X, y, **objective), _vector(weights)
    value, dw, db = problem.measure(w, bias)
    return value, [dwj + problem.l1 * _sign(wj) for dwj, wj in zip(dw, w, strict=True)], db


def train(
    X: Any,
    y: Any,
    *,
    iterations: int = 1000,
    lr: float | None = None,
    fit_bias: bool = True,
    start: tuple[Any, float] | None = None,
    **objective: Unpack[ObjectiveOptions],
) -> Walk:
    """Gradient descent: take `iterations` steps downhill, each `lr` times the gradient."""
    problem = _Problem(X, y, **objective)
    if iterations < 0 or (lr is not None and not lr > 0):
        raise ValueError("iterations must be 0 or more, and lr positive")
    if lr is None and isinstance(problem.loss, Quantile):
        raise ValueError("quantile loss has no curvature to choose a rate from: give lr")
    curvature = problem.curvature(fit_bias, harmless=1.2 / lr if lr else 0)
    if lr is None:
        lr = float(f"{0.999 / curvature:.2g}") if curvature else 1.0  # about half the limit

    w, b = (_vector(start[0]), start[1]) if start else ([0.0] * len(problem.rows[0]), 0.0)
    history: Vector = []
    for _ in range(iterations):
        value, dw, db = problem.measure(w, b)
        if not math.isfinite(value):
            break
        history.append(value)
        w = [wj - lr * dwj for wj, dwj in zip(w, dw, strict=True)]
        w = [_sign(wj) * max(abs(wj) - lr * problem.l1, 0.0) for wj in w]  # l1 pulls towards 0, never past it
        if fit_bias:
            b -= lr * db

    # Huber and quantile slopes are bounded, so with them only the l2 term can run away.
    runaway = curvature if isinstance(problem.loss, str) else 2 * problem.l2
    if lr * runaway > 2:
        raise DivergenceError(lr, 2 / runaway, history)
    if history and not isinstance(problem.loss, str) and problem.measure(w, b)[0] > history[0]:
        warnings.warn("the walk ended above its start: lower lr", ConvergenceWarning, stacklevel=2)
    return Walk(w, b, history, iterations)


def hill_climb(X: Any, y: Any, *, iterations: int = 10_000, step: float = 0.01, fit_bias: bool = True) -> Walk:
    """No gradient: nudge each weight and the bias up and down, and take the first nudge that helps."""
    problem = _Problem(X, y)
    if iterations < 0 or not step > 0:
        raise ValueError("iterations must be 0 or more, and step positive")

    def height(point: Vector) -> float:
        return problem.measure(point[:-1], point[-1])[0]

    d = len(problem.rows[0])
    point = [0.0] * (d + 1)  # the weights, then the bias
    history: Vector = []
    for _ in range(iterations):
        here = height(point)
        nudged = (
            [*point[:j], point[j] + nudge, *point[j + 1 :]] for j in range(d + fit_bias) for nudge in (step, -step)
        )
        better = next((there for there in nudged if here - height(there) > 1e-12 * here), None)
        if better is None:
            break
        history.append(here)
        point = better
    return Walk(point[:-1], point[-1], history, len(history))


class _Problem:
    """The rows and the objective."""

    def __init__(
        self, X: Any, y: Any, loss: Loss = "squared", sample_weight: Any = None, l1: float = 0, l2: float = 0
    ) -> None:
        self.rows = [_vector(x) for x in X]
        self.targets = [target for value in y for target in _vector(value)]
        s = [1.0] * len(self.rows) if sample_weight is None else _vector(sample_weight)
        if not 0 < len(self.rows) == len(self.targets) == len(s):
            raise ValueError("X, y and sample_weight need the same number of rows, and at least one")
        if len(set(map(len, self.rows))) > 1:
            raise ValueError("the rows of X differ in length")
        if min(l1, l2, *s) < 0 or not (total := sum(s)):
            raise ValueError("l1, l2 and sample weights cannot be negative, nor the weights all zero")
        self.shares = [weight / total for weight in s]
        self.loss, self.l1, self.l2 = loss, l1, l2

    def row_loss(self, r: float) -> tuple[float, float]:
        """ℓ(r) and its slope ℓ′(r)."""
        match self.loss:
            case "squared":
                return r * r, 2 * r
            case "half_squared":
                return r * r / 2, r
            case Huber(delta):
                return (r * r / 2, r) if abs(r) <= delta else (delta * (abs(r) - delta / 2), delta * _sign(r))
            case Quantile(q):
                slope = 1 - q if r > 0 else -q if r < 0 else 0.0
                return slope * r, slope
        raise ValueError(f"unknown loss {self.loss!r}")

    def measure(self, w: Vector, b: float) -> tuple[float, Vector, float]:
        """The objective, and its gradient but for the l1 term."""
        if len(w) != len(self.rows[0]):
            raise ValueError(f"X has {len(self.rows[0])} feature(s), but there are {len(w)} weight(s)")
        value = self.l1 * sum(map(abs, w)) + self.l2 * _dot(w, w)
        dw, db = [2 * self.l2 * wj for wj in w], 0.0
        for x, target, share in zip(self.rows, self.targets, self.shares, strict=True):
            row_loss, slope = self.row_loss(_dot(x, w) + b - target)
            value += share * row_loss
            db += share * slope  # ∂r/∂b = 1
            for j, xj in enumerate(x):
                dw[j] += share * slope * xj  # ∂r/∂wⱼ = xⱼ
        return value, dw, db

    def curvature(self, fit_bias: bool, harmless: float) -> float:
        """The objective's sharpest bend, the Hessian's largest eigenvalue, by power iteration."""
        bend = 2 if self.loss == "squared" else 1  # the most that ℓ″ can be
        rows = [[*x, float(fit_bias)] for x in self.rows]
        columns = list(zip(*rows, strict=True))
        seeded = random.Random(0)
        v, estimate = [seeded.gauss() for _ in columns], 0.0
        for count in range(1000):
            pulls = [bend * share * _dot(x, v) for x, share in zip(rows, self.shares, strict=True)]
            ridge = [*(2 * self.l2 * vj for vj in v[:-1]), 0.0]
            image = [_dot(column, pulls) + extra for column, extra in zip(columns, ridge, strict=True)]
            previous, estimate = estimate, math.hypot(*image) / math.hypot(*v)
            if math.isclose(estimate, previous, rel_tol=1e-12) or (count >= 20 and estimate < harmless):
                break  # settled, or so far below the limit that its digits do not matter
            v = [value / estimate for value in image]
        return estimate


def _vector(values: Any) -> Vector:
    """A number or a list of numbers, as a list of finite floats."""
    vector = [float(value) for value in (values if hasattr(values, "__len__") else [values])]
    if not all(map(math.isfinite, vector)):
        raise ValueError(f"expected finite numbers, not {vector}")
    return vector


def _dot(a: Sequence[float], b: Sequence[float]) -> float:
    return float(sum(map(mul, a, b)))


def _sign(value: float) -> int:
    return 1 if value > 0 else -1 if value < 0 else 0

"""The reference's input: checked once, and turned into lists of floats."""

import math
from collections.abc import Sequence
from numbers import Real
from operator import mul
from typing import Any, NamedTuple, TypeAlias, TypedDict

from .terms import Loss

Vector: TypeAlias = list[float]


class Row(NamedTuple):
    x: Vector
    y: float
    s: float  # its sample weight over the mean of them all


class PlainObjective(NamedTuple):
    loss: Loss = "squared"
    l1: float = 0.0
    l2: float = 0.0


class ObjectiveOptions(TypedDict, total=False):
    """The keyword options that say what is minimised."""

    loss: Loss  # "squared" (the default), "half_squared", Huber(delta) or Quantile(q)
    sample_weight: Any
    l1: float
    l2: float


def as_vector(values: Any) -> Vector:
    """A number or a list of numbers, as a list of finite floats."""
    vector = [float(value) for value in (values if hasattr(values, "__len__") else [values])]
    if not all(map(math.isfinite, vector)):
        raise ValueError(f"expected finite numbers, not {vector}")
    return vector


def as_examples(X: Any, w: Vector) -> tuple[list[Vector], bool]:
    """The rows of X, and whether it was one bare example."""
    single = isinstance(X, Real) or (len(w) > 1 and isinstance(X[0], Real))
    examples = [as_vector(x) for x in ([X] if single else X)]
    if any(len(x) != len(w) for x in examples):
        raise ValueError(f"each row of X needs {len(w)} feature(s), one for each weight")
    return examples, single


def as_problem(
    X: Any, y: Any, loss: Loss = "squared", sample_weight: Any = None, l1: float = 0.0, l2: float = 0.0
) -> tuple[list[Row], PlainObjective]:
    """The rows and the objective, checked."""
    examples = [as_vector(x) for x in X]
    targets = [target for value in y for target in as_vector(value)]
    s = [1.0] * len(examples) if sample_weight is None else as_vector(sample_weight)
    if not 0 < len(examples) == len(targets) == len(s):
        raise ValueError("X, y and sample_weight need the same number of rows, and at least one")
    if len(set(map(len, examples))) > 1:
        raise ValueError("the rows of X differ in length")
    if min(l1, l2, *s) < 0 or not any(s):
        raise ValueError("l1, l2 and sample weights cannot be negative, nor the weights all zero")
    mean_weight = sum(s) / len(s)
    rows = [Row(x, target, weight / mean_weight) for x, target, weight in zip(examples, targets, s, strict=True)]
    return rows, PlainObjective(loss, float(l1), float(l2))


def as_weights(weights: Any, rows: list[Row]) -> Vector:
    w, features = as_vector(weights), len(rows[0].x)
    if len(w) != features:
        raise ValueError(f"X has {features} feature(s), but there are {len(w)} weight(s)")
    return w


def dot(a: Sequence[float], b: Sequence[float]) -> float:
    return float(sum(map(mul, a, b)))

"""A weight for each feature, and a bias."""

from typing import Any, Self

import numpy as np

from .._runtime.numbers import Floats


class Line:
    """A point x·w + b in the space of lines; or a move in that space, or a gradient."""

    __slots__ = ("vector", "weights")

    def __init__(self, vector: Floats) -> None:
        self.vector = vector  # shape (d + 1,)
        self.weights = vector[:-1]  # a view of it

    @classmethod
    def of(cls, weights: Floats, bias: Any) -> Self:
        line = cls(np.empty(len(weights) + 1))
        line.weights[:] = weights
        line.vector[-1] = bias
        return line

    @classmethod
    def zero(cls, features: int) -> Self:
        return cls(np.zeros(features + 1))

    @property
    def bias(self) -> float:
        return self.vector.item(-1)

    def __add__(self, other: "Line") -> "Line":
        return Line(self.vector + other.vector)

    def __sub__(self, other: "Line") -> "Line":
        return Line(self.vector - other.vector)

    def __mul__(self, factor: float) -> "Line":
        return Line(self.vector * factor)

    def __reduce__(self) -> tuple[type["Line"], tuple[Floats]]:
        return Line, (self.vector,)  # so that the weights are a view again

    def centred(self, mean: Floats) -> "Line":
        """A gradient, for features less their mean: Σ ℓ′·(x − mean) = Σ ℓ′·x − mean·Σ ℓ′."""
        centred = Line(self.vector.copy())
        centred.weights -= mean * self.bias
        return centred

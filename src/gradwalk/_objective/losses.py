"""The loss ℓ(r) of one row, as a function of its residual r = x·w + b − y.

Every loss has a gradient that is a straight line through zero, clipped, which is all that the kernels know of it:

    u = ℓ′(r) = clip(curvature·r, low, high)        ℓ(r) = u·(r − u / (2·curvature))
"""

import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from .._plain.spelling import in_shell, option
from .._runtime.cached import cached_property
from .._runtime.codec import UNSAVED, Sizes
from .._runtime.numbers import Floats
from ..reference import Huber, Loss, Quantile


class KernelLoss(NamedTuple):
    """A loss as the kernels know it: the slope of its gradient, and the range to which that is clipped."""

    curvature: float  # ℓ″ wherever the gradient is not clipped
    low: float
    high: float


class RowLoss(ABC):
    """The loss of one row."""

    tag: ClassVar[str] = "loss"  # its name in a model file
    quadratic: ClassVar[bool] = False  # whether the moments of the rows determine its mean
    smooth: ClassVar[bool] = True  # whether its gradient is continuous

    @cached_property
    @abstractmethod
    def kernel(self) -> KernelLoss: ...

    @property
    @abstractmethod
    def option(self) -> Loss:
        """The loss as users write it, in `loss=`."""

    def check(self, sizes: Sizes) -> None:
        """Refuse a saved loss that no user could have asked for."""
        as_loss(self.option)

    @property
    def curvature(self) -> float:
        """The most that ℓ″ can be."""
        return self.kernel.curvature

    @property
    def needs_scale(self) -> bool:
        """Whether it has a width that is yet to be set from the residuals."""
        return False

    def gradient(self, r: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip(self.curvature * r, self.kernel.low, self.kernel.high)

    def value(self, r: Floats) -> Floats:
        gradient = self.gradient(r)
        return gradient * (r - gradient / self.curvature / 2)


@dataclass(frozen=True)
class SquaredLoss(RowLoss):
    """The squared residual r², or half of it."""

    halved: bool = False
    tag = "squared"
    quadratic = True

    @cached_property
    def kernel(self) -> KernelLoss:
        return KernelLoss(1.0 if self.halved else 2.0, -math.inf, math.inf)

    @property
    def option(self) -> Loss:
        return "half_squared" if self.halved else "squared"

    def __str__(self) -> str:
        return str(self.option).replace("_", " ")


@dataclass(frozen=True)
class HuberLoss(RowLoss):
    """Huber's loss: r²/2 within delta of zero, and linear outside. An infinite delta is yet to be chosen."""

    delta: float = math.inf
    tag = "huber"

    @cached_property
    def kernel(self) -> KernelLoss:
        return KernelLoss(1.0, -self.delta, self.delta)

    @property
    def needs_scale(self) -> bool:
        return self.delta == math.inf

    @property
    def option(self) -> Loss:
        return "huber" if self.needs_scale else Huber(self.delta)

    def __str__(self) -> str:
        return f"Huber (delta {self.delta:.6g})"


@dataclass(frozen=True)
class QuantileLoss(RowLoss):
    """The pinball loss. Solvers round its corner over a band of residuals `band` wide."""

    q: float
    band: float = field(default=0.0, metadata=UNSAVED)
    tag = "quantile"
    smooth = False

    @cached_property
    def kernel(self) -> KernelLoss:
        return KernelLoss(1 / self.band if self.band else sys.float_info.max, -self.q, 1 - self.q)

    @property
    def option(self) -> Loss:
        return Quantile(self.q)

    def __str__(self) -> str:
        return f"quantile {self.q:g}"


SQUARED, HALF_SQUARED = SquaredLoss(), SquaredLoss(halved=True)


def as_loss(given: Loss, *, in_fit: bool = False) -> RowLoss:
    """The loss that a user's option names."""
    match given:
        case Huber(delta):
            return HuberLoss(delta)
        case Quantile(q):
            return QuantileLoss(q)
        case str("squared"):
            return SQUARED
        case str("half_squared"):
            return HALF_SQUARED
        case str("huber") if in_fit:
            return HuberLoss()
    tunable = "huber:DELTA, quantile:Q" if in_shell() else "Huber(delta), Quantile(q)"
    known = f'"squared", "half_squared", {tunable} or, in fit alone, "huber"'
    raise ValueError(f"{option('loss')} must be {known}; not {given!r}")

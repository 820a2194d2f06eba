"""What is minimised: Σ s·ℓ(x·w + b − y) / Σ s + l1·‖w‖₁ + l2·‖w‖²."""

import math
import sys
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._runtime.numbers import Floats, as_number
from ..reference import Huber, Loss, Quantile


class Clip(NamedTuple):
    """A loss as the kernels know it: its slope is ℓ′(r) = clip(stiffness·r, low, high)."""

    stiffness: float
    low: float
    high: float

    @classmethod
    def of(cls, loss: Loss) -> "Clip":
        if isinstance(loss, Huber):
            return cls(1.0, -float(loss.delta), float(loss.delta))
        if isinstance(loss, Quantile):
            return cls(sys.float_info.max, -float(loss.q), 1 - float(loss.q))
        if isinstance(loss, str) and loss in SQUARES:
            return SQUARES[loss]
        raise ValueError(
            f'loss must be "squared", "half_squared", Huber(delta), Quantile(q) or, in fit alone, "huber"; not {loss!r}'
        )


SQUARED = Clip(2.0, -math.inf, math.inf)
HALF_SQUARED = Clip(1.0, -math.inf, math.inf)
SQUARES = {"squared": SQUARED, "half_squared": HALF_SQUARED}


@dataclass(frozen=True)
class Objective:
    """The loss of a row, and the penalties on the weights. The bias is never penalised."""

    loss: Loss = "squared"
    l1: float = 0.0
    l2: float = 0.0

    @classmethod
    def checked(
        cls, loss: Loss = "squared", l1: float = 0.0, l2: float = 0.0, *, in_fit: bool = False, **_: object
    ) -> Self:
        if not (in_fit and loss == "huber"):
            Clip.of(loss)
        return cls(loss, as_number(l1, "l1", least=0), as_number(l2, "l2", least=0))

    @property
    def delta(self) -> float | None:
        """Huber's delta, whether given or chosen by `fit`."""
        return self.loss.delta if isinstance(self.loss, Huber) else None

    @property
    def squared(self) -> bool:
        return self.loss in ("squared", "half_squared")

    @property
    def penalised(self) -> bool:
        return bool(self.l1 or self.l2)

    def penalty(self, w: Floats) -> float:
        return float((self.l1 * np.abs(w) + self.l2 * w * w).sum()) if self.penalised else 0.0

    def __str__(self) -> str:
        match self.loss:
            case Huber(delta):
                name = f"Huber (delta {delta:.6g})"
            case Quantile(q):
                name = f"quantile {q:g}"
            case _:
                name = self.loss.replace("_", " ")
        return name + "".join(f", {key} {value:g}" for key, value in (("l1", self.l1), ("l2", self.l2)) if value)

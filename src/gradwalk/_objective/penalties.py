"""The penalty on the weights w, shape (d,): Σ l1ⱼ·|wⱼ| + l2ⱼ·wⱼ². The bias is never penalised.

Solvers read `l1_strength` and `l2_strength`, each one number or one for each feature. A penalty that treats
features differently is a subclass that overrides those two and `of_features`.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from .._runtime.numbers import Floats, Indices

Strength: TypeAlias = float | Floats


class Bounds(NamedTuple):
    """The range that each weight must keep to. Both have shape (d,), and may hold infinities."""

    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Penalty:
    """The elastic net: the lasso's l1 term, and ridge regression's l2 term. Outside any bounds it is infinite."""

    l1: float = 0.0
    l2: float = 0.0
    bounds: Bounds | None = field(default=None, compare=False)

    @property
    def l1_strength(self) -> Strength:
        return self.l1

    @property
    def l2_strength(self) -> Strength:
        return self.l2

    def of_features(self, chosen: Indices) -> Self:
        """The same penalty, on these features alone."""
        return replace(self, bounds=self.bounds and Bounds(*(side[chosen] for side in self.bounds)))

    def __bool__(self) -> bool:
        return bool(self.l1 or self.l2 or self.bounds)

    @property
    def smooth(self) -> bool:
        """Whether it has no corners, at which weights would come to rest."""
        return not (self.l1 or self.bounds)

    def value(self, w: Floats) -> float:
        return float((self.l1_strength * np.abs(w) + self.l2_strength * w * w).sum()) if self else 0.0

    def ridge(self, loss_curvature: float) -> Strength | None:
        """What the l2 term adds to the diagonal of the Gram matrix, if anything."""
        return 2 * self.l2_strength / loss_curvature if self.l2 else None

    def smooth_gradient(self, w: Floats) -> Floats:
        """Of the l2 term."""
        return 2 * self.l2_strength * w

    def gradient(self, w: Floats, side: Strength = 0.0) -> Floats:
        """At a corner it is taken just off it, on the side with the sign of `side`; by default, as zero."""
        signs = np.where(w == 0, np.sign(side), np.sign(w))
        return self.l1_strength * signs + self.smooth_gradient(w)

    def proximal_step(self, w: Floats, step: Strength) -> Floats:
        """The v that minimises the l1 term plus ‖v − w‖² / (2·step), within the bounds: soft-thresholding."""
        threshold = step * self.l1_strength
        return self.within_bounds(w - np.clip(w, -threshold, threshold))

    def within_bounds(self, w: Floats) -> Floats:
        return np.clip(w, *self.bounds) if self.bounds else w

    def to_json(self) -> dict[str, Any]:
        return {"l1": self.l1, "l2": self.l2}

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:g}" for name, value in (("l1", self.l1), ("l2", self.l2)) if value)


NO_PENALTY = Penalty()

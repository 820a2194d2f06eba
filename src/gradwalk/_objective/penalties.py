"""The penalty on the weights w, shape (d,): Σ l1ⱼ·|wⱼ| + l2ⱼ·wⱼ². The bias is never penalised.

Solvers read `l1_strength` and `l2_strength`, each one number or one for each feature. A penalty that treats
features differently is a subclass that overrides those two and `of_features`. The plain numbers `l1` and `l2` must
stay factors of them: a term counts as absent if its number is zero, and a path of penalties varies that number.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from .._runtime.numbers import Floats, Indices, as_number

Strength: TypeAlias = float | Floats


class Bounds(NamedTuple):
    """The range that each weight must keep to. Both have shape (d,), and may hold infinities."""

    lower: Floats
    upper: Floats

    def to_json(self) -> dict[str, list[float | None]]:
        """JSON has no infinity, so a free side is null."""
        return {name: [x if math.isfinite(x) else None for x in side.tolist()] for name, side in self._asdict().items()}

    @classmethod
    def from_json(cls, saved: Any, features: int) -> "Bounds":
        if not isinstance(saved, dict):
            raise ValueError("'bounds' must have a lower side and an upper")
        return cls(_floats(saved, "lower", features, -math.inf), _floats(saved, "upper", features, math.inf))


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
        if not (self.l1 or self.l2):
            return 0.0
        size = abs(w)
        return float(size.dot(self.l1_strength + self.l2_strength * size))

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

    def allows(self, w: Floats) -> bool:
        return not self.bounds or bool((self.within_bounds(w) == w).all())

    def to_json(self) -> dict[str, Any]:
        return {"l1": self.l1, "l2": self.l2} | ({"bounds": self.bounds.to_json()} if self.bounds else {})

    def __str__(self) -> str:
        return ", ".join(filter(None, [self._strengths(), "bounded weights" if self.bounds else ""]))

    def _strengths(self) -> str:
        return ", ".join(f"{name} {value:g}" for name, value in (("l1", self.l1), ("l2", self.l2)) if value)


@dataclass(frozen=True)
class ScaledPenalty(Penalty):
    """The same on scale·w, which are the weights that the features would have if each were divided by its scale."""

    scale: Floats = field(compare=False, kw_only=True)

    @property
    def l1_strength(self) -> Strength:
        return self.l1 * self.scale

    @property
    def l2_strength(self) -> Strength:
        return self.l2 * self.scale * self.scale

    def of_features(self, chosen: Indices) -> Self:
        return replace(super().of_features(chosen), scale=self.scale[chosen])

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"scale": self.scale.tolist()}

    def _strengths(self) -> str:
        return f"{super()._strengths()} on standardized features"


def penalty_from_json(saved: dict[str, Any], features: int) -> Penalty:
    l1, l2 = (as_number(saved.get(name), repr(name), least=0) for name in ("l1", "l2"))
    bounds = Bounds.from_json(saved["bounds"], features) if "bounds" in saved else None
    if "scale" in saved:
        return ScaledPenalty(l1, l2, bounds, scale=_floats(saved, "scale", features))
    return Penalty(l1, l2, bounds)


def _floats(saved: dict[str, Any], key: str, count: int, for_null: float | None = None) -> Floats:
    values = saved.get(key)
    if not isinstance(values, list) or len(values) != count:
        raise ValueError(f"{key!r} must hold {count} number(s)")
    return np.array([for_null if x is None and for_null else as_number(x, f"each of {key!r}") for x in values])


NO_PENALTY = Penalty()

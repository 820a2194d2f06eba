"""The penalty on the weights w, shape (d,): Σ l1·|scaleⱼ·wⱼ| + l2·(scaleⱼ·wⱼ)². The bias is never penalised.

Another penalty is a subclass: see "Adding a penalty" in docs/how-it-works.md.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from .._runtime.codec import Shape, Within
from .._runtime.numbers import Floats, Indices

Strength: TypeAlias = float | Floats  # one number, or one for each feature


class Bounds(NamedTuple):
    """The range that each weight must keep to. A free side is infinite."""

    lower: Annotated[Floats, Shape("features", null=-math.inf)]
    upper: Annotated[Floats, Shape("features", null=math.inf)]


@dataclass(frozen=True)
class Penalty:
    """The elastic net: the lasso's l1 term, and ridge regression's l2 term. Outside any bounds it is infinite.

    Both terms act on scale·w, which are the weights that the features would have if each were divided by its scale.
    """

    l1: Annotated[float, Within(least=0)] = 0.0
    l2: Annotated[float, Within(least=0)] = 0.0
    bounds: Bounds | None = field(default=None, compare=False)
    scale: float | Annotated[Floats, Shape("features")] = field(default=1.0, compare=False)

    tag: ClassVar[str] = "elastic net"  # its name in a model file
    elastic_net: ClassVar[bool] = True  # whether its strengths and bounds describe it, as all methods but FISTA need

    def __init_subclass__(cls) -> None:
        cls.tag = vars(cls).get("tag", cls.__name__)
        cls.elastic_net = cls.proximal_step is Penalty.proximal_step
        if cls.elastic_net and cls.value is not Penalty.value:
            raise TypeError(f"{cls.__name__} has its own value, so solvers need its own proximal_step too")

    @property
    def standardized(self) -> bool:
        """Whether each feature has a scale of its own, and not only a factor of 0 or 1 that exempts some."""
        return isinstance(self.scale, np.ndarray) and set(np.unique(self.scale)) != {0, 1}

    @property
    def l1_strength(self) -> Strength:
        """What each |wⱼ| costs. `l1` is always a factor of it."""
        return self.l1 * self.scale

    @property
    def l2_strength(self) -> Strength:
        """What each wⱼ² costs. `l2` is always a factor of it."""
        return self.l2 * self.scale * self.scale

    def of_features(self, chosen: Indices) -> Self:
        """The same penalty, on these features alone."""
        scale = self.scale[chosen] if isinstance(self.scale, np.ndarray) else self.scale
        return replace(self, scale=scale, bounds=self.bounds and Bounds(*(side[chosen] for side in self.bounds)))

    def __bool__(self) -> bool:
        return bool(self.l1 or self.l2 or self.bounds or not self.elastic_net)

    @property
    def smooth(self) -> bool:
        """Whether it has no corners, at which weights would come to rest."""
        return self.elastic_net and not (self.l1 or self.bounds)

    def value(self, w: Floats) -> float:
        """The sum of both terms."""
        if not (self.l1 or self.l2):
            return 0.0
        size = abs(w)
        return float(size.dot(self.l1_strength + self.l2_strength * size))

    def ridge(self, loss_curvature: float) -> Strength | None:
        """What the l2 term adds to the diagonal of the Gram matrix, if anything."""
        return 2 * self.l2_strength / loss_curvature if self.l2 else None

    def smooth_gradient(self, w: Floats) -> Floats:
        """The gradient of the l2 term."""
        return 2 * self.l2_strength * w

    def gradient(self, w: Floats, side: Strength = 0.0) -> Floats:
        """The gradient of both terms. At a corner, l1's is taken on the side with the sign of `side`, or is zero."""
        signs = np.where(w == 0, np.sign(side), np.sign(w))
        return self.l1_strength * signs + self.smooth_gradient(w)

    def proximal_step(self, w: Floats, step: Strength) -> Floats:
        """The v that minimises the l1 term plus ‖v − w‖² / (2·step), within the bounds: soft-thresholding."""
        threshold = step * self.l1_strength
        return self.within_bounds(w - np.clip(w, -threshold, threshold))

    def within_bounds(self, w: Floats) -> Floats:
        """The nearest weights that the bounds allow."""
        return np.clip(w, *self.bounds) if self.bounds else w

    def allows(self, w: Floats) -> bool:
        return not self.bounds or bool((self.within_bounds(w) == w).all())

    def __str__(self) -> str:
        strengths = ", ".join(f"{name} {value:g}" for name, value in (("l1", self.l1), ("l2", self.l2)) if value)
        parts = [
            "" if type(self) is Penalty else self.tag,
            f"{strengths} on standardized features" if self.standardized else strengths,
            "bounded weights" if self.bounds else "",
        ]
        return ", ".join(filter(None, parts))


NO_PENALTY = Penalty()

"""Which new rows the training rows can speak for.

Where columns were constant or dependent, some directions v had (x − centre)·v = 0 on every training row. Any
multiple of v could be added to the weights, so a row that breaks such a rule has no one prediction. A random mixture
of those directions shows every such row, at the cost of one more product a row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self, TypeAlias

import numpy as np

from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._runtime.codec import Shape
from .._runtime.numbers import EPSILON, Floats, Mask
from .._solvers.solution import Solution
from .._sources.prediction import predict
from .aliasing import Aliasing

STRAY = 100  # times the rounding of the training columns: a row further from the span is outside it
SHADOWS = 16  # random directions: they give a distance to within a third, with no need to spell out a row's features
CONSTANT_ROUNDING = 16 * EPSILON  # beside a constant's size
ZERO_ROUNDING = 1e-50  # that of a column of zeros, which has no size to go by

PerFeature: TypeAlias = Annotated[Floats, Shape("features")]


@dataclass(frozen=True, eq=False)
class Span:
    """The rules that every training row kept, mixed into one direction."""

    direction: PerFeature  # scaled so that |(x − centre)·direction| is about 1 or less within the span
    centre: PerFeature
    precision: PerFeature  # 1 / the variance of each dependent feature, and zero for the others
    unabsorbed: PerFeature  # the part of the direction that moves no absorbed weight

    @classmethod
    def of(cls, solution: Solution, aliasing: Aliasing | None) -> Self | None:
        """The span of the training rows, or None where it has every direction."""
        whitening, constant, x = solution.whitening, list(solution.constant), solution.moments.x
        null = whitening.null if whitening and len(whitening.dependent) else None
        if null is None and not constant:
            return None
        centre = x.mean * solution.fit_bias
        direction, precision = np.zeros(len(centre)), np.zeros(len(centre))
        if whitening and null is not None:
            direction += null @ _mixture(null.shape[1])
            variance = x.about_centre(solution.fit_bias)[whitening.dependent]
            precision[whitening.dependent] = np.divide(1, variance, out=np.zeros(len(variance)), where=variance > 0)
        rounding = np.maximum(CONSTANT_ROUNDING * np.abs(centre[constant]), ZERO_ROUNDING)
        unabsorbed = aliasing.unabsorbed(direction) if aliasing else direction
        direction[constant] = unabsorbed[constant] = _mixture(len(constant)) / rounding
        return cls(direction, centre, precision, unabsorbed)

    def outside(self, X: Matrix) -> Mask:
        """Which rows break a rule that every training row kept."""
        stray = np.abs(predict(X, self.direction, -float(self.centre @ self.direction)))
        outside: Mask = stray > STRAY
        if outside.any():  # the direction's own rounding counts for more, the further a row lies from the centre
            outside[outside] = stray[outside] > STRAY + self._distance(X, outside)
        return outside

    def decides(self, of_bias: float, of_weights: Floats) -> bool:
        """Whether the rows decide the sum of the bias and the weights, each times its factor here."""
        step = of_weights - of_bias * self.centre  # the rest is a multiple of the prediction at the centre
        length = np.sqrt(self.precision @ step**2) or np.abs(step).max() or 1
        return not self.outside((self.centre + step / length)[None])[0]

    def _distance(self, X: Matrix, rows: Mask) -> Floats:
        """About each row's distance from the centre, in standard deviations, from its shadows on a few directions."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(self.centre), SHADOWS))
        shadows = Block.of(X[rows]).centred_times(signs * np.sqrt(self.precision)[:, None])(slice(None), self.centre)
        return np.asarray(np.sqrt(np.square(shadows).mean(axis=1)))

    def undecided(self, categories: Sequence[range], *, absorbing: bool) -> Mask:
        """Which of the bias, and then of these categories' weights, would change with some arbitrary weight.

        If they are `absorbing`, the weights of absorbed features stay at zero, and do not count as arbitrary.
        """
        span = replace(self, direction=self.unabsorbed) if absorbing else self
        undecided = np.zeros(1 + len(self.centre), bool)
        undecided[0] = span.outside(np.zeros((1, len(self.centre))))[0]  # the bias is the prediction at x = 0
        for levels in categories:
            undecided[1:][levels.start : levels.stop] = np.abs(span.direction[levels.start : levels.stop]) > STRAY
        return undecided


def _mixture(count: int) -> Floats:
    """Shares that add up to about 1. They are uneven, so that no pattern in a row cancels."""
    return np.random.default_rng(0).uniform(0.5, 1.5, count) / max(count, 1)

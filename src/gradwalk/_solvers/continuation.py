"""What the robust losses share: a start from least squares, and a band about the line that narrows in stages."""

import math

from .._runtime.cached import cached_property
from .._runtime.numbers import EPSILON
from .direct import direct_step, mean_squared_error, plain_model
from .median import typical_target
from .newton import Newton
from .quadratic import QuadraticModel
from .state import SolverState

NARROWING = 5  # of the band, a stage. More means fewer stages, but more steps in each
FAR_NARROWED = 1e-6  # from here on the targets' own rounding may matter, and is worth a pass to learn
BAND_OVER_ROUNDING = 4  # less gains a digit at most, and lets rounding move rows in and out of the band
LEAST_BAND = 1e-150  # its square is still a float


def plain_curvature(state: SolverState) -> float:
    """The curvature at which squared loss weighs about as much against the penalty as the real loss does."""
    return state.loss.curvature if state.loss.smooth else 1 / (math.sqrt(state.moments.y.variance) or 1)


def start_from_least_squares(plain: QuadraticModel) -> None:
    """Move to the plain model's minimum, unless the user gave a start."""
    state = plain.state
    if not (state.warm or state.out_of_iterations):
        direct_step(state, plain)


def newton_from_least_squares(state: SolverState) -> Newton:
    plain = plain_model(state, plain_curvature(state))
    start_from_least_squares(plain)
    return Newton(plain)


def rms_residual(state: SolverState) -> float:
    return math.sqrt(mean_squared_error(state.source, state.moments, state.point))


class BandLimit:
    """The least width that rounding leaves any meaning, for a band that narrows from the `first` width."""

    def __init__(self, state: SolverState, first: float) -> None:
        self.state, self.first = state, first

    @cached_property
    def target_rounding(self) -> float:
        """The rounding of a typical nonzero target. It matters where mostly-zero targets put the line at zero."""
        return EPSILON * typical_target(self.state.source)

    def narrowest(self, width: float) -> float:
        of_targets = self.target_rounding if width < FAR_NARROWED * self.first else 0
        return BAND_OVER_ROUNDING * max(self.state.residual_rounding(), of_targets, LEAST_BAND)

"""What the robust losses share: a start from least squares, and a band about the line that narrows in stages."""

import math

from .._runtime.cached import cached_property
from .._runtime.numbers import EPSILON
from .direct import direct_step, mean_squared_error, plain_model
from .median import typical_target
from .newton import Newton
from .state import SolverState

NARROWING = 5  # of the band, a stage. More means fewer stages, but more steps in each
FAR_NARROWED = 1e-6  # from here on the targets' own rounding may matter, and is worth a pass to learn
BAND_OVER_ROUNDING = 4  # less gains a digit at most, and lets rounding move rows in and out of the band
LEAST_BAND = 1e-150  # its square is still a float


def newton_from_least_squares(state: SolverState) -> Newton:
    """Newton's method, at the minimum of squared loss unless the user gave a start."""
    plain = plain_model(state)
    if not state.warm:
        direct_step(plain)
    return Newton(plain)


def rms_residual(state: SolverState) -> float:
    """The root mean square residual at the state's point."""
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

"""What every solver returns, for `fit`, `train` and `hill_climb` alike."""

from dataclasses import dataclass

from .._objective.objective import Objective
from .._rows.line import Line
from .._rows.moments import Moments
from .._runtime.numbers import Floats, Indices
from .whitening import Whitening

CONVERGED = 1e-6  # how near its minimum, relatively, an objective must be to count as converged
PATH_POINTS, PATH_NUMBERS = 1024, 1 << 15  # the most that are kept of a path, however long or wide


def path_length(features: int) -> int:
    """How many points of a path are kept."""
    return max(1, min(PATH_POINTS, PATH_NUMBERS // (features + 1)))


@dataclass(slots=True, kw_only=True)
class Solution:
    solver: str
    objective: Objective  # with any delta that the solver chose
    fit_bias: bool
    point: Line
    value: float  # the objective there
    history: Floats  # the objective before each update
    path: Floats  # some of the points passed, shape (k, d + 1)
    path_steps: Indices  # how many updates led to each of them
    moments: Moments
    converged: bool = False
    stop_reason: str = ""
    exact_fit_value: float = 0.0  # an objective this small is zero, but for rounding
    constant: tuple[int, ...] = ()  # features that do not vary
    whitening: Whitening | None = None  # of the unweighted Hessian, if the solver made one
    lr: float | None = None

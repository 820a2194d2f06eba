"""What a fit found, as the model file holds it. To save something new, give it a typed field here."""

from dataclasses import dataclass
from typing import Annotated, TypeAlias

from .._inference.covariance import CoefficientCovariance
from .._inference.inflation import Inflation
from .._inference.quantile_fit import QuantileFit
from .._inference.span import Span
from .._objective.objective import Objective
from .._runtime.codec import Shape, Within
from .._runtime.numbers import Floats
from .importance import Importance
from .schedule import Schedule, ValidationCurve
from .validation import HeldOut, PenaltySearch

FeaturePositions: TypeAlias = tuple[Annotated[int, Within(below="features")], ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitRecord:
    """The line, the objective that it minimises, and what is known of its quality."""

    weights: Annotated[Floats, Shape("features")]  # in the data's own units
    bias: float
    objective: Objective
    solver: str | None = None  # the method that ran
    loss: float  # the objective after the last update
    iterations: int
    converged: bool  # whether the objective is within 1e-6 of its minimum, relatively
    stop_reason: str
    rows: int
    rows_dropped: int
    fit_bias: bool
    r2: float  # on the training rows, weighted as they were
    rmse: float
    lr: float | None = None  # the learning rate, if `train` made it
    held_out: HeldOut | None = None  # if `fit` cross-validated

    # For front ends
    schedule: Schedule | None = None  # these two if `train` made it
    validation: ValidationCurve | None = None
    missing_counts: tuple[tuple[str, int], ...] = ()  # columns, and the rows that their missing values cost
    constant: FeaturePositions = ()  # features that do not vary
    dependent: FeaturePositions = ()  # features that are combinations of each other
    absorbed: FeaturePositions = ()  # those of them that large categories wholly explain, whose weight is held at 0
    coefficient_covariance: CoefficientCovariance | None = None
    why_no_errors: str | None = None
    span: Span | None = None  # of the training rows, if it leaves out some direction
    inflation: Inflation | None = None
    quantile_fit: QuantileFit | None = None
    penalty_search: PenaltySearch | None = None
    term_importance: Importance | None = None

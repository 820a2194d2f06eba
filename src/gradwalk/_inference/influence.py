"""How much each row sways a least-squares fit. Leverages come from the design, a few rows at a time."""

from typing import NamedTuple

import numpy as np

from .._rows.arrays import Matrix
from .._runtime.numbers import Floats
from .covariance import CoefficientCovariance
from .design import FULL_LEVERAGE


class Influence(NamedTuple):
    """The measures of some rows, with a value for each."""

    residual: Floats  # y − prediction
    leverage: Floats  # the hat matrix's diagonal
    studentized: Floats  # the residual over its standard error, by the fit without its row
    cooks_distance: Floats


def influence(covariance: CoefficientCovariance, X: Matrix, residual: Floats, s: Floats | float) -> Influence:
    """The measures of each row, of weight s.

    With h the leverage and e² = s·r² / (σ²·(1 − h)): t² = e²·(df − 1) / (df − e²), and D = e²·h / (k·(1 − h)).
    """
    design, df = covariance.design, covariance.residual_df
    leverage = s * design.for_each_row(design.leverage, X)
    remainder = np.where(leverage < FULL_LEVERAGE, 1 - leverage, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no scale to measure against
        square = s * residual**2 / (covariance.residual_variance * remainder)
        studentized = np.copysign(np.sqrt(square * (df - 1) / np.maximum(df - square, 0)), residual)
        return Influence(residual, leverage, studentized, square * leverage / (design.parameters * remainder))

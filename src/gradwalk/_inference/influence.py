"""How much each row sways a least-squares fit. Leverages come from the design, a few rows at a time."""

from typing import NamedTuple

import numpy as np

from .._rows.arrays import Matrix
from .._runtime.numbers import Floats
from .covariance import CoefficientCovariance
from .design import FULL_LEVERAGE


class Influence(NamedTuple):
    residual: Floats  # y − prediction
    leverage: Floats  # the hat matrix's diagonal
    studentized: Floats  # the residual over its standard error, by the fit without its row
    cooks_distance: Floats


def influence(covariance: CoefficientCovariance, X: Matrix, residual: Floats, s: Floats | float) -> Influence:
    """The measures of each row, of weight s.

    With h the leverage and e² = s·r² / (σ²·(1 − h)): t² = e²·(df − 1) / (df − e²), and D = e²·h / (k·(1 − h)).
    """
    design, df = covariance.design, covariance.residual_df
    leverage = design.for_each_row(design.leverage, X)
    leverage *= s
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no scale to measure against
        remainder = 1 - leverage
        remainder[leverage >= FULL_LEVERAGE] = np.nan
        square = residual * residual
        square *= s
        square /= covariance.residual_variance * remainder

        studentized = np.maximum(df - square, 0)  # in place from here: new arrays would cost more than the arithmetic
        np.divide(square, studentized, out=studentized)
        studentized *= df - 1
        np.copysign(np.sqrt(studentized, out=studentized), residual, out=studentized)

        distance = np.divide(square, remainder, out=square)
        distance *= leverage
        distance /= design.parameters
    return Influence(residual, leverage, studentized, distance)

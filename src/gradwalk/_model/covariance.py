"""The covariance of the coefficients, with sample weights taken as precisions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._rows.arrays import Matrix
from .._runtime.numbers import Floats, as_number
from . import saved
from .design import Design
from .saved import Saved

MOST_FEATURES = 2048  # the basis is features × features, and goes into the model's file


@dataclass(frozen=True, eq=False)
class CoefficientCovariance:
    design: Design
    residual_variance: float  # of a row of weight 1
    residual_df: int  # rows of positive weight, less the parameters they determine

    def standard_errors(self) -> Floats:
        """Of the bias, which is the prediction at zero, and then of each weight."""
        basis = self.design.basis
        lever = self.design.mean @ basis
        variances = np.append(1 + lever @ lever, np.einsum("ij,ij->i", basis, basis))
        return np.sqrt(variances * (self.residual_variance / self.design.weight))

    def prediction_variance(self, X: Matrix) -> Floats:
        """Of the line's own value at each row."""
        return self.residual_variance * self.design.leverage(X)

    def to_json(self) -> Saved:
        return self.design.to_json() | {"noise": self.residual_variance, "freedom": self.residual_df}

    @classmethod
    def from_json(cls, part: Saved, shape: saved.Shape) -> Self:
        residual_variance, residual_df = saved.value(part, "noise", float), saved.value(part, "freedom", int)
        if residual_variance < 0 or residual_df < 1:
            raise ValueError("'noise' or 'freedom' is out of range")
        return cls(Design.from_json(part, shape), residual_variance, residual_df)


def critical_t(level: float, df: int) -> float:
    """The t within which a share `level` of Student's distribution lies."""
    from scipy.special import stdtrit

    if not 0 < as_number(level, "level") < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, such as 0.95; not {level!r}")
    return -float(stdtrit(df, (1 - level) / 2))

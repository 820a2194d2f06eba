"""Standard errors and prediction intervals for least squares, with sample weights taken as precisions."""

from dataclasses import dataclass

import numpy as np

from .._rows.arrays import Matrix
from .._rows.moments import Moments
from .._runtime.numbers import Floats, as_number

MOST_FEATURES = 2048  # the basis is features × features, and goes into the model's file


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """With W = `basis`, the weights' covariance is noise/weight·WWᵀ, and independent of the mean prediction."""

    mean: Floats  # of the features; zero without a bias
    basis: Floats
    noise: float  # the residual variance of a row of weight 1
    weight: float  # Σ s
    freedom: int  # rows of positive weight, less the parameters they determine

    @classmethod
    def of(cls, moments: Moments, basis: Floats, fit_bias: bool, error: float) -> "Uncertainty | None":
        freedom = moments.counted - basis.shape[1] - fit_bias
        if freedom < 1 or len(basis) > MOST_FEATURES:
            return None
        noise = error * moments.weight / freedom
        return cls(moments.x.mean * fit_bias, np.ascontiguousarray(basis), noise, moments.weight, freedom)

    def standard_errors(self) -> Floats:
        """Of the bias, which is the prediction at zero, and then of each weight."""
        lever = self.mean @ self.basis
        variances = np.append(1 + lever @ lever, np.einsum("ij,ij->i", self.basis, self.basis))
        return np.sqrt(variances * (self.noise / self.weight))

    def p_values(self, t: Floats) -> Floats:
        from scipy.special import stdtr

        tail: Floats = stdtr(self.freedom, -np.abs(t))
        return 2 * tail

    def critical_t(self, level: float) -> float:
        from scipy.special import stdtrit

        if not 0 < as_number(level, "level") < 1:
            raise ValueError(f"level must lie strictly between 0 and 1, such as 0.95; not {level!r}")
        return -float(stdtrit(self.freedom, (1 - level) / 2))

    def margins(self, X: Matrix, fit_bias: bool, level: float) -> Floats:
        """Half the width of the interval for a new observation, of weight 1, at each row."""
        leverage = np.empty(X.shape[0])
        height = (1 << 16) // len(self.mean) + 64
        for first in range(0, len(leverage), height):
            rows = X[first : first + height]
            # Centring dense rows first saves digits; centring sparse ones would fill them.
            dense = isinstance(rows, np.ndarray)
            lever = (rows - self.mean) @ self.basis if dense else rows @ self.basis - self.mean @ self.basis
            leverage[first : first + height] = np.einsum("ij,ij->i", lever, lever)
        variance: Floats = self.noise * (1 + (leverage + fit_bias) / self.weight)
        return self.critical_t(level) * np.sqrt(variance)

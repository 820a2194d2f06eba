"""The table of coefficients: each estimate and, where the data decide it, its error, test and interval."""

from typing import TYPE_CHECKING

import numpy as np

from .._runtime.numbers import Floats, Indices, Mask
from .covariance import critical_t

if TYPE_CHECKING:
    from .model import Model

BIAS = "(bias)"
LEVEL = 0.95  # of the table's intervals


def names(model: "Model") -> list[str]:
    return [BIAS, *model.features] if model.fit_bias else list(model.features)


def estimable(model: "Model") -> Mask:
    """Whether the data decide the bias, and then each weight."""
    decided = np.ones(1 + len(model.weights), bool)
    decided[1:][[*model.constant, *model.dependent]] = False
    return decided


def columns(model: "Model", rows: Indices | slice = slice(None)) -> dict[str, Floats]:
    """For these of the rows that `names` lists."""
    listed = slice(0 if model.fit_bias else 1, None)
    estimate = np.append(model.bias, model.weights)[listed][rows]
    covariance = model.coefficient_covariance
    if not covariance:
        return {"estimate": estimate}
    from scipy.special import stdtr

    error = np.where(estimable(model), covariance.standard_errors(), np.nan)[listed][rows]
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has errors of zero
        t = np.where(estimate == 0, 0 * error, estimate / error)
    p = 2 * stdtr(covariance.residual_df, -np.abs(t))
    margin = critical_t(LEVEL, covariance.residual_df) * error
    return {
        "estimate": estimate,
        "std_error": error,
        "t": t,
        "p": p,
        "low": estimate - margin,
        "high": estimate + margin,
    }

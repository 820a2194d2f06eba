"""The table of coefficients: each estimate and, where the data decide it, its error, test and interval."""

from typing import TYPE_CHECKING

import numpy as np

from .._runtime.numbers import Floats, Indices, Mask
from .t_tests import t_tests

if TYPE_CHECKING:
    from pandas import DataFrame, Series

    from .._model.model import Model

BIAS = "(bias)"
LEVEL = 0.95  # of the table's intervals


def names(model: "Model") -> list[str]:
    return [BIAS, *model.features] if model.fit_bias else list(model.features)


def estimable(model: "Model") -> Mask:
    """Whether the data decide the bias, and then each weight, well enough to give it an error."""
    decided = np.ones(1 + len(model.weights), bool)
    decided[0] = not model.span or model.span.holds_zero
    decided[1:][[*model.constant, *model.dependent]] = False
    covariance = model.coefficient_covariance
    if model.span and covariance:  # the solver does not list a large category's levels among the dependent
        for category in covariance.design.absorbed:
            decided[1:][category.start : category.stop] &= model.span.decides(category)
    # One cluster cannot show how its own effect would vary. The bias is the baseline's effect.
    for category in covariance.sandwich.nested if covariance and covariance.sandwich else ():
        decided[0] = decided[1:][category.start : category.stop] = False
    return decided


def columns(model: "Model", rows: Indices | slice = slice(None)) -> dict[str, Floats]:
    """For these of the rows that `names` lists."""
    listed = slice(0 if model.fit_bias else 1, None)
    estimate = np.append(model.bias, model.weights)
    estimate[1:][list(model.absorbed)] = np.nan
    estimate = estimate[listed][rows]
    covariance = model.coefficient_covariance
    if not covariance:
        return {"estimate": estimate}
    error = np.where(estimable(model), covariance.standard_errors(), np.nan)[listed][rows]
    return t_tests(estimate, error, covariance.df, LEVEL)


def covariance_table(model: "Model") -> "DataFrame":
    from pandas import DataFrame

    covariance = model.covariance_for("covariances")
    features, first = covariance.in_matrix, 0 if model.fit_bias else 1
    decided = estimable(model)[np.append(0, 1 + features)]
    matrix = np.where(decided & decided[:, None], covariance.matrix(), np.nan)
    labels = [BIAS, *(model.features[j] for j in features)][first:]
    return DataFrame(matrix[first:, first:], labels, labels)


def inflation_table(model: "Model") -> "Series[float]":
    from pandas import Series

    if not model.inflation:
        raise ValueError(f"variance inflation needs a model from fit, with no penalty. Here {model.why_no_errors}")
    factors = np.where(model.inflation.factors > 0, model.inflation.factors, np.nan)
    factors[list(model.dependent)] = np.inf
    factors[list(model.constant)] = np.nan
    return Series(factors, list(model.features), name="vif")

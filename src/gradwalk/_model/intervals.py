"""Prediction intervals: the line's own error at a row, and the noise of a new observation there."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._rows.arrays import Matrix
from .._runtime.numbers import Floats
from .covariance import CoefficientCovariance, critical_t
from .prediction import predict

if TYPE_CHECKING:
    from .model import Model
    from .predictor import Batch


class Interval(NamedTuple):
    low: Floats
    high: Floats


def covariance_for_intervals(model: "Model") -> CoefficientCovariance:
    if not model.coefficient_covariance:
        raise ValueError(f"intervals need standard errors, and this model has none: {model.why_no_errors}")
    return model.coefficient_covariance


def _around(centre: Floats, covariance: CoefficientCovariance, X: Matrix, level: float) -> Interval:
    variance = covariance.residual_variance + covariance.prediction_variance(X)
    margin = critical_t(level, covariance.residual_df) * np.sqrt(variance)
    return Interval(centre - margin, centre + margin)


def of_rows(model: "Model", X: Matrix, level: float) -> Interval:
    return _around(predict(X, model.weights, model.bias), covariance_for_intervals(model), X, level)


def of_table(
    model: "Model", table: Any, level: float | None, keep: Sequence[str] = ()
) -> Iterator[tuple["Batch", Interval | None]]:
    """Each batch of predictions and, if there is a `level`, its intervals."""
    for batch in model.predictor.batches(table, keep=keep):
        if level is None:
            yield batch, None
        else:
            yield batch, _around(batch.predicted, covariance_for_intervals(model), batch.rows.X, level)

"""What qualifies a prediction: its interval, or a warning that the training rows cannot decide it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._inference.covariance import CoefficientCovariance
from .._inference.student import critical_t
from .._rows.arrays import Matrix
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Floats, Mask
from .._runtime.text import listed, printable
from .prediction import predict

if TYPE_CHECKING:
    from .model import Model
    from .predictor import Batch


class Interval(NamedTuple):
    low: Floats
    high: Floats


def covariance_for_intervals(model: "Model") -> CoefficientCovariance:
    return model.least_squares_covariance("intervals")


def _around(centre: Floats, model: "Model", X: Matrix, s: Floats | float, outside: Mask, level: float) -> Interval:
    """The line's own variance at each row, plus that of a new observation of weight s."""
    covariance = covariance_for_intervals(model)
    s = 1.0 if covariance.unit_weight_intervals else s
    with np.errstate(divide="ignore", invalid="ignore"):  # a weight of zero allows anything
        variance = covariance.residual_variance / s + covariance.prediction_variance(X)
    margin = critical_t(level, covariance.residual_df) * np.sqrt(variance)
    margin[outside] = np.nan
    bounds = centre - margin, centre + margin
    return Interval(*(map(model.table_recipe.restore, bounds) if model.table_recipe else bounds))


def _outside(model: "Model", X: Matrix) -> Mask:
    return model.span.outside(X) if model.span else np.zeros(X.shape[0], bool)


def _warn_of(model: "Model", outside: int) -> None:
    if outside:
        features = listed([model.features[j] for j in sorted({*model.constant, *model.dependent})], most=6)
        cause = f"{features} never varied, or only together, in training and {outside:,} row(s) depart from that"
        warn(printable(f"{cause}: the data cannot decide their predictions, which have no interval"), DataWarning)


def warn_if_outside(model: "Model", X: Matrix) -> Mask:
    outside = _outside(model, X)
    _warn_of(model, int(np.count_nonzero(outside)))
    return outside


def of_rows(model: "Model", X: Matrix, level: float) -> Interval:
    return _around(predict(X, model.weights, model.bias), model, X, 1.0, warn_if_outside(model, X), level)


def of_table(
    model: "Model", table: Any, level: float | None, keep: Sequence[str] = ()
) -> Iterator[tuple["Batch", Interval | None]]:
    """Each batch of predictions and, if there is a `level`, its intervals. Then one warning for all."""
    count = unbounded = 0
    for batch in model.predictor.batches(table, keep=keep):
        outside = _outside(model, batch.rows.X) & batch.rows.usable
        count += int(np.count_nonzero(outside))
        if level is None:
            yield batch, None
            continue
        s = 1.0 if batch.rows.s is None else batch.rows.s
        interval = _around(batch.fitted, model, batch.rows.X, s, outside, level)
        unbounded += int(np.count_nonzero(np.isnan(interval.high) & batch.rows.usable & ~outside))
        yield batch, interval
    _warn_of(model, count)
    if unbounded:
        causes = "its sample weight is missing or invalid, or its level of a large category is unseen"
        warn(f"no interval for {unbounded:,} row(s): for each, {causes}", DataWarning)

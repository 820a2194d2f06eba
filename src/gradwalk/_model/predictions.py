"""A model applied to new rows: its predictions, their intervals, and a warning where the data cannot decide them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .._inference.student import as_level, critical_t
from .._plain.spelling import option
from .._rows.moments import Moments
from .._rows.new_block import NewBlock
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Floats, require_finite
from .._runtime.text import listed, printable
from .._sources.data import is_dask, is_table
from .._sources.new_rows import NewRows
from .._sources.prediction import as_examples, predict
from .record import FitRecord
from .scoring import residual_moments, scorable_moments
from .validation import ResidualQuantiles

INTERVAL_KINDS = ("observation", "mean")


class Predicted(NamedTuple):
    """A block of new rows, and what the model makes of them: NaN where a row is unusable."""

    rows: NewBlock
    fitted: Floats  # on the scale that was fitted, as `rows.y` is
    values: Floats  # in the target's own unit
    bounds: tuple[Floats, ...] = ()  # the low and the high end of each interval, if they were asked for


class Interval(NamedTuple):
    """Which interval is asked for: that of a new observation, or that of the line itself, which is their mean."""

    level: float = 0.95
    kind: str = "observation"

    def check(self, fit: FitRecord) -> None:
        """Refuse an interval that this model cannot give."""
        if self.kind not in INTERVAL_KINDS:
            raise ValueError(f"{option('kind')} must be {' or '.join(INTERVAL_KINDS)}, not {self.kind!r:.60}")
        if self.kind == "mean":
            fit.covariance_at_rows("intervals")
        elif not self.held_out(fit):
            try:
                fit.least_squares_covariance("intervals")
            except ValueError as error:
                raise ValueError(f"{error}. Fit it with {option('cv', 5)} for intervals from held-out rows") from None

    def held_out(self, fit: FitRecord) -> ResidualQuantiles | None:
        """The held-out residuals' quantiles, if this interval comes from them because there is no classical one."""
        if self.kind == "mean":
            return None
        with suppress(ValueError):
            fit.least_squares_covariance("intervals")
            return None
        return fit.residual_quantiles


def fitted_values(fit: FitRecord, block: NewBlock) -> Floats:
    """x·w + b for each row, or NaN for one that is unusable."""
    fitted: Floats = predict(block.X, fit.weights, fit.bias)
    if block.problems:
        fitted[~block.usable] = np.nan
    return fitted


def residuals_in(fit: FitRecord, block: NewBlock) -> Floats:
    """y − prediction for each row, on the fitted scale. It is NaN for a table's row that lacks either."""
    assert block.y is not None
    if not block.is_of_table:
        require_finite(block.y, "y")
    return block.y - fitted_values(fit, block)


def residuals_of(fit: FitRecord, rows: NewRows) -> list[Floats]:
    """The residuals of all the rows."""
    return [joined([residuals_in(fit, block) for block in rows])]


def residual_moments_of(fit: FitRecord, block: NewBlock) -> Moments:
    """The moments that score a block which has targets."""
    assert block.y is not None
    residuals = fitted_values(fit, block)
    residuals -= block.y
    return (scorable_moments if block.is_of_table else residual_moments)(residuals, block.y)


def _of_array(fit: FitRecord, X: Any, mean: bool) -> Any:
    """The predictions for rows that are features already. One call of a kernel makes them."""
    if fit.span:
        _warn_of_undecided(fit, int(np.count_nonzero(fit.span.outside(as_examples(X, len(fit.weights))[0]))))
    return fit.restore(predict(X, fit.weights, fit.bias), mean)


def of_any(fit: FitRecord, X: Any, mean: bool) -> Any:
    """The predictions for any data, as `Model.predict` returns them."""
    kind = type(X)
    if kind is np.ndarray or not (is_table(X) or is_dask(X) or hasattr(kind, "to_frame")):
        return _of_array(fit, X, mean)
    if hasattr(kind, "iloc") and hasattr(kind, "columns") and not is_dask(X):
        from .._columns.new_rows import features_in_place

        # Searching a frame of numbers for missing values takes longer than the product, which refuses any.
        if (features := features_in_place(fit.recipe, X)) is not None:
            with suppress(ValueError):
                return _of_array(fit, features, mean)
    (predictions,) = fit.new_rows(X).per_row(partial(_of_rows, fit, mean), 1)
    return predictions


def _of_rows(fit: FitRecord, mean: bool, rows: NewRows) -> list[Floats]:
    return [joined([predicted.values for predicted in in_blocks(fit, rows, mean=mean)])]


def of_example(fit: FitRecord, example: dict[str, Any], complaint: str = "there is") -> Predicted:
    """The prediction for one row of a table. If it is unusable, a ValueError has the `complaint` and the causes."""
    rows = fit.new_rows(example)
    if problems := next(rows.quietly()).problems:
        raise ValueError(f"{complaint} {' and '.join(problems)}")
    (predicted,) = in_blocks(fit, rows)
    return predicted


def intervals(fit: FitRecord, interval: Interval, rows: NewRows) -> list[Floats]:
    """The low ends of all the rows' intervals, and the high ends."""
    bounds = [predicted.bounds for predicted in in_blocks(fit, rows, interval)]
    return [joined(ends) for ends in zip(*bounds, strict=True)]


def in_blocks(
    fit: FitRecord, rows: NewRows, interval: Interval | None = None, mean: bool = False
) -> Iterator[Predicted]:
    """Each block's predictions and, if they are asked for, its intervals. Then one warning of each kind for all."""
    undecided = unbounded = 0
    for block in rows:
        fitted, decided = fitted_values(fit, block), block.usable
        if fit.span:
            decided = decided & ~fit.span.outside(block.X)
            undecided += int(np.count_nonzero(block.usable & ~decided))
        bounds: tuple[Floats, ...] = ()
        if interval:
            offsets = _offsets(fit, block, interval, rows.sample_weight is not None)
            unbounded += int(np.count_nonzero(np.isnan(offsets[0]) & decided))
            bounds = fit.restore_bounds(*(np.where(decided, fitted + offset, np.nan) for offset in offsets))
        yield Predicted(block, fitted, fit.restore(fitted, mean), bounds)
    _warn_of_undecided(fit, undecided)
    if unbounded:
        causes = "its sample weight is missing or invalid, or its level of a large category is unseen"
        warn(f"no interval for {unbounded:,} row(s): for each, {causes}", DataWarning)


def _offsets(fit: FitRecord, block: NewBlock, interval: Interval, weights_given: bool) -> tuple[Floats, Floats]:
    """How far the low end of each interval lies above the fitted value, and the high end."""
    if not (quantiles := interval.held_out(fit)):
        margin = _margin(fit, block, interval, weights_given)
        return -margin, margin
    level = as_level(interval.level)
    s = _weights(fit, block.s, quantiles.weighted)
    low, median, high = quantiles.central(level)
    of_imputing = (
        NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(_imputation_variance(fit, block)) if block.imputed else 0
    )
    with np.errstate(divide="ignore", invalid="ignore"):  # a weight of zero allows anything
        scale = 1 / np.sqrt(s)
        centre = np.where(s == 0, 0, median * scale)
        return centre - np.hypot((median - low) * scale, of_imputing), centre + np.hypot(
            (high - median) * scale, of_imputing
        )


def _margin(fit: FitRecord, block: NewBlock, interval: Interval, weights_given: bool) -> Floats:
    """Half the width of each interval: t·√(the line's own variance at the row + that of imputed terms + any noise)."""
    covariance = fit.covariance_at_rows("intervals")
    variance = covariance.prediction_variance(block.X)
    if block.imputed and fit.interval_rules > 2:  # earlier versions took imputed values as known
        variance += _imputation_variance(fit, block)
    if interval.kind == "mean":
        return critical_t(interval.level, covariance.df) * np.sqrt(variance)
    variance += _noise_variance(fit, block, weights_given)
    return critical_t(interval.level, covariance.residual_df) * np.sqrt(variance)


def _noise_variance(fit: FitRecord, block: NewBlock, weights_given: bool) -> Floats | float:
    """σ²/s: the variance of each new observation about the true line."""
    covariance = fit.least_squares_covariance("intervals")
    reads_weights = fit.interval_rules > 1  # version 1 ignored the column of weights
    needed = covariance.weighted and fit.interval_rules > 2  # earlier versions assumed a weight of 1
    s = _weights(fit, block.s if weights_given or reads_weights else None, needed)
    with np.errstate(divide="ignore", invalid="ignore"):  # a weight of zero allows anything
        return covariance.residual_variance / s


def _weights(fit: FitRecord, s: Floats | None, needed: bool) -> Floats | float:
    """The new rows' sample weights, which are 1 if they are neither given nor `needed`."""
    if s is None and needed:
        column = fit.table_recipe and fit.table_recipe.weight
        ways = f"the column {column!r}, or {option('sample_weight')}" if column else option("sample_weight")
        raise ValueError(f"the fit had sample weights, so an interval needs each new row's weight: give {ways}")
    return 1.0 if s is None else s


def _imputation_variance(fit: FitRecord, block: NewBlock) -> Floats:
    """The mean square by which each row's prediction is off because values in it were filled in.

    The true part of a term that lacks its value is like that of any training row. So it differs from the part that
    was used by the term's spread, and by the size of that part. The errors of several columns are added as if they
    all went one way, which covers any correlation between them.
    """
    if fit.decomposition is None:
        return np.where(np.any([*block.imputed.values()], axis=0), np.nan, 0)
    terms, error = fit.recipe.terms, np.zeros(len(block.usable))
    for column, rows in block.imputed.items():
        chosen = [
            number
            for number, term in enumerate(terms)
            if any(column in factor.columns and not factor.indicator for factor in term.factors)
        ]
        spreads = fit.decomposition.spreads[chosen]
        used = fit.splitter.parts(block.X[rows], chosen).sum(axis=1)
        error[rows] += np.sqrt(spreads @ spreads + used**2)
    return error**2


def _warn_of_undecided(fit: FitRecord, rows: int) -> None:
    if rows:
        features = listed([fit.features[j] for j in sorted({*fit.constant, *fit.dependent})], most=6)
        cause = f"{features} never varied, or only together, in training and {rows:,} row(s) depart from that"
        warn(printable(f"{cause}: the data cannot decide their predictions, which have no interval"), DataWarning)


def joined(arrays: Sequence[Floats]) -> Floats:
    """The blocks' arrays end to end. A lone one is not copied."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

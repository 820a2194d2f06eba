"""A model applied to new rows, with a warning where the data cannot decide their predictions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._rows.arrays import as_matrix
from .._rows.blocks import Block
from .._rows.moments import Moments
from .._rows.new_block import NewBlock
from .._rows.questions import Predictions
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Floats, require_finite
from .._runtime.pairing import index_of
from .._runtime.text import listed, printable
from .._sources.data import is_dask, is_table
from .._sources.memory import InMemory
from .._sources.new_rows import NewRows
from .._sources.prediction import as_examples, predict
from .intervals import Interval as Interval
from .record import FitRecord
from .scoring import residual_moments, scorable_moments


class Predicted(NamedTuple):
    """A block of new rows, and what the model makes of them: NaN where a row is unusable."""

    rows: NewBlock
    fitted: Floats  # on the scale that was fitted, as `rows.y` is
    values: Floats  # in the target's own unit
    bounds: tuple[Floats, ...] = ()  # the low and the high end of each interval, if they were asked for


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
    return joined([residuals_in(fit, block)] for block in rows)


def residual_moments_of(fit: FitRecord, block: NewBlock) -> Moments:
    """The moments that score a block which has targets."""
    assert block.y is not None
    residuals = fitted_values(fit, block)
    residuals -= block.y
    return (scorable_moments if block.is_of_table else residual_moments)(residuals, block.y)


def _of_features(fit: FitRecord, X: Any, fitted: Any, mean: bool) -> Any:
    """The predictions for rows that are features already, given their fitted values."""
    if fit.span:
        _warn_of_undecided(fit, int(np.count_nonzero(fit.span.outside(as_examples(X, len(fit.weights))[0]))))
    return fit.restore(fitted, mean)


def of_any(fit: FitRecord, X: Any, mean: bool) -> Any:
    """The predictions for any data, as `Model.predict` returns them."""
    kind = type(X)
    if kind is np.ndarray or not (is_table(X) or is_dask(X) or hasattr(kind, "to_frame")):
        return _of_features(fit, X, predict(X, fit.weights, fit.bias), mean)
    if hasattr(kind, "iloc") and hasattr(kind, "columns") and not is_dask(X):
        from .._columns.new_rows import features_in_place

        # Searching a frame of numbers takes longer than the product, which stops at any missing or doubtful value.
        if (features := features_in_place(fit.recipe, X)) is not None:
            with suppress(ValueError):
                rows, fitted = Block.of(as_matrix(features)), np.empty(len(features))
                if InMemory(rows).reduce(Predictions(fit.weights, fit.bias, fitted, fit.recipe.trusted)):
                    return _of_features(fit, features, fitted, mean)
    (predictions,) = fit.new_rows(X).per_row(partial(_of_rows, fit, mean), 1)
    return predictions


def _of_rows(fit: FitRecord, mean: bool, rows: NewRows) -> list[Floats]:
    return joined([predicted.values] for predicted in in_blocks(fit, rows, mean=mean))


def of_example(fit: FitRecord, example: dict[str, Any], complaint: str = "there is") -> Predicted:
    """The prediction for one row of a table. If it is unusable, a ValueError has the `complaint` and the causes."""
    rows = fit.new_rows(example)
    if problems := next(rows.quietly()).problems:
        raise ValueError(f"{complaint} {' and '.join(problems)}")
    (predicted,) = in_blocks(fit, rows)
    return predicted


def intervals(fit: FitRecord, interval: Interval, rows: NewRows) -> list[Floats]:
    """The low ends of all the rows' intervals, and the high ends."""
    return joined(predicted.bounds for predicted in in_blocks(fit, rows, interval))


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
            offsets = interval.offsets(fit, block, rows.sample_weight is not None)
            unbounded += int(np.count_nonzero(np.isnan(offsets[0]) & decided))
            low, high = (np.where(decided, fitted + offset, np.nan) for offset in offsets)
            bounds = fit.table_recipe.restore_bounds(low, high) if fit.table_recipe else (low, high)
        yield Predicted(block, fitted, fit.restore(fitted, mean), bounds)
    _warn_of_undecided(fit, undecided)
    if unbounded:
        causes = "its sample weight is missing or invalid, or its level of a large category is unseen"
        warn(f"no interval for {unbounded:,} row(s): for each, {causes}", DataWarning)


def _warn_of_undecided(fit: FitRecord, rows: int) -> None:
    if rows:
        features = listed([fit.features[j] for j in sorted({*fit.constant, *fit.dependent})], most=6)
        cause = f"{features} never varied, or only together, in training and {rows:,} row(s) depart from that"
        warn(printable(f"{cause}: the data cannot decide their predictions, which have no interval"), DataWarning)


def joined(blocks: Iterable[Sequence[Floats]]) -> list[Floats]:
    """Each of the blocks' columns, end to end. Those of a lone block are not copied."""
    return [parts[0] if len(parts) == 1 else np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def row_table(fit: FitRecord, X: Any, names: list[str], measure: Callable[[Any], Floats]) -> Any:
    """A DataFrame of what `measure` makes of some rows, with their index if they have one. It is lazy for Dask."""
    from pandas import DataFrame

    if is_dask(X):
        from .._sources.dask import lazy_table

        return lazy_table(fit.new_rows(X).X, measure, len(fit.weights), names)
    values, index = measure(X), index_of(X)
    return DataFrame(values, index if index is not None and len(index) == len(values) else None, names, copy=False)

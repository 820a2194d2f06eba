"""How much each row sways a least-squares fit. Leverages come from the design, a few rows at a time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._model.prediction import as_examples, predict
from .._rows.arrays import Matrix, as_column
from .._runtime.numbers import Floats, require_finite
from .._runtime.options import is_label
from .._runtime.pairing import check_row_order
from .._sources.data import is_dask, is_table
from .covariance import CoefficientCovariance
from .design import FULL_LEVERAGE

if TYPE_CHECKING:
    from .._model.model import Model


class Influence(NamedTuple):
    residual: Floats  # y − prediction
    leverage: Floats  # the hat matrix's diagonal
    studentized: Floats  # the residual over its standard error, by the fit without its row
    cooks_distance: Floats


def _measured(covariance: CoefficientCovariance, X: Matrix, residual: Floats, s: Floats | float) -> Influence:
    """With h the leverage and e² = s·r² / (σ²·(1 − h)): t² = e²·(df − 1) / (df − e²), and D = e²·h / (k·(1 − h))."""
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


def influence_batches(model: "Model", X: Any, y: Any = None, sample_weight: Any = None) -> Iterator[Influence]:
    """For anything but Dask. A table's rows that cannot be scored give NaN."""
    covariance = model.least_squares_covariance("measures of influence")
    check_row_order(X, y=y, sample_weight=sample_weight)
    if not is_table(X := model.as_table(X)):
        if y is None or is_label(y):
            raise ValueError("give y, one target a row: X is not a table, so it has no column to take it from")
        rows, _ = as_examples(X, len(model.weights))
        y = as_column(y, "y", rows.shape[0])
        require_finite(y, "y")
        y = model.table_recipe.on_fitted_scale(y) if model.table_recipe else y
        s = _unweighted(covariance) if sample_weight is None else _weights(sample_weight, len(y))
        yield _measured(covariance, rows, y - predict(rows, model.weights, model.bias), s)
        return

    named = y is None or is_label(y)
    targets = None if named else model.recipe.on_fitted_scale(as_column(y, "y", np.size(y)))
    predictor, weights = model.predictor, None
    if is_label(sample_weight):
        predictor = replace(predictor, recipe=replace(model.recipe, weight=str(sample_weight)))
    elif sample_weight is not None:
        weights = _weights(sample_weight, np.size(sample_weight))
    given = {name: values for name, values in (("y", targets), ("sample_weight", weights)) if values is not None}
    end = 0
    for batch in predictor.batches(X, (model.target if y is None else y) if named else None):
        rows, end = slice(end, end + len(batch.predicted)), end + len(batch.predicted)
        if any(len(values) < end for values in given.values()):
            continue  # to count the rows, for the error below
        actual = batch.rows.y if targets is None else targets[rows]
        assert actual is not None
        residual = actual - batch.fitted
        found = batch.rows.s if weights is None else weights[rows]
        if found is None and sample_weight is not None:
            raise ValueError(f"there is no column {sample_weight!r:.60} of sample weights")
        s = _unweighted(covariance) if found is None else found
        yield _measured(covariance, batch.rows.X, residual, np.where(np.isnan(residual), np.nan, s))
    for name, values in given.items():
        as_column(values, name, end)


def _unweighted(covariance: CoefficientCovariance) -> float:
    """Every row's weight, where none is given."""
    if covariance.weighted:
        raise ValueError("this model was fitted with sample weights, on which influence depends: give sample_weight")
    return 1.0


def _weights(sample_weight: Any, rows: int) -> Floats:
    if is_label(sample_weight):
        raise ValueError("sample_weight names a column, but X is not a table: give one number a row")
    s = as_column(sample_weight, "sample_weight", rows)
    if (s < 0).any():
        raise ValueError(f"sample_weight has a negative value at row {np.argmax(s < 0)}")
    return s


def table(model: "Model", X: Any, y: Any, sample_weight: Any) -> Any:
    """A DataFrame, which is lazy for Dask."""
    import pandas as pd

    if is_dask(X):
        model.least_squares_covariance("measures of influence")
        return _lazily(model, X, y, sample_weight)
    batches = list(influence_batches(model, X, y, sample_weight))
    columns = batches[0] if len(batches) == 1 else Influence(*map(np.concatenate, zip(*batches, strict=True)))
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) and len(X) == len(columns.residual) else None
    return pd.DataFrame(columns._asdict(), index=index, copy=False)


def _lazily(model: "Model", X: Any, y: Any, sample_weight: Any) -> Any:
    if not hasattr(X, "columns") or not all(each is None or is_label(each) for each in (y, sample_weight)):
        raise ValueError("for Dask, give one frame that holds the target, and any weights, as columns")
    meta = dict.fromkeys(Influence._fields, "float64")
    return X.map_partitions(lambda frame: table(model, frame, y, sample_weight), meta=meta)

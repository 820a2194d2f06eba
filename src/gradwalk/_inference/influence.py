"""How much each row sways a least-squares fit. Leverages come from the design, a few rows at a time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._rows.arrays import Matrix
from .._runtime.numbers import Floats
from .._runtime.options import is_label
from .._sources.data import is_dask
from .._sources.prediction import predict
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
    for block in model.new_rows(X, y, sample_weight):
        residual = block.y - predict(block.X, model.weights, model.bias)
        residual[~block.usable] = np.nan
        s = _unweighted(covariance) if block.s is None else block.s
        yield _measured(covariance, block.X, residual, np.where(np.isnan(residual), np.nan, s))


def _unweighted(covariance: CoefficientCovariance) -> float:
    """Every row's weight, where none is given."""
    if covariance.weighted:
        raise ValueError("this model was fitted with sample weights, on which influence depends: give sample_weight")
    return 1.0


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

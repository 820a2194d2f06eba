"""The influence of each training row, for any kind of input."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._inference.covariance import CoefficientCovariance
from .._inference.influence import Influence, influence
from .._runtime.options import is_label
from .._sources.data import is_dask
from .._sources.prediction import predict
from .record import FitRecord


def influence_batches(model: FitRecord, X: Any, y: Any = None, sample_weight: Any = None) -> Iterator[Influence]:
    """The measures of each block of rows, for anything but Dask. A table's rows that cannot be scored give NaN."""
    covariance = model.least_squares_covariance("measures of influence")
    for block in model.new_rows(X, y, sample_weight):
        residual = block.y - predict(block.X, model.weights, model.bias)
        residual[~block.usable] = np.nan
        s = _unweighted(covariance) if block.s is None else block.s
        yield influence(covariance, block.X, residual, np.where(np.isnan(residual), np.nan, s))


def _unweighted(covariance: CoefficientCovariance) -> float:
    """Every row's weight, where none is given."""
    if covariance.weighted:
        raise ValueError("this model was fitted with sample weights, on which influence depends: give sample_weight")
    return 1.0


def table(model: FitRecord, X: Any, y: Any, sample_weight: Any) -> Any:
    """A DataFrame, which is lazy for Dask."""
    import pandas as pd

    if is_dask(X):
        model.least_squares_covariance("measures of influence")
        return _lazily(model, X, y, sample_weight)
    batches = list(influence_batches(model, X, y, sample_weight))
    columns = batches[0] if len(batches) == 1 else Influence(*map(np.concatenate, zip(*batches, strict=True)))
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) and len(X) == len(columns.residual) else None
    return pd.DataFrame(columns._asdict(), index=index, copy=False)


def _lazily(model: FitRecord, X: Any, y: Any, sample_weight: Any) -> Any:
    if not hasattr(X, "columns") or not all(each is None or is_label(each) for each in (y, sample_weight)):
        raise ValueError("for Dask, give one frame that holds the target, and any weights, as columns")
    meta = dict.fromkeys(Influence._fields, "float64")
    return X.map_partitions(lambda frame: table(model, frame, y, sample_weight), meta=meta)

"""The influence of each training row, for any kind of input."""

from typing import Any

import numpy as np

from .._inference.influence import Influence, influence
from .._plain.spelling import option
from .._rows.new_block import NewBlock
from .._runtime.options import is_label
from .._runtime.pairing import index_of
from .._sources.data import is_dask
from .predictions import joined, residuals_in
from .record import FitRecord


def of_block(model: FitRecord, block: NewBlock) -> Influence:
    """The measures of each row in a block that has targets. A row that cannot be scored gives NaN."""
    covariance = model.least_squares_covariance("measures of influence")
    if block.s is None and covariance.weighted:
        give = option("sample_weight")
        raise ValueError(f"this model was fitted with sample weights, on which influence depends: give {give}")
    residual = residuals_in(model, block)
    s = np.where(np.isnan(residual), np.nan, 1.0 if block.s is None else block.s)
    return influence(covariance, block.X, residual, s)


def table(model: FitRecord, X: Any, y: Any, sample_weight: Any) -> Any:
    """A DataFrame of every row's measures, which is lazy for Dask."""
    from pandas import DataFrame

    model.least_squares_covariance("measures of influence")
    if is_dask(X):
        if not hasattr(X, "columns") or not all(each is None or is_label(each) for each in (y, sample_weight)):
            raise ValueError("for Dask, give one frame that holds the target, and any weights, as columns")
        meta = dict.fromkeys(Influence._fields, "float64")
        return X.map_partitions(lambda frame: table(model, frame, y, sample_weight), meta=meta)
    blocks = [of_block(model, block) for block in model.new_rows(X, y, sample_weight)]
    columns = Influence(*map(joined, zip(*blocks, strict=True)))
    index = index_of(X)
    is_by_row = index is not None and len(index) == len(columns.residual)
    return DataFrame(columns._asdict(), index=index if is_by_row else None, copy=False)

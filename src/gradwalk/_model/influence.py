"""The influence of each training row, for any kind of input."""

from typing import Any

import numpy as np

from .._inference.influence import Influence, influence
from .._plain.spelling import option
from .._rows.new_block import NewBlock
from .._runtime.numbers import Floats
from .._runtime.options import is_label
from .._sources.data import is_dask
from .predictions import joined, residuals_in, row_table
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

    def measure(rows: Any) -> Floats:
        return np.array(joined(of_block(model, block) for block in model.new_rows(rows, y, sample_weight))).T

    model.least_squares_covariance("measures of influence")
    if is_dask(X) and not (
        hasattr(X, "columns") and all(each is None or is_label(each) for each in (y, sample_weight))
    ):
        raise ValueError("for Dask, give one frame that holds the target, and any weights, as columns")
    return row_table(model, X, list(Influence._fields), measure)

"""Why a model predicts what it does: each row's prediction as the average one, plus a part for each term."""

from functools import partial
from typing import Any

import numpy as np

from .._rows.new_block import NewBlock
from .._runtime.numbers import Floats
from .._runtime.pairing import index_of
from .._sources.data import is_dask
from .predictions import in_blocks, joined
from .record import FitRecord

AVERAGE = "(average)"


def names(fit: FitRecord) -> list[str]:
    """The columns of an explanation."""
    return [AVERAGE, *fit.term_names]


def of_block(fit: FitRecord, block: NewBlock) -> Floats:
    """The average and the parts, shape (rows, 1 + terms). A row that is unusable has only NaN."""
    splitter = fit.splitter
    explained = np.empty((len(block.usable), 1 + len(splitter.means)), order="F")
    explained[:, 0] = fit.bias + splitter.means.sum()
    explained[:, 1:] = splitter.parts(block.X, range(len(splitter.means)))
    explained[~block.usable] = np.nan
    return explained


def _of_rows(fit: FitRecord, X: Any) -> Floats:
    return joined([of_block(fit, predicted.rows) for predicted in in_blocks(fit, fit.new_rows(X))])


def table(fit: FitRecord, X: Any) -> Any:
    """A DataFrame of every row's explanation, which is lazy for Dask."""
    from pandas import DataFrame

    if is_dask(X):
        from .._sources.dask import lazy_table

        return lazy_table(X, partial(_of_rows, fit), len(fit.weights), names(fit))
    explained, index = _of_rows(fit, X), index_of(X)
    is_by_row = index is not None and len(index) == len(explained)
    return DataFrame(explained, index if is_by_row else None, names(fit), copy=False)

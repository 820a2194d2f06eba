"""The option `validation`: a share of the training rows, or other rows, which become features as those did."""

from numbers import Real
from typing import Any

import numpy as np

from .._model.predictor import Predictor
from .._rows.arrays import as_column
from .._rows.blocks import Block
from .._rows.categorical import AVERAGE, CategoricalMatrix
from .._rows.source import Source
from .._runtime.options import is_label
from .._runtime.pairing import check_row_order
from .._runtime.text import unnamed_features
from .._sources.data import Data, is_dask, is_table, open_data
from .._sources.memory import InMemory
from .._sources.split import hold_back


def split(data: Data, validation: Any, seed: int) -> tuple[Source, Source]:
    """The rows to train on, and the rows to validate on."""
    if isinstance(validation, Real) and 0 < float(validation) < 1:
        return hold_back(data.source, float(validation), seed)
    if is_table(validation):
        validation = (validation, None)
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise ValueError(
            f"validation must be a share between 0 and 1, the pair (X, y) or a table; not {validation!r:.60}"
        )
    X, y = validation
    try:
        held = _table_rows(data, X, y) if is_table(X) else _array_rows(data, X, y)
    except ValueError as error:
        raise ValueError(f"in the validation rows, {error}") from None
    if held.columns != data.source.columns:
        raise ValueError(f"the validation rows have {held.columns} feature(s), and X has {data.source.columns}")
    return data.source, held


def _array_rows(data: Data, X: Any, y: Any) -> Source:
    """X holds the features themselves, and y is in the target's own unit, as `predict` has them."""
    recipe = data.table and data.table.recipe
    if recipe and recipe.response != recipe.target and np.ndim(y):
        check_row_order(X, y=y)
        y = recipe.on_fitted_scale(as_column(np.asarray(y), "y", len(y)))
    return open_data(X, y, {}).source


def _table_rows(data: Data, table: Any, y: Any) -> Source:
    """Those that the model could predict. The others are left out, with a warning."""
    from .._columns.recipe import Recipe

    if is_dask(table):
        raise ValueError("a Dask frame is not taken: compute() it, or give validation a share")
    check_row_order(table, y=y)
    features = data.source.columns
    recipe = (data.table and data.table.recipe) or Recipe.plain(unnamed_features(features), "y")
    in_table = y is None or is_label(y)
    target = (recipe.target if y is None else y) if in_table else None
    parts = [batch.rows for batch in Predictor(recipe, np.zeros(features), 0.0).batches(table, target)]
    usable = np.concatenate([part.usable for part in parts])
    if in_table:
        targets = np.concatenate([part.y for part in parts if part.y is not None])
    else:
        targets = recipe.on_fitted_scale(as_column(y, "y", len(usable)))
    usable &= ~np.isnan(targets)
    weights = None
    if parts[0].s is not None:
        weights = np.concatenate([part.s for part in parts if part.s is not None])
        usable &= ~np.isnan(weights)
    if not usable.any():
        raise ValueError("none is complete")
    X = Block.joined([Block.of(part.X) for part in parts]).X
    if isinstance(X, CategoricalMatrix) and any((category.codes == AVERAGE).any() for category in X.coded.values()):
        X = X.tocsr()  # a new level gets its category's average effect, for which the kernels have no code
    return InMemory(Block.of(X, targets, weights).take(np.flatnonzero(usable)))

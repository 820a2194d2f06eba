"""The option `validation`: a share of the training rows, or other rows, which become features as those did."""

from numbers import Real
from typing import Any

from .._plain.spelling import option
from .._rows.blocks import Block
from .._rows.source import Source
from .._sources.data import Data, is_dask, is_table, open_data
from .._sources.memory import InMemory
from .._sources.new_rows import NewRows
from .._sources.split import hold_back


def split(data: Data, validation: Any, seed: int) -> tuple[Source, Source]:
    """The rows to train on, and the rows to validate on."""
    if isinstance(validation, Real) and 0 < float(validation) < 1:
        return hold_back(data.source, float(validation), seed)
    if is_table(validation):
        validation = (validation, None)
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        forms = "a share between 0 and 1, the pair (X, y) or a table"
        raise ValueError(f"{option('validation')} must be {forms}; not {validation!r:.60}")
    try:
        held = _other_rows(data, *validation)
    except ValueError as error:
        raise ValueError(f"in the validation rows, {error}") from None
    if held.columns != data.source.columns:
        raise ValueError(f"the validation rows have {held.columns} feature(s), and X has {data.source.columns}")
    return data.source, held


def _other_rows(data: Data, X: Any, y: Any) -> Source:
    """The rows that the model could score. Any others of a table are left out, with a warning."""
    recipe = data.table.recipe if data.table else None
    if not (is_table(X) or (recipe and recipe.computed_target)):
        return open_data(X, y, {}).source  # as they are, so a Dask array stays where it is
    if is_dask(X):
        raise ValueError(f"this Dask collection is not taken: compute() it, or give {option('validation')} a share")
    rows = Block.joined([block.training_block() for block in NewRows(X, data.source.columns, recipe, y)])
    if not rows.X.shape[0]:
        raise ValueError("none is complete")
    return InMemory(rows)

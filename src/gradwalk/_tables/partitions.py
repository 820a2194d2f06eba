"""The steps of `prepare`, for a table whose parts are pandas frames on different machines.

1. `survey` each frame, merge, and ask for the `recipe()`. For numeric dtypes an empty frame is enough.
2. If there are categories and the survey `has_gaps`, merge the censuses and `narrow` the recipe.
3. `complete_rows` gives each frame's matrix. Merge its censuses, and `report()` once.
"""

from collections.abc import Hashable
from typing import Unpack

import pandas as pd

from .._columns.options import ColumnOptions
from .blocks import TARGET, WEIGHT, load
from .chunks import Chunk
from .frames import frame_table
from .names import Names
from .recipe import Recipe
from .surveys import Choice, Survey
from .training import Census, Rows, select, to_rows


def survey(
    frame: pd.DataFrame,
    y: Hashable = None,
    sample_weight: Hashable = None,
    *,
    where: str = "",
    **columns: Unpack[ColumnOptions],
) -> Survey:
    """`y` and `sample_weight` name columns. `where`, such as "partition 3", goes before the row in errors."""
    choice = Choice.of(frame_table(frame).names, y, sample_weight, columns)
    return Survey.of(choice, choice.load(_chunk(frame, where)))


def complete_rows(recipe: Recipe, frame: pd.DataFrame, where: str = "") -> tuple[Rows, Census]:
    names = Names(frame_table(frame).names)
    labels = {each.name: each.name for each in recipe.inputs} | {TARGET: recipe.target, WEIGHT: recipe.weight}
    roles = {role: names.position(label) for role, label in labels.items() if label is not None}
    block = load(_chunk(frame, where), names.all, roles, recipe.missing, recipe.level_numbers)
    inputs, rest, census = select(recipe, block)
    return to_rows(recipe, inputs, rest), census


def _chunk(frame: pd.DataFrame, where: str) -> Chunk:
    return Chunk(frame, f"{where}, row" if where else "row")

"""Tables: reading files, and turning columns into numbers.

    file ── layout ──┐                    ┌─ survey ── recipe ─┐
                     ├─ chunks ── blocks ─┤                    ├─ matrix
    frame ───────────┘                    └────────────────────┘

A *chunk* is some rows as pandas holds them. A *block* is the same rows with every cell understood. Surveys of
blocks add up to a *recipe*, which says what each column becomes, and turns any block into a matrix.
"""

from .encoding import Encoded, encode
from .files import File, read, scan
from .partitions import complete_rows, survey
from .plain import plain_features
from .recipe import Recipe
from .surveys import Survey
from .training import Census, Training, prepare

__all__ = [
    "Census",
    "Encoded",
    "File",
    "Recipe",
    "Survey",
    "Training",
    "complete_rows",
    "encode",
    "plain_features",
    "prepare",
    "read",
    "scan",
    "survey",
]

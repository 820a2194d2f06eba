"""A table's rows, by the label that each has in one column."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .._columns.batch import Batch, Rules, load, name_of, to_text
from .._columns.levels import Levels, Spellings, name_levels
from .._columns.new_rows import expected_of
from .._columns.profile import Contents, Counts, Profile
from .._columns.recipe import Recipe
from .._columns.training import Training
from .._io.frames import to_column
from .._io.held import HeldTable
from .._io.names import Names
from .._io.sources import open_table
from .._io.table import Places, Wanted
from .._runtime.numbers import Indices
from .._runtime.options import is_label

KEY = "by"


def hold_for(recipes: list[Recipe], table: Any, labels: Sequence[Any] = ()) -> HeldTable:
    """New rows for several models, with a column of labels perhaps. What any of them wants as text is read as text."""
    with open_table(table, expected_of(recipes[0])) as opened:
        names = Names(tuple(recipes[0].columns if opened.headless else opened.names))
        texts = {source.name for recipe in recipes for source in recipe.inputs if source.kind != "number"}
        as_text = {position for name in (*texts, *labels) for position in names.matches(name)}
        return HeldTable(opened, Wanted(as_text, empty_rows=True), check_totals=False)


def labels_as_batches(table: HeldTable, by: Any, rules: Rules) -> list[Batch]:
    """`by` is a column's name, or one label a row."""
    if not is_label(by):
        return [Batch(Places(range(len(table))), None, {KEY: to_text(to_column(by, KEY))})]
    position = Names(tuple(table.names)).position(by)
    return [load(chunk, {KEY: position}, rules, [KEY]) for chunk in table.chunks]


def label_levels(batches: list[Batch], rules: Rules) -> Levels:
    """Of all the rows, whatever else they lack."""
    profile = reduce(Profile.merge, (Profile.of(batch, frozenset()) for batch in batches))
    naming = Contents(KEY, profile.columns.get(KEY, Counts()), profile, rules).naming(True)
    spellings = reduce(Spellings.merge, (Spellings.of(batch.text(KEY)) for batch in batches))
    return name_levels(KEY, spellings, naming._replace(order=None), rules)


def label_codes(levels: Levels, batches: list[Batch], rules: Rules) -> Indices:
    """Negative where a row's label is missing, or none of these."""
    return np.concatenate([levels.codes(batch.text(KEY), batch.decimal, rules) for batch in batches])


class Losses(NamedTuple):
    """The rows that missing values cost each label."""

    rows: Indices
    by_column: Mapping[str, Indices]

    def merge(self, other: "Losses") -> "Losses":
        both = {name: other.by_column.get(name, 0) + counts for name, counts in self.by_column.items()}
        return Losses(self.rows + other.rows, {**other.by_column, **both})

    def of_label(self, code: int) -> Counter[str]:
        return +Counter({name: int(counts[code]) for name, counts in self.by_column.items()})


def losses_by_label(training: Training, role: str) -> Losses:
    count = len(training.plan.labels[role])

    def of_batch(batch: Batch) -> Losses:
        (encoding, used), _ = training.plan.encode(batch)
        codes = encoding.by_role[role]
        lost = codes >= 0
        lost[used] = False
        by_column = {name_of(key): codes[rows & lost] for key, rows in encoding.missing.items()}
        counted = {name: np.bincount(each, minlength=count) for name, each in by_column.items()}
        return Losses(np.bincount(codes[lost], minlength=count), counted)

    losses: Losses = training.sweep(of_batch, Losses.merge)
    return losses

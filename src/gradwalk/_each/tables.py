"""A table that is read once for several models, and the labels, targets and lost rows that are found in it."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._columns.batch import Batch, NumberColumn, Rules, load, name_of, to_text
from .._columns.levels import Levels, Spellings, name_levels
from .._columns.new_rows import expected_of
from .._columns.planning import Likeness, likeness_of
from .._columns.profile import Contents, Counts, Profile
from .._columns.recipe import Recipe
from .._columns.roles import Roles, rules_of
from .._columns.training import Training
from .._io.frames import to_column
from .._io.held import HeldTable
from .._io.names import Names
from .._io.sources import open_table
from .._io.table import Expected, Places, Table, Wanted
from .._rows.arrays import as_column
from .._runtime.numbers import Floats, Indices, Mask
from .._runtime.options import is_label

KEY = "by"  # of the one column in a batch of labels


def hold(table: Any, given: Mapping[str, Any], options: Mapping[str, Any], also: Sequence[Hashable] = ()) -> HeldTable:
    """The training columns that a fit would read, and those `also` named."""
    with open_table(table, Expected(missing=frozenset(rules_of(options.get("missing")).missing_texts))) as opened:
        roles, names = Roles.of(opened.names, given, options, opened.index), Names(tuple(opened.names))
        read = {*roles.positions.values(), *map(names.position, also)}
        as_text = {roles.positions[name] for name in roles.as_text if name in roles.positions}
        return HeldTable(opened, Wanted(as_text, set(range(len(opened.names))) - read))


def hold_for(recipes: Sequence[Recipe], table: Any, labels: Sequence[Hashable] = ()) -> HeldTable:
    """New rows for several models, with a column of labels perhaps. What any of them wants as text is read as text."""
    with open_table(table, expected_of(recipes[0])) as opened:
        names = names_for(recipes[0], opened)
        texts = {source.name for recipe in recipes for source in recipe.inputs if source.kind != "number"}
        as_text = {position for name in (*texts, *labels) for position in names.matches(name)}
        return HeldTable(opened, Wanted(as_text, empty_rows=True), check_totals=False)


def names_for(recipe: Recipe, table: Table) -> Names:
    """The names of new rows' columns: those of training, if they have none."""
    return Names(tuple(recipe.columns if table.headless else table.names))


def plain_columns(table: HeldTable, names: Sequence[Hashable], rules: Rules) -> dict[Hashable, Floats]:
    """Those of these columns that hold nothing but numbers, with none missing."""
    columns = Names(tuple(table.names))
    positions = {str(name): columns.position(name) for name in names}
    batches = [load(chunk, positions, rules) for chunk in table.chunks]
    plain: dict[Hashable, Floats] = {}
    for name in names:
        parts = [part for batch in batches if isinstance(part := batch[str(name)], NumberColumn)]
        if len(parts) == len(batches) and not any(part.missing or part.infinite or part.dated for part in parts):
            plain[name] = np.concatenate([part.values for part in parts])
    return plain


def is_made_from(y: Any, table: HeldTable, name: Hashable) -> bool:
    """Whether a target is the table's column of its own name, or a function of it, as against another quantity."""
    position = Names(tuple(table.names)).position(name)
    parts = [load(chunk, {KEY: position}, Rules())[KEY] for chunk in table.chunks]
    numbers = [part.values for part in parts if isinstance(part, NumberColumn)]
    with suppress(ValueError):
        x, y = np.concatenate(numbers), as_column(y, "y", len(table))
        return likeness_of(x, y) != Likeness.UNRELATED
    return True  # it is no column of plain numbers, so only the name can tell


class LabelColumn(NamedTuple):
    """One label a row, as text."""

    batches: list[Batch]
    rules: Rules

    @classmethod
    def of(cls, table: HeldTable, by: Any, rules: Rules) -> "LabelColumn":
        """The labels of a table's rows. `by` is a column's name, or the labels themselves."""
        if not is_label(by):
            if len(by) != len(table):
                raise ValueError(f"the table has {len(table):,} rows, but by has {len(by):,} labels")
            return cls.of_values(by, rules)
        position = Names(tuple(table.names)).position(by)
        return cls([load(chunk, {KEY: position}, rules, [KEY]) for chunk in table.chunks], rules)

    @classmethod
    def of_values(cls, labels: Any, rules: Rules) -> "LabelColumn":
        return cls([Batch(Places(range(len(labels))), None, {KEY: to_text(to_column(labels, KEY))})], rules)

    def levels(self) -> Levels:
        """The distinct labels, sorted."""
        profile = reduce(Profile.merge, (Profile.of(batch, frozenset()) for batch in self.batches))
        naming = Contents(KEY, profile.columns.get(KEY, Counts()), profile, self.rules).naming(True)
        spellings = reduce(Spellings.merge, (Spellings.of(batch.text(KEY)) for batch in self.batches))
        return name_levels(KEY, spellings, naming._replace(order=None), self.rules)

    def codes(self, levels: Levels) -> Indices:
        """Each row's position among the levels, or −1 where its label is missing or is none of them."""
        codes = [levels.codes(batch.text(KEY), batch.decimal, self.rules) for batch in self.batches]
        return np.maximum(np.concatenate(codes), -1)


def as_levels(labels: NDArray[Any]) -> Levels:
    """Distinct labels as levels in the same order, spelt as a table's cells are."""
    text = to_text(to_column(labels, KEY))
    return Levels(text.cells if text.codes is None else text.cells.take(text.codes), exact=True)


def first_cells(table: HeldTable, name: Hashable) -> Any:
    """The start of a column, in the type that it was read with."""
    return table.chunks[0].column(Names(tuple(table.names)).position(name))[:1]


def as_keys(labels: NDArray[Any], column: Any) -> list[Hashable]:
    """The labels of a table's groups as Python objects. Where their column holds dates or durations, they do too."""
    kind = getattr(to_column(column, KEY), "type", pa.null())
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind):
        return list(pa.array(labels).cast(kind).to_pylist())
    return list(labels.tolist())


def used_rows(training: Training) -> Mask:
    """Which of the table's rows have no missing value, and so are trained on."""

    def of_batch(batch: Batch) -> list[Mask]:
        (_, chosen), _ = training.plan.encode(batch)
        used = np.zeros(len(batch), bool)
        used[chosen] = True
        return [used]

    return np.concatenate(training.sweep(of_batch, list.__add__))


def dropped_rows(training: Training, role: str) -> dict[str | None, Indices]:
    """How many rows of each label were lost to missing values in each column and, under None, in all."""

    def of_batch(batch: Batch) -> list[tuple[str | None, Indices]]:
        (encoding, used), _ = training.plan.encode(batch)
        codes = encoding.by_role[role]
        lost = codes >= 0
        lost[used] = False
        return [(None, codes[lost]), *((name_of(key), codes[rows & lost]) for key, rows in encoding.missing.items())]

    counts: dict[str | None, Indices] = defaultdict(lambda: np.zeros(len(training.plan.labels[role]), np.intp))
    for name, codes in training.sweep(of_batch, list.__add__):
        np.add.at(counts[name], codes, 1)
    return dict(counts)

"""The rows that can be used, and what the recipe must learn from them: levels and means."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import add
from typing import Any, TypeVar

import numpy as np

from .._io.names import show
from .._plain.spelling import option
from .._rows.timeline import TIME, Timeline
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Floats, Indices, Mask
from .._runtime.text import listed
from .batch import Batch, ColumnError, name_of, spanning
from .coverage import Coverage
from .design import ChosenRows
from .encoder import Encoding, any_of
from .levels import Naming, Spellings
from .recipe import Input, Recipe
from .roles import Roles

Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass
class RowCounts:
    """What some batches' usable rows add up to."""

    sizes: tuple[int, ...]  # the rows used of each batch
    rows_dropped: int = 0
    missing: dict[str, int] = field(default_factory=dict)  # key → rows lost for a missing value in it
    filled: dict[str, int] = field(default_factory=dict)  # key → rows used with an imputed number
    spellings: dict[str, Spellings] = field(default_factory=dict)  # of each category
    labels: dict[str, Spellings] = field(default_factory=dict)  # of each column of groups or clusters
    sums: dict[str, Floats] = field(default_factory=dict)  # Σ s·x and Σ s
    errors: dict[str, ColumnError] = field(default_factory=dict)
    timeline: Timeline | None = None
    ranges: Floats | None = None  # of the inputs, if they were measured
    imputed: dict[str, int] = field(default_factory=dict)  # key → rows of any weight whose value or level is imputed

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    @property
    def missing_counts(self) -> dict[str, int]:
        return {name_of(key): count for key, count in self.missing.items()}

    def merge(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            self.sizes + other.sizes,
            self.rows_dropped + other.rows_dropped,
            merged(self.missing, other.missing, add),
            merged(self.filled, other.filled, add),
            merged(self.spellings, other.spellings),
            merged(self.labels, other.labels),
            merged(self.sums, other.sums, add),
            merged(self.errors, other.errors),
            self.timeline.merge(other.timeline) if self.timeline and other.timeline else None,
            None if self.ranges is None or other.ranges is None else spanning(self.ranges, other.ranges),
            merged(self.imputed, other.imputed, add),
        )

    def covered(self, recipe: Recipe) -> Recipe:
        """The recipe, with what these rows cover of its inputs."""
        return replace(recipe, coverage=self.coverage(recipe.inputs))

    def coverage(self, inputs: Sequence[Input]) -> Coverage | None:
        """What these rows cover of the first inputs that were measured."""
        if self.ranges is None:
            return None
        places = {each.name: at for at, each in enumerate(inputs)}
        if len(places) < len(inputs):  # a column that is a category too has the range of its numbers
            places |= {each.name: at for at, each in enumerate(inputs) if each.kind != "category"}
        ranges = self.ranges.take([*places.values()], axis=1)
        ranges[np.isinf(ranges)] = np.nan
        absent, rows = merged(self.missing, self.imputed, add), self.rows + self.rows_dropped
        shares = np.array([absent.get(name, 0) / rows for name in places])
        return Coverage(tuple(places), ranges[0], ranges[1], shares, rows)

    def report(self, complete: bool = False, roles: Roles | None = None) -> None:
        """Warn of dropped rows. Raise if there are no others, or if the table had to be `complete`."""
        if self.rows and not self.rows_dropped:
            return
        causes = listed([f"{show(name_of(key))} ({count:,})" for key, count in Counter(self.missing).most_common()])
        imputable = roles and not self.missing.keys() <= {*roles.keys.values(), *roles.target_keys}
        remedy = f"; {option('impute', True)} keeps rows that lack a feature" if imputable else ""
        if complete and self.rows_dropped:
            raise ValueError(
                f"the table has NaN or other missing values, in {causes}; only the trainers leave such rows out"
            )
        if not self.rows:
            why = f": each has a missing value, in {causes}" if causes else ""
            raise ValueError(f"the table has no rows to train on{why}{remedy}")
        total = self.rows + self.rows_dropped
        warn(f"left out {self.rows_dropped:,} of {total:,} rows for missing values in {causes}{remedy}", DataWarning)


def merged(
    left: dict[Key, Value], right: dict[Key, Value], merge: Callable[[Any, Any], Any] = lambda a, b: a.merge(b)
) -> dict[Key, Value]:
    """The entries of both, with those of a shared key merged, by default by their own method."""
    return left | right | {key: merge(left[key], right[key]) for key in left.keys() & right.keys()}


def complete_rows(encoding: Encoding) -> tuple[ChosenRows, RowCounts]:
    """The rows that have no missing value, and the count of the others."""
    if (lost := any_of(encoding.missing.values())) is None:
        return ChosenRows(encoding, slice(None)), RowCounts((len(encoding.batch),))
    chosen = np.flatnonzero(~lost)
    missing = count_masks(encoding.missing)
    return ChosenRows(encoding, chosen), RowCounts((len(chosen),), len(lost) - len(chosen), missing)


def count_rows(
    roles: Roles, inputs: Sequence[Input], time: Input | None, namings: Mapping[str, Naming], batch: Batch
) -> RowCounts:
    """One batch's counts. Features learn only from rows of positive weight, and labels from every row that is used."""
    encoding = Encoding.for_training(batch, roles, [each for each in inputs if each.kind != "category"], time)
    holes = encoding.filled
    texts = {key: batch.text(key).distinct() for key in namings}
    blank_cells = {key: namings[key].missing(text.cells) for key, text in texts.items()}
    blanks = {key: texts[key].by_row(cells) for key, cells in blank_cells.items() if cells.any()}
    for key in [key for key in blanks if not roles.imputes(key) or key in roles.labels.values()]:
        encoding.lose(key, blanks.pop(key))
    (_, chosen), row_counts = complete_rows(encoding)

    used = weights = None
    if row_counts.rows_dropped:
        used = weights = np.zeros(len(batch), np.bool_)
        used[chosen] = True
    if (given := encoding.by_role.get("sample_weight")) is not None:
        weights = given if used is None else np.where(used, given, 0)
    counted = slice(None) if weights is None else np.flatnonzero(weights > 0)

    spellings = {each.name: Spellings.of(texts[each.name], weights) for each in inputs if each.kind == "category"}
    labels = {
        key: spellings[key] if key in spellings and given is None else Spellings.of(texts[key], used)
        for key in roles.labels.values()
    }
    imputed = [each for each in inputs if each.fill is not None] if roles.impute else []
    return replace(
        row_counts,
        filled=count_masks(holes, counted),
        spellings=spellings,
        labels=labels,
        sums={each.name: _sums(encoding[each], weights, holes.get(each.name)) for each in imputed},
        errors=encoding.errors,
        timeline=Timeline.of(encoding.by_role[TIME][chosen]) if time else None,
        ranges=encoding.ranges(inputs, chosen),
        imputed=count_masks(blanks | holes, chosen),
    )


def count_masks(masks: Mapping[str, Mask], rows: slice | Indices = slice(None)) -> dict[str, int]:
    """How many of these rows each mask holds, if it holds any."""
    return {key: count for key, mask in masks.items() if (count := int(np.count_nonzero(mask[rows])))}


def _sums(values: Floats, weights: Floats | Mask | None, missing: Mask | None) -> Floats:
    """Σ s·x and Σ s, over the values that are not missing."""
    if missing is not None:
        values = np.where(missing, 0, values)
        weights = ~missing if weights is None else np.where(missing, 0, weights)
    if weights is None:
        return np.array([values.sum(dtype=np.float64), len(values)])
    return np.array([np.multiply(values, weights, dtype=np.float64).sum(), weights.sum()])

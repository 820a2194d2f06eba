"""The rows that can be used, and what the recipe must learn from them: levels, means and distributions."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import add
from typing import TypeVar

from .._io.names import show
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import Floats
from .._runtime.text import listed
from .batch import name_of
from .functions import Distribution
from .levels import Spellings

Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass(frozen=True)
class RowCounts:
    sizes: tuple[int, ...]  # the rows used of each batch
    rows_dropped: int = 0
    missing: Counter[str] = field(default_factory=Counter)  # key → rows lost for a missing value in it
    filled: Counter[str] = field(default_factory=Counter)  # key → rows used with an imputed number
    spellings: dict[str, Spellings] = field(default_factory=dict)  # of each category
    labels: dict[str, Spellings] = field(default_factory=dict)
    sums: dict[str, Floats] = field(default_factory=dict)  # Σ s·x and Σ s
    distributions: dict[tuple[str, tuple[str, ...]], Distribution] = field(default_factory=dict)  # by transforms too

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
            self.missing + other.missing,
            self.filled + other.filled,
            _merged(self.spellings, other.spellings, Spellings.merge),
            _merged(self.labels, other.labels, Spellings.merge),
            _merged(self.sums, other.sums, add),
            _merged(self.distributions, other.distributions, Distribution.merge),
        )

    def report(self, complete: bool = False, imputable: bool = False) -> None:
        """Warn of dropped rows. Raise if there are no others, or if the table had to be `complete`."""
        causes = listed([f"{show(name_of(key))} ({count:,})" for key, count in self.missing.most_common()])
        remedy = "; impute=True / --impute keeps rows that lack a feature" if imputable else ""
        if complete and self.rows_dropped:
            raise ValueError(
                f"the table has NaN or other missing values, in {causes}; only the trainers leave such rows out"
            )
        if not self.rows:
            why = f": each has a missing value, in {causes}; leave columns out with drop= / --drop" if causes else ""
            raise ValueError(f"the table has no rows to train on{why}{remedy}")
        if self.rows_dropped:
            total = self.rows + self.rows_dropped
            warn(
                f"left out {self.rows_dropped:,} of {total:,} rows for missing values in {causes}{remedy}", DataWarning
            )


def _merged(
    left: Mapping[Key, Value], right: Mapping[Key, Value], merge: Callable[[Value, Value], Value]
) -> dict[Key, Value]:
    return {key: merge(value, right[key]) for key, value in left.items()}

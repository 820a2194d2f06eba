"""Whether the rows of two Dask collections belong together.

A shuffle (as in `shuffle`, `set_index`, `sort_values` and `merge`) leaves a partition's rows in their order of arrival,
which differs from one run to the next. So X and y stay aligned only if they come from one run of it. Their task graphs
may show that they do not, and their indexes may show whether they are aligned all the same.
"""

import re
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# What Dask calls its tasks.
UNORDERED_SHUFFLE = re.compile("diskshuffle|p2pshuffle|hashjoinp2p")
ORDERED_SHUFFLE = re.compile("taskshuffle|simpleshuffle")  # the same order on every run
ORIGIN = re.compile("from|read|array|timeseries")  # a graph with none of these was persisted, and has lost its past

REMEDY = "Keep them in one frame and name the columns, or persist that frame and take both from it"


class Risk(Enum):
    """The risk that two task graphs give rows in different orders, which their indexes must then rule out."""

    NONE = auto()
    PERSISTED_APART = auto()  # there may have been a shuffle
    SHUFFLED_APART = auto()


class Lineage(NamedTuple):
    """What a task graph shows of where its rows came from. Values in memory have an empty one."""

    tasks: frozenset[str] = frozenset()

    @classmethod
    def of(cls, delayed: Any) -> "Lineage":
        return cls(frozenset(str(key[0] if isinstance(key, tuple) else key) for key in delayed.__dask_graph__()))

    @property
    def persisted(self) -> bool:
        return bool(self.tasks) and not any(map(ORIGIN.search, self.tasks))

    @property
    def reordered(self) -> bool:
        return any(map(ORDERED_SHUFFLE.search, self.tasks))

    @property
    def shuffles(self) -> set[str]:
        merges = {task for task in self.tasks if "merge" in task} if self.persisted else set()
        return merges | set(filter(UNORDERED_SHUFFLE.search, self.tasks))

    def risk(self, other: "Lineage") -> Risk:
        if self.shuffles != other.shuffles or self.reordered != other.reordered:
            return Risk.SHUFFLED_APART
        if (self.persisted or other.persisted) and self.tasks.isdisjoint(other.tasks):
            return Risk.PERSISTED_APART
        return Risk.NONE


class IndexComparison(NamedTuple):
    """X's index against a column's. It adds up over partitions, as a label may have moved to another."""

    equal: bool = True
    imbalance: int = 0  # X's labels' hashes less the column's, summed: zero if they are the same labels in any order
    labelled: bool = False  # whether the labels are more than 0, 1, 2… in each partition, which would match anything
    tied: bool = False  # whether rows share a label in a sorted index, where they could swap unseen

    @classmethod
    def of(cls, ours: "pd.Index[Any]", theirs: "pd.Index[Any]", risk: Risk) -> "IndexComparison":
        if not ours.equals(theirs):
            return cls(equal=False, imbalance=_hash_sum(ours) - _hash_sum(theirs))
        if risk is Risk.NONE:
            return cls()
        numbered = ours.name is None and ours.equals(pd.RangeIndex(len(ours)))
        return cls(labelled=not numbered, tied=ours.is_monotonic_increasing and not ours.is_unique)

    def merge(self, other: "IndexComparison") -> "IndexComparison":
        return IndexComparison(
            equal=self.equal and other.equal,
            imbalance=self.imbalance + other.imbalance,
            labelled=self.labelled or other.labelled,
            tied=self.tied or other.tied,
        )

    def check(self, name: str, risk: Risk) -> None:
        if not self.equal and self.imbalance % 2**64 == 0:
            raise ValueError(
                f"X and {name} have the same index labels in different orders, as after a shuffle. {REMEDY}. "
                f"To pair their rows by position, pass {name}.reset_index(drop=True)"
            )
        if risk is Risk.SHUFFLED_APART and (self.tied or not (self.equal and self.labelled)):
            raise unverifiable(name)
        if risk is Risk.PERSISTED_APART and self.tied:
            raise ValueError(
                f"X and {name} were persisted apart and their sorted index repeats labels, so set_index may have left "
                f"their rows in different orders. {REMEDY}"
            )


def unverifiable(name: str) -> ValueError:
    return ValueError(
        f"X and {name} do not come from the same run of a shuffle (a set_index, sort_values or merge), and no index "
        f"shows that their rows are in the same order. {REMEDY}"
    )


def _hash_sum(index: "pd.Index[Any]") -> int:
    return int(pd.util.hash_pandas_object(index).to_numpy().sum(dtype=np.uint64))

"""Which fold each row is in, and a source's rows within one fold or outside it."""

from copy import copy
from dataclasses import dataclass

import numpy as np

from .._kernels import native
from .._plain.spelling import option
from .._rows.blocks import Block
from .._rows.timeline import TIME, Timeline
from .._runtime.numbers import Indices
from .._sources.data import Data


@dataclass(frozen=True)
class Folds:
    """The fold of each row. A fixed hash deals every run of `count` rows, or of groups, one to a fold.

    Folds in time are consecutive spans instead. Each is predicted from those before it, so the first only trains.
    """

    count: int
    of_group: Indices | None = None  # each group's fold
    role: str = "groups"  # of the labels that name the groups

    @classmethod
    def for_data(cls, count: int, data: Data) -> "Folds":
        """Spans of time, or else folds that keep each group's rows together, or each cluster's of the coarser way."""
        if data.timeline:
            return cls.in_time(count, data.timeline)
        roles = ["groups"] if "groups" in data.labels else data.labels.keys() & {"cluster", "cluster2"}
        return cls.of_groups(count, *min((len(data.labels[role]), role) for role in roles)) if roles else cls(count)

    @classmethod
    def of_groups(cls, count: int, groups: int, role: str = "groups") -> "Folds":
        """Folds that keep together the rows with one label."""
        if groups < count:
            labels = f"{option(role.removesuffix('2'))} has {groups:,} label(s)"
            raise ValueError(f"{count:,} folds need as many groups, and {labels}: lower {option('cv')}")
        return cls(count, cls(count).dealt(0, groups), role)

    @classmethod
    def in_time(cls, held_out: int, timeline: Timeline) -> "Folds":
        """A first span of time, and so many later ones to hold out. Their sizes are as equal as ties allow."""
        times, rows = len(timeline.times), int(timeline.rows.sum())
        if times <= held_out:
            advice = f": lower {option('cv')}" if times > 2 else ""
            needed = f"{held_out:,} folds in time need {held_out + 1:,} distinct times"
            raise ValueError(f"{needed}, and {option(TIME)} has {times:,}{advice}")
        later = np.arange(held_out)
        first_rows = rows - (held_out - later) * (rows // (held_out + 1))  # as in scikit-learn's TimeSeriesSplit
        starts = np.searchsorted(timeline.rows.cumsum() - timeline.rows / 2, first_rows)
        starts = np.maximum.accumulate(np.clip(starts - later, 1, times - held_out)) + later  # no span is empty
        return cls(held_out + 1, starts.searchsorted(np.arange(times), "right").astype(np.int32), TIME)

    @property
    def forward(self) -> bool:
        """Whether each fold is predicted only from earlier ones."""
        return self.role == TIME

    def check_rows(self, rows: float) -> None:
        """Refuse more folds than rows."""
        if rows < self.count:
            found = f"are {rows:,.0f}: lower {option('cv')}" if rows > 1 else "is only one sample"
            raise ValueError(f"{self.count:,} folds need as many rows, and there {found}")

    def dealt(self, first: int, numbers: int) -> Indices:
        """The folds of so many consecutive numbers, from `first` on."""
        folds = np.empty(numbers, np.int32)
        native.deal_folds(first, self.count, folds)
        return folds

    def of(self, block: Block) -> Indices:
        """The fold of each of the block's rows."""
        if self.of_group is None:
            return self.dealt(block.first, block.X.shape[0])
        return self.of_group[block.labels[self.role]]


@dataclass(frozen=True)
class Fold:
    """The rows of one fold, and those that train for it. It pickles, to travel to a cluster's workers."""

    folds: Folds
    number: int

    def held_out(self, block: Block) -> Block:
        """A copy of the block's rows that are in the fold."""
        return block.take(np.flatnonzero(self.folds.of(block) == self.number))

    def training(self, block: Block) -> Block:
        """The block with a sample weight only on the rows that train for the fold, so that X need not be copied."""
        block, folds = copy(block), self.folds.of(block)
        rows = folds < self.number if self.folds.forward else folds != self.number
        block.s = rows.astype(np.float64) if block.s is None else np.multiply(block.s, rows, dtype=np.float64)
        return block

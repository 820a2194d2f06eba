"""Which fold each row is in, and a source's rows within one fold or outside it."""

from copy import copy
from dataclasses import dataclass

import numpy as np

from .._kernels import native
from .._plain.spelling import option
from .._rows.blocks import Block
from .._runtime.numbers import Indices, Mask


@dataclass(frozen=True)
class Folds:
    """The fold of each row. A fixed hash deals every run of `count` rows, or of groups, one to a fold."""

    count: int
    of_group: Indices | None = None  # each group's fold
    role: str = "groups"  # of the labels that name the groups

    @classmethod
    def of_groups(cls, count: int, groups: int, role: str = "groups") -> "Folds":
        """Folds that keep together the rows with one label."""
        if groups < count:
            labels = f"{option(role.removesuffix('2'))} has {groups:,} label(s)"
            raise ValueError(f"{count:,} folds need as many groups, and {labels}: lower {option('cv')}")
        return cls(count, cls(count).dealt(0, groups), role)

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
class FoldSide:
    """The rows in one fold, or all the others."""

    folds: Folds
    fold: int
    held_out: bool

    def rows(self, block: Block) -> Mask:
        """Which of the block's rows are on this side."""
        return np.asarray((self.folds.of(block) == self.fold) == self.held_out)

    def weighted(self, block: Block) -> Block:
        """The block with no sample weight on the other side's rows, so that X need not be copied."""
        block, rows = copy(block), self.rows(block)
        block.s = rows.astype(np.float64) if block.s is None else np.multiply(block.s, rows, dtype=np.float64)
        return block

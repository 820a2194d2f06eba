"""Which fold each row is in, and a source's rows within one fold or outside it."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import native
from .._rows.blocks import Block
from .._runtime.numbers import Indices

GROUPS = "groups"  # the role of the labels that keep rows together


@dataclass(frozen=True)
class Folds:
    """A fixed hash of each row's number, or of its group's, which deals every run of `count` numbers one to a fold."""

    count: int
    of_group: Indices | None = None

    @classmethod
    def of_groups(cls, count: int, groups: int) -> "Folds":
        if groups < count:
            raise ValueError(f"{count:,} folds need as many groups, and groups has {groups:,} label(s): lower cv")
        return cls(count, cls(count).dealt(0, groups))

    def dealt(self, first: int, numbers: int) -> Indices:
        folds = np.empty(numbers, np.int32)
        native.deal_folds(first, self.count, folds)
        return folds

    def of(self, block: Block) -> Indices:
        if self.of_group is None:
            return self.dealt(block.first, block.X.shape[0])
        return self.of_group[block.labels[GROUPS]]


@dataclass(frozen=True)
class FoldSide:
    """The rows in one fold, or all the others."""

    folds: Folds
    fold: int
    held_out: bool

    def rows(self, block: Block) -> Any:
        """A mask."""
        return (self.folds.of(block) == self.fold) == self.held_out

    def weighted(self, block: Block) -> Block:
        """With a sample weight of zero for every row of the other side, so that X need not be copied."""
        block, rows = copy(block), self.rows(block)
        block.s = rows.astype(np.float64) if block.s is None else np.multiply(block.s, rows, dtype=np.float64)
        return block

"""The moments of every fold, from one pass."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from .._kernels import native
from .._rows.blocks import Block, SparseBlock
from .._rows.labels import MomentsByLabel
from .._rows.moments import Moments, MomentsOf, checked, log_weight, typical_row
from .._rows.question import Question
from .._rows.source import Source
from .folds import Folds

FEW_DUMMIES = 32  # features: up to here, multiplying a category's zeros beats gathering each fold's rows


class FoldMoments(NamedTuple):
    folds: Folds
    each: dict[int, Moments]  # of the folds that have any weight
    total: Moments


def fold_moments(source: Source, folds: Folds, full: bool) -> FoldMoments:
    """This is the first look at the data, which also finds any bad value."""
    found = source.reduce(_MomentsByFold(folds, full))
    total = checked(reduce(Moments.merge, found))
    if total.rows < folds.count:
        rows = f"are {total.rows:,}: lower cv" if total.rows > 1 else "is only one sample"
        raise ValueError(f"{folds.count:,} folds need as many rows, and there {rows}")
    each = {fold: own for fold, own in enumerate(found) if own.weight}
    if len(each) < 2:
        raise ValueError("sample_weight is zero in every fold but one, so no rows can be held out")
    return FoldMoments(folds, each, total)


@dataclass
class _MomentsByFold(Question[list[Moments]]):
    folds: Folds
    square: bool

    def __post_init__(self) -> None:
        self.numbered = self.folds.of_group is None

    def is_shared(self, block: Block) -> bool:
        """Whether the kernels can sort the rows by fold as they go, which saves copying each fold's."""
        dense = not isinstance(block, SparseBlock) and (not block.categories or block.X.shape[1] <= FEW_DUMMIES)
        return self.square and dense and self.folds.count <= native.SORTED_FOLDS and block.shares_products(True)

    def blocks(self, whole: Block) -> list[Block]:
        return self._by_label().blocks(whole) if self.square else whole.split(whole.X.shape[1] // 8 or 1)

    def answer(self, block: Block) -> list[Moments]:
        found = self._sorted(block) if self.is_shared(block) and block.X.shape[0] else None
        found = found or (self._labelled(block) if self.square else self._diagonals(block))
        for fold, own in enumerate(found):  # only their sum is ever used
            own.log_weight = 0.0 if fold else log_weight(block)
        return found

    def merge(self, left: list[Moments], right: list[Moments]) -> list[Moments]:
        return list(map(Moments.merge, left, right))

    def _by_label(self) -> MomentsByLabel:
        return MomentsByLabel(self.folds.of, self.folds.count)

    def _labelled(self, block: Block) -> list[Moments]:
        stacked = self._by_label().answer(block)
        return [stacked[fold] for fold in range(self.folds.count)]

    def _diagonals(self, block: Block) -> list[Moments]:
        folds = self.folds.of(block)
        try:
            return [MomentsOf(False).answer(block.take(np.flatnonzero(folds == k))) for k in range(self.folds.count)]
        except ValueError:
            block.refuse_bad_values()  # with the row's own number
            raise

    def _sorted(self, block: Block) -> list[Moments] | None:
        """The folds share one origin here. None if no one origin is near all their means, or if a value is bad."""
        rows, count = block.open(block.y, block.s), self.folds.count
        labels = None if self.folds.of_group is None else self.folds.of(block)
        origin = typical_row(rows)
        products, counts = np.empty((count, rows.d + 2, rows.d + 2)), np.empty((count, 2))
        for _ in range(2):
            native.fold_products(rows, block.first, labels, origin, products, counts)
            found, far = [], False
            for fold, (in_fold, counted) in enumerate(counts.tolist()):
                own = Moments(
                    int(in_fold), int(counted), 0, origin.copy(), np.empty(len(origin)), np.empty((len(origin),) * 2)
                )
                own.weight, moved = native.centre(products[fold], True, own.origin, own.offset, own.scatter)
                if not math.isfinite(own.weight):
                    return None
                found.append(own)
                far = far or moved
            if not far:
                return found
            mean = reduce(Moments.merge, found).mean
            origin = np.where(np.any([own.origin != origin for own in found], axis=0), mean, origin)
        return None

"""Each number less what all the categories explain of it, measured on the rows themselves."""

import math
from dataclasses import dataclass

import numpy as np

from ..._rows.blocks import Block
from ..._rows.categorical import CategoricalMatrix
from ..._rows.categorical_block import Slots, slots_of
from ..._rows.factor import TSQR, WholeColumns
from ..._rows.source import Source
from ..._runtime.numbers import Floats, Mask
from .complement import SchurComplement
from .sums import Partition, level_sums


class Remainder:
    def __init__(
        self, complement: SchurComplement, rows: Source, matrix: Floats, ridge: Floats, dummies_basis: Floats
    ) -> None:
        """`matrix` is the complement of the kept features plus their `ridge`, and the basis whitens their dummies."""
        self.complement, self.rows, self.ridge, self.dummies_basis = complement, rows, ridge, dummies_basis
        self.is_dummy = complement.partition.is_dummy(rows.categories)
        self.numbers = np.flatnonzero(~self.is_dummy)
        # Of the kept features, shape (k, numbers): each is a number, less its regression on the dummies.
        self.combinations: Floats = -dummies_basis @ (dummies_basis.T @ matrix[:, self.numbers])
        self.combinations[self.numbers, np.arange(len(self.numbers))] = 1

    def refine(self) -> None:
        """Explain what is left once more, so that only rounding remains. It corrects the complement's means too."""
        complement, numbers, block = self.complement, self.numbers, self.complement.block
        partialled = self._partialled()
        left = level_sums(self.rows.map(partialled), complement.partition)
        by_slot = left.table[:, numbers] + np.outer(left.weights, left.origin[numbers])
        of_ridge = np.where(block.free, block.ridge, 0)[:, None] * block.less_bias(partialled.of_absorbed)
        by_slot -= of_ridge
        by_slot[0] += of_ridge[: block.split].sum(axis=0)
        complement.means[:, numbers] += block.solve(by_slot)

        gradient = left.kept.gram(complement.fit_bias)[:, numbers] + self.ridge[:, None] * self.combinations
        gradient -= complement.means[:, :-1].T @ by_slot / complement.kept.weight
        self.combinations -= self.dummies_basis @ (self.dummies_basis.T @ gradient)

    def root(self) -> Floats:
        """R, with RᵀR the Schur complement of the combinations. A ridge adds a row for each weight that it holds."""
        block, count, partialled = self.complement.block, len(self.numbers), self._partialled()
        of_rows = self.rows.map(partialled.numbers_alone, columns=count).reduce(TSQR(np.zeros(count + 1)))
        penalised = block.free & (block.ridge > 0)
        of_levels = np.sqrt(block.ridge[penalised, None]) * block.less_bias(partialled.of_absorbed)[penalised]
        root = np.vstack([of_rows.matrix[:, :count], of_levels]) / math.sqrt(self.complement.kept.weight)
        return np.vstack([root, np.sqrt(self.ridge[:, None]) * self.combinations])

    def are_whole(self) -> Mask:
        """Which of the numbers themselves are."""
        return self.rows.map(_unchanged_numbers, columns=len(self.numbers)).reduce(WholeColumns())

    def _partialled(self) -> "_Partialled":
        complement, combinations = self.complement, self.combinations
        small = Slots([len(each) for each in self.rows.categories if each not in complement.partition.absorbed])
        of_kept = np.zeros((small.count, len(self.numbers)))
        of_kept[small.levels] = -combinations[self.is_dummy]
        centre, of_absorbed = complement.origin[:-1] @ combinations, complement.means[:, :-1] @ combinations
        return _Partialled(complement.partition, centre, of_absorbed, of_kept)


@dataclass
class _Partialled:
    """A change to blocks: each number loses its centre, and its effects in every category."""

    partition: Partition
    centre: Floats
    of_absorbed: Floats  # shape (slots, numbers)
    of_kept: Floats  # the same for the slots of the kept categories

    def __call__(self, block: Block) -> Block:
        X, numbers = block.X, dict(zip(block.X.numbers, self._numbers(block).T, strict=True))
        columns = [numbers.get(start, column) for start, column in zip(X.starts, X.columns, strict=True)]
        return Block.of(CategoricalMatrix(columns, len(X)), block.y, block.s)

    def numbers_alone(self, block: Block) -> Block:
        return Block.of(self._numbers(block), block.y, block.s)

    def _numbers(self, block: Block) -> Floats:
        kept, absorbed = self.partition.split(block)
        x: Floats = np.stack(list(kept.X.numbers.values()), axis=1)
        x -= self.centre
        for effects, categories in ((self.of_absorbed, absorbed), (self.of_kept, list(kept.X.coded.values()))):
            for category, span in zip(categories, slots_of(categories).spans, strict=True):
                x -= effects[span].take(category.codes + 1, axis=0)
        return x


def _unchanged_numbers(block: Block) -> Block:
    return Block.of(CategoricalMatrix(list(block.X.numbers.values()), len(block.X)), block.y, block.s)

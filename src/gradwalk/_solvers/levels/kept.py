"""The directions that the data determine among the kept features, once the absorbed categories are partialled out.

The Schur complement is a difference of sums, so it loses digits where the categories explain much of a column. Then
the numbers are measured again from the rows. Counts lose none that matter, so dummies never need that.
"""

import math
from dataclasses import dataclass
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from ..._linalg.rank import ColumnRounding, Spectrum, full_rank_basis, gram_spectrum, root_spectrum, spread_over
from ..._rows.blocks import Block
from ..._rows.factor import TSQR, WholeColumns
from ..._rows.source import Source
from ..._runtime.numbers import Floats, Indices, Mask
from .absorbed import SchurComplement
from .sums import Partition, level_sums

NO_VARIANCE = 1e-10  # the share of a dummy's variance that rounding in the sums could leave
TAKES_PART = 1e-8  # a feature's squared share of the null space, from which it counts as dependent


class Directions(NamedTuple):
    basis: Floats  # whitens the kept features, shape (k, rank)
    absorbed: Mask  # the features of which nothing is left
    dependent: Mask  # those, and any that are combinations of each other


def directions(complement: SchurComplement, rows: Source, ridge: Floats, movable: Mask, limit: float) -> Directions:
    """The directions among the movable features. Cholesky's serve, unless some variance is inflated beyond `limit`."""
    x = complement.kept.x
    absorbed, dependent = np.zeros((2, len(movable)), bool)
    ridge = np.where(movable, ridge, 0)
    matrix, variance = complement.within[:-1, :-1] + np.diag(ridge), complement.variance[:-1] + ridge
    basis = full_rank_basis(matrix[np.ix_(movable, movable)], variance[movable], x.mean_square[movable], limit)
    if basis is not None:
        return Directions(spread_over(movable, basis), absorbed, dependent)

    def basis_of(features: Mask, spectrum: Spectrum) -> Floats:
        absorbed[features] = spectrum.vanished
        dependent[features] = (spectrum.vectors**2).sum(axis=1) < 1 - TAKES_PART
        return spread_over(features, spectrum.basis)

    # The dummies come first, so that it is a number which gives way to them.
    is_dummy = complement.partition.is_dummy(rows.categories)
    dummies, numbers = movable & is_dummy, movable & ~is_dummy
    basis = basis_of(dummies, gram_spectrum(matrix[np.ix_(dummies, dummies)], np.sqrt(variance[dummies]), NO_VARIANCE))
    if numbers.any():
        remainders = Remainders(complement, rows, np.flatnonzero(numbers), basis, matrix)
        remainders.refine(ridge)
        rounding = ColumnRounding.of(variance[numbers], x.variance[numbers], x.mean_square[numbers], ridge[numbers] > 0)
        of_numbers = basis_of(numbers, root_spectrum(remainders.root(ridge), rounding, remainders.are_whole))
        basis = np.hstack([basis, remainders.combinations @ of_numbers[numbers]])
    return Directions(basis, absorbed, dependent)


class Remainders:
    """Some of the kept numbers, each less what all the categories explain of it, measured on the rows themselves."""

    def __init__(
        self, complement: SchurComplement, rows: Source, numbers: Indices, dummies_basis: Floats, matrix: Floats
    ) -> None:
        """`matrix` is the complement of the kept features plus their ridge, and the basis whitens their dummies."""
        self.complement, self.rows, self.numbers, self.dummies_basis = complement, rows, numbers, dummies_basis
        self.features = complement.partition.kept[numbers]  # their places among all d
        # Of the kept features, shape (k, numbers): each is a number, less its regression on the dummies.
        self.combinations: Floats = -dummies_basis @ (dummies_basis.T @ matrix[:, numbers])
        self.combinations[numbers, np.arange(len(numbers))] = 1

    def refine(self, ridge: Floats) -> None:
        """Explain what is left once more, so that only rounding remains. It corrects the complement's means too."""
        complement, numbers, block = self.complement, self.numbers, self.complement.block
        left = level_sums(self.rows.map(self._partialling().in_place), complement.partition, block.largest.origins)
        by_slot = left.table[:, numbers] + np.outer(left.weights, left.origin[numbers])
        by_slot -= block.gradient(np.where(block.free, block.ridge, 0)[:, None] * block.weights(self._effects()))
        complement.means[:, numbers] += block.solve(by_slot)

        gradient = left.kept.gram(complement.fit_bias)[:, numbers] + ridge[:, None] * self.combinations
        gradient -= complement.means[:, :-1].T @ by_slot / complement.kept.weight
        self.combinations -= self.dummies_basis @ (self.dummies_basis.T @ gradient)

    def root(self, ridge: Floats) -> Floats:
        """R, with RᵀR the Schur complement of the combinations. A ridge adds a row for each weight that it holds."""
        block, count = self.complement.block, len(self.numbers)
        of_rows = self.rows.map(self._partialling().alone, columns=count).reduce(TSQR(np.zeros(count + 1)))
        penalised = block.free & (block.ridge > 0)
        of_levels = np.sqrt(block.ridge[penalised, None]) * block.weights(self._effects())[penalised]
        root = np.vstack([of_rows.matrix[:, :count], of_levels]) / math.sqrt(self.complement.kept.weight)
        return np.vstack([root, np.sqrt(ridge[:, None]) * self.combinations])

    def are_whole(self) -> Mask:
        """Which of the numbers themselves are whole."""
        numbers = self.rows.map(methodcaller("of_features", self.features), columns=len(self.numbers))
        return numbers.reduce(WholeColumns())

    def _effects(self) -> Floats:
        """What each absorbed slot explains of each combination."""
        return self.complement.means[:, :-1] @ self.combinations

    def _partialling(self) -> "_Partialling":
        complement, partition = self.complement, self.complement.partition
        dummies = {
            each: -np.pad(self.combinations[partition.kept.searchsorted(each)], ((1, 0), (0, 0)))
            for each in self.rows.categories
            if each not in partition.categories
        }
        centre, origins = complement.origin[:-1] @ self.combinations, complement.block.largest.origins
        return _Partialling(self.features, centre, partition, origins, self._effects(), dummies)


@dataclass
class _Partialling:
    """Changes to blocks, in which some numbers lose their centres and their effects in every category."""

    features: Indices
    centre: Floats
    partition: Partition
    slope_origins: Floats
    effects: Floats  # of the absorbed slots, shape (slots, numbers)
    dummies: dict[range, Floats]  # the same for each kept category, by its features

    def alone(self, block: Block) -> Block:
        x = block.of_features(self.features).head(len(block.y)) - self.centre
        terms = [*self.partition.terms(block.X, self.slope_origins), *(block.X.coded[at.start] for at in self.dummies)]
        tables = [*(self.effects[span] for span in self.partition.slots.spans), *self.dummies.values()]
        for term, effects in zip(terms, tables, strict=True):
            of_rows = effects.take(term.codes + 1, axis=0)
            x -= of_rows if term.values is None else of_rows * term.values.T
        return Block.of(x, block.y, block.s)

    def in_place(self, block: Block) -> Block:
        return Block.of(block.X.with_numbers(self.features, self.alone(block).X), block.y, block.s)

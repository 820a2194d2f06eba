"""The dense problem that the kept features pose once the absorbed categories are partialled out of them.

Its matrix is a difference of sums, so it loses digits where the categories explain much of a column. Then the
numbers are measured again from the rows. Counts lose none that matter, so dummies never need that.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._rows.blocks import Block
from ..._rows.categorical import CategoricalMatrix
from ..._rows.categorical_block import slots_of
from ..._rows.factor import triangle
from ..._rows.question import Answer
from ..._rows.views import OfChanged
from ..._runtime.numbers import Floats, Mask
from ..._runtime.parallel import interruptibly
from .sums import Partition

NO_VARIANCE = 1e-10  # the share of a dummy's variance that rounding in the sums could leave
TAKES_PART = 1e-8  # a feature's squared share of the null space, from which it counts as dependent


class Directions(NamedTuple):
    """What the data determine among some features."""

    basis: Floats  # whitens them, shape (features, rank)
    absorbed: Mask  # nothing is left of these
    dependent: Mask  # those, and any that are combinations of each other

    @classmethod
    def of(cls, vectors: Floats, values: Floats, unit: Floats, left: Mask) -> "Directions":
        """From the singular vectors and values that count, of the features that are `left`, in these units."""
        basis, dependent = np.zeros((len(left), len(values))), ~left
        basis[left] = vectors / values / unit[left, None]
        dependent[left] = (vectors * vectors).sum(axis=1) < 1 - TAKES_PART
        return cls(basis, ~left, dependent)


def of_dummies(matrix: Floats, variance: Floats, movable: Mask) -> Directions:
    left = movable & (matrix.diagonal() > NO_VARIANCE * variance)
    unit = np.sqrt(variance)
    values, vectors = interruptibly(np.linalg.eigh, matrix[np.ix_(left, left)] / unit[left] / unit[left, None])
    real = values > NO_VARIANCE
    return Directions.of(vectors[:, real], np.sqrt(values[real]), unit, left)


def of_numbers(root: Floats, rounding: Floats, movable: Mask) -> Directions:
    """In units of each column's rounding, a singular value below 1 is no direction at all."""
    left = movable & (np.linalg.norm(root, axis=0) > rounding)
    scaled = triangle(root[:, left] / rounding[left])
    _, values, vectors = interruptibly(lambda square: np.linalg.svd(square, full_matrices=False), scaled)
    return Directions.of(vectors[values > 1].T, values[values > 1], rounding, left)


@dataclass
class Partialled:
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


@dataclass
class OfNumbers(OfChanged[Answer]):
    """A question for blocks that the change leaves with this many numbers, and no categories."""

    count: int

    def blocks(self, whole: Block) -> list[Block]:
        return whole.split(8 * self.count)


def unchanged_numbers(block: Block) -> Block:
    return Block.of(CategoricalMatrix(list(block.X.numbers.values()), len(block.X)), block.y, block.s)

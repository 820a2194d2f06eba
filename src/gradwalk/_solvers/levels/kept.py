"""The dense problem that the kept features pose once the absorbed categories are partialled out of them.

Its matrix is a difference of sums, so it loses digits where the categories explain much of a column. Then the
numbers are measured again from the rows. Counts lose none that matter, so dummies never need that.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._rows.blocks import Block
from ..._rows.categorical_block import slots_of
from ..._rows.factor import TSQR, QRFactor, triangle
from ..._rows.question import Question
from ..._runtime.numbers import Floats, Mask
from ..._runtime.parallel import interruptibly
from .sums import Partition

NO_VARIANCE = 1e-10  # the share of a dummy's variance that rounding in the sums could leave
NO_SPREAD = 1e-9  # the same for the spread of a number, as measured from the rows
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
class PartialledFactor(Question[QRFactor]):
    """The QR factor of the numbers, less their centre and their effects in every category."""

    partition: Partition
    centre: Floats
    of_absorbed: Floats  # shape (slots, numbers)
    of_kept: Floats  # the same for the slots of the kept categories
    square = True

    def blocks(self, whole: Block) -> list[Block]:
        return whole.split(8 * len(self.centre))

    def answer(self, block: Block) -> QRFactor:
        kept, absorbed = self.partition.split(block)
        x = np.stack(list(kept.X.numbers.values()), axis=1)
        x -= self.centre
        for effects, categories in ((self.of_absorbed, absorbed), (self.of_kept, list(kept.X.coded.values()))):
            for category, span in zip(categories, slots_of(categories).spans, strict=True):
                x -= effects[span].take(category.codes + 1, axis=0)
        return self._plain().answer(Block.of(x, block.y, block.s))

    def merge(self, left: QRFactor, right: QRFactor) -> QRFactor:
        return self._plain().merge(left, right)

    def _plain(self) -> TSQR:
        return TSQR(np.zeros(len(self.centre) + 1))

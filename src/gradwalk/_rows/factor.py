"""Questions for data whose moments have too few digits: its QR factor, and which of its columns are exact."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels import native
from .._runtime.blas import serial_blas
from .._runtime.numbers import Floats, Mask
from .._runtime.parallel import interruptibly
from .blocks import Block
from .moments import Reweighting, row_weights
from .question import Question

QR_ROWS = 1024  # factorised at a time: fewer would repeat the triangle's share of the work more often
LARGEST_WHOLE = 2.0**53  # beyond it every float is whole, and none need be exact


class QRFactor(NamedTuple):
    """R in √s·([x, y] − origin, 1) = QR. It keeps twice the digits of weak directions that the moments do."""

    matrix: Floats  # d + 2 columns

    def centred(self) -> Floats:
        """A root of the scatter of [x, y]. The origin is the mean only to its rounding, which this takes out."""
        z, ones = self.matrix[:, :-1], self.matrix[:, -1]
        return z - np.outer(ones, ones @ z / (ones @ ones))


@dataclass
class TSQR(Question[QRFactor]):
    origin: Floats
    reweighting: Reweighting | None = None
    square = True

    def answer(self, block: Block) -> QRFactor:
        rows = block.open(block.y, row_weights(block, self.reweighting))
        factor = QRFactor(np.empty((0, rows.d + 2)))
        for z in _packed(rows, self.origin):
            factor = self.merge(factor, QRFactor(z.T))
        return factor

    def merge(self, left: QRFactor, right: QRFactor) -> QRFactor:
        both = np.concatenate([left.matrix.T, right.matrix.T], axis=1).T
        return QRFactor(triangle(both) if len(both) > both.shape[1] else both)


class WholeColumns(Question[Mask]):
    """Which features hold only whole numbers, and so have no rounding."""

    def answer(self, block: Block) -> Mask:
        rows = block.open(block.y, None if block.s is None else np.sign(block.s))
        whole = np.ones(rows.d, bool)
        for z in _packed(rows, np.zeros(rows.d + 1)):
            x = z[: rows.d]
            whole &= ((x == np.rint(x)) & (np.abs(x) < LARGEST_WHOLE)).all(axis=1)
        return whole

    def merge(self, left: Mask, right: Mask) -> Mask:
        return left & right


def _packed(rows: native.Rows, origin: Floats) -> Iterator[Floats]:
    """√s·([x, y] − origin, 1), some rows at a time, each as a column."""
    height = max(QR_ROWS, 2 * rows.d)
    for first in range(0, rows.n, height):
        z = np.empty((rows.d + 2, min(height, rows.n - first)))
        native.pack(rows, first, z.shape[1], origin, z)
        yield z


def triangle(matrix: Floats) -> Floats:
    """The R of a QR factorisation."""
    with serial_blas():
        return np.asarray(interruptibly(lambda tall: np.linalg.qr(tall, mode="r"), matrix))

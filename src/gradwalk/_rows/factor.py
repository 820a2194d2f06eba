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
        factor = QRFactor(np.empty((0, block.X.shape[1] + 2)))
        for z in _packed(block.with_weights(row_weights(block, self.reweighting)), self.origin):
            factor = self.merge(factor, QRFactor(z.T))
        return factor

    def merge(self, left: QRFactor, right: QRFactor) -> QRFactor:
        both = np.concatenate([left.matrix.T, right.matrix.T], axis=1).T
        return QRFactor(triangle(both) if len(both) > both.shape[1] else both)


class WholeColumns(Question[Mask]):
    """Which features hold only whole numbers, and so have no rounding."""

    def answer(self, block: Block) -> Mask:
        whole = np.ones(d := block.X.shape[1], bool)
        for z in _packed(block.with_weights(None if block.s is None else np.sign(block.s)), np.zeros(d + 1)):
            x = z[:d]
            whole &= ((x == np.rint(x)) & (np.abs(x) < LARGEST_WHOLE)).all(axis=1)
        return whole

    def merge(self, left: Mask, right: Mask) -> Mask:
        return left & right


def _packed(block: Block, origin: Floats) -> Iterator[Floats]:
    """√s·([x, y] − origin, 1), some rows at a time, each as a column."""
    n, d = block.X.shape
    for part in block.parts(n // max(QR_ROWS, 2 * d)) if n else ():
        z = np.empty((d + 2, part.X.shape[0]))
        native.pack(part.open(part.y, part.s), 0, z.shape[1], origin, z)
        yield z


def triangle(matrix: Floats) -> Floats:
    """The R of a QR factorisation."""
    with serial_blas():
        return np.asarray(interruptibly(lambda tall: np.linalg.qr(tall, mode="r"), matrix))

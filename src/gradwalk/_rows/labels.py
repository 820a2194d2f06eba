"""Sums by label: questions that add up the rows of each fold, cluster or group apart.

Labels are int32 codes from 0 to below a count, and mean the same in every block. A row labelled −1 is left out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._kernels import native
from .._runtime.numbers import INT32, Floats, Indices, packed
from .blocks import Block
from .coded import CodedTerm
from .moments import FAR_ORIGIN, RECENTRINGS, FirstLook, Moments, count_weighted, log_weights
from .question import SQUARE_ROWS, Question
from .questions import TOO_LARGE

Labelling: TypeAlias = str | Callable[[Block], Indices]  # a role in `Block.labels`, or what works them out

ROWS_PER_LABEL = 64  # in a block, at least: with fewer, merging the answers costs more than making them
SPELT_OUT = 256  # products of features for each value in a row. Past it, gathering rows saves more than it costs
GATHERED = 1 << 18  # products in a label's rows, from which gathering them repays its Python


def labels_of(block: Block, labelling: Labelling) -> Indices:
    return packed(block.labels[labelling] if isinstance(labelling, str) else labelling(block), INT32)


def rows_by_code(codes: Indices, wanted: Any) -> Iterator[tuple[int, Indices]]:
    """Each wanted code with its rows, in rising order."""
    rows = np.flatnonzero(np.isin(codes, wanted))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(codes[rows], prepend=-1))
    return zip(codes[rows[starts]].tolist(), np.split(rows, starts[1:]), strict=False)


class LabelSums(NamedTuple):
    """The sums over each label's rows, with a factor f for each row."""

    x: Floats  # Σ f·(x − origin), shape (labels, d)
    total: Floats  # Σ f, shape (labels,)


def label_sums(block: Block, labels: Indices, count: int, factor: Any = None, origin: Any = None) -> LabelSums:
    """Each label's sums. The factor may have either sign, and is 1 by default. The origin is zero by default."""
    d = block.X.shape[1]
    origin = np.zeros(d + 1) if origin is None else np.append(origin, 0.0)
    sums = block.label_sums(factor, origin, [CodedTerm(packed(labels, INT32), count)])
    return LabelSums(sums[1:, :d], sums[1:, d + 1])


@dataclass
class MomentsByLabel(Question[Moments]):
    """A first look at each label's rows."""

    labelling: Labelling
    count: int
    square: bool = True
    numbered: bool = False

    def blocks(self, whole: Block) -> list[Block]:
        n, d = whole.X.shape
        if not self.square:
            return whole.split(d // 8 or 1)
        tall = min(self.count * SQUARE_ROWS * d, n // 2)  # as for any square answer, while two threads have work
        return whole.split(max(self.count * max(ROWS_PER_LABEL, d), tall))

    def answer(self, block: Block) -> Moments:
        n, d = block.X.shape
        labels = labels_of(block, self.labelling)
        gather = not self.square or n * d * d > max(SPELT_OUT * block.X.size, GATHERED * self.count)
        return self._gathered(block, labels) if gather else self._row_by_row(block, labels)

    def merge(self, left: Moments, right: Moments) -> Moments:
        return left.merge(right)

    def _gathered(self, block: Block, labels: Indices) -> Moments:
        each = (block.take(np.flatnonzero(labels == label)) for label in range(self.count))
        try:
            return Moments.stack(list(map(FirstLook(self.square).answer, each)))
        except ValueError:
            block.refuse_bad_values()  # with the row's own number
            raise

    def _row_by_row(self, block: Block, labels: Indices) -> Moments:
        rows = block.open(block.y, block.s)
        count_weighted(block, block.s)
        size, width = rows.d + 1, native.padded(rows.d + 2)
        origins = np.zeros((self.count, width))
        for attempt in range(RECENTRINGS):
            counts, products = np.zeros((2, self.count), np.int64), np.zeros((self.count, size + 1, width))
            native.label_products(rows, labels, not attempt, origins, counts, products)
            squares = products.diagonal(axis1=1, axis2=2)[:, :size]
            if not np.isfinite(squares).all():
                block.refuse_bad_values()
                raise ValueError(TOO_LARGE)
            origin, weight, sums = origins[:, :size].copy(), products[:, size, size], products[:, size, :size]
            offset = sums / np.where(weight > 0, weight, 1)[:, None]
            far = squares > FAR_ORIGIN * (squares - sums * offset)
            if not far.any():
                break
            origins[:, :size] += offset * far
        scatter = products[:, :size, :size] - sums[:, :, None] * offset[:, None, :]
        logs = np.zeros(self.count + 1)
        if block.s is not None:
            logs += np.bincount(labels + 1, log_weights(block.s), self.count + 1)
        return Moments(counts[0], counts[1], weight.copy(), origin, offset, scatter, logs[1:])

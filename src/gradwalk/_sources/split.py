"""A source's rows, dealt at random into a training set and a validation set."""

from dataclasses import dataclass

import numpy as np

from .._kernels import native
from .._plain.spelling import option
from .._rows.blocks import Block
from .._rows.source import Source

SPLIT_STREAM = 0x5851F42D4C957F2D  # mixed into the seed, so that the split is unrelated to the first epoch's order


def hold_back(source: Source, share: float, seed: int) -> tuple[Source, Source]:
    """The rows to train on, and a random share to validate on. Rows that stay in chunks give that share of each."""
    training, held = SplitSide(share, seed, held=False), SplitSide(share, seed, held=True)
    if not source.collected:
        return source.map(training.of, share=1 - share), source.map(held.of, share=share)
    if not 0 < held.count(int(source.rows)) < source.rows:
        raise ValueError(
            f"{option('validation', share)} of {source.rows:,} row(s) leaves none to validate on, or none to train"
        )
    source.collect().refuse_bad_values()  # while the rows still have the user's numbers
    return source.map_once(training.of), source.map_once(held.of)


@dataclass(frozen=True)
class SplitSide:
    """One side of a random split."""

    share: float  # that is held back
    seed: int
    held: bool

    def count(self, rows: int) -> int:
        held = round(self.share * rows)
        return held if self.held else rows - held

    def of(self, block: Block) -> Block:
        """Its rows, in their own order."""
        rows = block.X.shape[0]
        order = np.arange(rows, dtype=np.int64)
        native.Shuffler(self.seed ^ SPLIT_STREAM).shuffle(order)
        is_held = order < round(self.share * rows)
        return block.take(np.flatnonzero(is_held == self.held))

"""A source's rows, dealt at random into a training set and a validation set."""

from functools import partial

import numpy as np

from .._kernels import native
from .._plain.spelling import option
from .._rows.blocks import Block
from .._rows.source import Source

SPLIT_STREAM = 0x5851F42D4C957F2D  # mixed into the seed, so that the split is unrelated to the first epoch's order


def hold_back(source: Source, share: float, seed: int) -> tuple[Source, Source]:
    """The rows to train on, and a random share to validate on. Rows that stay in chunks give that share of each."""
    training, held = (partial(_side, share, seed, is_held) for is_held in (False, True))
    if not source.collected:
        return source.map(training, share=1 - share), source.map(held, share=share)
    if not 0 < round(share * source.rows) < source.rows:
        raise ValueError(
            f"{option('validation', share)} of {source.rows:,} row(s) leaves none to validate on, or none to train"
        )
    source.collect().refuse_bad_values()  # while the rows still have the user's numbers
    return source.map_once(training), source.map_once(held)


def _side(share: float, seed: int, is_held: bool, block: Block) -> Block:
    """The block's rows that are held back, or else the others, in their own order."""
    order = np.arange(block.X.shape[0], dtype=np.int64)
    native.Shuffler(seed ^ SPLIT_STREAM).shuffle(order)
    return block.take(np.flatnonzero((order < round(share * len(order))) == is_held))

"""An even sample of the rows, each with its fold. It serves the held-out residuals and the search for terms."""

from copy import copy
from dataclasses import dataclass

import numpy as np

from .._rows.blocks import Block
from .._rows.question import Question
from .._runtime.numbers import Indices
from .folds import Folds

GOLDEN, KEYS = 2654435761, 1 << 32  # the multiples of the first, modulo the second, are evenly spread over any period
SPARE = 1.1  # times the rows wanted are copied at first, so that weights of zero at random still leave enough
FOLD, KEY = "fold", "key"  # the labels that sampled rows gain


@dataclass
class Sampler(Question[list[Block]]):
    """The `count` rows of positive weight whose numbers have the least keys, so that every source gives the same."""

    folds: Folds
    count: int
    rows: float  # of positive weight; infinite if that is not known in advance
    numbered = True

    def answer(self, block: Block) -> list[Block]:
        keys = np.arange(block.X.shape[0], dtype=np.uint32)
        keys += np.uint32(block.first % KEYS)
        keys *= np.uint32(GOLDEN)
        share = self.count / self.rows or 1
        likely = keys <= int(min(SPARE * share * KEYS, KEYS - 1))
        labelled = copy(block)
        labelled.labels = {**block.labels, FOLD: self.folds.of(block), KEY: keys}
        wanted = likely if block.s is None else likely & (block.s > 0)
        return [labelled if wanted.all() else labelled.take(np.flatnonzero(wanted))]

    def merge(self, left: list[Block], right: list[Block]) -> list[Block]:
        parts = left + right
        return [self.joined(parts)] if sum(len(part.y) for part in parts) > 2 * self.count else parts

    def chosen(self, parts: list[Block]) -> list[tuple[Block, Indices]]:
        """Each part that a pass found, with those of its rows that are in the sample."""
        keys = np.concatenate([part.labels[KEY] for part in parts])
        beyond = np.partition(keys, self.count)[self.count] if len(keys) > self.count else np.inf
        return [(part, np.flatnonzero(part.labels[KEY] < beyond)) for part in parts]

    def joined(self, parts: list[Block]) -> Block:
        """The sample as one block."""
        return Block.joined([part.take(rows) for part, rows in self.chosen(parts)])

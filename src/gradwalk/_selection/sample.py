"""A sample of the rows, which the pass for the folds' moments takes on its way. It gives the held-out residuals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._rows.blocks import Block
from .._rows.source import Source
from .._runtime.numbers import Indices

# With the most rows, a 95% interval's coverage is within about 0.15% of what all the rows would give.
MOST_ROWS, LEAST_ROWS, MOST_NUMBERS = 20_000, 5000, 1 << 19
GOLDEN, KEYS = 2654435761, 1 << 32  # the multiples of the first, modulo the second, are evenly spread over any period


class SampledRows(NamedTuple):
    """Some rows, each with its fold and its key."""

    block: Block
    folds: Indices
    keys: NDArray[np.uint32]


@dataclass(frozen=True)
class Sampler:
    """Keeps the rows of positive weight whose numbers have the least hashes, so every source gives the same."""

    count: int
    last_key: int  # no row with a greater key is likely to be among them

    @classmethod
    def of(cls, source: Source) -> "Sampler":
        count = min(max(MOST_NUMBERS // max(source.columns, 1), LEAST_ROWS), MOST_ROWS)
        share = count / source.rows or 1  # the rows of a cluster are not counted in advance
        return cls(count, int(min(1.02 * share * KEYS, KEYS - 1)))

    def sample(self, block: Block, folds: Indices) -> SampledRows:
        """The block's part of the sample."""
        keys = (np.arange(len(folds), dtype=np.uint32) + np.uint32(block.first % KEYS)) * np.uint32(GOLDEN)
        wanted = keys <= self.last_key
        rows = np.flatnonzero(wanted if block.s is None else wanted & (block.s > 0))
        return self._least(SampledRows(block, folds, keys), rows)

    def merge(self, parts: list[SampledRows]) -> SampledRows:
        """The sample of all the parts' rows."""
        blocks, folds, keys = zip(*parts, strict=True)
        whole = SampledRows(Block.joined(blocks), np.concatenate(folds), np.concatenate(keys))
        return self._least(whole, np.arange(len(whole.keys)))

    def _least(self, found: SampledRows, rows: Indices) -> SampledRows:
        if len(rows) > self.count:
            rows = np.sort(rows[found.keys[rows].argpartition(self.count)[: self.count]])
        if len(rows) == len(found.keys):
            return found
        return SampledRows(found.block.take(rows), found.folds[rows], found.keys[rows])

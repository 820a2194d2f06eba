"""Rows from a file or a cluster, brought into memory for the thousands of passes that some paths take."""

from typing import Any

import numpy as np

from .._rows.blocks import Block
from .._rows.question import Question, Source
from .._sources.memory import InMemory

MOST_NUMBERS = 1 << 26  # in X: 512 MB


def gathered(source: Source, rows: int) -> Source:
    """The source itself, if it is in memory already or is too large to be."""
    if isinstance(source, InMemory) or min(source.stored, rows * source.columns) > MOST_NUMBERS:
        return source
    blocks = source.reduce(_Blocks())
    s = None if blocks[0].s is None else np.concatenate([block.s for block in blocks])
    whole = Block.of(_stacked([block.X for block in blocks]), np.concatenate([block.y for block in blocks]), s)
    whole.labels = {role: np.concatenate([block.labels[role] for block in blocks]) for role in blocks[0].labels}
    return InMemory(whole)


def _stacked(matrices: list[Any]) -> Any:
    if all(isinstance(X, np.ndarray) for X in matrices):
        return np.concatenate(matrices)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(X) for X in matrices], format="csr")


class _Blocks(Question[list[Block]]):
    def answer(self, block: Block) -> list[Block]:
        return [block]

    def merge(self, left: list[Block], right: list[Block]) -> list[Block]:
        return left + right

    def blocks(self, whole: Block) -> list[Block]:
        return [whole]

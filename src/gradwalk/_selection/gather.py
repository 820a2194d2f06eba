"""Rows from a file or a cluster, brought into memory for the thousands of passes that some paths take."""

from .._rows.blocks import Block
from .._rows.question import Source
from .._sources.chunks import blocks_of
from .._sources.memory import InMemory

MOST_NUMBERS = 1 << 26  # in X: 512 MB


def gathered(source: Source, rows: int) -> Source:
    """The source itself, if it is in memory already or is too large to be."""
    if isinstance(source, InMemory) or min(source.stored, rows * source.columns) > MOST_NUMBERS:
        return source
    return InMemory(Block.joined(blocks_of(source)))

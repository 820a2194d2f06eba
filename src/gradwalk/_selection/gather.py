"""Rows from a file or a cluster, brought into memory for the thousands of passes that some paths take."""

from .._rows.blocks import Block
from .._rows.question import Question, Source
from .._sources.memory import InMemory

MOST_NUMBERS = 1 << 26  # in X: 512 MB


def gathered(source: Source, rows: int) -> Source:
    """The source itself, if it is in memory already or is too large to be."""
    if isinstance(source, InMemory) or min(source.stored, rows * source.columns) > MOST_NUMBERS:
        return source
    return InMemory(Block.joined(source.reduce(_Blocks())))


class _Blocks(Question[list[Block]]):
    def answer(self, block: Block) -> list[Block]:
        return [block]

    def merge(self, left: list[Block], right: list[Block]) -> list[Block]:
        return left + right

    def blocks(self, whole: Block) -> list[Block]:
        return [whole]

"""Some of another source's features."""

from dataclasses import dataclass
from typing import Any

from .._rows.blocks import Block
from .._rows.question import Answer, Question, Source

ROWS_A_FEATURE = 4  # the fewest in a block, for each one chosen, that repay a square answer


class SomeColumns:
    """Another source, with all but these features left out."""

    resident: Block | None = None
    categories: tuple[range, ...] = ()  # so few of their levels are chosen that they count as plain features

    def __init__(self, source: Source, chosen: Any) -> None:
        self.source, self.chosen = source, chosen
        self.rows, self.columns, self.itemsize, self.small = source.rows, len(chosen), source.itemsize, source.small
        self.stored = source.stored * len(chosen) / source.columns

    def reduce(self, question: Question[Answer]) -> Answer:
        return self.source.reduce(_Narrowed(question, self.chosen))


@dataclass
class _Narrowed(Question[Answer]):
    question: Question[Answer]
    chosen: Any

    def answer(self, block: Block) -> Answer:
        narrowed = Block.of(block.X[:, self.chosen], block.y, block.s, block.where)
        narrowed.first, narrowed.labels = block.first, block.labels
        return self.question.answer(narrowed)

    def merge(self, left: Answer, right: Answer) -> Answer:
        return self.question.merge(left, right)

    def blocks(self, whole: Block) -> list[Block]:
        return whole.split(ROWS_A_FEATURE * len(self.chosen))

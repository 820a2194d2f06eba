"""Questions put to a source's rows after a change to each block, such as other sample weights. Nothing is stored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from .blocks import Block
from .question import Answer, Question, Source

Change: TypeAlias = Callable[[Block], Block]  # it travels to a cluster's workers, so it must pickle


@dataclass
class OfChanged(Question[Answer]):
    question: Question[Answer]
    change: Change

    def __post_init__(self) -> None:
        self.square = self.question.square

    def is_shared(self, block: Block) -> bool:
        return self.question.is_shared(block)

    def answer(self, block: Block) -> Answer:
        changed = self.change(block)
        changed.first, changed.threads = block.first, block.threads
        return self.question.answer(changed)

    def merge(self, left: Answer, right: Answer) -> Answer:
        return self.question.merge(left, right)


class Changed:
    """A source with the same features as another."""

    resident: Block | None = None

    def __init__(self, source: Source, change: Change) -> None:
        self.source, self.change = source, change
        self.rows, self.columns, self.stored = source.rows, source.columns, source.stored
        self.itemsize, self.small = source.itemsize, source.small
        self.categories = source.categories

    def reduce(self, question: Question[Answer]) -> Answer:
        return self.source.reduce(OfChanged(question, self.change))

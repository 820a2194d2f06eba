"""A pass in which blocks wait until there are enough rows to be worth a large answer."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Generic, NamedTuple

from .._runtime.threads import thread_count
from .blocks import Block
from .question import Answer, Question
from .source import Source

USUAL_ROW = 8  # numbers, where a source does not know its size


class _Backlog(NamedTuple, Generic[Answer]):
    answers: list[Answer]  # one at most
    waiting: list[Block]


@dataclass
class _InBatches(Question[_Backlog[Answer]]):
    question: Question[Answer]
    least_rows: float

    def blocks(self, whole: Block) -> list[Block]:
        return [whole]

    def answer(self, block: Block) -> _Backlog[Answer]:
        return self.merge(_Backlog([], []), _Backlog([], [block]))

    def merge(self, left: _Backlog[Answer], right: _Backlog[Answer]) -> _Backlog[Answer]:
        answers, waiting = left.answers + right.answers, left.waiting + right.waiting
        if sum(block.X.shape[0] for block in waiting) >= self.least_rows:
            answers.append(self.question.answer(Block.joined(waiting)))
            waiting = []
        return _Backlog(answers and [reduce(self.question.merge, answers)], waiting)


def reduce_in_batches(source: Source, question: Question[Answer], answer_size: int) -> Answer:
    """Rows wait until they hold more numbers than their answer will, so the cost is not parts × `answer_size`."""
    if source.collected:
        return source.reduce(question)
    row_size = source.stored / source.rows if source.stored < math.inf else USUAL_ROW
    answers, waiting = source.reduce(_InBatches(question, 2 * answer_size / (row_size + 1)))
    if waiting:
        rest = Block.joined(waiting)
        waiting.clear()
        rest = rest.with_weights(rest.s)  # a block of its own, as a lone one is still the source's
        rest.threads = thread_count()
        answers.append(question.answer(rest))
    return reduce(question.merge, answers)

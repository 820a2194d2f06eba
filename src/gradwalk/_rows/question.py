"""A question is something that adds up over blocks of rows: it answers for one block, and merges two answers."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, TypeVar

from .blocks import Block

SQUARE_ROWS = 8  # the fewest in a block, for each feature, that repay a d×d answer
SLOW_SQUARE = 300  # features past which shorter blocks will do, to keep a second thread busy

Answer = TypeVar("Answer")


class Question(Generic[Answer]):
    """Something that adds up over blocks of rows."""

    square = False  # whether answers are d×d, and so worth making only for blocks of many more than d rows
    numbered = False  # whether it, and those that follow it, need `Block.first` to count the rows of other partitions

    def answer(self, block: Block) -> Answer:
        raise NotImplementedError

    def merge(self, left: Answer, right: Answer) -> Answer:
        raise NotImplementedError

    def is_shared(self, block: Block) -> bool:
        """Whether the kernels spread its answer over their own threads, which hand over far faster than Python's."""
        return False

    def blocks(self, whole: Block) -> list[Block]:
        if not self.square:
            return whole.split()
        n, d = whole.X.shape
        if d > SLOW_SQUARE and n < 2 * SQUARE_ROWS * d:
            return whole.split(max(n // 2, d))
        return whole.split(SQUARE_ROWS * max(d, 1))

    def answer_serially(self, whole: Block) -> Answer:
        """The answer for these rows on one thread, for callers that are already one of many running at once."""
        return reduce(self.merge, map(self.answer, self.blocks(whole)))


@dataclass
class Totals(Question[tuple[Any, ...]]):
    """The sum over all blocks of each number or array that a function gives for one. The function must pickle."""

    of_block: Callable[[Block], Iterable[Any]]
    square: bool = False
    shared: bool = False  # whether the function's work is done by kernels, on their own threads

    def is_shared(self, block: Block) -> bool:
        return self.shared

    def answer(self, block: Block) -> tuple[Any, ...]:
        return tuple(self.of_block(block))

    def merge(self, left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(map(operator.add, left, right))

"""A source puts a question to each of its blocks, and merges the answers in a fixed order.

Only sources know where rows live. Other code asks one (`reduce`), takes a view of one (`map`), or has it bring its rows
together (`collect`).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from .blocks import Block
from .grouping import Grouping
from .question import SQUARE_ROWS, Answer, Question

Change: TypeAlias = Callable[[Block], Block]  # it travels to a cluster's workers, so it must pickle
Chunk: TypeAlias = Callable[[], Block]  # loads some rows


class Source(ABC):
    rows: float  # infinite where it is not known in advance
    columns: int
    stored: float  # how many numbers X holds
    itemsize = 8  # and the bytes of each
    categories: tuple[range, ...] = ()  # the features of each category that it holds as codes
    groupings: tuple[Grouping, ...] = ()  # the same with their slopes, if the rows are a table's
    small = False  # whether the rows are so few that another pass costs next to nothing
    collected = False  # whether `collect` costs neither time nor memory
    resident: Block | None = None  # all the rows, if one call of a kernel can take them

    @abstractmethod
    def reduce(self, question: Question[Answer]) -> Answer:
        """The answer for all the rows, from one pass."""

    def map(self, change: Change, *, columns: int | None = None, share: float = 1.0) -> "Source":
        """A view in which each block is changed as it is read. Nothing is stored.

        A change that leaves other features says how many `columns`, and one that drops rows says what `share` stays.
        """
        return _Mapped(self, change, columns, share)

    def map_once(self, change: Change) -> "Source":
        """A view like `map`'s for many passes: rows that are collected already are changed once and kept."""
        return self.map(change)

    def collect(self, *, by_rows: bool = False) -> Block:
        """All the rows as one block. `by_rows` asks that a dense copy keep each row together, to be read at random."""
        return Block.joined(self.reduce(_AllBlocks()), by_rows=by_rows)

    def chunks(self) -> Sequence[Chunk]:
        """A loader for each run of rows that fits in memory, for visits in any order."""
        return [self.collect]


class _AllBlocks(Question[list[Block]]):
    def blocks(self, whole: Block) -> list[Block]:
        return [whole]

    def answer(self, block: Block) -> list[Block]:
        return [block]

    def merge(self, left: list[Block], right: list[Block]) -> list[Block]:
        return left + right


class _Mapped(Source):
    def __init__(self, source: Source, change: Change, columns: int | None, share: float) -> None:
        self._source, self._change, self._new_columns, self._drops_rows = source, change, columns, share < 1
        self.rows, self.columns = share * source.rows, source.columns if columns is None else columns
        self.stored = share * source.stored * self.columns / max(source.columns, 1)
        self.itemsize, self.small = source.itemsize, source.small
        self.categories = source.categories if columns is None else ()
        self.groupings = source.groupings if columns is None else ()

    def reduce(self, question: Question[Answer]) -> Answer:
        return self._source.reduce(_AfterChange(question, self._change, self._new_columns, self._drops_rows))

    def chunks(self) -> Sequence[Chunk]:
        return [partial(lambda chunk: self._change(chunk()), chunk) for chunk in self._source.chunks()]


@dataclass
class _AfterChange(Question[Answer]):
    question: Question[Answer]
    change: Change
    new_columns: int | None
    drops_rows: bool  # then it sees whole chunks, so that every pass drops the same rows

    def __post_init__(self) -> None:
        self.square, self.numbered = self.question.square, self.question.numbered

    def is_shared(self, block: Block) -> bool:
        return self.new_columns is None and self.question.is_shared(block)

    def blocks(self, whole: Block) -> list[Block]:
        if self.drops_rows:
            return [whole]
        return whole.split(SQUARE_ROWS * self.new_columns) if self.new_columns else self.question.blocks(whole)

    def answer(self, block: Block) -> Answer:
        changed = self.change(block)
        if self.drops_rows:
            return self.question.answer_serially(changed)
        changed.first, changed.threads = block.first, block.threads
        return self.question.answer(changed)

    def merge(self, left: Answer, right: Answer) -> Answer:
        return self.question.merge(left, right)

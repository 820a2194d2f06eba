"""Where rows live. Each source asks every block a question, and merges the answers in a fixed order."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Generic, Protocol, TypeVar

from .._threads import fold
from .blocks import Block

Answer = TypeVar("Answer")


class Question(Generic[Answer]):
    """Something that adds up over blocks of rows."""

    square = False  # whether answers are d×d, and so worth making only for blocks of many more than d rows

    def answer(self, block: Block) -> Answer:
        raise NotImplementedError

    def merge(self, left: Answer, right: Answer) -> Answer:
        raise NotImplementedError

    def blocks(self, whole: Block) -> list[Block]:
        return whole.split(8 * whole.X.shape[1] if self.square else 1)

    def answer_serially(self, whole: Block) -> Answer:
        """For callers that are already one of many running at once."""
        return reduce(self.merge, map(self.answer, self.blocks(whole)))


class Source(Protocol):
    rows: float  # infinite where it is not known in advance
    columns: int
    stored: float  # how many numbers X holds
    small: Block | None  # all the rows, if they are so few that another pass costs next to nothing

    def reduce(self, question: Question[Answer]) -> Answer: ...


class InMemory:
    """One array, shared among threads."""

    def __init__(self, whole: Block) -> None:
        self.whole = whole
        self.rows: float
        self.rows, self.columns = whole.X.shape
        self.stored: float = whole.X.size
        self.small = whole if self.stored + self.rows <= 1 << 15 else None
        self._blocks: dict[bool, list[Block]] = {}

    def reduce(self, question: Question[Answer]) -> Answer:
        if self.small:
            return question.answer(self.small)
        if question.square not in self._blocks:
            self._blocks[question.square] = question.blocks(self.whole)
        return fold(question.answer, self._blocks[question.square], question.merge)


class InParts:
    """A table, whose parts become numbers only while a thread works on them."""

    small: Block | None = None

    def __init__(self, parts: Sequence[Callable[[], tuple[Any, Any, Any]]], rows: float, columns: int) -> None:
        self.parts, self.rows, self.columns = parts, rows, columns
        sample = parts[0]()[0]
        self.stored: float = rows * sample.size / max(sample.shape[0], 1)

    def reduce(self, question: Question[Answer]) -> Answer:
        return fold(lambda part: question.answer_serially(Block.of(*part())), self.parts, question.merge)

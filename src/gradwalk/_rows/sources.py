"""Where rows live. Each source asks every block a question, and merges the answers in a fixed order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, Protocol, TypeVar

from .._threads import fold, thread_count
from .blocks import Block

Answer = TypeVar("Answer")

SMALL = 1 << 15  # numbers: a pass over fewer takes less time than the Python around it
SLAB = 1 << 24  # numbers for one call of a kernel: Ctrl-C is seen only between calls


class Question(Generic[Answer]):
    """Something that adds up over blocks of rows."""

    square = False  # whether answers are d×d, and so worth making only for blocks of many more than d rows

    def answer(self, block: Block) -> Answer:
        raise NotImplementedError

    def merge(self, left: Answer, right: Answer) -> Answer:
        raise NotImplementedError

    def is_shared(self, block: Block) -> bool:
        """Whether the kernels spread its answer over their own threads, which hand over far faster than Python's."""
        return False

    def blocks(self, whole: Block) -> list[Block]:
        return whole.split(8 * whole.X.shape[1] if self.square else 1)

    def answer_serially(self, whole: Block) -> Answer:
        """For callers that are already one of many running at once."""
        return reduce(self.merge, map(self.answer, self.blocks(whole)))


class Source(Protocol):
    rows: float  # infinite where it is not known in advance
    columns: int
    stored: float  # how many numbers X holds
    itemsize: int  # and the bytes of each
    small: bool  # whether the rows are so few that another pass costs next to nothing
    resident: Block | None  # all the rows, if one call of a kernel can take them

    def reduce(self, question: Question[Answer]) -> Answer: ...


class InMemory:
    """One array, shared among threads."""

    def __init__(self, whole: Block) -> None:
        self.whole = whole
        self.rows: float
        self.rows, self.columns = whole.X.shape
        self.stored: float = whole.X.size
        self.itemsize: int = whole.X.dtype.itemsize
        self.small = self.stored + self.rows <= SMALL
        self._slabs = [whole]  # for the kernels' own threads
        if not self.small:
            self._slabs = whole.parts(min(whole.X.size // SLAB, whole.X.shape[0])) if whole.in_place else []
            for slab in self._slabs:
                slab.threads = thread_count()
        self.resident = whole if len(self._slabs) == 1 else None

    def reduce(self, question: Question[Answer]) -> Answer:
        if self.small:
            return question.answer(self.whole)
        if self._slabs and question.is_shared(self.whole):
            return reduce(question.merge, map(question.answer, self._slabs))
        return fold(question.answer, question.blocks(self.whole), question.merge)


class SomeColumns:
    """Another source, with all but these features left out."""

    resident: Block | None = None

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
        return self.question.answer(Block.of(block.X[:, self.chosen], block.y, block.s))

    def merge(self, left: Answer, right: Answer) -> Answer:
        return self.question.merge(left, right)

    def blocks(self, whole: Block) -> list[Block]:
        return whole.split(4 * len(self.chosen))


class InParts:
    """A table, whose parts become numbers only while a thread works on them."""

    itemsize = 8
    small = False
    resident: Block | None = None

    def __init__(self, parts: Sequence[Callable[[], tuple[Any, Any, Any]]], rows: float) -> None:
        sample = parts[0]()[0]
        self.parts, self.rows, self.columns = parts, rows, sample.shape[1]
        self.stored: float = rows * sample.size / max(sample.shape[0], 1)

    def reduce(self, question: Question[Answer]) -> Answer:
        return fold(lambda part: question.answer_serially(Block.of(*part())), self.parts, question.merge)

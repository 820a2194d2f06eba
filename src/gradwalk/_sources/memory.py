"""Rows in one array."""

from functools import reduce

from .._rows.blocks import Block
from .._rows.grouping import Grouping
from .._rows.question import Answer, Question
from .._rows.source import Change, Source
from .._runtime.parallel import tree_reduce
from .._runtime.threads import thread_count

SMALL = 1 << 15  # numbers: a pass over fewer takes less time than the Python around it
SLAB = 1 << 24  # numbers for one call of a kernel: Ctrl-C is seen only between calls


class InMemory(Source):
    """A source whose rows are one block in memory, shared among threads."""

    collected = True

    def __init__(self, whole: Block, groupings: tuple[Grouping, ...] = ()) -> None:
        self.whole, self.groupings = whole, groupings
        self.rows, self.columns = whole.X.shape
        self.stored = whole.X.size
        self.itemsize = whole.X.dtype.itemsize
        self.categories = whole.categories
        self.small = self.stored + self.rows <= SMALL
        self._slabs = [whole]  # for the kernels' own threads
        if not self.small:
            self._slabs = whole.parts(min(whole.X.size // SLAB, whole.X.shape[0])) if whole.in_place else []
            for slab in self._slabs:
                slab.threads = thread_count()
        self.resident = whole if len(self._slabs) == 1 and whole.stored() is whole else None

    def reduce(self, question: Question[Answer]) -> Answer:
        if self.small:
            return question.answer(self.whole)
        if self._slabs and question.is_shared(self.whole):
            return reduce(question.merge, map(question.answer, self._slabs))
        return tree_reduce(question.answer, question.blocks(self.whole), question.merge)

    def map_once(self, change: Change) -> Source:
        return InMemory(change(self.whole), self.groupings)

    def collect(self, *, by_rows: bool = False) -> Block:
        return self.whole

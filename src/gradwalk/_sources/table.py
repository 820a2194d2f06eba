"""Rows in a table, which is read a part at a time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._rows.question import Answer, Question
from .._rows.source import Chunk, Source
from .._runtime.parallel import tree_reduce
from .memory import InMemory

if TYPE_CHECKING:
    from .._columns.training import Training

KEPT_BYTES = 128 << 20  # a smaller table keeps its parts for a solver that makes many passes: time against memory


def table_source(training: "Training") -> Source:
    """The source of a table's training rows, which are one array if the table has one part."""
    from .._columns.groupings import groupings  # it loads Arrow, which arrays do not need

    parts = training.parts
    source = InMemory(parts[0]()) if len(parts) == 1 else InParts(parts, training.row_counts.rows)
    source.groupings = groupings(training.plan.recipe)
    return source


class InParts(Source):
    """A table, whose parts become numbers only while a thread works on them."""

    def __init__(self, parts: Sequence[Chunk], rows: float) -> None:
        sample = parts[0]()
        self.rows, self.columns, self.categories = rows, sample.X.shape[1], sample.categories
        self.stored = rows * sample.X.size / max(sample.X.shape[0], 1)
        self.parts = [lambda: sample, *parts[1:]]
        self._passes = 0

    def reduce(self, question: Question[Answer]) -> Answer:
        """The answer for all the parts. From the second pass on, they are kept in memory if they all fit."""
        keep = self._passes and self.itemsize * (self.stored + self.rows) <= KEPT_BYTES
        self._passes += 1

        def answer(number: int) -> Answer:
            block = self.parts[number]()
            if keep:
                self.parts[number] = lambda: block
            return question.answer_serially(block)

        return tree_reduce(answer, range(len(self.parts)), question.merge)

    def chunks(self) -> Sequence[Chunk]:
        return self.parts

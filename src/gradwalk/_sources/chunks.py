"""A source's rows as mini-batches and validation need them: in one block, chunk by chunk, or dealt into two sets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._kernels import native
from .._rows.batches import AllRows
from .._rows.blocks import Block
from .._rows.question import Answer, Question, Source
from .memory import InMemory
from .table import InParts

# Bytes of numbers. A smaller file is shuffled whole, as an array is. It is fixed, so that a seed means the same on
# every machine.
FITS_IN_MEMORY = 256 << 20
SPLIT_STREAM = 0x5851F42D4C957F2D  # mixed into the seed, so that the split is unrelated to the first epoch's order

Chunk = Callable[[], Block]


def gathered(source: Source, *, whatever_its_size: bool, by_rows: bool) -> Source:
    """A table's parts as one block, if they fit in memory."""
    size = source.itemsize * (source.stored + source.rows)
    if isinstance(source, InParts) and (whatever_its_size or size <= FITS_IN_MEMORY):
        return InMemory(Block.joined(source.reduce(AllRows()), by_rows=by_rows))
    return source


def chunks_of(source: Source) -> Sequence[Chunk]:
    if isinstance(source, InMemory):
        return [lambda: source.whole]
    if isinstance(source, SomeRows):
        return [partial(lambda chunk: source.side.of(chunk()), chunk) for chunk in chunks_of(source.source)]
    assert isinstance(source, InParts)
    return source.parts


def hold_back(source: Source, share: float, seed: int) -> tuple[Source, Source]:
    """The rows to train on, and a random share to validate on. Rows that stay in chunks give that share of each."""
    training, held = Side(share, seed, held=False), Side(share, seed, held=True)
    if not isinstance(source, InMemory):
        return SomeRows(source, training), SomeRows(source, held)
    if not 0 < held.count(int(source.rows)) < source.rows:
        raise ValueError(f"validation={share:g} of {source.rows:,} row(s) leaves none to validate on, or none to train")
    source.whole.refuse_bad_values()  # while the rows still have the user's numbers
    return InMemory(training.of(source.whole)), InMemory(held.of(source.whole))


@dataclass(frozen=True)
class Side:
    """One side of a random split."""

    share: float  # that is held back
    seed: int
    held: bool

    def count(self, rows: int) -> int:
        held = round(self.share * rows)
        return held if self.held else rows - held

    def of(self, block: Block) -> Block:
        """Its rows, in their own order."""
        rows = block.X.shape[0]
        order = np.arange(rows, dtype=np.int64)
        native.Shuffler(self.seed ^ SPLIT_STREAM).shuffle(order)
        is_held = order < round(self.share * rows)
        return block.take(np.flatnonzero(is_held == self.held))


class SomeRows:
    """One side of a source whose rows are not in memory."""

    small = False
    resident: Block | None = None

    def __init__(self, source: Source, side: Side) -> None:
        self.source, self.side = source, side
        self.columns, self.itemsize = source.columns, source.itemsize
        self.categories = source.categories
        share = side.share if side.held else 1 - side.share
        self.rows, self.stored = share * source.rows, share * source.stored

    def reduce(self, question: Question[Answer]) -> Answer:
        return self.source.reduce(_OnSide(question, self.side))


@dataclass
class _OnSide(Question[Answer]):
    question: Question[Answer]
    side: Side

    def blocks(self, whole: Block) -> list[Block]:
        return [whole]

    def answer(self, block: Block) -> Answer:
        return self.question.answer_serially(self.side.of(block))

    def merge(self, left: Answer, right: Answer) -> Answer:
        return self.question.merge(left, right)

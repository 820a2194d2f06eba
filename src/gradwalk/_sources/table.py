"""Rows in a table, which is read a part at a time."""

from collections.abc import Callable, Sequence
from typing import Any

from .._rows.blocks import Block
from .._rows.question import Answer, Question
from .._runtime.threads import fold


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

"""The same rows, with other targets."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._rows.arrays import as_column
from .._rows.blocks import Block
from .._rows.question import Source
from .memory import InMemory
from .table import InParts


def with_targets(source: Source, y: Any) -> Source:
    """For an array or a local table. `y` has one value for each row that is used."""
    y = as_column(y, "y", int(source.rows))
    if isinstance(source, InMemory):
        return InMemory(_replaced(source.whole, y))
    assert isinstance(source, InParts)
    return InParts([partial(_part, part, y) for part in source.parts], source.rows)


def _part(part: Callable[[], Block], y: Any) -> Block:
    return _replaced(part(), y)


def _replaced(block: Block, y: Any) -> Block:
    new = Block.of(block.X, y[block.first : block.first + block.X.shape[0]], block.s, block.where)
    new.first, new.labels = block.first, block.labels
    return new

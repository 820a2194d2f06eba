"""Rows from a file or a cluster, brought into memory for the thousands of passes that some paths take."""

from .._rows.blocks import Block
from .._rows.moments import Moments
from .._rows.source import Source
from .._sources.memory import InMemory

MOST_NUMBERS = 1 << 26  # in X: 512 MB
FEW_CELLS = 1 << 20  # up to so many, categories are quicker as plain columns of zeros and ones


def for_many_passes(source: Source, moments: Moments) -> Source:
    """The source itself, if it is in memory already or is too large to be."""
    cells = moments.rows * source.columns
    spell_out = source.categories and moments.full and cells <= FEW_CELLS
    if (source.collected and not spell_out) or min(source.stored, cells) > MOST_NUMBERS:
        return source
    whole = source.collect()
    if spell_out:
        labels, whole = whole.labels, Block.of(whole.X.toarray(), whole.y, whole.s)
        whole.labels = labels
    return InMemory(whole)

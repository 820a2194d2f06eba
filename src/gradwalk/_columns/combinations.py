"""The category whose levels are the combinations of others' levels that occur, with names like acme^2005."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa

from .._io.arrow import factorize, from_texts, pc, to_numpy
from .batch import TextColumn
from .levels import Levels
from .texts import Codes, pick

SEPARATOR = "^"
_NO_LEVEL = "\\"  # a lone escape, which is part of no level's name


def of_codes(codes: Codes, levels: Levels) -> TextColumn:
    """A category's rows as parts of a combination's name. A backslash goes before any ^ or backslash."""
    rows, found = factorize(codes)
    present = to_numpy(found)
    names = pc.replace_substring_regex(pick(levels.names, present.clip(0)), r"[\\^]", r"\\\0")
    escaped = pa.concat_arrays([names, from_texts([_NO_LEVEL])])
    return TextColumn(pick(escaped, np.where(present < 0, len(present), np.arange(len(present)))), rows)


def combined(parts: Sequence[TextColumn]) -> TextColumn:
    return reduce(_paired, parts)


def _paired(left: TextColumn, right: TextColumn) -> TextColumn:
    width = max(len(right.cells), 1)
    codes, pairs = factorize(left.by_row(np.arange(len(left.cells))) * width + right.by_row(np.arange(width)))
    firsts, seconds = np.divmod(to_numpy(pairs), width)
    separator = from_texts([SEPARATOR])[0]
    names = pc.binary_join_element_wise(pick(left.cells, firsts), pick(right.cells, seconds), separator)
    return TextColumn(names, codes)

"""A sample of a column's distinct values, each with its exact count of rows.

The values with the lowest hashes are kept (a bottom-k sketch), so the sample depends neither on the order of the
rows nor on how they were cut into batches.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._io.arrow import from_numpy
from .batch import EXACT, TextColumn
from .texts import hashes, pick

SIZE = 4096  # distinct values: shares are known to about 2%, and a merge takes under a millisecond
_MARGIN = 256  # four standard deviations of the count of distinct values below a cutoff
_HASHES = 2**64
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Sketch(NamedTuple):
    hashes: NDArray[np.uint64]  # ascending
    values: pa.Array  # text, or numbers
    counts: NDArray[np.int64]

    @classmethod
    def of_text(cls, text: TextColumn) -> "Sketch":
        if text.codes is None:
            return _lowest(hashes(text.cells), text.cells, None)
        counts = text.totals()
        cells = pick(text.cells, counts > 0)
        return _lowest(hashes(cells), cells, counts[counts > 0])

    @classmethod
    def of_numbers(cls, values: NDArray[Any]) -> "Sketch":
        """The sketch of finite numbers. Long integers hash by their own bits, as floats would merge them."""
        floats = np.ascontiguousarray(values, np.float64)
        bits = floats.view(np.uint64)
        if values.dtype.kind in "iu" and (long := np.abs(floats) >= EXACT).any():
            bits = np.where(long, values.astype(np.uint64), bits)
        return _lowest((bits ^ bits >> np.uint64(32)) * _GOLDEN, from_numpy(floats), None)

    def merge(self, other: "Sketch") -> "Sketch":
        values = pa.concat_arrays([self.values, other.values])
        return _lowest(np.append(self.hashes, other.hashes), values, np.append(self.counts, other.counts))

    @property
    def whole(self) -> bool:
        """Whether it holds every distinct value."""
        return len(self.hashes) < SIZE

    @property
    def share(self) -> float:
        """The share of the distinct values that it holds."""
        return 1.0 if self.whole else int(self.hashes[-1]) / _HASHES


def _lowest(hashed: NDArray[np.uint64], values: pa.Array, counts: NDArray[np.int64] | None) -> Sketch:
    """The sketch of these values. Only rows below a cutoff are sorted, which is raised until enough lie below it."""
    cutoff = (SIZE + _MARGIN) * _HASHES // max(len(hashed), 1)
    while True:
        rows = np.flatnonzero(hashed <= np.uint64(min(cutoff, _HASHES - 1)))
        distinct, codes = np.unique(hashed[rows], return_inverse=True)
        if len(distinct) >= SIZE or cutoff >= _HASHES:
            break
        cutoff *= 4
    totals = np.bincount(codes, None if counts is None else counts[rows]).astype(np.int64)
    examples = np.empty(len(distinct), np.intp)  # a row for each; asking for the first would need a slower sort
    examples[codes] = rows
    return Sketch(distinct[:SIZE], pick(values, examples[:SIZE]), totals[:SIZE])

"""A reservoir sample: all the rows if they are few, else a random choice that is the same every time.

Each row gets a random key, and those with the lowest keys stay. That adds up over blocks, so memory is bounded.
"""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.question import Question
from .._runtime.numbers import Floats, Indices
from ._row_names import RowNames

MOST_ROWS, MOST_CELLS = 1_000_000, 4_000_000  # kept in memory: wide data keeps fewer rows
LEAST_ROWS = 2000  # however wide
WORST = 3  # rows named on a plot: more labels would crowd it
ROUNDING = 1e-13  # of the largest prediction: a residual below it is no miss


class Worst(NamedTuple):
    """The rows farthest from a line, of all that were read, the farthest first. A sample would miss most."""

    places: Indices = np.empty(0, np.int64)  # in the input
    fitted: Floats = np.empty(0)
    residuals: Floats = np.empty(0)
    distances: Floats = np.empty(0)  # |residual|·√s

    def farthest(self) -> "Worst":
        missed = np.flatnonzero(self.distances > ROUNDING * np.abs(self.fitted).max(initial=0))
        kept = largest(self.distances, missed, WORST)
        return Worst._make(column[kept] for column in self)

    def joined(self, later: "Worst", offset: int) -> "Worst":
        later = later._replace(places=later.places + offset)
        return Worst._make(map(np.concatenate, zip(self, later, strict=True))).farthest()


@dataclass(frozen=True)
class Sample:
    X: Matrix  # dense, if it has one or two columns. With more, only a sample to train on keeps them
    y: Floats  # on the fitted scale
    s: Floats
    keys: Floats
    fitted: Floats  # zeros, if there is no line yet
    sole_input: Floats | None  # the values of a formula's only column, before it is bent
    total: int  # the usable rows it was drawn from
    read: int  # and those with the unusable ones
    worst: Worst = field(default_factory=Worst)
    row_names: RowNames = field(default_factory=RowNames)

    def thinned(self, most: int) -> Self:
        if len(self.y) <= most:
            return self
        kept = np.sort(np.argpartition(self.keys, most)[:most])
        return replace(self, **{name: values[kept] for name, values in self.by_row().items()})

    def by_row(self) -> dict[str, Any]:
        names = ("X", "y", "s", "keys", "fitted", "sole_input")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @property
    def residuals(self) -> Floats:
        return self.y - self.fitted

    @property
    def weights(self) -> Floats | None:
        """None for unweighted rows, which the kernels read faster."""
        return None if (self.s == 1).all() else self.s

    @property
    def note(self) -> str:
        return f"a random sample: {len(self.y):,} of {self.total:,} rows" if len(self.y) < self.total else ""


class ReservoirSample(Question[Sample]):
    """With a line, the sample also holds its predictions and the rows that it misses by most."""

    def __init__(self, line: Line | None = None) -> None:
        self.line = line

    def answer(self, block: Block) -> Sample:
        return self.of_usable(block, np.ones(block.X.shape[0], bool))

    def of_usable(self, block: Block, usable: Any, sole_input: Floats | None = None) -> Sample:
        """`block` holds those rows of a batch that the mask `usable` marks."""
        block.refuse_bad_values()
        n, d = block.X.shape
        X = block.head(n) if d <= 2 else block.X
        y = np.ascontiguousarray(block.y, np.float64)
        s = np.ones(n) if block.s is None else block.s
        # Blocks of a file do not know their place in it, so their targets tell them apart.
        keys = np.random.default_rng([block.first, zlib.crc32(y.data)]).random(n)
        fitted, worst = np.zeros(n), Worst()
        if self.line is not None:
            fitted = X @ self.line.weights + self.line.bias
            residuals = y - fitted
            worst = Worst(np.flatnonzero(usable), fitted, residuals, np.abs(residuals) * np.sqrt(s)).farthest()
        if d > 2:
            X = np.empty((n, 0)) if self.line is not None else X if isinstance(X, np.ndarray) else X.tocsr()
        return _bounded(Sample(X, y, s, keys, fitted, sole_input, n, len(usable), worst))

    def merge(self, left: Sample, right: Sample) -> Sample:
        later = right.by_row()
        joined = {name: _stacked(values, later[name]) for name, values in left.by_row().items()}
        worst = left.worst.joined(right.worst, left.read)
        return _bounded(
            replace(left, **joined, total=left.total + right.total, read=left.read + right.read, worst=worst)
        )


def largest(values: Floats, among: Indices, count: int) -> Indices:
    """The places of the largest values, in falling order."""
    if len(among) > count:
        among = np.sort(among[np.argpartition(-values[among], count)[:count]])
    return among[np.argsort(-values[among], kind="stable")]


def _stacked(top: Any, bottom: Any) -> Any:
    if isinstance(top, np.ndarray) and isinstance(bottom, np.ndarray):
        return np.concatenate([top, bottom])
    return sparse.vstack([sparse.csr_array(top), sparse.csr_array(bottom)], format="csr")


def _bounded(sample: Sample) -> Sample:
    stored = max(sample.X.size // max(len(sample.y), 1), 1)  # a row; of a sparse matrix, its entries
    return sample.thinned(min(max(MOST_CELLS // stored, LEAST_ROWS), MOST_ROWS))

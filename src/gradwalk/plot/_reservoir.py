"""A reservoir sample: all the rows if they are few, else a random choice that is the same every time.

Each row gets a random key, and those with the lowest keys stay. That adds up over blocks, so memory is bounded.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._rows.line import Line
from .._rows.question import Question
from .._runtime.numbers import Floats, Indices

MOST_ROWS, MOST_CELLS = 1_000_000, 4_000_000  # kept in memory: wide data keeps fewer rows
LEAST_ROWS = 2000  # however wide
WORST = 3  # rows named on a plot: more labels would crowd it


@dataclass(frozen=True)
class Shortlist:
    """The rows that rank highest by some measures, of all that were read. A random sample would miss most of them."""

    places: Indices  # in the input
    columns: Mapping[str, Floats]  # each with a number for every place
    quotas: Mapping[str, int]  # for each column that ranks the rows, how many of the highest stay
    read: int  # rows, whether they were ranked or not

    def trimmed(self) -> Self:
        """The list without the rows that no quota has room for."""
        if len(self.places) <= sum(self.quotas.values()):
            return self
        kept = np.unique(np.concatenate([self.highest(name, quota) for name, quota in self.quotas.items()]))
        columns = {name: values[kept] for name, values in self.columns.items()}
        return replace(self, places=self.places[kept], columns=columns)

    def merge(self, later: Self) -> Self:
        """The list for these rows and those that follow them."""
        places = np.concatenate([self.places, later.places + self.read])
        columns = {name: np.concatenate([values, later.columns[name]]) for name, values in self.columns.items()}
        return replace(self, places=places, columns=columns, read=self.read + later.read).trimmed()

    def highest(self, name: str, count: int) -> Indices:
        """The positions in this list of a column's largest values, the largest first."""
        falling = -self.columns[name]
        among = np.sort(np.argpartition(falling, count)[:count]) if len(falling) > count else np.arange(len(falling))
        return among[np.argsort(falling[among], kind="stable")]


@dataclass(frozen=True)
class RowSample:
    """The rows that a plot is drawn from."""

    X: Matrix  # dense, if it has one or two columns. With more, only a sample to train on keeps them
    y: Floats  # on the fitted scale
    s: Floats
    keys: Floats
    fitted: Floats  # zeros, if there is no line yet
    sole_input: Floats | None  # the values of a formula's only column, before it is bent
    total: int  # the usable rows it was drawn from
    worst: Shortlist  # the rows farthest from the line, by |residual|·√s
    index: Any = None  # of the input, if that is pandas'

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
        """The sample weights, or None if all are 1, which the kernels read faster."""
        return None if (self.s == 1).all() else self.s

    @property
    def note(self) -> str:
        return f"a random sample: {len(self.y):,} of {self.total:,} rows" if len(self.y) < self.total else ""


class ReservoirSample(Question[RowSample]):
    """Draws a sample of the rows. With a line, the sample also holds its predictions and its worst misses."""

    def __init__(self, line: Line | None = None) -> None:
        self.line = line

    def answer(self, block: Block) -> RowSample:
        return self.of_usable(block, np.ones(block.X.shape[0], bool))

    def of_usable(self, block: Block, usable: Any, sole_input: Floats | None = None) -> RowSample:
        """The sample of a block that holds only those rows of the input which the mask `usable` marks."""
        block.refuse_bad_values()
        n, d = block.X.shape
        X = block.head(n) if d <= 2 else block.X
        y = np.ascontiguousarray(block.y, np.float64)
        s = np.ones(n) if block.s is None else block.s
        # Blocks of a file do not know their place in it, so their targets tell them apart.
        keys = np.random.default_rng([block.first, zlib.crc32(y.data)]).random(n)
        fitted = np.zeros(n) if self.line is None else X @ self.line.weights + self.line.bias
        misses = {"fitted": fitted, "residual": y - fitted, "distance": np.abs(y - fitted) * np.sqrt(s)}
        worst = Shortlist(np.flatnonzero(usable), misses, {"distance": WORST}, len(usable)).trimmed()
        if d > 2:
            X = np.empty((n, 0)) if self.line is not None else block.spelt_out()
        return _bounded(RowSample(X, y, s, keys, fitted, sole_input, n, worst))

    def merge(self, left: RowSample, right: RowSample) -> RowSample:
        later = right.by_row()
        joined = {name: _stacked(values, later[name]) for name, values in left.by_row().items()}
        return _bounded(replace(left, **joined, total=left.total + right.total, worst=left.worst.merge(right.worst)))


def _stacked(top: Any, bottom: Any) -> Any:
    if isinstance(top, np.ndarray) and isinstance(bottom, np.ndarray):
        return np.concatenate([top, bottom])
    return sparse.vstack([sparse.csr_array(top), sparse.csr_array(bottom)], format="csr")


def _bounded(sample: RowSample) -> RowSample:
    stored = max(sample.X.size // max(len(sample.y), 1), 1)  # a row; of a sparse matrix, its entries
    return sample.thinned(min(max(MOST_CELLS // stored, LEAST_ROWS), MOST_ROWS))

"""The rows behind a plot: all of them if they are few, else a random choice that is the same every time.

Each row gets a random key, and those with the lowest keys stay. That adds up over blocks, so memory is bounded.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from pandas import DataFrame
from scipy import sparse

from .._columns.recipe import Factor, Input, Recipe
from .._model.model import Model
from .._rows.arrays import Matrix
from .._rows.blocks import Block
from .._rows.new_block import NewBlock
from .._rows.question import Question
from .._runtime.numbers import Floats, Mask
from .._runtime.pairing import index_of
from .._runtime.text import unnamed_features
from .._sources.data import open_data
from .._sources.memory import InMemory
from ._extremes import WORST, Shortlist

MOST_ROWS, MOST_CELLS = 1_000_000, 4_000_000  # kept in memory: wide data keeps fewer rows
LEAST_ROWS = 2000  # however wide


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


class TrainingSample(NamedTuple):
    sample: RowSample
    recipe: Recipe
    fit_bias: bool  # as it was asked for, unless a formula has no intercept


def as_trained(X: Any, y: Any, options: Mapping[str, Any], fit_bias: bool = True) -> TrainingSample:
    """The rows as a trainer would read them, and what their columns are."""
    with open_data(X, y, options, fit_bias=fit_bias) as data:
        recipe = data.table.recipe if data.table else None
        names = unnamed_features(data.source.columns)
        return TrainingSample(data.source.reduce(_Reservoir()), recipe or Recipe.plain(names, "y"), data.fit_bias)


def as_seen_by(model: Model, X: Any, y: Any, sample_weight: Any = None) -> RowSample:
    """The rows as this model reads them. Those of a table that it cannot score are left out."""
    if not isinstance(model, Model):
        raise TypeError(f"this plot takes one Model, not a {type(model).__name__}")
    if isinstance(X, RowSample):  # several panels share one
        return X
    reservoir = _Reservoir(model)
    rows = model.new_rows(X, y, sample_weight)
    sample = rows.reduce(partial(reservoir.of_new_rows, bent_input(model.recipe)), reservoir.merge)
    if not sample.s.any():
        raise ValueError(f"there is nothing to plot: no row has both a prediction and a value of {model.target}")
    return replace(sample, index=index_of(X))


def bent_input(recipe: Recipe) -> Input | None:
    """The model's only column, if it is a number or a date that is not simply its only feature."""
    if len(recipe.inputs) != 1 or recipe.inputs[0].kind == "category":
        return None
    if recipe.inputs[0].kind == "date" and recipe.categories:  # hours or weekdays are too fine to draw along years
        return None
    return None if recipe.products == ((Factor(recipe.inputs[0]),),) else recipe.inputs[0]


@dataclass
class _Reservoir(Question[RowSample]):
    """Draws a sample of the rows. With a model, the sample also holds its predictions and its worst misses."""

    model: Model | None = None

    def answer(self, block: Block, usable: Mask | None = None, sole_input: Floats | None = None) -> RowSample:
        """The sample of a block, which may hold only those rows of the input that are `usable`."""
        block.refuse_bad_values()
        n, d = block.X.shape
        X = block.head(n) if d <= 2 else block.X
        y = np.ascontiguousarray(block.y, np.float64)
        s = np.ones(n) if block.s is None else block.s
        # Blocks of a file do not know their place in it, so their targets tell them apart.
        keys = np.random.default_rng([block.first, zlib.crc32(y.data)]).random(n)
        fitted = X @ self.model.weights + self.model.bias if self.model else np.zeros(n)
        misses = {"fitted": fitted, "residual": y - fitted, "distance": np.abs(y - fitted) * np.sqrt(s)}
        usable = np.ones(n, bool) if usable is None else usable
        worst = Shortlist(DataFrame(misses, np.flatnonzero(usable), copy=False), {"distance": WORST}, len(usable))
        if d > 2:
            X = np.empty((n, 0)) if self.model else block.spelt_out()
        return _bounded(RowSample(X, y, s, keys, fitted, sole_input, n, worst.trimmed()))

    def of_new_rows(self, bent: Input | None, rows: NewBlock) -> RowSample:
        if rows.as_read is None:  # an array, which comes whole
            return InMemory(rows.training_block()).reduce(self)
        complete = rows.complete()
        return self.answer(rows.training_block(), complete, rows.as_read(bent.name)[complete] if bent else None)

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

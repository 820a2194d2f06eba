"""The rows behind a plot: all of them if they are few, else a random sample that is the same every time.

Each row draws a ticket, and the lowest tickets stay. That adds up over blocks, so memory is bounded.
"""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import zip_longest
from typing import Any

import numpy as np
from scipy import sparse

from .._columns.new_rows import Encoded
from .._columns.recipe import Recipe
from .._model.model import Model
from .._rows.arrays import Matrix, as_column
from .._rows.blocks import Block
from .._rows.question import Question
from .._runtime.numbers import Floats
from .._runtime.options import is_label
from .._runtime.pairing import check_row_order
from .._sources.data import is_dask, is_table, open_data

MOST_ROWS, MOST_CELLS = 1_000_000, 4_000_000  # kept in memory: wide data keeps fewer rows
LEAST_ROWS = 2000  # however wide


@dataclass(frozen=True)
class Sample:
    X: Matrix  # dense, if it has one or two columns
    y: Floats
    s: Floats
    tickets: Floats
    total: int  # the rows it was drawn from

    def thinned(self, most: int) -> "Sample":
        if len(self.y) <= most:
            return self
        kept = np.sort(np.argpartition(self.tickets, most)[:most])
        return Sample(self.X[kept], self.y[kept], self.s[kept], self.tickets[kept], self.total)

    @property
    def weights(self) -> Floats | None:
        """None for unweighted rows, which the kernels read faster."""
        return None if (self.s == 1).all() else self.s

    @property
    def note(self) -> str:
        return f"a random sample: {len(self.y):,} of {self.total:,} rows" if len(self.y) < self.total else ""


class Lottery(Question[Sample]):
    def answer(self, block: Block) -> Sample:
        block.refuse_bad_values()
        n, d = block.X.shape
        y = np.ascontiguousarray(block.y, np.float64)
        s = np.ones(n) if block.s is None else block.s
        # Blocks of a file do not know their place in it, so their targets tell them apart.
        tickets = np.random.default_rng([block.first, zlib.crc32(y.data)]).random(n)
        return self._bounded(Sample(block.head(n) if d <= 2 else block.X, y, s, tickets, n))

    def merge(self, left: Sample, right: Sample) -> Sample:
        stack = partial(sparse.vstack, format="csr") if sparse.issparse(left.X) else np.vstack
        y, s, tickets = map(np.concatenate, ((left.y, right.y), (left.s, right.s), (left.tickets, right.tickets)))
        return self._bounded(Sample(stack([left.X, right.X]), y, s, tickets, left.total + right.total))

    def _bounded(self, sample: Sample) -> Sample:
        return sample.thinned(min(max(MOST_CELLS // sample.X.shape[1], LEAST_ROWS), MOST_ROWS))


def as_trained(X: Any, y: Any, options: Mapping[str, Any]) -> tuple[Sample, Recipe]:
    """The rows as a trainer would read them, and what their columns are."""
    with open_data(X, y, options) as data:
        recipe = data.table.recipe if data.table else None
        names = (f"x{j + 1}" for j in range(data.source.columns))
        return data.source.reduce(Lottery()), recipe or Recipe.plain(names, "y")


def as_seen_by(model: Model, X: Any, y: Any, sample_weight: Any = None) -> Sample:
    """The rows as this model reads them. Those of a table that it cannot score are left out."""
    if not is_table(X := X if is_dask(X) else model.as_table(X)):
        sample, _ = as_trained(X, y, {"sample_weight": sample_weight})
    elif is_dask(X):
        from .._sources.dask import gather

        if not (sample_weight is None or is_label(sample_weight)):
            raise ValueError("to plot a Dask frame, make sample_weight one of its columns and give the name")
        sample = gather(X, y, partial(_of_table, model, s=sample_weight), Lottery().merge)
    else:
        sample = _of_table(model, X, y, sample_weight)
    if sample.X.shape[1] != len(model.weights):
        raise ValueError(f"X has {sample.X.shape[1]} feature(s), but there are {len(model.weights)} weight(s)")
    if not sample.total:
        raise ValueError(f"there is nothing to plot: no row has both a prediction and a value of {model.target}")
    return sample


def _of_table(model: Model, table: Any, y: Any, s: Any) -> Sample:
    check_row_order(table, y=y, sample_weight=s)

    def parts() -> Iterator[Sample]:
        targets = _beside(model, table, model.target if y is None else y, "y")
        weights = () if s is None else _beside(model, table, s, "sample_weight")
        for (rows, y_part), weighted in zip_longest(targets, weights):
            s_part = weighted[1] if weighted else np.ones(len(y_part))
            good = rows.usable & ~np.isnan(y_part) & ~np.isnan(s_part)
            yield Lottery().answer(Block.of(rows.X[good], y_part[good], s_part[good]))

    return reduce(Lottery().merge, parts())


def _beside(model: Model, table: Any, column: Any, name: str) -> Iterator[tuple[Encoded, Any]]:
    """Each batch of rows with its part of a column, which the table holds by that name or the user gave."""
    if is_label(column):
        yield from ((rows, rows.y) for rows, *_ in model.predictor.batches(table, column))
        return
    values, end = as_column(column, name, np.size(column)), 0
    values = model.recipe.on_fitted_scale(values) if name == "y" else values
    for rows, *_ in model.predictor.batches(table):
        end += len(rows.usable)
        if end <= len(values):
            yield rows, values[end - len(rows.usable) : end]
    as_column(values, name, end)  # refuses a length that differs

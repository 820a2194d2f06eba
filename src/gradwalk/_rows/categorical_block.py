"""A block whose X is numbers and category codes. The dummies' products come from sums by level."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from .._kernels import native
from .._runtime.cached import cached_property
from .._runtime.numbers import Floats, Indices
from .blocks import OWN_PRODUCTS, Block, DenseBlock
from .categorical import CategoricalMatrix, Category


class Slots:
    """Every level of some categories, in one run. Each category starts with a slot for its baseline."""

    def __init__(self, widths: Sequence[int]) -> None:
        *self.baselines, self.count = accumulate((width + 1 for width in widths), initial=0)
        self.spans = [slice(start, start + width + 1) for start, width in zip(self.baselines, widths, strict=True)]

    @cached_property
    def levels(self) -> Indices:
        """The slots that are features."""
        return np.delete(np.arange(self.count), self.baselines)

    def labels(self, categories: Sequence[Category]) -> native.Columns:
        return native.Columns([each.codes for each in categories], [start + 1 for start in self.baselines])


def slots_of(categories: Sequence[Category]) -> Slots:
    return Slots([each.width for each in categories])


def slot_sums(
    rows: native.Rows, origin: Floats, labels: Sequence[Category], crossed: Sequence[Category] = ()
) -> tuple[Floats, Floats]:
    """For each slot of the labels: Σ s·([x, y] − origin, 1); and Σ s within each slot of the crossed categories."""
    down, across, width = slots_of(labels), slots_of(crossed), native.padded(rows.d + 2)
    sums = np.zeros((down.count, width + native.padded(across.count)))
    columns = down.labels(labels)
    native.label_sums(rows, columns, columns if crossed is labels else across.labels(crossed), origin, sums)
    sums, table = sums[:, : rows.d + 2], sums[:, width : width + across.count]
    if crossed is labels:
        table = table + table.T
        np.fill_diagonal(table, sums[:, -1])
    return sums, table


class CategoricalBlock(DenseBlock):
    __slots__ = ()
    X: CategoricalMatrix

    @property
    def categories(self) -> tuple[range, ...]:
        return self.X.categories

    def _view(self, y: Any, s: Any) -> native.Rows:
        X = self.X
        numeric = native.Columns(list(X.numbers.values()), X.numbers)
        coded = native.Columns([each.codes for each in X.coded.values()], X.coded)
        return native.CategoricalRows(*X.shape, numeric, coded, y, s)

    def numbers(self) -> Block:
        """These rows without their categories."""
        numbers = CategoricalBlock(CategoricalMatrix(list(self.X.numbers.values()), len(self.X)), self.y, self.s)
        numbers.threads = self.threads
        return numbers

    def label_sums(self, s: Any, origin: Floats, labels: Sequence[Category]) -> Floats:
        """Σ s·([x, y] − origin, 1) for each slot of the labels, shape (slots, d + 2)."""
        X, d = self.X, self.X.shape[1]
        dense, crossed = np.array([*X.numbers, d, d + 1]), list(X.coded.values())
        sums, table = slot_sums(self.numbers().open(self.y, s), origin[dense[:-1]], labels, crossed)
        out = np.empty((len(sums), d + 2))
        out[:, dense] = sums
        for features, span in zip(X.categories, slots_of(crossed).spans, strict=True):
            place = slice(features.start, features.stop)
            out[:, place] = table[:, span][:, 1:]
            if origin[place].any():
                out[:, place] -= np.outer(sums[:, -1], origin[place])
        return out

    def shares_products(self, full: bool) -> bool:
        return not full or len(self.X.numbers) <= OWN_PRODUCTS

    def products(self, rows: Any, origin: Floats, full: bool) -> Floats:
        X = self.X
        if not X.coded:
            return super().products(rows, origin, full)
        d, categories = X.shape[1], list(X.coded.values())
        dense = np.array([*X.numbers, d, d + 1])  # of z: the numbers, the target and the 1
        dummies = np.concatenate([np.arange(each.start, each.stop) for each in X.categories])
        numbers, dense_origin = self.numbers(), origin[dense[:-1]]
        rows = numbers.open(self.y, rows.sample_weights)
        among_dense = numbers.products(rows, dense_origin, full)

        slots = slots_of(categories)
        levels = slots.levels
        sums, table = slot_sums(rows, dense_origin, categories, categories if full else ())
        weights = sums[:, -1]
        moved = np.flatnonzero(origin[dummies])
        features = dummies[moved]
        shifted = _shifted_dummies(slots, levels[moved], origin[features])
        if not full:
            out = np.empty((2, d + 2))
            out[:, dense], out[:, dummies] = among_dense, weights[levels]
            out[:, features] = shifted @ weights, shifted**2 @ weights
            return out

        out = np.empty((d + 2, d + 2))
        out[np.ix_(dense, dense)] = among_dense
        out[np.ix_(dummies, dummies)] = table.take(levels, axis=0).take(levels, axis=1)
        out[np.ix_(dummies, dense)] = sums[levels]
        out[np.ix_(dense, dummies)] = sums[levels].T
        if len(features):
            with_slots, lines = shifted @ table, np.empty((len(features), d + 2))
            lines[:, dense], lines[:, dummies] = shifted @ sums, with_slots[:, levels]
            lines[:, features] = with_slots @ shifted.T
            out[features], out[:, features] = lines, lines.T
        return out

    def predict(self, w: Floats, b: float, out: Floats) -> bool:
        finite = super().predict(w, b, out)
        self.X.add_average_effects(w, out)
        return finite

    @staticmethod
    def _stack(matrices: Sequence[Any]) -> CategoricalMatrix:
        return CategoricalMatrix.stack(matrices)

    def head(self, count: int) -> Floats:
        return self.X[:count].toarray()

    def _bad_cell(self) -> tuple[int, int, float] | None:
        cells = (
            (int(row), feature, values[row])
            for feature, values in self.X.numbers.items()
            for row in np.flatnonzero(~np.isfinite(values))[:1]
        )
        return min(cells, default=None)


def _shifted_dummies(slots: Slots, chosen: Indices, origins: Floats) -> Floats:
    """Each less its origin, as a sum over its category's slots. So nothing cancels where one is nearly always 1."""
    shifted = np.zeros((len(chosen), slots.count))
    for dummy, slot, origin in zip(shifted, chosen.tolist(), origins, strict=True):
        dummy[slots.spans[bisect(slots.baselines, slot) - 1]] = -origin
        dummy[slot] += 1
    return shifted

"""A matrix of numbers and category codes, which stands for the one with dummy columns and never makes them."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._runtime.numbers import FLOAT64, Floats, Indices, packed

BASELINE = -1  # the code of a level with no feature of its own
AVERAGE = -2  # in predicting only: the code of a row that gets the category's average effect
INT32 = np.dtype(np.int32)


class Category(NamedTuple):
    """`width` features, of which each row has a 1 in the one that its code names."""

    codes: Indices
    width: int
    shares: Floats | None = None  # the features of a row whose code is AVERAGE, shape (width,)


Column: TypeAlias = Floats | Category


class CategoricalMatrix:
    """Its columns are in the features' order. Contiguous float64 numbers and int32 codes are not copied."""

    ndim = 2
    dtype = FLOAT64

    def __init__(self, columns: Sequence[Any], rows: int) -> None:
        self.columns: list[Column] = [
            each._replace(codes=packed(each.codes, INT32)) if isinstance(each, Category) else packed(each)
            for each in columns
            if not isinstance(each, Category) or each.width
        ]
        widths = (each.width if isinstance(each, Category) else 1 for each in self.columns)
        *self.starts, features = accumulate(widths, initial=0)
        self.shape = rows, features
        self.size = rows * len(self.columns)  # what is stored, as for a sparse matrix

        placed = list(zip(self.starts, self.columns, strict=True))
        self.numbers = {start: each for start, each in placed if not isinstance(each, Category)}
        self.coded = {start: each for start, each in placed if isinstance(each, Category)}
        self.categories = tuple(range(start, start + each.width) for start, each in self.coded.items())

    @classmethod
    def stack(cls, parts: Sequence["CategoricalMatrix"]) -> "CategoricalMatrix":
        """The rows of each part in turn."""

        def joined(pieces: tuple[Any, ...]) -> Column:
            if not isinstance(pieces[0], Category):
                return np.concatenate(pieces)
            shares = next((piece.shares for piece in pieces if piece.shares is not None), None)
            return Category(np.concatenate([piece.codes for piece in pieces]), pieces[0].width, shares)

        columns = zip(*(part.columns for part in parts), strict=True)
        return cls(list(map(joined, columns)), sum(map(len, parts)))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> "CategoricalMatrix":
        """X[rows] or X[rows, features], each a slice, a mask or indices. The features must be in their order."""
        if isinstance(key, tuple):
            rows, features = key
            return self[rows]._of_features(np.arange(self.shape[1])[features])
        if isinstance(key, slice):
            count = len(range(len(self))[key])
        else:
            key = np.asarray(key)
            key = np.flatnonzero(key) if key.dtype == bool else key
            count = len(key)
        taken = [
            each._replace(codes=each.codes[key]) if isinstance(each, Category) else each[key] for each in self.columns
        ]
        return CategoricalMatrix(taken, count)

    def with_numbers(self, features: Indices, values: Floats) -> "CategoricalMatrix":
        """This matrix with other values, shape (n, len(features)), for these numeric features."""
        changed = dict(zip(features.tolist(), values.T, strict=True))
        return CategoricalMatrix(list(map(changed.get, self.starts, self.columns)), len(self))

    def _of_features(self, chosen: Indices) -> "CategoricalMatrix":
        if (np.diff(chosen) <= 0).any():
            raise IndexError("the features of a categorical matrix must be chosen in rising order")
        edges = np.searchsorted(chosen, [*self.starts, self.shape[1]])
        columns: list[Column] = []
        for k in np.flatnonzero(np.diff(edges)):
            column, levels = self.columns[k], chosen[edges[k] : edges[k + 1]] - self.starts[k]
            if isinstance(column, Category) and len(levels) < column.width:
                recoded = np.full(column.width + 2, BASELINE, INT32)  # negative codes count from its end
                recoded[levels], recoded[AVERAGE] = np.arange(len(levels)), AVERAGE
                shares = None if column.shares is None else column.shares[levels]
                column = Category(recoded[column.codes], len(levels), shares)
            columns.append(column)
        return CategoricalMatrix(columns, len(self))

    def __matmul__(self, weights: Floats) -> Floats:
        """For weights of shape (d,) or (d, k)."""
        product = np.zeros((len(self), *weights.shape[1:]))
        if self.numbers:
            product += np.stack(list(self.numbers.values()), axis=1) @ weights[list(self.numbers)]
        for start, category in self.coded.items():
            rows = np.flatnonzero(category.codes >= 0)
            product[rows] += weights[start + category.codes[rows]]
        self.add_average_effects(weights, product)
        return product

    def add_average_effects(self, weights: Floats, out: Floats) -> None:
        """Complete a product that took AVERAGE for BASELINE, as the kernels do."""
        for start, (codes, width, shares) in self.coded.items():
            if shares is not None and (rows := codes == AVERAGE).any():
                out[rows] += shares @ weights[start : start + width]

    def toarray(self) -> Floats:
        dense = np.zeros(self.shape)
        for feature, values in self.numbers.items():
            dense[:, feature] = values
        for start, (codes, width, shares) in self.coded.items():
            rows = np.flatnonzero(codes >= 0)
            dense[rows, start + codes[rows]] = 1
            if shares is not None:
                dense[codes == AVERAGE, start : start + width] = shares
        return dense

    def tocsr(self) -> Any:
        from scipy import sparse

        shape = len(self), len(self.columns)
        values, features = np.empty(shape), np.empty(shape, INT32)
        for k, (start, each) in enumerate(zip(self.starts, self.columns, strict=True)):
            if isinstance(each, Category):
                values[:, k], features[:, k] = each.codes >= 0, start + np.maximum(each.codes, 0)
            else:
                values[:, k], features[:, k] = each, start
        ends = np.arange(len(self) + 1) * len(self.columns)
        matrix = sparse.csr_array((values.ravel(), features.ravel(), ends), shape=self.shape)
        matrix.eliminate_zeros()
        for start, (codes, width, shares) in self.coded.items():
            if shares is not None and (rows := codes == AVERAGE).any():
                average = sparse.csr_array((shares, start + np.arange(width), [0, width]), shape=(1, self.shape[1]))
                matrix = matrix + sparse.csr_array(rows[:, None]) @ average
        return matrix

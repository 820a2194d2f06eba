"""A design matrix as its terms. Its memory grows with the values in a row, and not with the features."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from math import prod
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._kernels import native
from .._runtime.cached import cached_property
from .._runtime.numbers import FLOAT64, INT32, Array, Floats, Indices, packed
from .coded import BASELINE, CodedTerm, entries_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TermColumns: TypeAlias = Floats | CodedTerm  # one column of numbers, or a run of features


class TermMatrix:
    """Columns of numbers and coded terms, in the features' order. Contiguous float64 and int32 are not copied."""

    ndim = 2
    dtype = FLOAT64

    def __init__(self, columns: Sequence[TermColumns], rows: int) -> None:
        self.columns = [_packed(each) for each in columns if not isinstance(each, CodedTerm) or each.width]
        widths = (each.width if isinstance(each, CodedTerm) else 1 for each in self.columns)
        *self.starts, features = accumulate(widths, initial=0)
        self.shape = rows, features
        placed = list(zip(self.starts, self.columns, strict=True))
        self.numbers = {start: each for start, each in placed if not isinstance(each, CodedTerm)}
        self.coded = {start: each for start, each in placed if isinstance(each, CodedTerm)}
        self.categories = tuple(range(at, at + each.width) for at, each in self.coded.items() if each.is_category)
        self.has_bases = any(each.bases for each in self.coded.values())
        self.size = rows * (len(self.numbers) + sum(len(each.offsets) for each in self.coded.values()))  # as if sparse

    @classmethod
    def stack(cls, parts: Sequence["TermMatrix"]) -> "TermMatrix":
        """The rows of each part in turn. Their terms have the same bases."""

        def joined(pieces: tuple[Any, ...]) -> TermColumns:
            if not isinstance(first := pieces[0], CodedTerm):
                return np.concatenate(pieces)
            values = None if first.values is None else np.hstack([piece.values for piece in pieces])
            return first._replace(codes=np.concatenate([piece.codes for piece in pieces]), values=values)

        columns = zip(*(part.columns for part in parts), strict=True)
        return cls(list(map(joined, columns)), sum(map(len, parts)))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> "TermMatrix":
        """X[rows] or X[rows, features], each a slice, a mask or indices. The features must be in their order."""
        if isinstance(key, tuple):
            rows, features = key
            chosen = self._of_features(np.arange(self.shape[1])[features])
            return chosen if isinstance(rows, slice) and rows == slice(None) else chosen[rows]
        if isinstance(key, slice):
            count = len(range(len(self))[key])
        else:
            key = np.asarray(key)
            key = np.flatnonzero(key) if key.dtype == bool else key
            count = len(key)
        return TermMatrix(
            [each.take(key) if isinstance(each, CodedTerm) else each[key] for each in self.columns], count
        )

    def _of_features(self, chosen: Indices) -> "TermMatrix":
        if (np.diff(chosen) <= 0).any():
            raise IndexError("the features of a term matrix must be chosen in rising order")
        edges = np.searchsorted(chosen, [*self.starts, self.shape[1]])
        columns: list[TermColumns] = []
        for k in np.flatnonzero(np.diff(edges)):
            column, features = self.columns[k], chosen[edges[k] : edges[k + 1]] - self.starts[k]
            if not isinstance(column, CodedTerm) or len(features) == column.width:
                columns.append(column)
            elif column.bases or len(column.offsets) > 1:
                columns += list(column.tocsr()[:, features].toarray().T)
            else:
                recoded = np.full(column.width + 1, BASELINE, INT32)  # BASELINE counts from the end
                recoded[features] = np.arange(len(features))
                columns.append(column._replace(codes=recoded[column.codes], width=len(features)))
        return TermMatrix(columns, len(self))

    def stored(self) -> "TermMatrix":
        """The matrix whose features are this one's stored columns."""
        return self._stored if self.has_bases else self

    @cached_property
    def _stored(self) -> "TermMatrix":
        columns = [
            each._replace(width=each.stored, bases=()) if isinstance(each, CodedTerm) else each for each in self.columns
        ]
        return TermMatrix(columns, len(self))

    def view(self, y: Array | None, s: Array | None) -> native.Rows:
        """The kernels' view of the stored columns, with these targets and sample weights."""
        X = self.stored()
        numeric = native.Columns(list(X.numbers.values()), X.numbers)
        return native.TermRows(*X.shape, numeric, entries_of(X.coded.values(), X.coded), y, s)

    def with_numbers(self, features: Indices, values: Floats) -> "TermMatrix":
        """This matrix with other values, shape (n, len(features)), for some features that are no category's."""
        changed = dict(zip(features.tolist(), values.T, strict=True))
        columns: list[TermColumns] = []
        for start, each in zip(self.starts, self.columns, strict=True):
            if not isinstance(each, CodedTerm):
                columns.append(changed.get(start, each))
            elif each.is_category or changed.keys().isdisjoint(range(start, start + each.width)):
                columns.append(each)
            else:
                columns += map(changed.get, range(start, start + each.width), each.toarray().T)
        return TermMatrix(columns, len(self))

    def to_stored(self, weights: Floats) -> Floats:
        """The stored columns' weights that predict as these do, or as each row of these does."""
        return self._by_term(weights, CodedTerm.to_stored, lambda term: term.width)

    def to_features(self, stored: Floats) -> Floats:
        """The features' sums, from the stored columns' along the last axis. Any further columns stay as they are."""
        return self._by_term(stored, CodedTerm.to_features, lambda term: term.stored)

    def _by_term(
        self, values: Floats, convert: Callable[[CodedTerm, Floats], Floats], count: Callable[[CodedTerm], int]
    ) -> Floats:
        if not self.has_bases:
            return values
        pieces, done, surplus, rows = [], 0, 0, np.atleast_2d(values)
        for start, term in self.coded.items():
            if term.bases:
                first, stop = start + surplus, start + surplus + count(term)
                pieces += [rows[:, done:first], convert(term, rows[:, first:stop])]
                done, surplus = stop, surplus + count(term) - term.width
        converted = np.hstack([*pieces, rows[:, done:]])
        return converted if values.ndim > 1 else converted[0]

    def __matmul__(self, weights: Floats) -> Floats:
        """The product with weights of shape (d,) or (d, k)."""
        times = self.centred_times(weights.reshape(len(weights), prod(weights.shape[1:])))
        return times(slice(None), np.zeros(len(weights))).reshape(len(self), *weights.shape[1:])

    def centred_times(self, matrix: Floats) -> Callable[[slice, Floats], Floats]:
        """The function that gives (X[rows] − centre)·matrix, for one centre or one for each row."""
        X, numbers = self.stored(), list(self.numbers)
        of_stored, of_numbers = packed(self.to_stored(matrix.T).T), matrix[numbers]
        coded = entries_of(X.coded.values(), X.coded)

        def times(rows: slice, centre: Floats) -> Floats:
            first, stop, _ = rows.indices(len(self))
            x = np.array([each[rows] for each in self.numbers.values()]).reshape(len(numbers), stop - first).T
            product = (x - centre[..., numbers]) @ of_numbers
            native.add_coded_times(coded, first, of_stored, product)
            of_coded = centre.copy()
            of_coded[..., numbers] = 0
            return np.subtract(product, of_coded @ matrix, out=product)

        return times

    def toarray(self) -> Floats:
        dense = np.empty(self.shape, order="F")
        for feature, values in self.numbers.items():
            dense[:, feature] = values
        for start, term in self.coded.items():
            dense[:, start : start + term.width] = term.toarray()
        return dense

    def tocsr(self) -> "csr_array":
        from scipy import sparse

        if not self.columns:
            return sparse.csr_array(self.shape)
        terms = [each if isinstance(each, CodedTerm) else CodedTerm.of_numbers(each[None]) for each in self.columns]
        matrix = sparse.csr_array(sparse.hstack([term.tocsr() for term in terms], format="csr"))
        matrix.sort_indices()
        return matrix


def _packed(column: TermColumns) -> TermColumns:
    """The column with each of its arrays contiguous, as the kernels need them."""
    if not isinstance(column, CodedTerm):
        return packed(column)
    values = column.values
    if values is not None and (values.dtype != FLOAT64 or values.strides[1] != values.itemsize):
        values = packed(values)
    return CodedTerm(packed(column.codes, INT32), column.width, values, column.offsets, column.bases)
